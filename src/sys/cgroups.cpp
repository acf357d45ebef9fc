#include "sys/cgroups.hpp"

#include <algorithm>

#include "sys/system_files.hpp"

namespace muster {
namespace {

bool lists(std::string_view comma_separated, std::string_view word) {
    return std::ranges::count(split(comma_separated, ','), word) > 0;
}

std::optional<double> quota_in(const std::string& folder) {
    auto quota = read_system_integer(folder + "/cpu.cfs_quota_us");
    auto period = read_system_integer(folder + "/cpu.cfs_period_us");
    if (const auto text = read_system_file(folder + "/cpu.max")) {
        const auto words = split(*text, ' ');
        quota = leading_integer(words.front());
        period = leading_integer(words.back());
    }
    if (!quota || !period || *quota <= 0 || *period <= 0) return std::nullopt;
    return static_cast<double>(*quota) / static_cast<double>(*period);
}

}  // namespace

std::vector<std::string> cgroup_folders(const std::string& root, std::string_view controller) {
    const std::string memberships = read_system_file(root + "/proc/self/cgroup").value_or("");
    const std::string mounts = read_system_file(root + "/proc/self/mountinfo").value_or("");
    std::vector<std::string> folders;
    for (const std::string_view membership : split(memberships, '\n')) {  // id:controllers:path
        const auto parts = split(membership, ':');
        if (parts.size() < 3 || (!parts[1].empty() && !lists(parts[1], controller))) continue;
        const std::string_view path = membership.substr(parts[0].size() + parts[1].size() + 2);

        for (const std::string_view mount : split(mounts, '\n')) {
            const auto fields = split(mount, ' ');  // id parent device subtree point ... type source options
            if (fields.size() < 10) continue;
            const std::string_view type = fields[fields.size() - 3];
            if (parts[1].empty() ? type != "cgroup2" : type != "cgroup" || !lists(fields.back(), controller)) continue;

            // A container mounts only its own subtree, while the path may still be the host's.
            const std::string_view subtree = fields[3] == "/" ? "" : fields[3];
            std::string folder = root + std::string(fields[4]);
            folders.push_back(folder);
            for (const std::string_view name :
                 split(path.starts_with(subtree) ? path.substr(subtree.size()) : "", '/')) {
                if (!name.empty()) folders.push_back(folder.append("/").append(name));
            }
        }
    }
    return folders;
}

std::optional<CpuQuota> tightest_cpu_quota(const std::string& root) {
    std::optional<CpuQuota> tightest;
    for (const std::string& folder : cgroup_folders(root, "cpu")) {
        const auto cores = quota_in(folder);
        if (cores && (!tightest || *cores < tightest->cores)) tightest = CpuQuota{*cores, folder};
    }
    return tightest;
}

std::optional<int> cpuset_size(const std::string& root) {
    std::optional<int> fewest;
    for (const std::string& folder : cgroup_folders(root, "cpuset")) {
        for (const char* file : {"/cpuset.cpus.effective", "/cpuset.effective_cpus"}) {
            const auto count = static_cast<int>(listed_numbers(read_system_line(folder + file)).size());
            if (count > 0) fewest = std::min(count, fewest.value_or(count));
        }
    }
    return fewest;
}

std::optional<double> cpu_seconds_under(const CpuQuota& quota) {
    const std::string statistics = read_system_file(quota.folder + "/cpu.stat").value_or("");
    if (const auto micros = leading_integer(table_entry(statistics, "usage_usec", ' ').value_or(""))) {
        return static_cast<double>(*micros) * 1e-6;
    }
    const auto nanos = read_system_integer(quota.folder + "/cpuacct.usage");
    if (!nanos) return std::nullopt;
    return static_cast<double>(*nanos) * 1e-9;
}

}  // namespace muster
