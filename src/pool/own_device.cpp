#include "pool/own_device.hpp"

#include <algorithm>

#include "runtime/registry.hpp"

namespace muster::pool {

ExternalDevice callbacks_of(runtime::Device& device) {
    return {
        .key = device.info().key,
        .activate = [&device] { runtime::set_current_device(device); },
        .synchronize = [&device] { device.synchronize(); },
        .trim = [&device] { device.trim(); },
        .memory_used = [&device]() -> std::optional<std::uint64_t> {
            const auto memory = device.free_memory();
            if (!memory) return std::nullopt;
            return memory->total_bytes - std::min(memory->free_bytes, memory->total_bytes);
        },
        .activate_each_task = true,
    };
}

}  // namespace muster::pool
