#include "sys/host.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

#include "sys/cgroups.hpp"
#include "sys/host_memory.hpp"
#include "sys/system_files.hpp"
#include "sys/threads.hpp"

namespace muster {

std::optional<double> cgroup_cpu_quota(const std::string& root) {
    const auto quota = tightest_cpu_quota(root);
    return quota ? std::optional(quota->cores) : std::nullopt;
}

int usable_cores(const std::string& root) {
    const std::vector<int> mask = process_cores();
    const int in_mask =
        static_cast<int>(mask.empty() ? std::max(std::thread::hardware_concurrency(), 1U) : mask.size());
    // Linux keeps the mask within the cpuset, but sandboxes that imitate it need not.
    const double cores = std::min(in_mask, cpuset_size(root).value_or(in_mask));
    return static_cast<int>(std::min(cores, std::ceil(cgroup_cpu_quota(root).value_or(cores))));
}

std::optional<std::uint64_t> usable_memory_bytes(const std::string& root) { return HostMemory(root).total_bytes(); }

std::optional<std::string> cpu_name(const std::string& root) {
    return read_system_field(root + "/proc/cpuinfo", "model name");
}

std::optional<std::int64_t> cache_bytes_per_core(int level, const std::string& root) {
    for (int index = 0;; ++index) {
        const std::string folder = root + "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
        const auto found_level = read_system_integer(folder + "/level");
        if (!found_level) return std::nullopt;
        if (*found_level != level || read_system_file(folder + "/type") == "Instruction\n") continue;
        const auto kibibytes = read_system_integer(folder + "/size");
        if (!kibibytes) return std::nullopt;
        const std::int64_t sharers = std::ssize(listed_numbers(read_system_line(folder + "/shared_cpu_list")));
        return (*kibibytes << 10) / std::max<std::int64_t>(sharers, 1);
    }
}

std::optional<std::uint64_t> peak_resident_bytes() {
    const auto kibibytes = leading_integer(read_system_field("/proc/self/status", "VmHWM").value_or(""));
    if (!kibibytes) return std::nullopt;
    return static_cast<std::uint64_t>(*kibibytes) << 10;
}

}  // namespace muster
