#include <ridable/framework/base/require.hpp>
#include <ridable/framework/distributed/whole_problem.hpp>
#include <ridable/framework/iterate.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/simd/log_cosh.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/ica/log_cosh_contrast.hpp>

namespace ridable {
namespace {

using Eigen::ArrayXd;
using linalg::block_length;
using linalg::Range;
using SignMode = LogCoshContrast::SignMode;

// Sample means, with one entry or column per source.
struct LogCoshMeans {
  ArrayXd value;             // mean(log cosh y_i)
  Eigen::MatrixXd gradient;  // mean(x tanh y_i)
  ArrayXd curvature;         // mean(1 - tanh^2 y_i)
};

// Reductions over the samples x, for the sources y_i = u_i'x. T is the precision of the arithmetic within a block.
template <class T>
class LogCoshSums {
 public:
  explicit LogCoshSums(const WhitenedSignals& signals)
      : signals_(signals),
        n_(signals.rank()),
        u_(n_ * n_),
        workspaces_(
            std::min<Index>(linalg::choose_partition_count(signals.sample_count() * n_), signals.block_count())) {
    for (Workspace& workspace : workspaces_) {
      workspace.x.resize(std::is_same_v<T, float> ? 0 : signals.block_size());
      workspace.y.resize(signals.block_size());
      workspace.curvature.resize(signals.block_size());
      workspace.sums = {ArrayXd(n_), Eigen::MatrixXd(n_, n_), ArrayXd(n_)};
    }
  }

  // Takes one pass over the samples, with 2 n^2 multiplications per sample. Collective.
  const LogCoshMeans& compute_means(ConstSpan u) {
    std::ranges::copy(u, u_.begin());
    const auto partition_count = static_cast<int>(workspaces_.size());
    linalg::run_tasks(partition_count, [&](int partition_index) {
      Workspace& workspace = workspaces_[partition_index];
      workspace.sums.value.setZero();
      workspace.sums.gradient.setZero();
      workspace.sums.curvature.setZero();
      const Range block_range = linalg::partition(signals_.block_count(), partition_index, partition_count, 1);
      for (Index k = block_range.begin; k < block_range.end; ++k) accumulate_block(k, workspace);
    });

    LogCoshMeans& totals = workspaces_.front().sums;
    for (const Workspace& workspace : std::span(workspaces_).subspan(1)) {
      totals.value += workspace.sums.value;
      totals.gradient += workspace.sums.gradient;
      totals.curvature += workspace.sums.curvature;
    }
    const RowPartition& partition = signals_.get_partition();
    for (const Span sums : {as_span(totals.value), as_span(totals.gradient), as_span(totals.curvature)}) {
      partition.ranks.sum_values(sums);
    }
    const auto sample_count = static_cast<double>(partition.total_row_count);
    totals.value /= sample_count;
    totals.gradient /= sample_count;
    totals.curvature = 1 + totals.curvature / sample_count;
    return totals;
  }

  // Writes the packed Hessian of source i, mean((1 - tanh^2 y_i) x_a x_b) for b <= a, to column i of `out`.
  // Takes one pass over the samples, with n^3 / 2 multiplications per sample.
  // Partitions the sources among threads; partitioning the samples would need n^3 / 2 accumulators per thread.
  void compute_packed_hessians(ConstSpan u, Span out) {
    std::ranges::copy(u, u_.begin());
    linalg::fill(out, 0);
    const auto partition_count = static_cast<int>(std::min((n_ + 3) / 4, std::ssize(workspaces_)));
    linalg::run_tasks(partition_count, [&](int partition_index) {
      Workspace& workspace = workspaces_[partition_index];
      const Range source_range = linalg::partition(n_, partition_index, partition_count, 4);
      const std::span<T> y = source_range.slice(std::span(workspace.y), block_length);
      const std::span<T> curvature = source_range.slice(std::span(workspace.curvature), block_length);
      for (Index k = 0; k < signals_.block_count(); ++k) {
        const std::span<const T> x = load_block(k, workspace);
        linalg::SignalKernels<T>::mix_signals(x, source_range.slice(std::span(u_), n_), y);
        linalg::log_cosh(y, curvature);
        linalg::SignalKernels<T>::correlate_pairs(x, curvature, source_range.slice(out, std::ssize(out) / n_));
      }
    });
    linalg::scale(1 / static_cast<double>(signals_.sample_count()), out, out);
  }

 private:
  // Per-thread buffers and partial sums.
  struct Workspace {
    Buffer<T> x;
    Buffer<T> y;
    Buffer<T> curvature;
    LogCoshMeans sums;
  };

  std::span<const T> load_block(Index k, Workspace& workspace) const {
    if constexpr (std::is_same_v<T, float>) {
      return signals_.block(k);
    } else {
      std::ranges::copy(signals_.block(k), workspace.x.begin());
      return workspace.x;
    }
  }

  // Accumulates tanh^2 instead of 1 - tanh^2, so that the zero padding of the last block contributes nothing.
  void accumulate_block(Index k, Workspace& workspace) const {
    const std::span<const T> x = load_block(k, workspace);
    linalg::SignalKernels<T>::mix_signals(x, u_, workspace.y);
    for (Index i = 0; i < n_; ++i) {
      const std::span<T> y = Range{i, i + 1}.slice(std::span(workspace.y), block_length);
      workspace.sums.value[i] += linalg::log_cosh(y);
      workspace.sums.curvature[i] -= Eigen::Map<DynamicVector<T>>(y.data(), block_length).squaredNorm();
    }
    linalg::SignalKernels<T>::correlate_signals(x, workspace.y, as_span(workspace.sums.gradient));
  }

  const WhitenedSignals& signals_;
  Index n_;
  Buffer<T> u_;
  std::vector<Workspace> workspaces_;
};

// The signs need the means over all ranks, so each rank has the whole cost and gradient, but only its own Hessian.
template <class T>
class LogCoshEvaluator : public Evaluator, public MiniBatches {
 public:
  LogCoshEvaluator(const WhitenedSignals& signals, SignMode sign_mode)
      : signals_(signals),
        sign_mode_(sign_mode),
        n_(signals.rank()),
        sums_(signals),
        signs_(n_),
        sample_(n_),
        sources_(n_) {}

  void move_to(ConstSpan u) override {
    u_ = u;
    means_ = &sums_.compute_means(u);
    for (Index i = 0; i < n_; ++i) {
      const double value = sign_mode_ == SignMode::shared ? means_->value.mean() : means_->value[i];
      signs_[i] = value <= gaussian_log_cosh ? 1 : -1;
    }
    hessian_precision_.reset();
  }

  double cost() override { return (signs_ * (means_->value - gaussian_log_cosh)).sum(); }

  void gradient(Span out) override { as_matrix(out, n_, n_) = means_->gradient * signs_.matrix().asDiagonal(); }

  void hessian(ConstSpan v, Span out) override { apply_cached_hessian(sums_, Precision::full, v, out); }

  void rough_hessian(ConstSpan v, Span out) override {
    if (std::is_same_v<T, float> || hessian_precision_ == Precision::full) return hessian(v, out);
    if (!single_precision_sums_) single_precision_sums_.emplace(signals_);
    apply_cached_hessian(*single_precision_sums_, Precision::single, v, out);
  }

  // Each of the n^2 gradient entries is a mean of O(1) terms, in which single-precision rounding errors mostly cancel.
  std::optional<GradientScale> scale() override {
    constexpr double rounding_factor = std::max(1.0, std::numeric_limits<T>::epsilon() / epsilon / 32);
    const auto n = static_cast<double>(n_);
    return GradientScale{n, rounding_factor * std::sqrt(n)};
  }

  MiniBatches* mini_batches() override { return this; }
  Index terms() const override { return signals_.sample_count(); }

  // Uses the signs of the last move_to(), because a batch is too small to estimate them.
  void batch_gradient(ConstSpan u, std::span<const Index> batch, Span out) override {
    auto sum = as_matrix(out, n_, n_);
    sum.setZero();
    for (const Index t : batch) {
      for (Index j = 0; j < n_; ++j) sample_[j] = signals_(t, j);
      sources_ = as_matrix(u, n_, n_).transpose().lazyProduct(sample_);
      linalg::log_cosh(as_span(sources_));
      sum.noalias() += sample_ * sources_.transpose();
    }
    sum.array().rowwise() *= signs_.transpose() / static_cast<double>(batch.size());
  }

  /// Returns s_i mean(1 - tanh^2 y_i - y_i tanh y_i), which is zero for a Gaussian source.
  double compute_source_curvature(Index i) const {
    return signs_[i] * (means_->curvature[i] - as_matrix(u_, n_, n_).col(i).dot(means_->gradient.col(i)));
  }

 private:
  // Forming the Hessian costs about n / 5 matrix-free products, and makes later products at this point O(n^3).
  void apply_cached_hessian(auto& sums, Precision precision, ConstSpan v, Span out) {
    if (std::exchange(hessian_precision_, precision) != precision) {
      packed_hessians_.resize(n_ * n_ * (n_ + 1) / 2);
      sums.compute_packed_hessians(u_, packed_hessians_);
    }
    const double* row = packed_hessians_.data();
    for (Index i = 0; i < n_; ++i) {
      const auto input_column = as_matrix(v, n_, n_).col(i);
      auto output_column = as_matrix(out, n_, n_).col(i);
      for (Index a = 0; a < n_; row += ++a) {
        const auto entries = as_vector(ConstSpan(row, a + 1));
        output_column[a] = entries.dot(input_column.head(a + 1));
        output_column.head(a) += input_column[a] * entries.head(a);
      }
      output_column *= signs_[i];
    }
  }

  const WhitenedSignals& signals_;
  SignMode sign_mode_;
  Index n_;
  LogCoshSums<T> sums_;
  std::optional<LogCoshSums<float>> single_precision_sums_;
  ConstSpan u_;
  const LogCoshMeans* means_ = nullptr;
  ArrayXd signs_;
  Vector packed_hessians_;
  std::optional<Precision> hessian_precision_;  // precision of `packed_hessians_`; empty if they are stale
  Eigen::VectorXd sample_;
  Eigen::VectorXd sources_;
};

// For independent sources the Hessian is diagonal in the plane rotations (i, j), with the mean curvature of i and j.
template <class T>
class PairwiseCurvaturePreconditioner : public Preconditioner {
 public:
  explicit PairwiseCurvaturePreconditioner(Index n) : source_curvatures_(ArrayXd::Ones(n)), skew_matrix_(n, n) {}

  // Returns false: the preconditioner varies smoothly with the point, so the solver need not reset its history.
  bool adapt(Iterate& iterate, Index /*product_count*/) override {
    constexpr double min_curvature = 0.01;
    const auto& evaluator = static_cast<const LogCoshEvaluator<T>&>(get_local_evaluator(iterate.evaluator()));
    for (Index i = 0; i < source_curvatures_.size(); ++i) {
      source_curvatures_[i] = std::max(std::abs(evaluator.compute_source_curvature(i)), min_curvature);
    }
    return false;
  }

  void apply(ConstSpan x, ConstSpan v, Span out) override {
    const Index n = source_curvatures_.size();
    const auto u = as_matrix(x, n, n);
    linalg::multiply(u.transpose(), as_matrix(v, n, n), skew_matrix_);
    for (Index i = 0; i < n; ++i) skew_matrix_.col(i).array() *= 2 / (source_curvatures_ + source_curvatures_[i]);
    linalg::multiply(u, skew_matrix_, as_matrix(out, n, n));
  }

 private:
  ArrayXd source_curvatures_;
  Eigen::MatrixXd skew_matrix_;
};

}  // namespace

LogCoshContrast::LogCoshContrast(const WhitenedSignals& signals, Precision precision, SignMode sign_mode)
    : ProblemOn(Stiefel(signals.rank(), signals.rank())),
      signals_(signals),
      precision_(precision),
      sign_mode_(sign_mode) {
  constexpr Index max_source_count = 512;
  require(signals.rank() <= max_source_count, "contrast=logcosh supports at most {} sources, got {}", max_source_count,
          signals.rank());
}

std::unique_ptr<Evaluator> LogCoshContrast::make_evaluator() const {
  if (precision_ == Precision::single) return std::make_unique<LogCoshEvaluator<float>>(signals_, sign_mode_);
  return std::make_unique<LogCoshEvaluator<double>>(signals_, sign_mode_);
}

std::unique_ptr<Preconditioner> LogCoshContrast::make_preconditioner() const {
  if (precision_ == Precision::single) return std::make_unique<PairwiseCurvaturePreconditioner<float>>(signals_.rank());
  return std::make_unique<PairwiseCurvaturePreconditioner<double>>(signals_.rank());
}

CostPartition LogCoshContrast::get_partition() const {
  return {signals_.get_partition().ranks, signals_.get_partition().get_weight(), true};
}

double LogCoshContrast::distance(ConstSpan x, ConstSpan y) const {
  return compute_bottleneck_distance(manifold().layout(), x, y, SignMatching::up_to_sign);
}

}  // namespace ridable
