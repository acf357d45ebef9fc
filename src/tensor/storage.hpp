#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/device.hpp"

namespace muster {

/// Whether work that may not have ended yet met a bad index or the like, which only its results' readers need to know.
class PendingCheck {
public:
    virtual ~PendingCheck() = default;

    /// Waits for the work, and throws its error if it has one.
    virtual void make() = 0;
};

using PendingChecks = std::vector<std::shared_ptr<PendingCheck>>;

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

    // Contents that may be the results of a fault. All that reads them on the host, or lets others, calls
    // `before_reading`.

    void set_pending_checks(PendingChecks checks);

    /// Adds those that are not there yet.
    void add_pending_checks_to(PendingChecks& checks) const;

    /// Makes the pending checks, and has the compute queue follow whoever shares the memory.
    void before_reading();

    // Device memory that another library sees too. Work on it keeps its order with that on the default stream.

    /// For borrowed memory, which is then released without waiting for the queue.
    void note_imported() { sharing_ = Sharing::default_stream; }

    /// Has a stream wait for the compute queue, and keeps the memory from being reused under it. Null is the default.
    void lend_to(void* stream);

    bool is_shared() const { return sharing_.load(std::memory_order_relaxed) != Sharing::none; }
    bool is_seen_by_others() const { return is_borrowed() || is_shared(); }

    /// Keeps the memory from being reused before the work now or later on another of the device's queues has ended.
    void note_use_on(hal::Queue& queue) {
        if (block_.buffer() != nullptr) block_.note_use_on(queue);
    }

private:
    enum class Sharing : std::uint8_t { none, default_stream, other_streams };

    runtime::Device& device_;
    runtime::Block block_;
    void* buffer_;
    std::optional<size_t> bytes_;
    std::function<void()> release_;
    std::shared_ptr<hal::Event> arrival_;
    std::atomic<Sharing> sharing_ = Sharing::none;
    std::atomic<bool> has_checks_ = false;
    PendingChecks checks_;  // guarded by one mutex for all
};

}  // namespace muster
