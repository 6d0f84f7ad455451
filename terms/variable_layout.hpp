#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/terms/variables.hpp>

namespace ridable {

/// Consecutive variables of one space.
struct VariableRun {
  VariableSpace space;
  Index count = 0;
  bool is_constant = false;
  Index point_offset = 0;
  Index derivative_offset = 0;   ///< in a gradient, as Evaluator::gradient() writes it
  Index coefficient_offset = 0;  ///< in a vector of a GaussNewtonModel
  Index embedding_offset = -1;   ///< of its bases, if they are stored
};

/// The variables of a problem, in the order of their coordinates.
class VariableLayout {
 public:
  /// Computes the offsets of `runs`. A manifold's tangent coordinates may depend on the path to the point, so with
  /// variables of Kind::manifold the derivatives are always Euclidean.
  VariableLayout(std::vector<VariableRun> runs, bool requires_euclidean_derivatives);

  const std::vector<VariableRun>& runs() const { return runs_; }
  bool has_euclidean_derivatives() const { return has_euclidean_derivatives_; }
  Index dimension() const { return dimension_; }
  Index embedding_size() const { return embedding_size_; }

  /// Returns the product of the variables' manifolds. Constant variables have their coordinates in `point`.
  std::shared_ptr<const Manifold> make_manifold(ConstSpan point) const;

 private:
  std::vector<VariableRun> runs_;
  bool has_euclidean_derivatives_;
  Index dimension_ = 0;
  Index embedding_size_ = 0;
};

/// The space of one variable on `manifold`.
VariableSpace make_manifold_space(std::shared_ptr<const Manifold> manifold);

/// Returns the factors of products, of flat spaces and of products of spheres, as variables.
std::vector<VariableRun> split_into_variables(const std::shared_ptr<const Manifold>& manifold);

}  // namespace ridable
