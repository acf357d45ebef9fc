#pragma once

// What the host has, and how much of it this process may use. `root` is put before /proc and /sys, for tests.

#include <cstdint>
#include <optional>
#include <string>

namespace muster {

/// The tightest CPU quota on this process's cgroup or a parent of it, in cores. Both cgroup versions are read.
std::optional<double> cgroup_cpu_quota(const std::string& root = "");

/// The threads worth running: the cores in the affinity mask, but no more than the quota rounded up.
int usable_cores(const std::string& root = "");

/// The physical memory, or the tightest cgroup limit if that is less.
std::optional<std::uint64_t> usable_memory_bytes(const std::string& root = "");

std::optional<std::string> cpu_name(const std::string& root = "");

/// One core's share of the data cache at `level`.
std::optional<std::int64_t> cache_bytes_per_core(int level, const std::string& root = "");

/// The most memory this process has had resident.
std::optional<std::uint64_t> peak_resident_bytes();

}  // namespace muster
