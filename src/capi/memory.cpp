#include "muster/c/memory.h"

#include "capi/boundary.hpp"

using namespace muster;
using namespace muster::capi;

muster_error* muster_memory_stats(const char* device, muster_memory_info* out) {
    return give(__func__, out, [&] {
        const MemoryStats stats = memory_stats(device_from(device));
        return muster_memory_info{sized(out, "the output").size, stats.active, stats.reserved, stats.peak_active,
                                  stats.peak_reserved};
    });
}

muster_error* muster_pinned_memory(const char* device, uint64_t* out) {
    return give(__func__, out, [&] { return memory_stats(device_from(device)).pinned; });
}

muster_error* muster_reset_peak_stats(const char* device) {
    return guard(__func__, [&] { reset_peak_stats(device_from(device)); });
}

muster_error* muster_set_memory_limit(const char* device, uint64_t bytes) {
    return guard(__func__, [&] {
        set_memory_limit(device_from(device), bytes == MUSTER_NO_MEMORY_LIMIT ? std::nullopt : std::optional(bytes));
    });
}

muster_error* muster_trim(const char* device) {
    return guard(__func__, [&] { trim(device_from(device)); });
}

muster_error* muster_set_idle_trim(double seconds) {
    return guard(__func__, [&] { set_idle_trim(seconds); });
}
