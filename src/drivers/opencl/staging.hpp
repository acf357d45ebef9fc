#pragma once

#include <array>
#include <mutex>
#include <span>

#include "drivers/opencl/device.hpp"

namespace muster::opencl {

/// Uploads through a ring of pinned buffers. The caller's memory is free as soon as it has been copied there, and a
/// card can fetch one buffer while the next is filled. Safe to call from any thread.
class Staging {
public:
    Staging(const Device& device, CommandQueue queue) : device_(device), queue_(queue) {}
    Staging(const Staging&) = delete;
    Staging& operator=(const Staging&) = delete;

    /// The queue must have finished.
    ~Staging();

    void upload(std::span<const std::byte> source, hal::Address destination);

private:
    struct Buffer {
        Memory memory = nullptr;  // made at first use
        std::byte* mapped = nullptr;
        EventId last_write = nullptr;
    };

    /// Makes the next buffer the current one, once nothing reads from it.
    void advance();

    // Large enough that a transfer's fixed cost, about 10 microseconds, is a few percent of it at 16 GB/s.
    static constexpr size_t buffer_bytes = 4 << 20;

    const Device& device_;
    CommandQueue queue_;
    std::mutex mutex_;
    std::array<Buffer, 4> ring_;
    size_t current_ = 0;
    size_t used_ = buffer_bytes;
};

}  // namespace muster::opencl
