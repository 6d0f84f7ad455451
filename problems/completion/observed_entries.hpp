#pragma once

#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/problems/completion/sampled_residual.hpp>

#include <vector>

namespace ridable {

/// A fit is exact if the residual norm, relative to the norm of the observed entries, is at most this value.
constexpr double exact_fit_tolerance = 1e-10;

/// The observed entries of a real matrix M, and their transpose. Factors are stacked as [L; R].
class RIDABLE_API ObservedEntries {
 public:
  /// Throws InputError unless the entries of `matrix` are real, finite and not all zero.
  explicit ObservedEntries(SparseMatrix matrix);

  const SparseMatrix& matrix() const { return matrix_; }
  const SparseMatrix& transposed_matrix() const { return transposed_matrix_; }

  /// Returns M for the left factor, and M' for the right.
  const SparseMatrix& get_matrix(linalg::Factor factor) const {
    return factor == linalg::Factor::left ? matrix_ : transposed_matrix_;
  }

  /// Returns the range of the rows of `factor` in [L; R].
  linalg::Range get_rows(linalg::Factor factor) const {
    return factor == linalg::Factor::left ? linalg::Range{0, matrix_.rows()}
                                          : linalg::Range{matrix_.rows(), matrix_.rows() + matrix_.columns()};
  }

  double compute_density() const;
  double norm() const { return norm_; }
  double compute_root_mean_square() const;

  /// Returns the entry count of each row of M, followed by that of each column.
  Vector count_entries() const;

  /// Returns the column indices of each block: a connected component of the bipartite graph whose edges are the
  /// entries. A column without entries is in no block.
  std::vector<std::vector<Index>> find_blocks() const;

  /// Returns M - L R' on the observed entries.
  ObservedEntries compute_residual(const Array& factors) const;

  /// Estimates the factors of the leading singular components of M by subspace iteration. Returns 1 to `max_rank`
  /// columns: the components that exceed the sampling error caused by treating unobserved entries as zero.
  Array compute_leading_factors(Index max_rank, Random& random) const;

 private:
  SparseMatrix matrix_;
  SparseMatrix transposed_matrix_;
  double norm_;
};

}  // namespace ridable
