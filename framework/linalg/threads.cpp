#include <ridable/framework/base/require.hpp>
#include <ridable/framework/base/stopwatch.hpp>
#include <ridable/framework/linalg/cgroup.hpp>
#include <ridable/framework/linalg/workers.hpp>

#include <sched.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/partitioner.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>

namespace ridable::linalg {
namespace {

thread_local int thread_limit = 0;

// Starting the thread pool takes 1 to 2 ms, so tasks run serially until threads would have saved twice that.
constexpr double max_forgone_seconds = 4e-3;
constexpr double fork_join_seconds = 5e-6;          // 1.5 us on a Zen 3, and 4 us on a Xeon with 16 cores
constexpr Index parallel_threshold_work = 1 << 21;  // a solve with one such loop repays the start
thread_local double forgone_seconds = 0;
std::atomic<bool> is_pool_enabled = false;
std::atomic<bool> is_pool_started = false;

void enable_pool() {
  if (!is_pool_enabled.load(std::memory_order_relaxed)) is_pool_enabled.store(true, std::memory_order_relaxed);
}

void fork_and_join(int task_count, FunctionRef<void(int)> task) {
  // With the default context, oneTBB would skip the tasks once the caller's task group is canceled.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  // Without isolate(), this thread could run the caller's other tasks while it waits, with this run's thread-local
  // state. The static partitioner assigns each index to the same thread in every call, which preserves cache locality.
  // Another thread can still steal a task that has not started.
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, task_count, task, tbb::static_partitioner(), context); });
}

// Linux may queue a new thread on its creator's core, where it waits for up to 15 ms although another core is idle. So
// the creator yields once, and a thread that then runs on its core migrates. Every affinity mask stays as it was.
void start_pool(int thread_count) {
#ifdef __linux__
  const int creator_core = sched_getcpu();
  const std::thread::id creator = std::this_thread::get_id();
  fork_and_join(thread_count, [&](int /*task_index*/) {
    if (std::this_thread::get_id() == creator) return std::this_thread::yield();
    cpu_set_t allowed_cores;
    if (sched_getcpu() != creator_core || sched_getaffinity(0, sizeof allowed_cores, &allowed_cores) != 0) return;
    cpu_set_t other_cores = allowed_cores;
    CPU_CLR(creator_core, &other_cores);
    sched_setaffinity(0, sizeof other_cores, &other_cores);
    sched_setaffinity(0, sizeof allowed_cores, &allowed_cores);
  });
#endif
}

// tbb::info::default_concurrency() reflects the affinity mask, but not the CPU quota.
int get_default_thread_count() {
  static const double cpu_limit = std::ceil(read_cgroup_limits().cpu_count);
  return static_cast<int>(std::min<double>(tbb::info::default_concurrency(), cpu_limit));
}

}  // namespace

ThreadLimit::ThreadLimit(int max_thread_count) : previous_limit_(thread_limit) {
  require(max_thread_count >= 0, "ThreadLimit: max_thread_count must be >= 0, got {}", max_thread_count);
  if (max_thread_count > 0) thread_limit = max_thread_count;
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_limit_; }

int get_thread_count() { return std::min(thread_limit > 0 ? thread_limit : get_default_thread_count(), max_threads); }

// The time work / p + p overhead is least for p = sqrt(work / overhead).
int choose_parallel_partition_count(Index work) {
  constexpr double overhead_per_partition = min_parallel_work / 4.0;
  if (work >= parallel_threshold_work) enable_pool();
  return static_cast<int>(
      std::clamp<double>(std::sqrt(static_cast<double>(work) / overhead_per_partition), 1, get_thread_count()));
}

void run_tasks(int task_count, FunctionRef<void(int)> task) {
  if (task_count == 1 || is_pool_enabled.load(std::memory_order_relaxed)) return run_workers(task_count, task);
  const Stopwatch stopwatch;
  const ThreadLimit single_thread_limit(1);
  for (int task_index = 0; task_index < task_count; ++task_index) task(task_index);
  forgone_seconds += std::max(stopwatch.elapsed_seconds() * (task_count - 1) / task_count - fork_join_seconds, 0.0);
  if (forgone_seconds > max_forgone_seconds) enable_pool();
}

void run_workers(int worker_count, FunctionRef<void(int)> task) {
  if (worker_count == 1) return task(0);
  enable_pool();
  if (!is_pool_started.load(std::memory_order_relaxed) && !is_pool_started.exchange(true)) start_pool(worker_count);
  std::mutex mutex;
  std::exception_ptr first_exception;
  int first_failed_index = worker_count;
  const auto run_worker = [&](int worker_index) {
    const ThreadLimit single_thread_limit(1);
    try {
      task(worker_index);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (worker_index < first_failed_index) first_exception = std::current_exception();
      first_failed_index = std::min(first_failed_index, worker_index);
    }
  };
  fork_and_join(worker_count, run_worker);
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace ridable::linalg
