#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "hal/driver.hpp"
#include "runtime/allocator.hpp"
#include "runtime/kernel_cache.hpp"

namespace muster::runtime {

class Device;

/// Memory straight from a driver, outside the cache and its statistics.
struct Allocation {
    void* buffer = nullptr;
    size_t bytes = 0;
    hal::MemoryKind kind = hal::MemoryKind::device;
    const Device* owner = nullptr;
};

/// A device has a queue for each, so that transfers can overlap ops, and nothing else falls into a measurement.
enum class QueueRole : std::uint8_t { compute, upload, download, measure };

/// A discovered device. It is opened by its first use, never by looking at it. Safe to call from any thread.
class Device {
public:
    Device(hal::Driver& driver, hal::DeviceInfo info) : driver_(driver), info_(std::move(info)) {}

    const hal::DeviceInfo& info() const { return info_; }
    bool is_open() const { return is_open_.load(std::memory_order_acquire); }

    hal::Driver& driver() const { return driver_; }
    bool is_host() const { return info_.memory_kind == hal::MemoryKind::host; }

    /// These four open the device.
    hal::Queue& queue(QueueRole role = QueueRole::compute) { return *opened().queues[static_cast<size_t>(role)]; }
    CachingAllocator& allocator() { return opened().allocator; }
    KernelCache& kernels() { return opened().kernels; }
    hal::Device& backend() { return *opened().device; }

    /// Throws ErrorCode::out_of_memory.
    Allocation allocate(size_t bytes);

    /// Throws if another device owns it.
    void free(const Allocation& allocation);

    // None of these opens a device that needs a context. Without one, there are no statistics and nothing to do.
    MemoryStats memory_stats();
    void reset_peak_stats();
    void trim();

private:
    struct Opened {
        Opened(hal::Driver& driver, const hal::DeviceInfo& info)
            : device(driver.open(info)), allocator(*device, info), kernels(*device) {
            for (auto& queue : queues) queue = device->create_queue();
        }

        std::unique_ptr<hal::Device> device;
        std::array<std::unique_ptr<hal::Queue>, 4> queues;
        CachingAllocator allocator;
        KernelCache kernels;
    };

    Opened& opened();

    hal::Driver& driver_;
    hal::DeviceInfo info_;
    ForkSafeMutex opening_{LockRank::opening};
    std::atomic<bool> is_open_ = false;
    std::unique_ptr<Opened> opened_;
};

}  // namespace muster::runtime
