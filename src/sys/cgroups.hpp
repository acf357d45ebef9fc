#pragma once

// This process's control groups, of either version. `root` is put before /proc and /sys, for tests.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

/// The folders of the process's cgroup and its parents, outermost first, in each hierarchy that may hold `controller`.
std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller);

struct CpuQuota {
    double cores = 0;
    std::string folder;  ///< of the cgroup that sets it
};

std::optional<CpuQuota> tightest_cpu_quota(const std::string& root);

/// How many processors the cpuset allows.
std::optional<int> cpuset_size(const std::string& root);

/// The processor time used by all who share a quota, in seconds.
std::optional<double> cpu_seconds_under(const CpuQuota& quota);

}  // namespace muster
