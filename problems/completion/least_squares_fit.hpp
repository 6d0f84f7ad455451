// The least-squares fit of L R' to the observed entries of M. With S = L R' - M on those entries and 0 elsewhere,
//   f = |S|^2 / 2      grad = (S R, S'L)
// Source: Mishra, Apuroop and Sepulchre, "A Riemannian geometry for low-rank matrix completion", 2012.
#pragma once

#include <ridable/framework/solver.hpp>
#include <ridable/manifolds/fixed_rank.hpp>
#include <ridable/problems/completion/observed_entries.hpp>

#include <memory>
#include <span>
#include <string>

namespace ridable {

class LeastSquaresFit : public ProblemOn<FixedRank> {
 public:
  LeastSquaresFit(std::shared_ptr<const ObservedEntries> observed_entries, Index rank);

  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::string preferred_solver() const override { return "cg"; }

  /// Throws InputError if a row or column has fewer than `rank` entries, or the total is below the manifold's
  /// dimension. `names`, for error messages, is empty or has the row names followed by the column names.
  void validate_entry_counts(std::span<const std::string> names) const;

  /// Increases the rank in stages, largest singular values first, because small components that are fitted together
  /// with large ones converge to spurious solutions supported on a few entries. The stage schedule is our own; for the
  /// principle, see Hardt and Wootters, "Fast matrix completion without the condition number", 2014.
  Result solve_in_stages(const Solver& solver, const RunOptions& options) const;

 private:
  std::shared_ptr<const ObservedEntries> observed_entries_;
};

/// Appends random columns of relative size epsilon, which give `factors` full rank without changing L R'.
Vector pad_to_rank(const Array& factors, Index rank, Random& random);

}  // namespace ridable
