#include <ridable/solvers/constrained/quadratic_program.hpp>

#include <Eigen/Householder>
#include <Eigen/Jacobi>

namespace ridable {

bool QuadraticProgram::solve() {
  const Index size = gradient.size();
  const Index count = values.size();
  q_.setIdentity(size, size);
  r_.setZero(size, size);
  solution_ = -gradient;
  multipliers_.setZero(count);
  normal_norms_ = normals.colwise().norm().transpose();
  active_set_.clear();
  is_enforced_.assign(count, false);
  for (Index i = 0; i < equality_count; ++i) {
    if (!enforce_constraint(i)) return false;
  }
  // The dual cost increases with each constraint, so only rounding errors can cause a cycle.
  for (Index iteration = 0; iteration <= 10 * count; ++iteration) {
    const Eigen::ArrayXd distances = (values + normals.transpose().lazyProduct(solution_).array()) / normal_norms_;
    double max_distance = 16 * epsilon * solution_.norm();
    Index index = -1;
    for (Index i = equality_count; i < count; ++i) {
      if (!is_enforced_[i] && distances[i] > max_distance) max_distance = distances[index = i];
    }
    if (index < 0) return solution_.allFinite();
    if (!enforce_constraint(index)) return false;
  }
  return false;
}

// Increases the constraint's multiplier until it holds, and drops the inequalities whose multipliers reach zero first.
bool QuadraticProgram::enforce_constraint(Index index) {
  while (true) {
    const Index rank = std::ssize(active_set_);
    const double residual = values[index] + normals.col(index).dot(solution_);
    const Eigen::VectorXd rotated_normal = q_.transpose().lazyProduct(normals.col(index));
    const auto free_part = rotated_normal.tail(q_.cols() - rank);
    const bool is_dependent = free_part.norm() <= 1e4 * epsilon * normal_norms_[index];
    if (is_dependent && multipliers_[index] == 0 && std::abs(residual) <= tolerances[index]) {
      return is_enforced_[index] = true;
    }

    const Eigen::VectorXd rates =
        r_.topLeftCorner(rank, rank).triangularView<Eigen::Upper>().solve(rotated_normal.head(rank));
    double step = is_dependent ? infinity : residual / free_part.squaredNorm();
    Index blocking_position = -1;
    for (Index k = 0; k < rank; ++k) {
      if (active_set_[k] >= equality_count && rates[k] > 0 && multipliers_[active_set_[k]] < step * rates[k]) {
        step = multipliers_[active_set_[blocking_position = k]] / rates[k];
      }
    }
    if (!std::isfinite(step)) return false;
    for (Index k = 0; k < rank; ++k) multipliers_[active_set_[k]] -= step * rates[k];
    multipliers_[index] += step;
    if (blocking_position < 0) return add_constraint(index, rotated_normal), true;
    if (!is_dependent) solution_ -= step * get_null_space().lazyProduct(free_part);
    drop_constraint(blocking_position);
  }
}

void QuadraticProgram::add_constraint(Index index, Eigen::VectorXd rotated_normal) {
  const Index rank = std::ssize(active_set_);
  const Index free_count = q_.cols() - rank;
  double coefficient = 0;
  rotated_normal.tail(free_count).makeHouseholderInPlace(coefficient, r_(rank, rank));
  r_.col(rank).head(rank) = rotated_normal.head(rank);
  Eigen::VectorXd scratch(q_.rows());
  q_.rightCols(free_count).applyHouseholderOnTheRight(rotated_normal.tail(free_count - 1), coefficient, scratch.data());
  active_set_.push_back(index);
  is_enforced_[index] = true;
  // An update would leave an error in proportion to |g|, which may far exceed |z|.
  const Eigen::VectorXd reduced_gradient = get_null_space().transpose().lazyProduct(gradient);
  solution_ = compute_correction(values) - get_null_space().lazyProduct(reduced_gradient);
}

void QuadraticProgram::drop_constraint(Index position) {
  multipliers_[active_set_[position]] = 0;
  active_set_.erase(active_set_.begin() + position);
  std::fill(is_enforced_.begin() + equality_count, is_enforced_.end(), false);
  for (const Index index : active_set_) is_enforced_[index] = true;
  const Index rank = std::ssize(active_set_);
  for (Index k = position; k < rank; ++k) r_.col(k) = r_.col(k + 1);
  r_.col(rank).setZero();
  for (Index k = position; k < rank; ++k) {
    Eigen::JacobiRotation<double> rotation;
    rotation.makeGivens(r_(k, k), r_(k + 1, k));
    r_.middleCols(k, rank - k).applyOnTheLeft(k, k + 1, rotation.adjoint());
    q_.applyOnTheRight(k, k + 1, rotation);
  }
}

Eigen::VectorXd QuadraticProgram::compute_correction(const Eigen::ArrayXd& residuals) const {
  const Index rank = std::ssize(active_set_);
  Eigen::VectorXd coefficients = -residuals(active_set_);
  r_.topLeftCorner(rank, rank).triangularView<Eigen::Upper>().transpose().solveInPlace(coefficients);
  return q_.leftCols(rank).lazyProduct(coefficients);
}

}  // namespace ridable
