// Minimizes g'z + z'z / 2 subject to c_i + a_i'z = 0 or <= 0, by the dual active-set method of Goldfarb and Idnani, "A
// numerically stable dual method for solving strictly convex quadratic programs", 1983. It starts at the unconstrained
// minimum and adds one violated constraint at a time, with a factorization Q R of the active normals.
#pragma once

#include <ridable/framework/linalg/types.hpp>

#include <Eigen/Core>

#include <vector>

namespace ridable {

class QuadraticProgram {
 public:
  Eigen::VectorXd gradient;  ///< g
  Eigen::MatrixXd normals;   ///< column i is a_i
  Eigen::ArrayXd values;     ///< c
  /// The violation that is accepted of a constraint whose normal depends on the active ones.
  Eigen::ArrayXd tolerances;
  Index equality_count = 0;  ///< the leading constraints are equalities

  /// Returns false if the constraints are inconsistent.
  bool solve();

  const Eigen::VectorXd& get_solution() const { return solution_; }
  const Eigen::ArrayXd& get_multipliers() const { return multipliers_; }
  const std::vector<Index>& get_active_set() const { return active_set_; }
  /// An orthonormal basis of the directions that leave the active constraints unchanged.
  auto get_null_space() const { return q_.rightCols(q_.cols() - std::ssize(active_set_)); }
  /// Returns the shortest z with residuals[i] + a_i'z = 0 for the active constraints.
  Eigen::VectorXd compute_correction(const Eigen::ArrayXd& residuals) const;

 private:
  bool enforce_constraint(Index index);
  void add_constraint(Index index, Eigen::VectorXd rotated_normal);
  void drop_constraint(Index position);

  Eigen::MatrixXd q_;
  Eigen::MatrixXd r_;
  Eigen::VectorXd solution_;
  Eigen::ArrayXd multipliers_;
  Eigen::ArrayXd normal_norms_;
  std::vector<Index> active_set_;
  std::vector<bool> is_enforced_;  // active, or dependent and within its tolerance
};

}  // namespace ridable
