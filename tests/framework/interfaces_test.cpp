#include <ridable/ridable.hpp>

#include "support/problems.hpp"

#include <gmock/gmock.h>

namespace ridable {
namespace {

using Eigen::Vector2d;

// Adds `weight` |x|^2 / 2 to the cost, and keeps the wrapped evaluator's lack of a Hessian.
struct RidgeEvaluator : ForwardingEvaluator {
  RidgeEvaluator(std::unique_ptr<Evaluator> wrapped, double weight)
      : ForwardingEvaluator(std::move(wrapped), Cost::modified), weight(weight) {}

  void move_to(ConstSpan point) override { ForwardingEvaluator::move_to(x = point); }
  double cost() override { return ForwardingEvaluator::cost() + weight * as_vector(x).squaredNorm() / 2; }

  void gradient(Span out) override {
    ForwardingEvaluator::gradient(out);
    as_vector(out) += weight * as_vector(x);
  }

  double weight;
  ConstSpan x;
};

struct WrappedProblem : Problem {
  using Wrapper = std::function<std::unique_ptr<Evaluator>(std::unique_ptr<Evaluator>)>;

  WrappedProblem(const Problem& base, Wrapper wrap) : base(base), wrap(std::move(wrap)) {}

  const Manifold& manifold() const override { return base.manifold(); }
  std::unique_ptr<Evaluator> make_evaluator() const override { return wrap(base.make_evaluator()); }

  const Problem& base;
  Wrapper wrap;
};

auto make_offset_problem(bool has_gradient) {
  Functions<decltype(Euclidean(2))> functions{.cost = [](auto x) { return (x - Vector2d(4, -8)).squaredNorm() / 2; }};
  if (has_gradient) functions.gradient = [](auto x, auto out) { out = x - Vector2d(4, -8); };
  return make_problem(Euclidean(2), functions);
}

TEST(ForwardingEvaluator, ForwardsMissingDerivativesOfModifiedCost) {
  for (const bool has_gradient : {true, false}) {
    const auto base = make_offset_problem(has_gradient);
    const WrappedProblem problem(base,
                                 [](auto wrapped) { return std::make_unique<RidgeEvaluator>(std::move(wrapped), 3); });
    const Result result = TrustRegion().solve(problem);
    EXPECT_EQ(result.status, Status::minimum);
    EXPECT_LT((result.point() - Vector2d(1, -2)).norm(), 1e-7);
    EXPECT_EQ(result.evaluations.gradient > 0, has_gradient);
  }
}

TEST(ForwardingEvaluator, ForwardsOptionalInterfacesOnlyForUnchangedCost) {
  const Instance instance = test::get_registry().make_instance("eigenvector:n=20");
  for (const auto cost : {ForwardingEvaluator::Cost::unchanged, ForwardingEvaluator::Cost::modified}) {
    ForwardingEvaluator evaluator(instance.problem().make_evaluator(), cost);
    const Eigen::VectorXd x = Eigen::VectorXd::Unit(20, 0);
    evaluator.move_to(as_span(x));
    EXPECT_EQ(evaluator.line_restriction() != nullptr, cost == ForwardingEvaluator::Cost::unchanged);
    EXPECT_EQ(evaluator.scale().has_value(), cost == ForwardingEvaluator::Cost::unchanged);
  }
}

// Counts its workspaces and their evaluators. It has no evaluator outside a workspace.
struct WorkspaceProblem : Problem {
  struct CountingWorkspace : Workspace {
    explicit CountingWorkspace(const WorkspaceProblem& problem) : problem(problem) {}

    std::unique_ptr<Evaluator> make_evaluator() override {
      ++problem.evaluator_count;
      return problem.base.make_evaluator();
    }

    const WorkspaceProblem& problem;
  };

  const Manifold& manifold() const override { return base.manifold(); }
  std::unique_ptr<Evaluator> make_evaluator() const override { throw std::logic_error("expected make_workspace()"); }

  std::unique_ptr<Workspace> make_workspace() const override {
    ++workspace_count;
    return std::make_unique<CountingWorkspace>(*this);
  }

  decltype(make_offset_problem(true)) base = make_offset_problem(true);
  mutable int workspace_count = 0;
  mutable int evaluator_count = 0;
};

TEST(Workspace, CreatesAllEvaluatorsOfOneRun) {
  const WorkspaceProblem problem;
  EXPECT_LT((Lbfgs().solve(problem).point() - Vector2d(4, -8)).norm(), 1e-7);
  EXPECT_EQ(problem.workspace_count, 1);
  EXPECT_GE(problem.evaluator_count, 2);
}

// Projected gradient descent on x >= 0, whose measure is the length of a projected unit step.
struct ProjectedGradient : Solver {
  struct Steps : Stepper {
    explicit Steps(ridable::Run& run) : run(run) {}

    Vector2d project_step(double t) {
      return (as_vector(run.current().point()) - t * as_vector(run.current().gradient())).cwiseMax(0);
    }

    bool step() override {
      const Vector2d x = project_step(0.5);
      run.trial().move_to(as_span(x));
      run.accept();
      return true;
    }

    std::optional<double> measure_stationarity() override {
      return (project_step(1) - as_vector(run.current().point())).norm();
    }

    ridable::Run& run;
  };

  Traits traits() const override { return {.name = "projected-gradient"}; }
  std::unique_ptr<Stepper> start(ridable::Run& run) const override { return std::make_unique<Steps>(run); }
};

TEST(Stepper, OwnStationarityMeasureReplacesGradientNorm) {
  for (const bool verify : {true, false}) {
    const Result result =
        ProjectedGradient().solve(make_offset_problem(true), {.start = Vector2d(1, 1), .verify = verify});
    EXPECT_TRUE(result.succeeded()) << result.message;
    EXPECT_LT((result.point() - Vector2d(4, 0)).norm(), 1e-7);
    EXPECT_NEAR(result.gradient_norm, 8, 1e-7);
  }
}

}  // namespace
}  // namespace ridable
