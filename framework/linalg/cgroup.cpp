// The files are specified in cgroups(7) and in the Linux kernel's Documentation/admin-guide/cgroup-v2.rst.
#include <ridable/framework/linalg/cgroup.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace ridable {
namespace {

// Returns the first two numbers of a file, with 0 for "max" or a missing value.
std::array<double, 2> read_cgroup_values(const std::filesystem::path& path) {
  std::array<double, 2> values{};
  std::ifstream file(path);
  file.imbue(std::locale::classic());
  file >> values[0] >> values[1];
  return values;
}

void apply_cgroup_limits(const std::filesystem::path& directory, bool is_v2, CgroupLimits& limits) {
  const double memory_bytes = read_cgroup_values(directory / (is_v2 ? "memory.max" : "memory.limit_in_bytes"))[0];
  if (memory_bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, memory_bytes);
  auto [quota, period] = read_cgroup_values(directory / (is_v2 ? "cpu.max" : "cpu.cfs_quota_us"));
  if (quota <= 0) return;
  if (!is_v2) period = read_cgroup_values(directory / "cpu.cfs_period_us")[0];
  if (period > 0) limits.cpu_count = std::min(limits.cpu_count, quota / period);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& root_directory) {
  CgroupLimits limits;
  std::ifstream file(root_directory / "proc/self/cgroup");
  // Each line is "id:controllers:path". `controllers` is empty for v2, and names the mount point for v1.
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    const std::filesystem::path mount_point = root_directory / "sys/fs/cgroup" / controllers;
    // A container may mount its own cgroup as the root of the hierarchy, so that only the root exists.
    for (auto cgroup = std::filesystem::path(path).relative_path();; cgroup = cgroup.parent_path()) {
      apply_cgroup_limits(mount_point / cgroup, controllers.empty(), limits);
      if (cgroup.empty()) break;
    }
  }
  return limits;
}

double get_memory_limit() {
  // The kernel kills a process that exceeds its cgroup limit, so the allocation itself would not fail.
  static const double cgroup_limit = read_cgroup_limits().memory_bytes;
  rlimit address_space_limit{};
  getrlimit(RLIMIT_AS, &address_space_limit);
  const double physical_bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min({physical_bytes, cgroup_limit, static_cast<double>(address_space_limit.rlim_cur)});
}

}  // namespace ridable
