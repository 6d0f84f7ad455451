// The matrix A is factored with shifts S at the level of its rounding error. The variance C_ii that results is
// meaningful only if it hardly depends on them, and its derivative with respect to log S is -(C S C)_ii. That is the
// mean square of C S^(1/2) z for a Gaussian z, so a few solves test all variables at once. A variable is thus
// determined even if unrelated ones are not.
#include <ridable/framework/base/require.hpp>
#include <ridable/terms/covariance.hpp>

namespace ridable {
namespace {

// With these, a singular variance, whose ratio is about 1, is missed with a probability below 1e-10.
constexpr Index sensitivity_sample_count = 12;
constexpr double max_relative_sensitivity = 0.01;

}  // namespace

Covariance::Covariance(GaussNewtonModel& model) : matrix_(model.compute_matrix()), cholesky_(*matrix_) {
  const Index size = matrix_->size();
  Eigen::ArrayXd diagonal(size);
  matrix_->get_diagonal(as_span(diagonal));
  Eigen::ArrayXd shifts;
  for (double shift = matrix_->estimate_relative_rounding();; shift *= 16) {
    require(shift < std::sqrt(epsilon),
            "no covariance: the model of the cost is not positive semidefinite at the result");
    shifts = shift * (diagonal > 0).select(diagonal, 1);
    if (cholesky_.factor(as_span(shifts))) break;
  }
  Vector samples(size * sensitivity_sample_count);
  auto sample_rows = as_row_matrix(samples, size, sensitivity_sample_count);
  Random(1).fill_normal(samples);
  sample_rows.array().colwise() *= shifts.sqrt();
  cholesky_.solve(samples, sensitivity_sample_count);
  sensitivities_.resize(size);
  as_vector(sensitivities_) = sample_rows.rowwise().squaredNorm() / sensitivity_sample_count;
}

std::expected<Vector, Index> Covariance::compute_block(std::span<const Index> rows) {
  Vector block = cholesky_.compute_inverse_block(rows);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (!(sensitivities_[rows[i]] <= max_relative_sensitivity * block[i * (std::ssize(rows) + 1)]))
      return std::unexpected(i);
  }
  return block;
}

}  // namespace ridable
