#include "muster/c/device_state.h"

#include <tuple>

#include "capi/boundary.hpp"
#include "capi/figures.hpp"
#include "muster/device_state.hpp"

using namespace muster;
using namespace muster::capi;

struct muster_allocation {
    Allocation allocation;
};

namespace {

muster_memory_usage usage_from(const std::optional<MemoryUsage>& memory) {
    if (!memory) return {sizeof(muster_memory_usage), -1, -1, -1};
    return {sizeof(muster_memory_usage), static_cast<int64_t>(memory->used_bytes),
            static_cast<int64_t>(memory->free_bytes), static_cast<int64_t>(memory->total_bytes)};
}

/// Guards a function that fills a sized struct with what `make` learns of a device.
template <class Struct, class Make>
muster_error* describe(const char* function, const char* key, Struct* out, const Make& make) {
    return guard(function, [&] {
        Struct& result = sized(out, "the output");
        result = make(device_from(key));
    });
}

}  // namespace

muster_error* muster_device_describe(const char* device, muster_description* out) {
    return describe(__func__, device, out, [](const Device& it) {
        // A family is a view of a literal, and so is terminated.
        return muster_description{sizeof *out,
                                  it.name().c_str(),
                                  it.family().data(),
                                  or_unknown(it.architecture()),
                                  or_unknown(it.uuid()),
                                  or_unknown(it.pci_address()),
                                  static_cast<int>(or_unknown(it.integrated()))};
    });
}

muster_error* muster_device_capabilities(const char* device, muster_capabilities* out) {
    return describe(__func__, device, out, [](const Device& it) {
        const Capabilities all = it.capabilities();
        uint32_t dtypes = 0;
        for (const DType dtype : all.dtypes) dtypes |= 1U << static_cast<int>(dtype);
        return muster_capabilities{sizeof *out,
                                   dtypes,
                                   all.max_rank,
                                   or_unknown(all.memory_bytes),
                                   or_unknown(all.compute_units),
                                   or_unknown(all.clock_mhz),
                                   or_unknown(all.power_limit_watts)};
    });
}

muster_error* muster_device_status(const char* device, muster_status* out) {
    return describe(__func__, device, out, [](const Device& it) {
        const DeviceStatus status = it.status();
        const muster_memory_usage memory = usage_from(status.memory);
        muster_status result{.size = sizeof *out,
                             .online = status.online,
                             .busy = status.busy,
                             .lost = status.lost,
                             .suspended = status.suspended,
                             .memory_used_bytes = memory.used_bytes,
                             .memory_free_bytes = memory.free_bytes,
                             .memory_total_bytes = memory.total_bytes,
                             .fragmentation = or_unknown(status.fragmentation),
                             .temperature_celsius = or_unknown(status.temperature_celsius),
                             .power_watts = or_unknown(status.power_watts),
                             .power_limit_watts = or_unknown(status.power_limit_watts),
                             .utilization_percent = or_unknown(status.utilization_percent)};
        copy_text(status.last_error.value_or(""), result.last_error);
        return result;
    });
}

muster_error* muster_device_metrics(const char* device, muster_metrics* out) {
    return describe(__func__, device, out, [](const Device& it) {
        const DeviceMetrics metrics = it.metrics();
        return muster_metrics{.size = sizeof *out,
                              .operations = metrics.operations,
                              .failures = metrics.failures,
                              .operations_per_second = or_unknown(metrics.operations_per_second),
                              .error_rate = or_unknown(metrics.error_rate),
                              .latency_seconds = or_unknown(metrics.latency_seconds),
                              .throughput_bytes_per_second = or_unknown(metrics.throughput_bytes_per_second),
                              .bandwidth_bytes_per_second = or_unknown(metrics.bandwidth_bytes_per_second),
                              .utilization_percent = or_unknown(metrics.utilization_percent),
                              .power_watts = or_unknown(metrics.power_watts),
                              .temperature_celsius = or_unknown(metrics.temperature_celsius)};
    });
}

muster_error* muster_device_memory_usage(const char* device, muster_memory_usage* out) {
    return describe(__func__, device, out, [](const Device& it) { return usage_from(it.memory_usage()); });
}

muster_error* muster_device_compute_capability(const char* device, int* major, int* minor) {
    return guard(__func__, [&] {
        auto outputs = std::tie(*not_null(major, "major"), *not_null(minor, "minor"));
        outputs = device_from(device).compute_capability();
    });
}

muster_error* muster_device_is_available(const char* device, int* out) {
    return give(__func__, out, [&] { return device_from(device).is_available() ? 1 : 0; });
}

muster_error* muster_device_has_context(const char* device, int* out) {
    return give(__func__, out, [&] { return device_from(device).has_context() ? 1 : 0; });
}

muster_error* muster_device_initialize(const char* device) {
    return guard(__func__, [&] { device_from(device).initialize(); });
}

muster_error* muster_device_shutdown(const char* device) {
    return guard(__func__, [&] { device_from(device).shutdown(); });
}

muster_error* muster_device_reset(const char* device) {
    return guard(__func__, [&] { device_from(device).reset(); });
}

muster_error* muster_device_synchronize(const char* device) {
    return guard(__func__, [&] { device_from(device).synchronize(); });
}

muster_error* muster_device_allocate(const char* device, size_t bytes, muster_allocation** out) {
    return give(__func__, out, [&] { return new muster_allocation{device_from(device).allocate(bytes)}; });
}

muster_error* muster_allocation_describe(const muster_allocation* allocation, muster_allocation_info* out) {
    return give(__func__, out, [&] {
        const Allocation& it = not_null(allocation, "the allocation")->allocation;
        return muster_allocation_info{sized(out, "the output").size, it.device().key().c_str(), it.data(), it.size(),
                                      it.kind() == MemoryKind::host ? 1 : 0};
    });
}

muster_error* muster_device_free(const char* device, const muster_allocation* allocation) {
    return guard(__func__, [&] { device_from(device).free(not_null(allocation, "the allocation")->allocation); });
}

void muster_allocation_free(muster_allocation* allocation) { delete allocation; }
