// Blocking, and the device locks. A blocked thread states its wish; whoever makes it true grants it.

#include <algorithm>

#include "base/error.hpp"
#include "pool/core.hpp"

namespace muster::pool {
namespace {

using Wish = Waiter::Wish;

constexpr std::chrono::milliseconds poll_interval{50};

bool overlap(std::span<const int> some, std::span<const int> others) {
    return std::ranges::find_first_of(some, others) != some.end();
}

}  // namespace

bool Core::drain(std::span<const int> lanes, std::optional<double> seconds) {
    Waiter waiter{.wish = Wish::drain, .indices = lanes};
    if (seconds) waiter.deadline = std::chrono::steady_clock::now() + duration_of(*seconds);
    Lock lock = enter();
    return block(waiter, lock);
}

void Core::acquire(std::span<const int> devices, LockMode mode, std::span<const int> lanes_to_drain) {
    Lock lock = enter();
    Waiter waiter{.wish = mode == LockMode::exclusive ? Wish::exclusive : Wish::shared, .indices = devices};
    for (const int index : devices) {
        DeviceState& device = devices_[index];
        if (waiter.wish == Wish::exclusive && device.writer != waiter.thread &&
            any_holder(device, [&](std::thread::id holder) { return holder == waiter.thread; })) {
            fail(ErrorCode::invalid_state,
                 "locking {} would deadlock: this thread holds its shared lock, as each of its tasks does",
                 device.plan->key());
        }
        // Granting must not fail, so there is room for every waiter to become a reader.
        device.readers.reserve(device.readers.size() + waiters_.size() + 1);
    }
    if (!lanes_to_drain.empty()) {
        Waiter draining{.wish = Wish::drain, .indices = lanes_to_drain};
        block(draining, lock);
    }
    block(waiter, lock);
}

void Core::release(std::span<const int> devices, LockMode mode, std::thread::id holder) {
    if (is_inherited()) return;
    const bool exclusive = mode == LockMode::exclusive;
    const Lock lock(mutex_);
    for (const int index : devices) {
        const DeviceState& device = devices_[index];
        if (exclusive ? device.writer == holder : std::ranges::count(device.readers, holder) > 0) continue;
        fail(ErrorCode::invalid_state, "cannot release the {} lock of {}: this thread does not hold it",
             exclusive ? "exclusive" : "shared", device.plan->key());
    }
    let_go(devices, exclusive, holder);
    advance();
}

void Core::let_go(std::span<const int> devices, bool exclusive, std::thread::id holder) {
    for (const int index : devices) {
        DeviceState& device = devices_[index];
        if (!exclusive) {
            device.readers.erase(std::ranges::find(device.readers, holder));
        } else if (--device.writer_depth == 0) {
            device.writer = {};
        }
    }
}

bool Core::holds_a_lock(std::thread::id thread) const {
    return std::ranges::any_of(devices_, [&](const DeviceState& device) {
        return device.writer == thread || std::ranges::count(device.readers, thread) > 0;
    });
}

bool Core::needs_this_thread() {
    const Lock lock = enter();
    return this_worker() != nullptr || holds_a_lock(std::this_thread::get_id());
}

/// False if the deadline came first. If it throws, nothing has been taken.
bool Core::block(Waiter& waiter, Lock& lock) {
    waiter.worker = this_worker();
    // A thread is blocked twice when a signal handler calls the pool.
    waiter.is_needed = waiter.worker != nullptr || holds_a_lock(waiter.thread) || is_blocked(waiter.thread);
    waiters_.push_back(&waiter);
    if (waiter.wish == Wish::exclusive) {
        for (const int device : waiter.indices) ++devices_[device].waiting_writers;
    }
    try {
        stay_blocked(waiter, lock);
    } catch (...) {
        if (is_inherited()) throw;
        if (!lock.owns_lock()) lock.lock();
        if (!waiter.granted) {
            leave(waiter);
        } else if (waiter.wants_lock()) {
            let_go(waiter.indices, waiter.wish == Wish::exclusive, waiter.thread);
        }
        advance();
        throw;
    }
    if (!waiter.granted) leave(waiter);  // only a lock holds others back, and a wait for one has no deadline
    return waiter.granted;
}

void Core::stay_blocked(Waiter& waiter, Lock& lock) {
    // Most deadlocks are closed by a thread that blocks, but a new task can close one too: so look again now and then.
    const bool may_deadlock = waiter.is_needed && !waiter.deadline;
    const auto is_granted = [&] { return waiter.granted; };
    while (!waiter.granted) {
        collect();
        advance();
        if (waiter.granted) return;
        if (may_deadlock) refuse_deadlock(waiter);

        const Time now = std::chrono::steady_clock::now();
        if (waiter.deadline && now >= *waiter.deadline) return;
        Time until = now + (may_deadlock || hooks_.poll ? Duration(poll_interval) : Duration(std::chrono::hours(1)));
        if (waiter.deadline) until = std::min(until, *waiter.deadline);
        if (waiter.alarm.wait_until(lock, until, is_granted) || !hooks_.poll) continue;
        lock.unlock();
        hooks_.poll();
        refuse_if_inherited();
        lock.lock();
    }
}

void Core::leave(Waiter& waiter) {
    std::erase(waiters_, &waiter);
    if (waiter.wish != Wish::exclusive) return;
    for (const int device : waiter.indices) --devices_[device].waiting_writers;
}

void Core::grant_wishes() {
    for (size_t i = 0; i < waiters_.size();) {
        Waiter& waiter = *waiters_[i];
        if (!can_grant(waiter)) {
            if (task_for_spare(waiter) != nullptr) waiter.worker->spare->alarm.notify_one();
            ++i;
            continue;
        }
        for (const int index : waiter.wants_lock() ? waiter.indices : std::span<const int>()) {
            DeviceState& device = devices_[index];
            if (waiter.wish == Wish::shared) {
                device.readers.push_back(waiter.thread);
            } else {
                device.writer = waiter.thread;
                ++device.writer_depth;
            }
        }
        leave(waiter);
        waiter.granted = true;
        waiter.alarm.notify_one();
    }
}

bool Core::can_grant(const Waiter& waiter) const {
    if (waiter.wish == Wish::task) {
        // A worker takes its place back only when its spare has left it, and is woken early to start one.
        if (waiter.task->done()) return waiter.worker == nullptr || !waiter.worker->has_busy_spare();
        return task_for_spare(waiter) != nullptr && !waiter.worker->spare;
    }
    if (!waiter.wants_lock()) {
        return (waiter.wish == Wish::drain || stopped_) &&
               std::ranges::all_of(waiter.indices, [&](int lane) { return lanes_[lane].is_drained(); });
    }
    const auto is_available = [&](int index) {
        const DeviceState& device = devices_[index];
        return device.writer == waiter.thread ||
               (waiter.wish == Wish::shared ? !device.has_writer() : device.is_free());
    };
    return std::ranges::all_of(waiter.indices, is_available) && !is_behind_a_writer(waiter);
}

/// Readers queue behind every waiting writer, and writers behind earlier ones. But nobody on whom that writer might
/// depend does: this is what lets a holder enter again.
bool Core::is_behind_a_writer(const Waiter& waiter) const {
    const auto waits_for_a_blocked_thread = [&](const Waiter& writer) {
        for (const int device : writer.indices) {
            if (any_holder(devices_[device], [&](std::thread::id holder) { return is_blocked(holder); })) return true;
        }
        return false;
    };
    const bool writes = waiter.wish == Wish::exclusive;
    for (const Waiter* other : waiters_) {
        if (other == &waiter && writes) break;
        if (other->wish != Wish::exclusive || !overlap(other->indices, waiter.indices)) continue;
        if ((!writes && !waiter.is_needed) || !waits_for_a_blocked_thread(*other)) return true;
    }
    return false;
}

}  // namespace muster::pool
