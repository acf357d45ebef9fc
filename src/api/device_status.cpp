#include "api/access.hpp"

#include <algorithm>

#include "drivers/cpu/cpu_driver.hpp"
#include "muster/op.hpp"
#include "runtime/health.hpp"

namespace muster {
namespace {

std::optional<MemoryUsage> usage_from(const std::optional<hal::FreeMemory>& memory) {
    if (!memory) return std::nullopt;
    const std::uint64_t free = std::min(memory->free_bytes, memory->total_bytes);
    return MemoryUsage{memory->total_bytes - free, free, memory->total_bytes};
}

std::optional<double> ratio(std::uint64_t count, double of) {
    return of > 0 ? std::optional(static_cast<double>(count) / of) : std::nullopt;
}

}  // namespace

DeviceStatus status_from(const hal::Readings& readings) {
    return {.suspended = readings.is_suspended,
            .memory = usage_from(readings.memory),
            .temperature_celsius = readings.temperature_celsius,
            .power_watts = readings.power_watts,
            .power_limit_watts = readings.power_limit_watts,
            .utilization_percent = readings.utilization_percent};
}

std::optional<MemoryUsage> Device::memory_usage() const { return usage_from(state_->free_memory()); }

DeviceStatus Device::status() const {
    DeviceStatus status = status_from(state_->read_sensors());
    if (!status.suspended) {
        status.busy = state_->is_busy();
        try {
            // Sensors know neither an open device's own figure, nor what an integrated one shares with the host.
            if (!state_->is_host() && (state_->is_open() || integrated() == true)) status.memory = memory_usage();
        } catch (const Error&) {
            // The sensors' figure stands, and the failure shows below.
        }
    }
    if (state_->is_open()) {
        const MemoryStats stats = state_->memory_stats();
        status.fragmentation = ratio(stats.reserved - stats.active, static_cast<double>(stats.reserved)).value_or(0);
    }
    runtime::Health& health = state_->health();
    status.online = health.is_online();
    status.lost = health.is_lost();
    status.last_error = health.last_error();
    return status;
}

DeviceMetrics Device::metrics() const {
    runtime::Health& health = state_->health();
    const hal::Readings readings = state_->read_sensors();
    const runtime::Activity recent = health.recent_activity();
    DeviceMetrics metrics{.operations = health.operations(),
                          .failures = health.failures(),
                          .operations_per_second = ratio(recent.operations, recent.time.count()),
                          .throughput_bytes_per_second = ratio(recent.transferred_bytes, recent.time.count()),
                          .utilization_percent = readings.utilization_percent,
                          .power_watts = readings.power_watts,
                          .temperature_celsius = readings.temperature_celsius};
    // An operation is counted as failed a moment before it is counted as ended.
    metrics.error_rate = ratio(std::min(recent.failures, recent.operations), static_cast<double>(recent.operations));
    if (recent.mean_latency) metrics.latency_seconds = recent.mean_latency->count();
    if (state_->is_host()) metrics.bandwidth_bytes_per_second = cpu::memory_bandwidth();
    return metrics;
}

Capabilities Device::capabilities() const {
    const hal::DeviceInfo& info = state_->info();
    const hal::Readings readings = state_->read_sensors();
    Capabilities capabilities{.ops = ops::names(),
                              .max_rank = max_rank,
                              .memory_bytes = info.memory_bytes,
                              .compute_units = info.compute_units,
                              .clock_mhz = info.clock_mhz ? info.clock_mhz : readings.max_clock_mhz,
                              .power_limit_watts = readings.power_limit_watts};
    for (int number = 0; number <= static_cast<int>(DType::boolean); ++number) {
        const auto dtype = static_cast<DType>(number);
        if (dtype != DType::f64 || info.limits.has_f64) capabilities.dtypes.push_back(dtype);
    }
    return capabilities;
}

}  // namespace muster
