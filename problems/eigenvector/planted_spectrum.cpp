#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/problems/common/size_limit.hpp>
#include <ridable/problems/eigenvector/planted_spectrum.hpp>

#include <fmt/format.h>

#include <numbers>

namespace ridable {
namespace {

// Reflects the columns of `q` after the first k, so that the zero rows of the first k are coupled to the others.
void couple_penalized_rows(Array& q, Index k, Random& random) {
  Eigen::VectorXd normal(q.rows() - k);
  random.fill_normal(as_span(normal));
  auto columns = q.matrix().rightCols(normal.size());
  const Eigen::VectorXd image = columns.lazyProduct(normal);
  columns -= (2 / normal.squaredNorm() * image).lazyProduct(normal.transpose());
}

PlantedSpectrum generate_real_spectrum(const PlantedSpectrumOptions& options, ConstSpan target_eigenvalues,
                                       Random& random) {
  const Index n = options.n;
  const Index k = std::ssize(target_eigenvalues);
  const Index penalized_count = options.penalty > 0 ? std::min((n + 9) / 10, n - k) : 0;
  Array q = linalg::sample_orthogonal_matrix(n - penalized_count, random);
  if (penalized_count > 0) {
    const Array free_block = std::exchange(q, Eigen::MatrixXd::Identity(n, n));
    q.matrix().topLeftCorner(free_block.rows(), free_block.rows()) = free_block.matrix();
    couple_penalized_rows(q, k, random);
  }
  Eigen::VectorXd eigenvalues(n);
  for (double& eigenvalue : eigenvalues)
    eigenvalue = target_eigenvalues.back() * (1 - options.gap - (2 - options.gap) * random.uniform());
  eigenvalues.head(k) = as_vector(target_eigenvalues);

  Array a({n, n});
  const RowMajorMatrix<double> scaled_eigenvectors = q.matrix() * eigenvalues.asDiagonal();
  linalg::multiply(scaled_eigenvectors, q.matrix().transpose(), a.matrix());
  a.matrix().diagonal().tail(penalized_count).array() -= target_eigenvalues.back() * options.penalty;
  if (options.mass_ratio == 1) return {a, q.matrix().leftCols(k)};

  const Eigen::VectorXd roots = Eigen::ArrayXd::LinSpaced(n, 0, std::log(options.mass_ratio) / 2).exp();
  return {roots.asDiagonal() * a.matrix() * roots.asDiagonal(),
          roots.cwiseInverse().asDiagonal() * q.matrix().leftCols(k), Eigen::MatrixXd(roots.cwiseAbs2().asDiagonal())};
}

}  // namespace

PlantedSpectrum generate_planted_spectrum(const PlantedSpectrumOptions& options, ConstSpan target_eigenvalues,
                                          Random& random) {
  const auto& [n, gap, field, penalty, mass_ratio] = options;
  require(gap > 0 && gap < 2, "gap must be in (0, 2), got {}", gap);
  require(penalty >= 0 && penalty <= 1e30, "penalty must be in [0, 1e30], got {}", penalty);
  require(mass_ratio >= 1 && mass_ratio <= 1e12, "mass_ratio must be in [1, 1e12], got {}", mass_ratio);
  const auto matrix_order = static_cast<double>(n);
  const Index bytes_per_entry = 12 + 16 * get_scalar_width(field) + (mass_ratio > 1 ? 32 : 0);
  check_size_limit(static_cast<double>(bytes_per_entry * n + 100 * std::ssize(target_eigenvalues)) * matrix_order,
                   8 * std::pow(matrix_order, 3), fmt::format("a matrix with n={}", n));
  PlantedSpectrum real = generate_real_spectrum(options, target_eigenvalues, random);
  if (field == Field::real) return real;

  Eigen::VectorXcd phases(n);
  for (Complex& phase : phases) phase = std::polar(1.0, 2 * std::numbers::pi * random.uniform());
  return {phases.asDiagonal() * real.matrix.matrix() * phases.conjugate().asDiagonal(),
          phases.asDiagonal() * real.eigenvectors.matrix(), real.mass};
}

}  // namespace ridable
