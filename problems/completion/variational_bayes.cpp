#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/decompositions.hpp>
#include <ridable/framework/linalg/dense/gram_cholesky.hpp>
#include <ridable/framework/linalg/precision.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/completion/row_systems.hpp>
#include <ridable/problems/completion/sampled_residual.hpp>
#include <ridable/problems/completion/variational_bayes.hpp>

#include <Eigen/Cholesky>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace ridable {
namespace {

using linalg::both_factors;
using linalg::Factor;
using ComponentArray = Eigen::Array<double, 1, Eigen::Dynamic>;  // one value per column of the factors

constexpr Index max_variational_sweep_count = 1000;
constexpr Index work_per_factor_entry = 4;
constexpr double variational_relaxation_factor = 1.25;

// Sweeps stop once the free energy per entry decreases by less than this, which is like a change of 0.1% in the noise.
constexpr double free_energy_tolerance = 2e-3;

// A component's signal fraction is the part of its second moment that is due to the means, not the variances. Sweeps
// act on the means of an inactive component as a power iteration on the residual. The means are rescaled to the minimum
// fraction, so that they grow back within a few sweeps once larger components no longer dominate the residual.
constexpr double min_signal_fraction = 1e-3;
constexpr double min_signal_growth = 1.5;
constexpr double min_active_signal_fraction = 0.25;

struct FactorPrior {
  ComponentArray means;
  ComponentArray variances;
};

struct FactorPosterior {
  RowMajorMatrix<double> means;  // of [L; R]
  RowMajorMatrix<double> variances;
  std::array<FactorPrior, 2> priors{};
  double noise_variance = 0;
  double mean_squared_residual = infinity;
  double free_energy = infinity;  // twice the negative evidence lower bound per entry, up to a constant
  ComponentArray magnitudes{};    // the root mean square of each component on the observed entries, descending
  std::array<ComponentArray, 2> signal_fractions{};
};

class VariationalBayes {
 public:
  VariationalBayes(const ObservedEntries& observed_entries, Index rank)
      : entries_(observed_entries),
        rank_(rank),
        posterior_{RowMajorMatrix<double>::Zero(std::ssize(counts_), rank),
                   RowMajorMatrix<double>::Zero(std::ssize(counts_), rank)} {
    const double variance = unit_ / std::sqrt(rank);
    initialize_right_factor();
    posterior_.means *= std::sqrt(variance);
    posterior_.priors.fill({ComponentArray::Zero(rank), ComponentArray::Constant(rank, variance)});
    posterior_.noise_variance = unit_ * unit_ / 10;
    compute_gradient(Factor::left);
    run_sweep(1);
  }

  void run_until_convergence() {
    for (Index sweep = 0; sweep < max_variational_sweep_count && !poll_cancellation() && !is_exact(); ++sweep) {
      const double previous_free_energy = posterior_.free_energy;
      const ComponentArray previous_fractions = sort_signal_fractions();
      run_sweep(variational_relaxation_factor);
      const bool is_growing = (sort_signal_fractions() > min_signal_growth * previous_fractions).any();
      if (!is_growing && previous_free_energy - posterior_.free_energy < free_energy_tolerance) break;
    }
  }

  // In a small matrix, or with few entries per degree of freedom, the sweeps can converge to a model that explains a
  // component as noise. So this forces the noise variance down while the residual follows, and keeps the better model.
  void retry_with_lower_noise() {
    constexpr double max_oversampling = 4;
    constexpr double min_relative_decrease = 0.02;
    constexpr double min_operation_budget = 1e6;  // in entries times rank: a few milliseconds
    const double oversampling = entry_count_ / count_degrees_of_freedom();
    const bool is_determined =
        oversampling > 1 || (oversampling == 1 && min_entry_count_ >= static_cast<double>(rank_));
    if (is_exact() || !is_determined) return;  // otherwise noisy data would have an exact fit too

    const FactorPosterior first_posterior = posterior_;
    for (FactorPrior& prior : posterior_.priors) prior.variances += posterior_.magnitudes;
    const double min_sweep_count = min_operation_budget / (entry_count_ * static_cast<double>(rank_));
    double noise_variance = posterior_.noise_variance;
    int remaining_slow_sweep_count = oversampling < max_oversampling ? 2 : 0;
    for (Index sweep = 1; sweep < max_variational_sweep_count && !poll_cancellation() && !is_exact(); ++sweep) {
      if (remaining_slow_sweep_count <= 0 && static_cast<double>(sweep) > min_sweep_count) break;
      const double mean_square = posterior_.mean_squared_residual;
      posterior_.noise_variance = noise_variance = std::clamp(noise_variance / 2, mean_square / 100, mean_square);
      run_sweep(variational_relaxation_factor);
      if (posterior_.mean_squared_residual > (1 - min_relative_decrease) * mean_square) --remaining_slow_sweep_count;
    }
    if (is_exact()) return;

    // Fitting noise alone reduces the mean squared residual by this factor.
    const double expected_reduction = 1 - 1 / oversampling;
    const bool has_lower_noise =
        posterior_.mean_squared_residual < expected_reduction * first_posterior.noise_variance / 2;
    if (has_lower_noise) {
      posterior_.free_energy = infinity;
      run_until_convergence();
    }
    if (!has_lower_noise || posterior_.free_energy > first_posterior.free_energy) posterior_ = first_posterior;
  }

  FactorModel make_model() {
    const ComponentArray fractions = (posterior_.signal_fractions[0] * posterior_.signal_fractions[1]).sqrt();
    std::vector<Index> active_columns{0};
    for (Index k = 1; k < rank_; ++k) {
      if (fractions[k] >= min_active_signal_fraction) active_columns.push_back(k);
    }

    RowMajorMatrix<double> centers(weights_.rows(), rank_);
    for (const Factor factor : both_factors) {
      sum_variances(factor);
      const ComponentArray prior_weights = compute_prior_weights(factor);
      view_rows(weights_, factor) = view_rows(variance_sums_, factor).array().rowwise() + prior_weights;
      view_rows(centers, factor).rowwise() = (prior_weights * get_prior(factor).means).matrix();
    }
    // At very low noise, the Hessian of a row with fewer entries than components is singular in single precision. A
    // weight of that size, centered on the posterior mean, keeps the solver and its curvature test fast.
    const ComponentArray min_weights = float_epsilon * static_cast<double>(rank_) * posterior_.magnitudes;
    for (Index i = 0; i < weights_.rows(); ++i) {
      if (counts_[i] >= static_cast<double>(active_columns.size())) continue;
      weights_.row(i).array() += counts_[i] * min_weights;
      centers.row(i).array() += counts_[i] * min_weights * posterior_.means.row(i).array();
    }
    centers.array() /= weights_.array();

    const auto select_columns = [&](const RowMajorMatrix<double>& matrix) {
      Array selection({matrix.rows(), std::ssize(active_columns)});
      selection.matrix() = matrix(Eigen::indexing::all, active_columns);
      return selection;
    };
    return {select_columns(posterior_.means), select_columns(weights_), select_columns(centers),
            is_exact() ? 0 : posterior_.noise_variance};
  }

 private:
  template <class Visitor>
  void for_each_row(Factor factor, const Visitor& visit) const {
    const linalg::Range rows = entries_.get_rows(factor);
    linalg::parallel_for_each(rows.size(), work_per_factor_entry * rank_, [&](Index i) { visit(rows.begin + i); });
  }

  // Returns, for each component k, the sum of get_term(i, k) over the rows i that have entries.
  template <class Term>
  ComponentArray sum_over_rows(Factor factor, const Term& get_term) {
    const linalg::Range rows = entries_.get_rows(factor);
    const int partition_count = linalg::choose_partition_count(rows.size() * work_per_factor_entry * rank_);
    ComponentArray total(rank_);
    linalg::sum_partitions(partition_count, as_span(total), partial_sums_, [&](int index, Span sum) {
      const linalg::Range range = linalg::partition(rows.size(), index, partition_count);
      for (Index i = rows.begin + range.begin; i < rows.begin + range.end; ++i) {
        if (counts_[i] == 0) continue;
        for (Index k = 0; k < rank_; ++k) sum[k] += get_term(i, k);
      }
    });
    return total;
  }

  // Gives R entries of magnitude 1. From a random R, sparse data of low rank converges to regions of inconsistent sign.
  // So this runs subspace iteration on the signs of M, divided by the entry counts: unlike those of M, its leading
  // vectors do not concentrate on hubs or large entries. If the signs are equal, the leading vector is constant.
  void initialize_right_factor() {
    Random random(1, Random::Stream::start);
    auto right_factor = view_rows(posterior_.means, Factor::right);
    random.fill_normal(as_span(right_factor));
    right_factor.col(0).array() = 1 + right_factor.col(0).array() / 10;
    const auto values = as_vector(entries_.matrix().values());
    if (values.minCoeff() >= 0 || values.maxCoeff() < 0) return;

    const RowMajorMatrix<double> random_factor = right_factor;
    const auto average_neighbors = [&](Factor factor, RowMajorMatrix<double>& source) {
      systems_[std::to_underlying(factor)].sum_signed_neighbors(slice_rows(source, get_other_factor(factor)),
                                                                slice_rows(gradient_, factor));
      for_each_row(factor, [&](Index i) { gradient_.row(i) /= std::max(counts_[i], 1.0); });
    };
    linalg::GramCholesky gram_cholesky(rank_);
    // The initial overlap falls as a power of the size, and each iteration multiplies it by a power of the mean count.
    const auto iteration_count = std::lround(4 * std::log(counts_.size()) / std::log(2 + as_vector(counts_).mean()));
    for (Index iteration = 0; iteration < iteration_count && !poll_cancellation(); ++iteration) {
      average_neighbors(Factor::left, posterior_.means);
      average_neighbors(Factor::right, gradient_);
      view_rows(gradient_, Factor::right) += 1e-4 * right_factor;  // keeps the columns independent
      gram_cholesky.orthonormalize(slice_rows(gradient_, Factor::right), as_span(right_factor));
      right_factor *= std::sqrt(right_factor.rows());
    }
    right_factor += random_factor / 10;  // the iteration can leave a block of entries at zero
  }

  // Once the residual is negligible beside every component, inactive ones included, the solver can finish without a
  // penalty. Its steps would move the poorly determined coordinates of rare rows, so with those the sweeps continue.
  bool is_exact() const {
    const double residual = std::sqrt(posterior_.mean_squared_residual);
    const bool has_rare_rows = min_entry_count_ < 2 * static_cast<double>(rank_);
    return residual <= exact_fit_tolerance / 10 * unit_ ||
           (!has_rare_rows && residual <= 1e-6 * posterior_.magnitudes.minCoeff());
  }

  // Requires the gradient for L, and leaves it current.
  void run_sweep(double relaxation_factor) {
    double complexity = update_factor(Factor::left, relaxation_factor);
    compute_gradient(Factor::right);
    complexity += update_factor(Factor::right, relaxation_factor);

    // The expected squared residual exceeds that of the means by this amount.
    const double uncertainty = sum_over_rows(Factor::right, [&](Index i, Index k) {
                                 return std::pow(posterior_.means(i, k), 2) * variance_sums_(i, k) +
                                        posterior_.variances(i, k) * (gram_diagonals_(i, k) + variance_sums_(i, k));
                               }).sum();
    change_basis();
    posterior_.mean_squared_residual = compute_gradient(Factor::left) / entry_count_;
    posterior_.noise_variance = posterior_.mean_squared_residual + uncertainty / entry_count_;
    posterior_.free_energy = std::log(posterior_.noise_variance) + complexity / entry_count_;
  }

  // Returns twice the Kullback-Leibler divergence of the factor's posterior from its prior.
  double update_factor(Factor factor, double relaxation_factor) {
    sum_variances(factor);
    const ComponentArray prior_weights = compute_prior_weights(factor);
    const ComponentArray prior_terms = prior_weights * get_prior(factor).means;
    for_each_row(factor, [&](Index i) {
      for (Index k = 0; k < rank_; ++k) {
        weights_(i, k) = variance_sums_(i, k) + prior_weights[k];
        gradient_(i, k) += weights_(i, k) * posterior_.means(i, k) - prior_terms[k];
      }
    });
    linalg::RowSystems& systems = systems_[std::to_underlying(factor)];
    systems.factor_matrices(slice_rows(posterior_.means, get_other_factor(factor)), slice_rows(weights_, factor),
                            slice_rows(gram_diagonals_, factor));
    systems.solve_lower(slice_rows(gradient_, factor));
    systems.solve_upper(slice_rows(gradient_, factor));
    for_each_row(factor, [&](Index i) {
      posterior_.means.row(i) -= relaxation_factor * gradient_.row(i);
      posterior_.variances.row(i) = posterior_.noise_variance / (gram_diagonals_.row(i) + weights_.row(i)).array();
    });
    update_prior(factor);
    return compute_divergence(factor);
  }

  // A row without entries equals the prior, so it would only slow the convergence.
  void update_prior(Factor factor) {
    const auto row_count =
        static_cast<double>((as_vector(entries_.get_rows(factor).slice(Span(counts_))).array() > 0).count());
    const auto average = [&](const auto& get_term) -> ComponentArray {
      return sum_over_rows(factor, get_term) / row_count;
    };
    FactorPrior& prior = get_prior(factor);
    prior.means = average([&](Index i, Index k) { return posterior_.means(i, k); });
    prior.variances = average([&](Index i, Index k) {
      return std::pow(posterior_.means(i, k) - prior.means[k], 2) + posterior_.variances(i, k);
    });
  }

  // Returns sum_ik log(gamma_k / v_ik). Multiplying the ratios first saves most of the logarithms.
  double compute_divergence(Factor factor) {
    const linalg::Range rows = entries_.get_rows(factor);
    const ComponentArray& prior_variances = get_prior(factor).variances;
    return linalg::parallel_reduce(rows.size(), work_per_factor_entry * rank_, [&](linalg::Range range) {
      double sum = 0;
      double product = 1;
      for (Index i = rows.begin + range.begin; i < rows.begin + range.end; ++i) {
        if (counts_[i] == 0) continue;
        for (Index k = 0; k < rank_; ++k) {
          product *= prior_variances[k] / posterior_.variances(i, k);
          if (product > 1e100 || product < 1e-100) sum += std::log(std::exchange(product, 1));
        }
      }
      return std::array{sum + std::log(product)};
    })[0];
  }

  // Diagonalizes and balances the second moments of L and R, which keeps L R'. Sweeps alone change the basis slowly.
  void change_basis() {
    std::array<Eigen::MatrixXd, 2> roots;
    for (const Factor factor : both_factors) {
      roots[std::to_underlying(factor)] = compute_second_moment(factor).llt().matrixL();
    }
    const Eigen::MatrixXd product = roots[0].transpose().lazyProduct(roots[1]);
    const linalg::Svd svd = linalg::compute_svd(Field::real, rank_, as_span(product));
    posterior_.magnitudes = as_vector(svd.singular_values).array().transpose();
    const Eigen::VectorXd scales = posterior_.magnitudes.rsqrt().transpose();
    transform_factor(Factor::left,
                     roots[1].lazyProduct(as_matrix(svd.right_vectors, rank_, rank_)) * scales.asDiagonal());
    transform_factor(Factor::right,
                     roots[0].lazyProduct(as_matrix(svd.left_vectors, rank_, rank_)) * scales.asDiagonal());
  }

  Eigen::MatrixXd compute_second_moment(Factor factor) {
    Eigen::MatrixXd moment(rank_, rank_);
    const Eigen::VectorXd variance_sum =
        sum_over_rows(factor, [&](Index i, Index k) { return counts_[i] * posterior_.variances(i, k); }).transpose();
    for_each_row(factor, [&](Index i) { gradient_.row(i) = counts_[i] * posterior_.means.row(i); });
    linalg::multiply(view_rows(gradient_, factor).transpose(), view_rows(posterior_.means, factor), moment);
    moment.diagonal() = moment.diagonal() * (1 + 16 * epsilon * static_cast<double>(rank_)) + variance_sum;
    return moment / entry_count_;
  }

  void transform_factor(Factor factor, const Eigen::MatrixXd& transformation) {
    const auto multiply_in_place = [&](RowMajorMatrix<double>& matrix, const Eigen::MatrixXd& right_operand) {
      linalg::multiply_by_row_blocks(view_rows(matrix, factor), right_operand, view_rows(matrix, factor));
    };
    multiply_in_place(posterior_.means, transformation);
    multiply_in_place(posterior_.variances, transformation.cwiseAbs2());

    ComponentArray fractions =
        sum_over_rows(factor, [&](Index i, Index k) { return counts_[i] * std::pow(posterior_.means(i, k), 2); });
    fractions = (fractions / (entry_count_ * posterior_.magnitudes)).max(epsilon);
    if (factor == Factor::right && fractions.minCoeff() < min_signal_fraction) {
      view_rows(posterior_.means, factor).array().rowwise() *= (min_signal_fraction / fractions).max(1).sqrt().eval();
    }
    posterior_.signal_fractions[std::to_underlying(factor)] = fractions.max(min_signal_fraction);
    update_prior(factor);
  }

  // The order of components of similar magnitude varies between sweeps.
  ComponentArray sort_signal_fractions() const {
    ComponentArray fractions = posterior_.signal_fractions[1];
    std::ranges::sort(as_span(fractions));
    return fractions;
  }

  double count_degrees_of_freedom() const {
    const auto rank = static_cast<double>(rank_);
    return as_vector(counts_).cwiseMin(rank).sum() - rank * rank;
  }

  double compute_gradient(Factor factor) {
    return residual_.compute_partial_gradient(as_span(posterior_.means), factor, slice_rows(gradient_, factor));
  }

  void sum_variances(Factor factor) {
    systems_[std::to_underlying(factor)].sum_neighbors(slice_rows(posterior_.variances, get_other_factor(factor)),
                                                       slice_rows(variance_sums_, factor));
  }

  ComponentArray compute_prior_weights(Factor factor) {
    return posterior_.noise_variance / get_prior(factor).variances;
  }

  FactorPrior& get_prior(Factor factor) { return posterior_.priors[std::to_underlying(factor)]; }

  Span slice_rows(RowMajorMatrix<double>& matrix, Factor factor) const {
    return entries_.get_rows(factor).slice(as_span(matrix), rank_);
  }

  Eigen::Map<RowMajorMatrix<double>> view_rows(RowMajorMatrix<double>& matrix, Factor factor) const {
    return as_row_matrix(slice_rows(matrix, factor), entries_.get_rows(factor).size(), rank_);
  }

  const ObservedEntries& entries_;
  Index rank_;
  double entry_count_ = static_cast<double>(entries_.matrix().nonzero_count());
  double unit_ = entries_.compute_root_mean_square();
  Vector counts_ = entries_.count_entries();
  double min_entry_count_ = std::ranges::min(counts_);
  FactorPosterior posterior_;
  linalg::SampledResidual residual_{entries_.matrix(), entries_.transposed_matrix(), rank_};
  std::array<linalg::RowSystems, 2> systems_{
      {{entries_.matrix(), rank_, unit_}, {entries_.transposed_matrix(), rank_, unit_}}};
  RowMajorMatrix<double> gradient_ = posterior_.means;  // also a workspace
  RowMajorMatrix<double> variance_sums_ = posterior_.means;
  RowMajorMatrix<double> weights_ = posterior_.means;
  RowMajorMatrix<double> gram_diagonals_ = posterior_.means;
  Vector partial_sums_;
};

}  // namespace

FactorModel fit_factor_model(const ObservedEntries& observed_entries, Index max_rank) {
  const PhaseScope phase("initialization");
  const auto row_count = static_cast<double>(observed_entries.get_rows(Factor::right).end);
  const auto rank = static_cast<double>(max_rank);
  require_memory(row_count * rank * (16 * 8 + 2 * rank), "the posterior of the factors");
  VariationalBayes method(observed_entries, max_rank);
  method.run_until_convergence();
  method.retry_with_lower_noise();
  return method.make_model();
}

FactorModel pad_model(const ObservedEntries& observed_entries, const FactorModel& model, Index rank) {
  const auto pad_columns = [&](const Array& array, const Eigen::VectorXd& padding) {
    Array padded_array({array.rows(), rank});
    padded_array.matrix().colwise() = padding;
    padded_array.matrix().leftCols(array.columns()) = array.matrix();
    return padded_array;
  };
  // A weight above a row's sum of absolute residuals makes the Hessian of a zero column diagonally dominant.
  const Vector counts = observed_entries.count_entries();
  const Eigen::VectorXd weights = (as_vector(counts).array() + 1) * 2 * observed_entries.compute_root_mean_square();
  const Eigen::VectorXd zeros = Eigen::VectorXd::Zero(weights.size());
  return {pad_columns(model.factors, zeros), pad_columns(model.weights, weights), pad_columns(model.centers, zeros),
          model.noise_variance};
}

}  // namespace ridable
