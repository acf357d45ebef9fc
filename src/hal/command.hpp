#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/integers.hpp"

namespace muster::hal {

/// Code that one driver can run. Only that driver, and the planners that make its kernels, look inside.
class Kernel {
public:
    Kernel() = default;
    Kernel(const Kernel&) = delete;
    Kernel& operator=(const Kernel&) = delete;
    virtual ~Kernel() = default;
};

/// A place in device memory: a buffer's handle, and a distance in bytes.
struct Address {
    void* buffer = nullptr;
    int64_t offset = 0;
};

/// One argument of a kernel. Slots get their addresses only when commands are submitted.
struct Binding {
    static constexpr int absent = -1;

    int slot = absent;
    int64_t offset = 0;  ///< of the first element, in bytes from the slot's address
    Range touched;       ///< the bytes it may touch, counted likewise
    bool writes = false;
    bool updates = false;  ///< it writes only part of them, and what they held before still counts
};

struct Command {
    const char* name = "";
    std::shared_ptr<const Kernel> kernel;
    std::vector<Binding> bindings;
    std::vector<std::string> origins;  ///< the ops or model nodes that it came from, several if they were fused
    double flops = 0;                  ///< roughly; for traces, and drivers that ration a card's work
};

}  // namespace muster::hal
