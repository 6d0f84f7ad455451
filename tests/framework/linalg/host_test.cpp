// Tests the thread pool inside a program that uses oneTBB itself, and the limits of cgroups.
#include <ridable/framework/linalg/cgroup.hpp>
#include <ridable/framework/linalg/workers.hpp>

#include "support/temporary_directory.hpp"

#include <tbb/task_group.h>

#include <atomic>
#include <map>
#include <thread>

namespace ridable::linalg {
namespace {

TEST(RunWorkers, RunsEveryTaskIfCallerIsCanceled) {
  for (const bool cancels_before_start : {true, false}) {
    tbb::task_group group;
    std::atomic<int> task_count = 0;
    const auto status = group.run_and_wait([&] {
      if (cancels_before_start) group.cancel();
      run_workers(max_threads, [&](int /*worker_index*/) {
        group.cancel();
        ++task_count;
      });
    });
    EXPECT_EQ(status, tbb::canceled);
    EXPECT_EQ(task_count, max_threads);
  }
}

TEST(RunWorkers, RethrowsExceptionOfLowestIndex) {
  try {
    run_workers(16, [](int worker_index) {
      if (worker_index == 3) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (worker_index >= 3) throw std::runtime_error(std::to_string(worker_index));
    });
    FAIL() << "expected an exception";
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "3");
  }
}

CgroupLimits read_mock_cgroups(std::string_view membership, const std::map<std::string, std::string>& files) {
  const test::TemporaryDirectory root;
  create_directories(root.get_path("proc/self"));
  root.write_file("proc/self/cgroup", membership);
  for (const auto& [name, text] : files) {
    create_directories(root.get_path("sys/fs/cgroup/" + name).parent_path());
    root.write_file("sys/fs/cgroup/" + name, text);
  }
  return read_cgroup_limits(root.directory());
}

TEST(ReadCgroupLimits, ReturnsMinimumOverAncestorsInV2) {
  const CgroupLimits limits = read_mock_cgroups("0::/job:1/step/task\n", {{"memory.max", "9000\n"},
                                                                          {"job:1/memory.max", "5000\n"},
                                                                          {"job:1/cpu.max", "400000 100000\n"},
                                                                          {"job:1/step/cpu.max", "75000 50000\n"},
                                                                          {"job:1/step/task/cpu.max", "max 100000\n"},
                                                                          {"job:1/step/task/memory.max", "max\n"},
                                                                          {"job:2/memory.max", "1000\n"}});
  EXPECT_EQ(limits.memory_bytes, 5000);
  EXPECT_EQ(limits.cpu_count, 1.5);
}

TEST(ReadCgroupLimits, ReadsV1WithContainerMountedAsRoot) {
  const CgroupLimits limits = read_mock_cgroups("5:memory:/job\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n0::/\n",
                                                {{"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                                                 {"memory/job/memory.limit_in_bytes", "8589934592\n"},
                                                 {"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                                 {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  EXPECT_EQ(limits.memory_bytes, 0x1p33);
  EXPECT_EQ(limits.cpu_count, 0.5);
}

TEST(ReadCgroupLimits, ReturnsInfinityWithoutLimits) {
  for (const char* membership : {"", "1:cpu:/\n"}) {
    const CgroupLimits limits =
        read_mock_cgroups(membership, {{"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100000\n"}});
    EXPECT_EQ(limits.memory_bytes, HUGE_VAL);
    EXPECT_EQ(limits.cpu_count, HUGE_VAL);
  }
}

}  // namespace
}  // namespace ridable::linalg
