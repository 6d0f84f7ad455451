// Counts calls to the C allocator, which both Eigen and operator new use.
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include "support/problems.hpp"

#include <gtest/gtest.h>

#include <cerrno>

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace {
thread_local std::size_t allocation_count = 0;
}

// NOLINTBEGIN: these are the C library's names.
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

RIDABLE_API void* malloc(std::size_t byte_count) noexcept {
  ++allocation_count;
  return __libc_malloc(byte_count);
}

RIDABLE_API int posix_memalign(void** memory, std::size_t alignment, std::size_t byte_count) noexcept {
  ++allocation_count;
  *memory = __libc_memalign(alignment, byte_count);
  return *memory == nullptr ? ENOMEM : 0;
}
}
// NOLINTEND

namespace ridable {
namespace {

TEST(Solvers, DoNotAllocateAfterWarmUp) {
  for (const char* problem :
       {"eigenvector:n=200,gap=0.3", "phase-retrieval", "phase-retrieval:model=cdp,masks=3", "feasibility"}) {
    for (const char* solver : {"trust-region", "gd", "cg", "lbfgs"}) {
      const std::size_t count_at_start = allocation_count;
      std::size_t count_after_warm_up = 0;
      std::size_t count_at_end = 0;
      const auto record_allocation_count = [&](const Progress& progress, ConstSpan) {
        (progress.iteration <= 2 ? count_after_warm_up : count_at_end) = allocation_count;
        // Stop early, because a preconditioner may allocate once in a later iteration.
        return progress.evaluations.gradient + progress.evaluations.hessian < 30;
      };
      test::solve_builtin(problem, solver, {.threads = 1, .callback = record_allocation_count});
      EXPECT_GT(count_after_warm_up, count_at_start);
      EXPECT_EQ(count_at_end, count_after_warm_up) << problem << ", " << solver;
    }
  }
}

TEST(LevenbergMarquardt, TinyFitDoesNotAllocateInItsIterations) {
  LeastSquaresProblem problem;
  const auto rate = problem.add_variable(0.1);
  for (int t = 1; t < 9; ++t) problem.add_residual([t](const auto& k) { return exp(-k * t) - 1.0 / (t * t); }, rate);
  std::vector<std::size_t> counts;
  counts.reserve(100);
  LevenbergMarquardt().solve(problem, {.callback = [&](const Progress&) { counts.push_back(allocation_count); }});
  ASSERT_GT(counts.size(), 4);
  EXPECT_LE(counts.back() - counts[1], 3);  // the run's third iterate is created on first use
}

}  // namespace
}  // namespace ridable

#endif
