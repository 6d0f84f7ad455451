#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/output_file.hpp>
#include <ridable/framework/landscape/chart.hpp>
#include <ridable/framework/landscape/landscape.hpp>
#include <ridable/framework/landscape/ridability.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/study/output_check.hpp>

#include <algorithm>
#include <exception>
#include <mutex>

namespace ridable {
namespace {

// The results of the descent and the Newton search from one initial point.
struct StartResult {
  double min_cost = infinity;
  std::optional<PointAnalysis> descent_point{};
  std::optional<PointAnalysis> newton_point{};
  std::optional<GradientNormMinimum> gradient_norm_minimum{};
};

// Even indices use Problem::start, which may account for the cost's domain but need not be random. Odd indices use
// random points.
Vector sample_start_point(const ProblemScales& scales, Index start_index, std::uint64_t seed) {
  Random random(seed, Random::Stream::start);
  if (start_index % 2 == 1) return scales.sample_random_point(random);
  Vector x(scales.manifold.point_size());
  scales.problem.start(random, x);
  return x;
}

std::optional<PointAnalysis> refine_descent_result(const ProblemScales& scales, const Result& descent_result) {
  const bool is_minimum = descent_result.succeeded() || descent_result.status == Status::unsolved;
  if (scales.uses_dense_hessian ? descent_result.status == Status::non_finite : !is_minimum) return std::nullopt;
  NewtonSearch newton_search(scales, descent_result.coordinates);
  if (scales.uses_dense_hessian && !newton_search.find_critical_point()) return std::nullopt;
  PointAnalysis analysis = newton_search.analyze_point();
  // After a descent that did not converge, Newton's method may have converged to an unrelated point of higher cost.
  if (!is_minimum && analysis.cost > descent_result.cost + analysis.cost_tolerance) return std::nullopt;
  return analysis;
}

// Returns nullopt if the search was interrupted.
std::optional<StartResult> search_from_start(const ProblemScales& scales, const Solver& solver, ConstSpan start,
                                             std::uint64_t seed, bool should_find_saddles,
                                             const std::function<bool()>& interrupt) {
  const CancellationScope cancellation([&] { return interrupt && interrupt(); });
  if (poll_cancellation()) return std::nullopt;
  const Result descent_result = solver.solve(scales.problem, {.start = scales.manifold.layout().to_array(start),
                                                              .seed = seed,
                                                              .max_iterations = 20'000,
                                                              .threads = 1,
                                                              .interrupt = interrupt});
  if (descent_result.status == Status::interrupted) return std::nullopt;
  StartResult start_result{.min_cost = descent_result.cost,
                           .descent_point = refine_descent_result(scales, descent_result)};
  if (should_find_saddles && !poll_cancellation()) {
    NewtonSearch newton_search(scales, start);
    if (newton_search.find_critical_point()) {
      start_result.newton_point = newton_search.analyze_point();
    } else if (const PointAnalysis end_analysis = newton_search.analyze_point(); !end_analysis.spectrum.empty()) {
      start_result.gradient_norm_minimum = GradientNormMinimum{end_analysis.gradient_norm, end_analysis.min_curvature};
    }
  }
  if (poll_cancellation()) return std::nullopt;
  return start_result;
}

// Batching bounds the memory use. Merging in index order makes the result independent of the thread count. An exception
// from a search, such as Python's KeyboardInterrupt in a cost, is returned after the completed starts are merged.
std::exception_ptr run_searches(const ProblemScales& scales, const Solver& solver, const LandscapeOptions& options,
                                Landscape& landscape) {
  constexpr Index batch_size = 2 * linalg::max_threads;
  const std::uint64_t first_seed = Random(landscape.seed).next_uint64();
  CriticalPointSet critical_points(scales);
  std::vector<GradientNormMinimum> gradient_norm_minima;
  std::mutex progress_mutex;
  std::exception_ptr exception;
  for (Index batch_begin = 0; batch_begin < options.starts && !landscape.interrupted; batch_begin += batch_size) {
    std::vector<std::optional<StartResult>> batch(std::min(batch_size, options.starts - batch_begin));
    const auto run_start = [&](Index k) {
      const std::uint64_t seed = first_seed + batch_begin + k;
      batch[k] = search_from_start(scales, solver, sample_start_point(scales, batch_begin + k, seed), seed,
                                   landscape.sought_saddles, options.interrupt);
      if (!batch[k]) return;
      const std::scoped_lock lock(progress_mutex);
      ++landscape.starts;
      if (options.on_progress) options.on_progress(landscape.starts, options.starts);
    };
    try {
      parallel_for_dynamic(std::ssize(batch), run_start);
    } catch (...) {
      exception = std::current_exception();
    }
    landscape.interrupted = exception || landscape.starts < batch_begin + std::ssize(batch);
    std::erase_if(batch, std::logical_not());
    for (std::optional<StartResult>& start_result : batch) {
      auto& [min_cost, descent_point, newton_point, gradient_norm_minimum] = *start_result;
      critical_points.update_min_cost(min_cost);
      landscape.unsettled += static_cast<Index>(!descent_point);
      if (descent_point) critical_points.add_point(*std::move(descent_point), CriticalPointSet::SearchMethod::descent);
      if (newton_point) critical_points.add_point(*std::move(newton_point), CriticalPointSet::SearchMethod::newton);
      if (gradient_norm_minimum) gradient_norm_minima.push_back(*gradient_norm_minimum);
    }
  }
  std::vector<CriticalPointEntry> entries = std::move(critical_points).classify_all();
  if (landscape.sought_saddles && !landscape.interrupted)
    landscape.ridability = estimate_ridability(scales, entries, gradient_norm_minima);
  for (CriticalPointEntry& entry : entries) landscape.points.push_back(std::move(entry.point));
  return exception;
}

// Returns an array of shape (points.size(), layout.shape()...).
Array stack_points(const std::vector<CriticalPoint>& points, const Layout& layout) {
  Shape shape = layout.shape();
  shape.insert(shape.begin(), std::ssize(points));
  Array stacked_points(shape, layout.field);
  for (std::size_t k = 0; k < points.size(); ++k) {
    linalg::copy(layout.to_array(points[k].coordinates).values(),
                 stacked_points.values().subspan(k * layout.size(), layout.size()));
  }
  return stacked_points;
}

void write_landscape_files(const std::filesystem::path& output_directory, const Landscape& landscape,
                           const ProblemScales& scales, const Solver& solver) {
  io::write_file(output_directory / "landscape.json", to_json(landscape));
  io::write_array(output_directory / "points.npy", stack_points(landscape.points, scales.manifold.layout()));

  report::Page page("The landscape of " + landscape.problem);
  page.add_paragraph(landscape.format_verdict());
  if (!landscape.points.empty() && !landscape.interrupted) add_chart(page, scales, solver, landscape);
  page.add_heading("Critical points");
  page.add_table(landscape.to_table());
  if (landscape.ridability) page.add_paragraph(to_string(*landscape.ridability));
  page.write(output_directory / "report.html");
}

}  // namespace

Landscape explore(const Problem& problem, const Solver& solver, const LandscapeOptions& options) {
  if (!problem.is_smooth()) throw Unsupported("landscape: expected a smooth cost, got a nonsmooth one");
  if (problem.constraints() != nullptr) throw Unsupported("landscape: problems with constraints are not supported");
  if (problem.penalty() != nullptr) throw Unsupported("landscape: problems with a penalty are not supported");
  require(options.starts >= 1 && options.starts <= LandscapeOptions::max_start_count,
          "landscape: starts must be in [1, {}], got {}", LandscapeOptions::max_start_count, options.starts);
  if (options.output_directory) {
    check_output_directory(*options.output_directory, OutputKind::landscape);
    io::create_directories(*options.output_directory);
  }
  const ProblemScales scales(problem);
  Landscape landscape{.problem = options.name.empty() ? problem.manifold().name() : options.name,
                      .seed = options.seed,
                      .sought_saddles = options.should_find_saddles && scales.uses_dense_hessian};
  const std::exception_ptr exception = run_searches(scales, solver, options, landscape);
  if (options.output_directory && landscape.starts > 0) {
    write_landscape_files(*options.output_directory, landscape, scales, solver);
  }
  if (exception) std::rethrow_exception(exception);
  return landscape;
}

Landscape explore(const Registry& registry, const Spec& problem, LandscapeOptions options,
                  const std::optional<Spec>& solver) {
  if (options.output_directory) {
    check_output_directory(*options.output_directory, OutputKind::landscape, registry.list_input_files(problem));
  }
  const Instance instance = registry.make_instance(problem, options.seed);
  const auto descent_solver = registry.make_solver(solver.value_or(instance.problem().preferred_solver()));
  if (options.name.empty()) options.name = problem.to_string();
  return explore(instance.problem(), *descent_solver, options);
}

}  // namespace ridable
