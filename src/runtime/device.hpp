#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "hal/driver.hpp"
#include "muster/error.hpp"
#include "runtime/allocator.hpp"
#include "runtime/kernel_cache.hpp"

namespace muster::hal {
struct Readings;
}

namespace muster::runtime {

class Device;
class Health;

/// Memory straight from a driver, outside the cache and its statistics.
struct Allocation {
    void* buffer = nullptr;
    size_t bytes = 0;
    hal::MemoryKind kind = hal::MemoryKind::device;
    const Device* owner = nullptr;
    std::uint64_t serial = 0;  ///< never repeated, unlike the buffer
};

/// A device has a queue for each, so that transfers can overlap ops, and nothing else falls into a measurement.
enum class QueueRole : std::uint8_t { compute, upload, download, measure };

/// A discovered device. It is opened by its first use, never by looking at it. Safe to call from any thread.
class Device {
public:
    /// `root` is put before /sys and /proc, for tests.
    Device(hal::Driver& driver, hal::DeviceInfo info, std::string root = {});
    ~Device();

    const hal::DeviceInfo& info() const { return info_; }
    bool is_open() const { return is_open_.load(std::memory_order_acquire); }

    hal::Driver& driver() const { return driver_; }
    bool is_host() const { return info_.memory_kind == hal::MemoryKind::host; }

    /// Whether its memory comes out of the host's budget. A device that does not say is taken to share it.
    bool shares_host_memory() const { return is_host() || info_.is_host_processor || info_.integrated.value_or(true); }

    /// These four open the device. The backend and all its queues report to `health`, and refuse work
    /// once the device is shut down or lost, or in a child forked after its driver was loaded.
    hal::Queue& queue(QueueRole role = QueueRole::compute) { return *opened().queues[static_cast<size_t>(role)]; }
    CachingAllocator& allocator() { return opened().allocator; }
    KernelCache& kernels() { return opened().kernels; }
    hal::Device& backend() { return *opened().device; }

    Health& health() const;
    bool is_usable() const;

    /// Records a failure that bypassed the queues, such as an event's. ErrorCode::device_lost marks the device lost.
    void note_failure(const Error& error);

    /// Opens the device, or brings it back after a shutdown.
    void initialize();

    /// Both wait for queued work, and free the raw allocations and the cache. Tensors keep their memory.
    void shutdown();
    void reset();

    /// Throws ErrorCode::out_of_memory.
    Allocation allocate(size_t bytes);

    /// Throws if another device owns it. One that has been freed already is ignored.
    void free(const Allocation& allocation);
    bool holds(const Allocation& allocation) const;

    /// Calls `release` once the work now on the compute queue has ended, without waiting for that: during this call, a
    /// later one, `synchronize` or `trim`.
    void release_later(std::function<void()> release);

    // None of these opens a device that needs a context. Without one, there are no statistics and nothing to do.
    MemoryStats memory_stats();
    void reset_peak_stats();
    void trim();
    void synchronize();
    bool is_busy();
    bool has_context() const;
    hal::Readings read_sensors();

    /// From the driver if the device is open, else from its sensors. An integrated device has no more than the host.
    std::optional<hal::FreeMemory> free_memory();

private:
    struct State;
    struct Opened {
        Opened(std::unique_ptr<hal::Device> backend, const hal::DeviceInfo& info);
        void trim_queues() const;

        std::unique_ptr<hal::Device> device;
        std::array<std::unique_ptr<hal::Queue>, 4> queues;
        CachingAllocator allocator;
        KernelCache kernels;
    };

    Opened& opened() { return is_open() ? *opened_ : open(); }
    Opened& open();
    void release_everything();
    void release_what_is_done();

    hal::Driver& driver_;
    hal::DeviceInfo info_;
    std::unique_ptr<State> state_;
    std::atomic<bool> is_open_ = false;
    std::unique_ptr<Opened> opened_;
};

}  // namespace muster::runtime
