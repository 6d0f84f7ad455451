#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/eigenvector/block_kernels.hpp>
#include <ridable/problems/eigenvector/block_lanczos.hpp>
#include <ridable/problems/eigenvector/transform_selector.hpp>

#include <algorithm>
#include <cmath>

namespace ridable::spectral {
namespace {

// The constants in the times are nanoseconds on one core with AVX2.
double estimate_product_time(const HermitianMatrix& matrix, Index width) {
  const auto n = static_cast<double>(matrix.size());
  const bool is_real = matrix.field() == Field::real;
  const double column_factor = is_real && width == block_width ? 2 : static_cast<double>(width) * (is_real ? 1 : 4);
  const SparseMatrix* const sparse = matrix.sparse();
  return column_factor * (sparse != nullptr ? 0.5 * static_cast<double>(sparse->nonzero_count()) + n : 0.11 * n * n);
}

double estimate_ordering_time(const HermitianMatrix& matrix) {
  const SparseMatrix* const sparse = matrix.sparse();
  return sparse == nullptr ? 0 : 100 * static_cast<double>(std::ssize(sparse->values()) + matrix.size());
}

struct EigenvalueEstimate {
  double upper_bound;
  double error;
};

// Before it converges, the first Ritz value exceeds the smallest eigenvalue by at most about a third of its distance
// from the next distinct one, as the zeros of orthogonal polynomials do at the end of their interval.
EigenvalueEstimate estimate_smallest_eigenvalue(const SpectrumSample& sample) {
  const double value = sample.values[0];
  const double spacing = sample.values[std::min(sample.width, sample.values.size() - 1)] - value;
  const double error = std::min(2 * sample.residual, 0.6 * spacing);
  const double upper_bound = std::min(value, sample.min_locked_value);
  const double noise = 64 * std::max(sample.noise, epsilon * std::abs(upper_bound));
  return {upper_bound + noise, std::max({upper_bound - value + error, (value - upper_bound) / 64, 0.0}) + 2 * noise};
}

// Returns the index of the first value with at least `eigenvalue_count` eigenvalues up to it, or of the last value.
Index find_value_index(const SpectrumSample& sample, Index eigenvalue_count) {
  const Index last_index = std::min(eigenvalue_count, sample.values.size()) - 1;
  double weight_sum = 0;
  for (Index i = 0; i < std::min(last_index, sample.weights.size()); weight_sum += sample.weights[i++]) {
    if (weight_sum + sample.weights[i] / 2 >= static_cast<double>(eigenvalue_count)) return i;
  }
  return last_index;
}

}  // namespace

TransformSelector::TransformSelector(const Pencil& pencil, Index count, Index width, Random& random)
    : pencil_(pencil),
      count_(count),
      width_(width),
      product_time_(estimate_product_time(pencil.stiffness().matrix(), width)),
      ordering_time_(estimate_ordering_time(pencil.stiffness().matrix())),
      transform_(make_negation(pencil)) {
  // The two triangular solves with M are assumed to take as long as several products with it.
  if (pencil.mass() != nullptr) product_time_ += 16 * estimate_product_time(pencil.mass()->matrix(), width);
  // With expensive products, the Lanczos steps themselves provide the sample.
  const Index capacity = choose_basis_capacity();
  if (capacity >= pencil.column_length() || product_time_ > estimate_orthogonalization_time(capacity)) return;
  const SpectrumSample sample = probe_spectrum(random);
  if (!sample.values.allFinite()) return;
  observe(sample);
  if (!update(sample)) choose_filter(sample);
}

Index TransformSelector::choose_basis_capacity() const {
  // A restart slows convergence, so the basis may grow while its orthogonalization takes a fraction of a step.
  const double step_time = transform_->is_inverse() ? estimate_solve_time() : product_time_;
  const auto cheap_size = static_cast<Index>(step_time / 4 / estimate_orthogonalization_time(100) * 100);
  return std::max(4 * count_ + 10 * std::max<Index>(width_, 3), std::min<Index>(cheap_size, 160));
}

double TransformSelector::estimate_orthogonalization_time(Index basis_size) const {
  const auto width = static_cast<double>(width_);
  return static_cast<double>(pencil_.column_length()) *
         ((width_ == block_width ? 0.5 : 0.3 * width) * static_cast<double>(basis_size) + 5 * width);
}

// The orthogonalization of the basis that any transform needs.
double TransformSelector::estimate_min_basis_time() const {
  return static_cast<double>(get_min_step_count()) * estimate_orthogonalization_time(get_min_step_count() * width_ / 2);
}

double TransformSelector::estimate_solve_time() const {
  return (width_ == 1 ? 1 : 2) * (0.4 * factor_->entry_count() + 12 * static_cast<double>(pencil_.column_length()));
}

double TransformSelector::estimate_factorization_time() const {
  return factor_->flop_count() / 14 + 8 * factor_->entry_count() + (pencil_.mass() != nullptr ? ordering_time_ : 0);
}

double TransformSelector::record_step(Index basis_size) {
  const double time =
      estimate_orthogonalization_time(basis_size) +
      (transform_->is_inverse() ? estimate_solve_time() : static_cast<double>(transform_->degree()) * product_time_);
  elapsed_time_ += time;
  return time;
}

// The three-term recurrence, which stores no basis.
SpectrumSample TransformSelector::probe_spectrum(Random& random) {
  constexpr Index max_step_count = 24;
  Pencil::Workspace workspace;
  Vector next(pencil_.column_length());
  Vector current(next.size(), 0);
  Vector previous(next.size());
  const auto compute_norm = [&] { return std::sqrt(linalg::dot(next, pencil_.apply_mass(next, workspace))); };
  for (double& entry : next) entry = random.uniform() - 0.5;
  Eigen::MatrixXd h = Eigen::MatrixXd::Zero(max_step_count + 1, max_step_count);
  double norm = compute_norm();
  Index size = 0;
  do {
    previous.swap(current);
    linalg::scale(1 / norm, next, current);
    transform_->apply(current, next);
    h(size, size) = linalg::axpby_dot(1, next, -norm, previous, next, pencil_.apply_mass(current, workspace));
    linalg::axpy(-h(size, size), current, next);
    h(size + 1, size) = norm = compute_norm();
  } while (++size < max_step_count && norm > epsilon * std::abs(h(0, 0)) && !poll_cancellation());
  probe_product_count_ = size;
  elapsed_time_ = static_cast<double>(size) * product_time_ / (width_ == 1 ? 1 : 2);

  const RitzPairs pairs = decompose_projected_matrix(h.topLeftCorner(size, size));
  upper_bound_ = -pairs.values[size - 1] + norm * std::abs(pairs.vectors(size - 1, size - 1));
  return {.values = -pairs.values,
          .weights = pairs.vectors.row(0).array().square() * static_cast<double>(next.size()),
          .residual = norm * std::abs(pairs.vectors(size - 1, 0)),
          .noise = epsilon * pairs.values.cwiseAbs().maxCoeff()};
}

void TransformSelector::choose_filter(const SpectrumSample& sample) {
  const auto [upper_bound, error] = estimate_smallest_eigenvalue(sample);
  lower_estimate_ = upper_bound - error / 2;
  const Index index = std::max<Index>(find_value_index(sample, 2 * (count_ + width_)), 1);
  if (index >= sample.values.size()) return;
  last_passed_value_ = sample.values[index - 1];
  cutoff_ = sample.values[index];
  install_filter();
}

// A filter that reaches cosh(y) at an eigenvalue needs sqrt(y / 2 / tanh(y / 2)) times the products for it. So y is
// small for the last eigenvalues, which take longest. Outliers may have more, until their rounding errors matter.
void TransformSelector::install_filter() {
  const auto compute_degree = [&](double y, double value) {
    return y / std::acosh(1 + 2 * (cutoff_ - value) / (upper_bound_ - cutoff_));
  };
  const double degree = std::min({compute_degree(3, last_passed_value_), compute_degree(9, lower_estimate_),
                                  4 * estimate_orthogonalization_time(choose_basis_capacity()) / product_time_});
  transform_ = cutoff_ > lower_estimate_ && cutoff_ < upper_bound_ && degree >= 3
                   ? make_chebyshev_filter(pencil_, static_cast<Index>(degree) | 1, cutoff_, upper_bound_)
                   : make_negation(pencil_);
}

bool TransformSelector::widen_filter() {
  if (transform_->degree() == 1) return false;
  cutoff_ = lower_estimate_ + 4 * (cutoff_ - lower_estimate_);
  install_filter();
  return true;
}

// A block converges by the factor exp(-2 sqrt(gap / range)) per step, where the gap spans `width_` eigenvalues.
void TransformSelector::predict_time(const SpectrumSample& sample) {
  constexpr double log_reduction = 16;
  const Index size = sample.values.size();
  const Index high = std::max(find_value_index(sample, count_ + width_), sample.width) + sample.width - 1;
  if (sample.weights.size() == 0 || size < 8 * sample.width || high >= size) return;
  const Index low = high - sample.width;
  const double eigenvalue_count =
      sample.weights.segment(low, sample.width + 1).sum() - (sample.weights[low] + sample.weights[high]) / 2;
  const double mean_gap = static_cast<double>(width_) * (sample.values[high] - sample.values[low]) / eigenvalue_count;
  // A first value that has converged is an outlier, whose gap the density does not show.
  const double first_gap = sample.values[1] - sample.values[0];
  const double gap = count_ == 1 && sample.residual < first_gap / 8 ? first_gap : mean_gap;
  const double step_count = log_reduction / 2 * std::sqrt((sample.values[size - 1] - sample.values[low]) / gap);
  // Cheap products are filtered, which takes more of them.
  const double step_time = (probe_product_count_ > 0 ? 1.7 : 1) * product_time_;
  if (std::isfinite(step_count)) predicted_time_ = step_count * step_time + 1.5 * estimate_min_basis_time();
}

void TransformSelector::observe(const SpectrumSample& sample) {
  if (transform_->is_inverse()) return;
  upper_bound_ = std::max(upper_bound_, sample.values.maxCoeff());
  spectrum_width_ = std::max(spectrum_width_, upper_bound_ - sample.values[0]);
  predict_time(sample);
}

bool TransformSelector::update(const SpectrumSample& sample) {
  const auto min_step_count = static_cast<double>(get_min_step_count());
  if (transform_->is_inverse()) {
    // A new shift discards the basis, so it is tried only after more steps than a good shift would need.
    const double min_pass_time = min_step_count * estimate_solve_time() + estimate_min_basis_time();
    return elapsed_time_ > estimate_factorization_time() + 2 * min_pass_time && update_shift(sample, 8);
  }
  double remaining_time = std::max(predicted_time_ - elapsed_time_, elapsed_time_);
  // Convergence accelerates, so the rate so far gives an upper estimate.
  if (sample.progress > 0) remaining_time = std::min(remaining_time, elapsed_time_ * (1 / sample.progress - 1));
  if (sample.values.size() < 4 * sample.width || remaining_time < 4 * ordering_time_) return false;
  if (!factor_) factor_.emplace(pencil_);
  // A few more steps may reveal a gap, and cost little compared to a needless factorization.
  const double factorization_time = estimate_factorization_time();
  if (!factor_->fits_memory_budget() || std::max(5 * elapsed_time_, remaining_time / 16) < factorization_time)
    return false;

  // The inverse multiplies the relative gap by (upper_bound - shift) / (eigenvalue - shift), and the shift can at best
  // approach the smallest eigenvalue.
  const Index index = find_value_index(sample, count_);
  const double weight_sum =
      sample.weights.size() > 0 ? sample.weights.head(index + 1).sum() - sample.weights[index] / 2 : 0;
  const double distance =
      (sample.values[index] - sample.values[0]) / std::max(weight_sum / static_cast<double>(count_), 1.0) +
      std::max(sample.values[0] - sample.min_locked_value, 0.0);
  const double polynomial_step_count = (remaining_time - estimate_min_basis_time()) / product_time_;
  const double step_count = std::max(min_step_count, polynomial_step_count * std::sqrt(distance / spectrum_width_));
  const double pass_time = step_count * estimate_solve_time() + estimate_min_basis_time();
  return factorization_time + pass_time < remaining_time && factor(sample);
}

bool TransformSelector::improve_accuracy(const SpectrumSample& sample) {
  if (transform_->is_inverse()) return update_shift(sample, 2);
  if (!factor_) factor_.emplace(pencil_);
  return factor_->fits_memory_budget() && factor(sample);
}

// Moves the shift if that divides its distance from the last sought eigenvalue by `min_improvement`.
bool TransformSelector::update_shift(const SpectrumSample& sample, double min_improvement) {
  const auto [upper_bound, error] = estimate_smallest_eigenvalue(sample);
  const std::vector<double> shifts = factor_->list_shifts(upper_bound, error);
  const double eigenvalue = std::max(sample.values[find_value_index(sample, count_)], upper_bound);
  return !shifts.empty() && eigenvalue - factor_->shift() > min_improvement * (eigenvalue - shifts[0]) &&
         factor(sample);
}

bool TransformSelector::factor(const SpectrumSample& sample) {
  const auto [upper_bound, error] = estimate_smallest_eigenvalue(sample);
  const bool was_inverse = transform_->is_inverse();
  const bool has_changed = factor_->factor_below(upper_bound, error);
  elapsed_time_ = predicted_time_ = 0;
  if (was_inverse ? !has_changed : !factor_->is_factored()) return false;
  transform_ = factor_->is_factored() ? make_shifted_inverse(pencil_, *factor_) : make_negation(pencil_);
  return true;
}

}  // namespace ridable::spectral
