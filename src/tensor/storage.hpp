#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/device.hpp"

namespace muster {

/// Memory on one device that tensors view: a block of its allocator, or the caller's own.
class Storage {
public:
    Storage(runtime::Device& device, size_t bytes, runtime::Lifetime lifetime = runtime::Lifetime::transient)
        : Storage(device, bytes, device.queue(), lifetime) {}

    /// For first use on `queue`, one of the device's.
    Storage(runtime::Device& device, size_t bytes, hal::Queue& queue,
            runtime::Lifetime lifetime = runtime::Lifetime::transient)
        : device_(device),
          block_(device.allocator().allocate(bytes, queue, lifetime)),
          buffer_(block_.buffer()),
          bytes_(bytes) {}

    /// `release` is called once the work on the device's compute queue has ended.
    Storage(runtime::Device& device, void* buffer, std::function<void()> release)
        : device_(device), buffer_(buffer), release_(std::move(release)) {}

    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    ~Storage();

    runtime::Device& device() const { return device_; }

    /// Whether it is the caller's, and so of unknown size and perhaps seen by others.
    bool is_borrowed() const { return !bytes_; }
    std::optional<size_t> bytes() const { return bytes_; }

    /// Waits for contents that are still on their way.
    void* buffer() const {
        if (arrival_) [[unlikely]]
            arrival_->wait();
        return buffer_;
    }

    /// For new host memory, before anyone else sees it: a download fills it by the time of this event.
    void arrives_with(std::shared_ptr<hal::Event> event) { arrival_ = std::move(event); }

    /// Keeps the memory from being reused before the work now or later on another of the device's queues has ended.
    void note_use_on(hal::Queue& queue) {
        if (block_.buffer() != nullptr) block_.note_use_on(queue);
    }

private:
    runtime::Device& device_;
    runtime::Block block_;
    void* buffer_;
    std::optional<size_t> bytes_;
    std::function<void()> release_;
    std::shared_ptr<hal::Event> arrival_;
};

}  // namespace muster
