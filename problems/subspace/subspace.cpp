#include <ridable/framework/registry/job.hpp>
#include <ridable/problems/eigenvector/deflated_lanczos.hpp>
#include <ridable/problems/eigenvector/rayleigh_ritz.hpp>
#include <ridable/problems/eigenvector/trace_cost.hpp>
#include <ridable/problems/subspace/subspace.hpp>

namespace ridable {

Subspace::Subspace(const HermitianMatrix& matrix, Index k, Which which)
    : pencil_(std::make_shared<spectral::Pencil>(matrix, std::nullopt, which)), manifold_(pencil_->make_manifold(k)) {}

Subspace::Subspace(const HermitianMatrix& matrix, const HermitianMatrix& mass, Index k, Which which)
    : pencil_(std::make_shared<spectral::Pencil>(matrix, mass, which)), manifold_(pencil_->make_manifold(k)) {}

std::unique_ptr<Evaluator> Subspace::make_evaluator() const {
  return spectral::make_trace_evaluator(*pencil_, manifold_->layout().columns);
}

std::unique_ptr<Preconditioner> Subspace::make_preconditioner() const {
  return spectral::make_trace_preconditioner(*pencil_, manifold_->layout().columns);
}

std::unique_ptr<EigenIteration> Subspace::make_eigen_iteration(double tolerance, Random random) const {
  return spectral::make_deflated_lanczos(*pencil_, manifold_->layout().columns, tolerance, random);
}

void Subspace::describe(Answer& answer) const {
  const Layout& layout = manifold_->layout();
  if (!spectral::has_sorted_ritz_vectors(*pencil_, answer.result.coordinates)) {
    Vector basis(layout.size());
    spectral::compute_ritz_vectors(*pencil_, answer.result.coordinates, basis);
    answer.output = layout.to_array(basis);
  }
  answer.output = answer.output.reshape({layout.rows, layout.columns});
  answer.metrics = {{"trace", pencil_->sign() * answer.result.cost}, {"residual", answer.result.gradient_norm / 2}};
}

}  // namespace ridable
