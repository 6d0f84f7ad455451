// Solves a large Ceres problem. METHOD sets `solver`, `library`, `ordering` (names of Ceres's enumerators), the initial
// `radius`, and `stop`: `target` stops once the cost is at most TOLERANCE, `default` keeps Ceres's own criteria, and
// `converged` tightens them. The word `nonmonotonic` accepts steps that increase the cost.
#pragma once

#include "../user_cost.hpp"
#include "settings.hpp"

#include <ceres/ceres.h>
#include <omp.h>

struct TargetCallback : ceres::IterationCallback {
  explicit TargetCallback(double target) : target(target) {}

  ceres::CallbackReturnType operator()(const ceres::IterationSummary& summary) override {
    return summary.cost <= target ? ceres::SOLVER_TERMINATE_SUCCESSFULLY : ceres::SOLVER_CONTINUE;
  }

  double target;
};

inline ceres::Problem make_problem() {
  ceres::Problem::Options options;
  options.disable_all_safety_checks = true;
  return ceres::Problem(options);
}

/// Returns the number of Jacobian evaluations.
inline long solve_sparse(const SolveRequest& request, ceres::Problem& problem, ceres::Solver::Options options = {}) {
  const auto get = [&](const char* name) { return get_setting(request.method, name); };
  if (!ceres::StringToLinearSolverType(get("solver"), &options.linear_solver_type) ||
      !ceres::StringToLinearSolverOrderingType(get("ordering"), &options.linear_solver_ordering_type) ||
      !(ceres::StringToSparseLinearAlgebraLibraryType(get("library"), &options.sparse_linear_algebra_library_type) ||
        ceres::StringToDenseLinearAlgebraLibraryType(get("library"), &options.dense_linear_algebra_library_type))) {
    throw std::invalid_argument("METHOD must name Ceres's enumerators, got " + request.method);
  }
  if (options.linear_solver_type == ceres::ITERATIVE_SCHUR) options.preconditioner_type = ceres::SCHUR_JACOBI;
  options.initial_trust_region_radius = std::stod(get("radius"));
  options.use_nonmonotonic_steps = request.method.contains("nonmonotonic");
  options.num_threads = get_requested_thread_count();
  omp_set_max_active_levels(0);  // CHOLMOD's own threads ignore num_threads, and compete with those of OpenBLAS
  options.logging_type = ceres::SILENT;
  TargetCallback callback(request.tolerance);
  if (get("stop") == "target") options.callbacks.push_back(&callback);
  if (get("stop") != "default") {
    options.function_tolerance = 1e-10;
    options.parameter_tolerance = 0;
    options.max_num_iterations = 100;
  }
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  if (!summary.IsSolutionUsable()) throw std::runtime_error(summary.message);
  return summary.num_jacobian_evaluations;
}
