#include "runtime/device.hpp"

#include <algorithm>
#include <deque>
#include <exception>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "drivers/cpu/cpu_driver.hpp"
#include "drivers/cuda_like/telemetry/gpu_sensors.hpp"
#include "runtime/health.hpp"

namespace muster::runtime {

struct Device::State {
    State(const hal::DeviceInfo& info, std::string system_root) : root(std::move(system_root)), health(info) {
        const bool is_processor = info.memory_kind == hal::MemoryKind::host || info.is_host_processor;
        sensors = is_processor ? cpu::make_sensors(root) : cuda_like::make_gpu_sensors(info, root);
    }

    std::string root;
    Health health;
    std::unique_ptr<hal::Sensors> sensors;
    ForkSafeMutex opening{LockRank::opening};
    WatchedDevice* watched = nullptr;  // once it is open

    ForkSafeMutex raw_mutex{LockRank::leaf};
    std::map<std::uint64_t, Allocation> raw;  // by serial
    std::uint64_t last_serial = 0;

    struct Release {
        std::shared_ptr<hal::Event> after;
        std::function<void()> release;
    };
    ForkSafeMutex releases_mutex{LockRank::leaf};
    std::deque<Release> releases;  // in the queue's order
};

Device::Opened::Opened(std::unique_ptr<hal::Device> backend, const hal::DeviceInfo& info)
    : device(std::move(backend)), allocator(*device, info, [this] { trim_queues(); }), kernels(*device) {
    for (auto& queue : queues) queue = device->create_queue();
}

void Device::Opened::trim_queues() const {
    for (const auto& queue : queues) queue->trim();
}

Device::Device(hal::Driver& driver, hal::DeviceInfo info, std::string root)
    : driver_(driver), info_(std::move(info)), state_(std::make_unique<State>(info_, std::move(root))) {}

Device::~Device() {
    for (const auto& [serial, allocation] : state_->raw) opened_->device->release(allocation.buffer, allocation.bytes);
}

Device::Opened& Device::open() {
    health().check_online();
    const std::scoped_lock lock(state_->opening);
    if (opened_) return *opened_;
    try {
        auto watched = watch(driver_.open(info_), info_, health(), state_->root);
        state_->watched = watched.get();
        opened_ = std::make_unique<Opened>(std::move(watched), info_);
    } catch (const Error& error) {
        note_failure(error);
        throw;
    }
    is_open_.store(true, std::memory_order_release);
    return *opened_;
}

Health& Device::health() const { return state_->health; }
bool Device::is_usable() const { return health().is_online(); }
void Device::note_failure(const Error& error) { health().note_failure(error); }

void Device::initialize() {
    health().check_reachable();
    health().set_shut_down(false);
    opened();
}

void Device::shutdown() {
    health().set_shut_down(true);
    try {
        release_everything();
    } catch (const Error&) {
        // A device that has failed can still be shut down. Its health keeps the error.
        if (!health().is_lost() && !health().is_forked()) throw;
    }
}

// The driver's device is kept, because tensors and plans refer to it. If its failure was for good, waiting finds that.
void Device::reset() {
    health().clear_failures();
    health().check_reachable();
    health().set_shut_down(false);
    release_everything();
}

void Device::release_everything() {
    if (!is_open()) return;
    std::exception_ptr failure;
    try {
        synchronize();
    } catch (const Error&) {
        failure = std::current_exception();
    }
    std::map<std::uint64_t, Allocation> raw;
    {
        const std::scoped_lock lock(state_->raw_mutex);
        raw.swap(state_->raw);
    }
    for (const auto& [serial, allocation] : raw) backend().release(allocation.buffer, allocation.bytes);
    trim();
    if (failure) std::rethrow_exception(failure);
}

Allocation Device::allocate(size_t bytes) {
    require(bytes > 0, "cannot allocate 0 bytes");
    health().check_online();
    void* buffer = nullptr;
    if (bytes <= info_.memory_bytes.value_or(PTRDIFF_MAX)) {
        buffer = backend().allocate(bytes);
        if (buffer == nullptr) {
            trim();
            buffer = backend().allocate(bytes);
        }
    }
    if (buffer == nullptr) {
        const std::string message = fmt::format("{} cannot allocate {} bytes", info_.key, bytes);
        note_failure({ErrorCode::out_of_memory, message});
        throw Error(ErrorCode::out_of_memory, message);
    }
    const std::scoped_lock lock(state_->raw_mutex);
    const std::uint64_t serial = ++state_->last_serial;
    return state_->raw[serial] = {buffer, bytes, info_.memory_kind, this, serial};
}

void Device::free(const Allocation& allocation) {
    require(allocation.owner == this, "cannot free on {} what {} allocated", info_.key,
            allocation.owner != nullptr ? allocation.owner->info_.key : "no device");
    {
        const std::scoped_lock lock(state_->raw_mutex);
        if (state_->raw.erase(allocation.serial) == 0) return;
    }
    backend().release(allocation.buffer, allocation.bytes);
}

bool Device::holds(const Allocation& allocation) const {
    const std::scoped_lock lock(state_->raw_mutex);
    return allocation.owner == this && state_->raw.contains(allocation.serial);
}

void Device::release_later(std::function<void()> release) {
    State::Release pending{nullptr, std::move(release)};
    try {
        pending.after = queue().record();
    } catch (const Error&) {
        return pending.release();  // a device that has failed no longer touches the memory
    }
    {
        const std::scoped_lock lock(state_->releases_mutex);
        state_->releases.push_back(std::move(pending));
    }
    release_what_is_done();
}

void Device::release_what_is_done() {
    const auto is_done = [](const hal::Event& event) {
        try {
            return event.is_reached();
        } catch (const Error&) {
            return true;
        }
    };
    for (;;) {
        std::unique_lock lock(state_->releases_mutex);
        if (state_->releases.empty() || !is_done(*state_->releases.front().after)) return;
        const State::Release next = std::move(state_->releases.front());
        state_->releases.pop_front();
        lock.unlock();
        next.release();
    }
}

MemoryStats Device::memory_stats() {
    if (is_open()) {
        MemoryStats stats = allocator().stats();
        for (const auto& queue : opened_->queues) stats.pinned += queue->pinned_bytes();
        return stats;
    }
    if (is_host()) return {};
    fail(ErrorCode::device_unavailable, "{} has not been used yet, so it has no memory statistics", info_.key);
}

void Device::reset_peak_stats() {
    if (is_open()) allocator().reset_peaks();
}

void Device::trim() {
    if (!is_open()) return;
    allocator().trim();
    opened_->trim_queues();
    release_what_is_done();
}

void Device::synchronize() {
    health().check_reachable();
    if (is_open()) state_->watched->synchronize();
    release_what_is_done();
}

bool Device::is_busy() {
    if (health().is_in_operation()) return true;
    try {
        return is_open() && state_->watched->has_pending_work();
    } catch (const Error&) {
        return false;  // its health has the error
    }
}

bool Device::has_context() const {
    return !is_host() && !health().is_forked() && (is_open() || driver_.has_context(info_));
}

hal::Readings Device::read_sensors() { return state_->sensors->read(); }

std::optional<hal::FreeMemory> Device::free_memory() {
    if (is_host()) return cpu::free_memory_of(HostMemory(state_->root));
    health().check_reachable();
    const auto own = is_open() ? backend().free_memory() : std::nullopt;
    if (!info_.is_host_processor && info_.integrated != true) return own ? own : read_sensors().memory;

    // The sensors of an integrated card describe only the part that is set aside for it, if anything.
    const auto host = cpu::free_memory_of(HostMemory(state_->root));
    if (!own || !host) return own ? own : host;
    return hal::FreeMemory{std::min(own->free_bytes, host->free_bytes), std::min(own->total_bytes, host->total_bytes)};
}

}  // namespace muster::runtime
