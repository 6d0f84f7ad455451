#include "experiments.hpp"

#include <ridable/problems/feasibility/feasibility.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

namespace ridable::cli {
namespace {

constexpr const char* luo_citation = "Luo, Wu and Lee, \"No Spurious Local Minima in a Two Hidden Unit ReLU Network\"";
constexpr const char* bower_citation = "Bower, Jain and Balzano, \"The Landscape of Non-convex Quadratic Feasibility\"";
constexpr const char* sun_citation = "Sun, Qu and Wright, \"When Are Nonconvex Problems Not Scary?\"";

std::vector<LandscapeCase> make_landscape_cases(const std::vector<Spec>& problems, const LandscapeOptions& options) {
  return {std::from_range,
          problems | std::views::transform([&](const Spec& spec) { return LandscapeCase{spec, options}; })};
}

Experiment make_relu_experiment(bool quick) {
  Experiment experiment{"relu", "Spurious minima of a ReLU network versus its width", luo_citation,
                        "With two orthonormal teachers every local minimum is global. With K teachers in K "
                        "dimensions, 300 gradient descent runs reach spurious minima only for K >= 7."};
  for (int unit_count = 2; unit_count <= 11; ++unit_count) {
    experiment.landscapes.push_back({fmt::format("relu:units={}", unit_count),
                                     {.starts = quick ? 50 : 300, .should_find_saddles = false},
                                     fmt::format("gd:step={}", 4.0 / (unit_count + 2))});
  }
  return experiment;
}

Experiment make_feasibility_experiment(bool quick) {
  return {"feasibility", "Stochastic descent on random quadratic forms, by step and scale", bower_citation,
          "Stochastic descent on the hinge loss finds feasible points of random problems of trace "
          "zero. Success depends on the initial step size and the initial point's norm.",
          Study{.problems = {quick ? "feasibility:loss=hinge,n=10,m=400" : "feasibility:loss=hinge"},
                .solvers = expand(quick ? "sgd:batch=60" : "sgd:batch=300",
                                  {{"step", {"0.01", "0.1", "0.5", "2"}}, {"scale", {"1", "10", "100", "1e4"}}}),
                .seeds = quick ? 3 : 5,
                .options = {.max_iterations = quick ? 800 : 4000}}};
}

Experiment make_ordinal_experiment(bool quick) {
  return {"ordinal", "Stochastic descent on all triplets of points, by step and scale", bower_citation,
          "Stochastic descent on the hinge loss can satisfy every triplet of 50 points in the "
          "plane, for example with initial step size 0.5 and an initial point of norm 10000.",
          Study{.problems = {quick ? "all-triplets:items=20" : "all-triplets:items=50"},
                .solvers = expand(quick ? "sgd:batch=60" : "sgd:batch=1000",
                                  {{"step", {"0.05", "0.5", "5"}}, {"scale", {"1", "100", "1e4"}}}),
                .seeds = quick ? 3 : 4,
                .options = {.max_iterations = quick ? 500 : 1000}}};
}

Experiment make_counterexample_experiment() {
  return {"counterexample",
          "Three quadratic forms in the plane with a spurious minimum",
          bower_citation,
          "Without zero trace, the hinge loss of a feasible problem can have a local minimum that is "
          "not feasible. For these three forms it lies near (1.1, -0.7), so descent from there fails.",
          Study{.problems = {"three-forms-hinge", "three-forms-squared-hinge"},
                .solvers = {"gd"},
                .seeds = 1,
                .options = {.start = Eigen::Vector2d(1.1, -0.7)}},
          {{"three-forms-squared-hinge"}}};
}

Experiment make_phase_retrieval_experiment(bool quick) {
  return {"phase-retrieval", "Recovery from random initial points versus the number of measurements", sun_citation,
          "Once m is of order n log^3 n, there is no spurious minimum, and the trust-region method "
          "recovers the signal from any initial point.",
          Study{.problems = expand("phase-retrieval:loss=intensity,n=64,starts=1",
                                   {{"m", {"192", "256", "320", "384", "512"}}}),
                .solvers = {"trust-region", "lbfgs"},
                .seeds = quick ? 10 : 100}};
}

Experiment make_phase_retrieval_landscape_experiment(bool quick) {
  return {"phase-retrieval-landscape",
          "The critical points of phase retrieval",
          sun_citation,
          "With sufficiently many measurements, the only minima are the signal up to a global phase. The "
          "origin is a maximum, and every other critical point is a ridable saddle.",
          {},
          make_landscape_cases({"phase-retrieval:loss=intensity,n=2,m=2000,field=real",
                                "phase-retrieval:loss=intensity,n=8,m=24", "phase-retrieval:loss=intensity,n=8,m=400"},
                               {.starts = quick ? 100 : 1000})};
}

Experiment make_dictionary_landscape_experiment(bool quick) {
  return {
      "dictionary-landscape",
      "The critical points of dictionary recovery",
      sun_citation,
      "With sufficiently many samples, each local minimum on the sphere gives one of the n sparse rows, "
      "and every other critical point is ridable. So there are n minima, up to sign. All but "
      "one count as spurious here, because sampling makes their costs differ slightly.",
      {},
      make_landscape_cases(expand(quick ? "dictionary:samples=5000" : "dictionary:samples=20000", {{"n", {"3", "5"}}}),
                           {.starts = quick ? 100 : 500})};
}

Experiment make_synchronization_experiment(bool quick) {
  return {"synchronization",
          "Synchronization of signs and of phases versus the noise level",
          sun_citation,
          "At low noise levels, every second-order critical point is a global minimum, so "
          "descent from a random initial point solves the problem.",
          Study{.problems = expand("z2-sync:n=200", {{"noise", {"3", "3.5", "4", "4.5", "5", "6"}}}),
                .solvers = {"trust-region"},
                .seeds = quick ? 5 : 30},
          make_landscape_cases(expand("phase-sync:n=200", {{"noise", {"1", "5", "10", "20"}}}),
                               {.starts = quick ? 10 : 100, .should_find_saddles = false})};
}

Experiment make_saddle_escape_experiment() {
  return {"saddle-escape", "Three solvers initialized exactly at a saddle", sun_citation,
          "Gradient descent cannot escape an exact saddle. Random perturbation can, and so can the trust-region "
          "method, which follows negative curvature.",
          Study{.problems = {"relu:units=2"},
                .solvers = {"gd", "perturbed-gd", "trust-region"},
                // Both student weight vectors bisect the teacher weight vectors.
                .options = {.start = Eigen::Matrix2d::Constant(std::sqrt(0.5))}}};
}

Instance make_three_forms_instance(Feasibility::Loss loss) {
  constexpr std::array entries{1.0, 0.0, 0.0, -0.5, 0.5, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 5.0};
  Array forms({3, 2, 2});
  std::ranges::copy(entries, forms.values().begin());
  return {Feasibility(forms, loss), Truth{[](const Answer& answer) { return answer.metric("violated"); }, 0}};
}

struct AllTripletsOptions {
  Index item_count = 50;
};

}  // namespace

std::vector<Experiment> make_experiments(bool quick) {
  return {make_relu_experiment(quick),
          make_feasibility_experiment(quick),
          make_ordinal_experiment(quick),
          make_counterexample_experiment(),
          make_phase_retrieval_experiment(quick),
          make_phase_retrieval_landscape_experiment(quick),
          make_dictionary_landscape_experiment(quick),
          make_synchronization_experiment(quick),
          make_saddle_escape_experiment()};
}

Registry add_experiment_problems(const Registry& registry) {
  Registry extended_registry = registry;
  extended_registry.add_problem("three-forms-hinge", "A feasible problem with a spurious minimum",
                                make_three_forms_instance(Feasibility::Loss::hinge));
  extended_registry.add_problem("three-forms-squared-hinge", "three-forms-hinge with the squared hinge loss",
                                make_three_forms_instance(Feasibility::Loss::squared_hinge));
  // `ordinal` accepts an error of up to 0.05 as recovery; the paper requires every triplet to be satisfied.
  extended_registry.add_problem<AllTripletsOptions>(
      "all-triplets", "Ordinal embedding that succeeds only if every triplet holds",
      {{"items", &AllTripletsOptions::item_count, "the number of points"}},
      [&registry](const AllTripletsOptions& options, Source& source) {
        Instance instance = registry.make_instance(fmt::format("ordinal:loss=hinge,items={}", options.item_count),
                                                   source.random().next_uint64());
        source.data_ready();
        instance.truth = Truth{[](const Answer& answer) { return 1 - answer.metric("accuracy"); }, 0};
        return instance;
      });
  return extended_registry;
}

}  // namespace ridable::cli
