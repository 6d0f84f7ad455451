#pragma once

#include <ridable/framework/linalg/sparse/sparse_matrix.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ridable::test {

/// The Dirichlet Laplacian on a grid with `side` free nodes along each axis, and the mass matrix of multilinear
/// elements. Both have sine waves as eigenvectors. With a `penalty`, the grid includes its boundary, which that term
/// clamps.
struct GridProblem {
  GridProblem(Index side, int dimension, double penalty = 0) {
    const Index full_side = penalty > 0 ? side + 2 : side;
    const Index n = std::lround(std::pow(full_side, dimension));
    SparseEntries stiffness_entries;
    SparseEntries mass_entries;
    for (Index i = 0; i < n; ++i) {
      stiffness_entries.add(i, i, 2 * dimension);
      for (Index stride = 1; stride < n; stride *= full_side) {
        const Index coordinate = i / stride % full_side;
        if (coordinate == 0 || coordinate == full_side - 1) stiffness_entries.add(i, i, penalty);
        if (coordinate == 0) continue;
        stiffness_entries.add(i, i - stride, -1);
        stiffness_entries.add(i - stride, i, -1);
      }
      add_mass_entries(mass_entries, full_side, n / full_side, i, i, 1);
    }
    stiffness = {n, n, stiffness_entries};
    mass = {n, n, mass_entries};
    compute_eigenvalues(side, dimension);
  }

  SparseMatrix stiffness;
  SparseMatrix mass;
  Eigen::VectorXd eigenvalues;  ///< ascending, in the limit of an infinite penalty
  Eigen::VectorXd generalized_eigenvalues;

 private:
  // The Kronecker product of the stencils (1, 4, 1) / 6, from the axis with `stride` down.
  static void add_mass_entries(SparseEntries& entries, Index side, Index stride, Index row, Index column,
                               double value) {
    if (stride == 0) return entries.add(row, column, value);
    for (const Index step : {-1, 0, 1}) {
      const Index coordinate = row / stride % side + step;
      if (coordinate < 0 || coordinate == side) continue;
      add_mass_entries(entries, side, stride / side, row, column + step * stride, value * (step == 0 ? 4 : 1) / 6);
    }
  }

  void compute_eigenvalues(Index side, int dimension) {
    const Index n = std::lround(std::pow(side, dimension));
    eigenvalues.setZero(n);
    generalized_eigenvalues.setOnes(n);
    for (Index i = 0; i < n; ++i) {
      for (Index stride = 1; stride < n; stride *= side) {
        const double angle =
            std::numbers::pi * static_cast<double>(i / stride % side + 1) / static_cast<double>(side + 1);
        eigenvalues[i] += 4 * std::pow(std::sin(angle / 2), 2);
        generalized_eigenvalues[i] *= 3 / (2 + std::cos(angle));
      }
      generalized_eigenvalues[i] *= eigenvalues[i];
    }
    std::ranges::sort(as_span(eigenvalues));
    std::ranges::sort(as_span(generalized_eigenvalues));
  }
};

}  // namespace ridable::test
