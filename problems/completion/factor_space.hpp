// The factors [L; R] as a flat space whose metric is the block diagonal of the regularized fit's Hessian at a reference
// point. A tangent vector is stored as C_i' dx_i for each row i, with C_i from RowSystems. So convergence depends
// little on the entry counts of the rows or on the magnitudes of the components, with every solver.
#pragma once

#include <ridable/manifolds/fixed_rank.hpp>
#include <ridable/problems/completion/row_systems.hpp>
#include <ridable/problems/completion/variational_bayes.hpp>

#include <memory>
#include <string>
#include <vector>

namespace ridable {

class FactorSpace : public Manifold {
 public:
  /// The reference point is model.factors. `observed_entries` must outlive this object.
  FactorSpace(const ObservedEntries& observed_entries, const FactorModel& model);

  std::string name() const override;
  std::unique_ptr<TangentSpace> make_tangent_space() const override;
  void random_point(Random& random, Span out) const override;
  void normalize(Span /*x*/) const override {}
  double constraint_error(ConstSpan /*x*/) const override { return 0; }

  /// Writes the derivative of [L; R] along the tangent vector `v` to `out`.
  void embed_tangent(ConstSpan v, Span out) const;

  /// Converts the Euclidean gradient `g` to tangent coordinates.
  void convert_gradient(ConstSpan g, Span out) const;

 private:
  const ObservedEntries& observed_entries_;
  std::vector<linalg::RowSystems> systems_;  // indexed by Factor
};

}  // namespace ridable
