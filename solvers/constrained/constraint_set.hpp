#pragma once

#include <ridable/framework/problem.hpp>
#include <ridable/solvers/constrained/box.hpp>

namespace ridable {

/// A problem's constraints as one list: its equalities, its inequalities, the bounds on curved coordinates, and the
/// bounds on flat ones. The last kind is also a Box, which no iterate leaves, so it needs no penalty.
class ConstraintSet {
 public:
  struct Bound {
    Index coordinate;
    double sign;  ///< 1 for an upper bound, and -1 for a lower one
    double value;

    double evaluate(ConstSpan x) const { return sign * (x[coordinate] - value); }
  };

  /// Throws InputError on a negative count or invalid bounds.
  explicit ConstraintSet(const Problem& problem);

  Index equality_count() const { return equality_count_; }
  Index function_count() const { return function_count_; }  ///< without bounds
  Index penalized_count() const { return penalized_count_; }
  Index size() const { return function_count_ + std::ssize(bounds_); }
  const Bound& get_bound(Index constraint_index) const { return bounds_[constraint_index - function_count_]; }

  /// Null if no flat coordinate has a bound.
  Box* box() const { return box_.get(); }

  /// These use the leading constraints, as many as `out` and `weights` have entries.
  void compute_values(ConstSpan x, Span out) const;
  void compute_gradient(ConstSpan x, ConstSpan weights, Span out) const;

  /// Returns |c_i| for an equality and max(c_i, 0) for an inequality.
  Eigen::ArrayXd compute_violations(const Eigen::ArrayXd& values) const;

 private:
  const Constraints& functions_;
  Index equality_count_ = functions_.equalities();
  Index function_count_ = equality_count_ + functions_.inequalities();
  Index penalized_count_ = function_count_;
  std::vector<Bound> bounds_;
  std::unique_ptr<Box> box_;
};

}  // namespace ridable
