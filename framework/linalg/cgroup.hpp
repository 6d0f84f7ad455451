#pragma once

#include <ridable/framework/base/api.hpp>

#include <cmath>
#include <filesystem>

namespace ridable {

/// Each member is infinite if there is no limit.
struct CgroupLimits {
  double memory_bytes = HUGE_VAL;
  double cpu_count = HUGE_VAL;  ///< the CPU quota divided by its period
};

/// Returns the minimum limits of the process's cgroups and their ancestors, for cgroups v1 and v2. Reads
/// proc/self/cgroup and sys/fs/cgroup under `root_directory`.
RIDABLE_API CgroupLimits read_cgroup_limits(const std::filesystem::path& root_directory = "/");

/// Returns the minimum of the physical memory, the cgroup limit and RLIMIT_AS, in bytes.
double get_memory_limit();

}  // namespace ridable
