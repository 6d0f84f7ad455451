#pragma once

#include <ridable/framework/problem.hpp>
#include <ridable/terms/model_evaluator.hpp>
#include <ridable/terms/term_group.hpp>

namespace ridable {

/// The variables and terms of a LeastSquaresProblem at one time. Terms that are added later are not part of it.
struct TermSum {
  struct Group {
    std::shared_ptr<const TermGroup> terms;
    Index size;
  };

  TermSum(std::vector<VariableRun> runs, ConstSpan point, std::vector<Group> groups);

  VariableLayout layout;
  std::shared_ptr<const Manifold> manifold;
  std::vector<Group> groups;
  std::vector<VariableLocation> locations;
  std::vector<SparseIndex> variable_nodes;  ///< each variable's node in the normal equations; -1 if it is constant
  std::vector<SparseIndex> node_sizes;
  Index padded_gradient_size = 0;              ///< constant variables share the entries at its end
  std::vector<SparseIndex> elimination_order;  ///< of the nodes; empty unless the problem has one
};

class TermAccumulator;

/// The buffers of one run. The first evaluation throws InputError if a term is not finite.
class TermWorkspace : public Workspace {
 public:
  explicit TermWorkspace(std::shared_ptr<const TermSum> sum);

  std::unique_ptr<Evaluator> make_evaluator() override { return make_model_evaluator(); }
  /// The evaluator may outlive the workspace.
  std::unique_ptr<ModelEvaluator> make_model_evaluator();

 private:
  std::shared_ptr<TermAccumulator> accumulator_;
};

}  // namespace ridable
