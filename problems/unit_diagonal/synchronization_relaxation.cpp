#include <ridable/framework/abilities.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/unit_diagonal/spanning_forest.hpp>
#include <ridable/problems/unit_diagonal/synchronization_relaxation.hpp>

#include <ranges>
#include <vector>

namespace ridable {
namespace {

// Solves with the connection Laplacian whose off-diagonal entries are limited to a maximum spanning forest (Vaidya,
// 1991). Eliminating the leaves first has no fill-in.
class SpanningForestPreconditioner : public Preconditioner {
 public:
  explicit SpanningForestPreconditioner(const HermitianMatrix& c) : steps_(c.size()) {
    const SpanningForest forest(c);
    std::vector<SparseIndex> rows(c.size());
    for (SparseIndex row = 0; row < c.size(); ++row) rows[forest.preorder_indices()[row]] = row;
    // A pivot is stored without its parent edge, which avoids cancellation.
    std::vector<double> pivot_excesses(c.size());
    for (const SpanningForest::Edge& edge : forest.cycle_edges()) {
      pivot_excesses[edge.i] += edge.magnitude;
      pivot_excesses[edge.j] += edge.magnitude;
    }
    double total_weight = 0;
    for (const SpanningForest::Edge& edge : forest.parent_edges()) total_weight += edge.magnitude;
    // This shift keeps the solve from amplifying the global phase or steps on edges below the solver's tolerance.
    const double shift = total_weight > 0 ? 1e-8 * total_weight / static_cast<double>(c.size()) : 1;
    for (const SpanningForest::Edge& edge : std::views::reverse(forest.parent_edges())) {
      const double excess = pivot_excesses[edge.i] + shift;
      const double pivot = excess + edge.magnitude;
      pivot_excesses[edge.j] += edge.magnitude * excess / pivot;
      steps_[edge.i] = {rows[edge.i], rows[edge.j], edge.value / pivot, 1 / (2 * pivot)};
    }
  }

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override {
    linalg::copy(v, out);
    const Index row_length = std::ssize(v) / std::ssize(steps_) / 2;
    Complex* const entries = as_vector<Complex>(out).data();
    for (Index column = 0; column < row_length; ++column) {
      const auto get_entry = [&](Index row) -> Complex& { return entries[row * row_length + column]; };
      for (const EliminationStep& step : std::views::reverse(steps_)) {
        get_entry(step.parent_row) += std::conj(step.multiplier) * get_entry(step.row);
      }
      for (const EliminationStep& step : steps_) {
        get_entry(step.row) = step.scale * get_entry(step.row) + step.multiplier * get_entry(step.parent_row);
      }
    }
  }

 private:
  struct EliminationStep {
    SparseIndex row;
    SparseIndex parent_row;
    Complex multiplier;
    double scale;
  };

  std::vector<EliminationStep> steps_;  // in preorder
};

}  // namespace

std::unique_ptr<Preconditioner> SynchronizationRelaxation::make_preconditioner() const {
  if (matrix()->a().sparse() == nullptr || !matrix()->u().empty()) return Relaxation::make_preconditioner();
  return std::make_unique<SpanningForestPreconditioner>(matrix()->a());
}

}  // namespace ridable
