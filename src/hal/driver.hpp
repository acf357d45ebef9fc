#pragma once

// What a driver implements. Drivers know no ops, and cache nothing. Every method may be called from any thread, leaves
// that thread's current context as it was, and reports failure by throwing Error: out_of_memory, device_lost if the
// device can do no more work, otherwise device_error. Methods that have a body here are optional.

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hal/command.hpp"
#include "hal/device_info.hpp"

namespace muster::hal {

class Device;
class Function;
class NativeGraphs;
struct Diagnosis;
struct Gemm;

/// A point in a queue's work.
class Event {
public:
    virtual ~Event() = default;

    virtual bool is_reached() const = 0;
    virtual void wait() const = 0;

    /// Device time since an earlier event of the same device. Both must have been reached.
    virtual std::chrono::nanoseconds elapsed_since(const Event& earlier) const = 0;
};

struct NativeHandles {
    void* context = nullptr;
    void* queue = nullptr;
};

/// Runs work in the order given. Buffers must stay allocated until an event recorded after their last use is reached.
class Queue {
public:
    virtual ~Queue() = default;

    virtual void submit(std::span<const Command> commands, std::span<const Address> slots) = 0;

    /// Both return once the host memory may be reused or read. An upload need not wait for earlier work to do so.
    virtual void upload(std::span<const std::byte> source, Address destination) = 0;
    virtual void download(Address source, std::span<std::byte> destination) = 0;

    /// May return at once: `destination` is filled when an event recorded afterwards is reached.
    virtual void start_download(Address source, std::span<std::byte> destination) { download(source, destination); }

    /// Copies from a buffer of this queue's device or of another, without going through the host. False if it cannot.
    virtual bool copy_from(Device& /*owner*/, Address /*source*/, Address /*destination*/, size_t /*bytes*/) {
        return false;
    }

    virtual std::shared_ptr<Event> record() = 0;

    /// Holds back later work until an event of any queue, of any driver, is reached.
    virtual void wait_for(const Event& event) = 0;

    virtual NativeHandles native() { return {}; }

    // For a driver whose queues are streams that other libraries have too. A null one is the default stream.

    /// Holds back later work until what the stream has now is done, and the other way round.
    virtual void wait_for_stream(void* /*stream*/) {}
    virtual void hold_back_stream(void* /*stream*/) {}

    /// The pinned host memory that transfers go through. `trim` returns what is idle.
    virtual size_t pinned_bytes() { return 0; }
    virtual void trim() {}

    /// For queues that replay whole programs faster than their commands one by one.
    virtual NativeGraphs* native_graphs() { return nullptr; }
};

struct FreeMemory {
    std::uint64_t free_bytes = 0;
    std::uint64_t total_bytes = 0;
};

struct LibraryKernel {
    std::shared_ptr<const Kernel> kernel;  ///< of (a, b, bias, residual, c, workspace)
    int64_t workspace_bytes = 0;
};

/// An opened device. It must outlive its buffers, queues and functions.
class Device {
public:
    virtual ~Device() = default;

    /// Aligned to at least 64 bytes. Null when memory is exhausted.
    virtual void* allocate(size_t bytes) = 0;
    virtual void release(void* buffer, size_t bytes) noexcept = 0;

    virtual std::unique_ptr<Queue> create_queue() = 0;

    // Devices whose memory is not the host's need the next three.

    /// All that a binary depends on beside its source: device, driver, compiler and options.
    virtual std::string compiler_identity() { return {}; }

    /// A failure's message has the compiler's log.
    virtual std::string compile(const std::string& /*source*/, const std::string& /*entry*/) { return {}; }
    virtual std::shared_ptr<const Function> load(std::string_view /*binary*/, const std::string& /*entry*/) {
        return nullptr;
    }

    /// Without a kernel if the vendor's library is absent or does not take this matmul.
    virtual LibraryKernel vendor_gemm(const Gemm& /*gemm*/) { return {}; }

    /// Waits for all work on the device, other libraries' too.
    virtual void finish_all() {}

    virtual std::optional<FreeMemory> free_memory() { return std::nullopt; }
};

/// Making one loads nothing.
class Driver {
public:
    virtual ~Driver() = default;

    /// The family in its devices' keys.
    virtual std::string_view name() const = 0;

    /// Loads the vendor's libraries, and creates no context. It is called once, before any method below, and does not
    /// throw: a driver that cannot be used has no devices, and a diagnosis that says why.
    virtual std::vector<DeviceInfo> enumerate() = 0;

    /// Leaves `diagnosis` as it is if there is nothing to say.
    virtual void diagnose(Diagnosis& /*diagnosis*/) {}

    /// Whether anyone in the process has a context on the device. It creates none.
    virtual bool has_context(const DeviceInfo& /*device*/) { return false; }

    /// The ordinal of the device whose memory has this address. It creates no context.
    virtual std::optional<int> device_of(const void* /*address*/) { return std::nullopt; }

    virtual std::unique_ptr<Device> open(const DeviceInfo& device) = 0;
};

}  // namespace muster::hal
