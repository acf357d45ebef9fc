#include "drivers/cpu/cpu_driver.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "sys/cgroups.hpp"
#include "sys/system_files.hpp"

namespace muster::cpu {
namespace {

using namespace std::chrono_literals;
using Time = std::chrono::steady_clock::time_point;

// /proc/stat counts in hundredths of a second, so a shorter interval would be mostly rounding.
constexpr auto shortest_interval = 50ms;

// An energy counter holds about 262 kJ, or five minutes at 870 W. Over a longer time it may have wrapped twice.
constexpr auto longest_energy_interval = 5min;

/// Other monitors belong to disks and to GPUs, which reading them may wake.
bool watches_processor(std::string_view name) {
    constexpr std::array parts{"coretemp", "k10temp", "k8temp", "zenpower", "x86_pkg_temp", "cpu", "CPU", "soc"};
    return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string_view::npos; });
}

std::optional<double> temperature(const std::string& root) {
    std::optional<double> hottest;
    for (const std::string& monitor : system_entries(root + "/sys/class/hwmon")) {
        if (watches_processor(read_system_line(monitor + "/name"))) hottest = std::max(hottest, hottest_in(monitor));
    }
    for (const std::string& zone : system_entries(root + "/sys/class/thermal", "thermal_zone")) {
        if (watches_processor(read_system_line(zone + "/type"))) {
            hottest = std::max(hottest, read_temperature(zone + "/temp"));
        }
    }
    return hottest;
}

/// RAPL's zone for each socket; its other zones are parts of these, or the whole board. AMD's have the same name.
std::vector<std::string> packages(const std::string& root) {
    std::vector<std::string> zones = system_entries(root + "/sys/class/powercap", "intel-rapl:");
    std::erase_if(zones,
                  [](const std::string& zone) { return !read_system_line(zone + "/name").starts_with("package"); });
    return zones;
}

/// Absent unless every package has the figure: part of a sum would pass for the whole.
std::optional<std::vector<double>> millionths_in(const std::vector<std::string>& zones, const char* file) {
    std::vector<double> values;
    for (const std::string& zone : zones) {
        const auto value = read_scaled(zone + file, 1e6);
        if (!value) return std::nullopt;
        values.push_back(*value);
    }
    return values.empty() ? std::nullopt : std::optional(values);
}

std::optional<double> power_limit(const std::vector<std::string>& zones) {
    double sum = 0;
    for (const double watts : millionths_in(zones, "/constraint_0_power_limit_uw").value_or(std::vector<double>())) {
        sum += watts;
    }
    return sum > 0 ? std::optional(sum) : std::nullopt;
}

/// Processor time used, and the time that could have been, in any one unit since any one moment.
struct Load {
    double used = 0;
    double possible = 0;
    std::string scope;  ///< what was counted; loads of different scopes cannot be compared
};

std::optional<Load> load(const std::string& root, Time now) {
    const std::string allowed = read_system_field(root + "/proc/self/status", "Cpus_allowed_list").value_or("");
    const std::vector<int> cores = listed_numbers(allowed);

    const auto quota = tightest_cpu_quota(root);
    if (quota && (cores.empty() || quota->cores < static_cast<double>(cores.size()))) {
        if (const auto used = cpu_seconds_under(*quota)) {
            const double seconds = std::chrono::duration<double>(now.time_since_epoch()).count();
            return Load{*used, seconds * quota->cores, quota->folder + " " + std::to_string(quota->cores)};
        }
    }

    Load sum{.scope = allowed};
    const std::string table = read_system_file(root + "/proc/stat").value_or("");
    for (const std::string_view line : split(table, '\n')) {
        // cpuN user nice system idle iowait irq softirq steal, and then guest times that are part of the first two
        if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
        const auto fields = split(line, ' ');
        const auto core = leading_integer(line.substr(3));
        if (!core || (!cores.empty() && !std::ranges::binary_search(cores, *core))) continue;
        for (size_t i = 1; i < std::min<size_t>(fields.size(), 9); ++i) {
            const auto ticks = static_cast<double>(leading_integer(fields[i]).value_or(0));
            sum.possible += ticks;
            if (i != 4 && i != 5) sum.used += ticks;
        }
    }
    return sum.possible > 0 ? std::optional(sum) : std::nullopt;
}

struct Sample {
    Time time;
    std::optional<Load> load;
    std::optional<std::vector<double>> joules;
};

std::optional<double> utilization_between(const Sample& before, const Sample& after) {
    if (!before.load || !after.load || before.load->scope != after.load->scope) return std::nullopt;
    const double used = after.load->used - before.load->used;
    const double possible = after.load->possible - before.load->possible;
    if (possible <= 0 || used < 0) return std::nullopt;
    return std::min(100 * used / possible, 100.0);  // a quota may be exceeded for part of a period
}

std::optional<double> power_between(const Sample& before, const Sample& after, const std::vector<std::string>& zones) {
    if (!before.joules || !after.joules || before.joules->size() != after.joules->size()) return std::nullopt;
    if (after.time - before.time > longest_energy_interval) return std::nullopt;
    double joules = 0;
    for (size_t i = 0; i < zones.size(); ++i) {
        const double gain = (*after.joules)[i] - (*before.joules)[i];
        const auto wrapped = gain < 0 ? read_scaled(zones[i] + "/max_energy_range_uj", 1e6) : 0.0;
        if (!wrapped) return std::nullopt;
        joules += gain + *wrapped;
    }
    if (joules <= 0) return std::nullopt;  // virtual machines have counters that stand still
    return joules / std::chrono::duration<double>(after.time - before.time).count();
}

class Sensors final : public hal::Sensors {
public:
    Sensors(std::string root, SensorClock now) : root_(std::move(root)), now_(std::move(now)) {}

    hal::Readings read() override {
        const std::vector<std::string> zones = packages(root_);
        hal::Readings readings{.memory = free_memory_of(HostMemory(root_)),
                               .temperature_celsius = temperature(root_),
                               .power_limit_watts = power_limit(zones)};
        if (const auto mhz = read_scaled(root_ + "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", 1e3)) {
            readings.max_clock_mhz = static_cast<int>(*mhz);
        }

        const std::scoped_lock lock(mutex_);
        const Time now = now_();
        if (!previous_ || now - previous_->time >= shortest_interval) {
            Sample sample{now, load(root_, now), millionths_in(zones, "/energy_uj")};
            if (previous_) {
                utilization_ = utilization_between(*previous_, sample);
                power_ = power_between(*previous_, sample, zones);
            }
            previous_ = std::move(sample);
        }
        readings.utilization_percent = utilization_;
        readings.power_watts = power_;
        return readings;
    }

private:
    std::string root_;
    SensorClock now_;
    ForkSafeMutex mutex_{LockRank::leaf};
    std::optional<Sample> previous_;
    std::optional<double> utilization_;
    std::optional<double> power_;
};

}  // namespace

std::unique_ptr<hal::Sensors> make_sensors(std::string root, SensorClock now) {
    return std::make_unique<Sensors>(std::move(root), std::move(now));
}

std::optional<hal::FreeMemory> free_memory_of(const HostMemory& memory) {
    const auto total = memory.total_bytes();
    const auto free = memory.free_bytes();
    if (!total || !free) return std::nullopt;
    return hal::FreeMemory{std::min(*free, *total), *total};
}

}  // namespace muster::cpu
