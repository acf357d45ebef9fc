// Who waits for whom. A thread that is not blocked in this pool, or is so with a deadline, is taken to move on.

#include <algorithm>

#include "base/error.hpp"
#include "pool/core.hpp"

namespace muster::pool {

using Wish = Waiter::Wish;

bool Core::any_holder(const DeviceState& device, FunctionRef<bool(std::thread::id)> matches) {
    if ((device.has_writer() && matches(device.writer)) || std::ranges::any_of(device.readers, matches)) return true;
    for (const Lane* lane : device.lanes) {
        for (const Worker& first : lane->workers) {
            for (const Worker* worker = &first; worker != nullptr; worker = worker->spare.get()) {
                if (worker->running && matches(worker->thread)) return true;
            }
        }
    }
    return false;
}

bool Core::is_blocked(std::thread::id thread) const {
    return std::ranges::any_of(waiters_, [&](const Waiter* waiter) { return waiter->thread == thread; });
}

/// What the spare of a waiting worker should start now. A wait with a deadline lends nothing: the place is due back.
PoolTask* Core::task_for_spare(const Waiter& waiter) const {
    const Worker* worker = waiter.worker;
    if (waiter.task == nullptr || worker == nullptr || waiter.deadline) return nullptr;
    if (worker->preparing || worker->lane->is_shut()) return nullptr;
    PoolTask* task = task_towards(*waiter.task, *worker);
    const bool needs_spare =
        task != nullptr && (task->serial_ || std::ranges::all_of(worker->lane->workers, &Worker::busy));
    return needs_spare ? task : nullptr;
}

/// Whether the wish cannot come true while these threads stand still. Waiting writers do not count: what a needed
/// thread waits for overtakes them.
bool Core::depends_on(const Waiter& waiter, const Threads& stuck) const {
    const auto is_stuck = [&](std::thread::id thread) { return std::ranges::count(stuck, thread) > 0; };
    const auto worker_is_stuck = [&](const Worker& worker) { return is_stuck(worker.thread); };
    const auto stays_shut = [&](const Lane& lane) {
        return is_stuck(lane.device->writer) ||
               (lane.phase && lane.phase->runner && is_stuck(lane.phase->runner->thread));
    };

    if (waiter.wish == Wish::task) {
        const PoolTask& task = *waiter.task;
        const Lane& lane = lanes_[task.lane_];
        if (waiter.worker && waiter.worker->has_busy_spare()) return worker_is_stuck(*waiter.worker->spare);
        if (task.done() || task.cancelled()) return false;
        if (task.worker_ != nullptr) return worker_is_stuck(*task.worker_);
        if (stays_shut(lane)) return true;
        if (waiter.worker && !waiter.worker->preparing && task_towards(*waiter.task, *waiter.worker)) return false;
        return task.serial_ ? worker_is_stuck(lane.workers[0]) : std::ranges::all_of(lane.workers, worker_is_stuck);
    }
    return std::ranges::any_of(waiter.indices, [&](int index) {
        if (!waiter.wants_lock()) {
            const Lane& lane = lanes_[index];
            return std::ranges::any_of(lane.workers, worker_is_stuck) || (lane.has_queued() && stays_shut(lane));
        }
        const DeviceState& device = devices_[index];
        if (device.writer == waiter.thread) return false;
        return waiter.wish == Wish::shared ? is_stuck(device.writer) : any_holder(device, is_stuck);
    });
}

void Core::refuse_deadlock(const Waiter& waiter) const {
    // Suppose them all stuck, then acquit whoever depends only on threads that are not.
    std::vector<const Waiter*> suspects(waiters_.begin(), waiters_.end());
    std::erase_if(suspects, [](const Waiter* suspect) { return !suspect->is_needed || suspect->deadline; });
    for (Threads stuck; stuck.size() != suspects.size();) {
        stuck.clear();
        for (const Waiter* suspect : suspects) stuck.push_back(suspect->thread);
        std::erase_if(suspects, [&](const Waiter* suspect) { return !depends_on(*suspect, stuck); });
        if (std::ranges::count(suspects, &waiter) == 0) return;
    }

    std::string keys = waiter.task != nullptr ? lanes_[waiter.task->lane_].plan->key : "";
    for (const int index : waiter.indices) keys += (keys.empty() ? "" : ", ") + lanes_[index].plan->key;
    const char* doing = waiter.task != nullptr ? "waiting for a task on" : waiter.wants_lock() ? "locking" : "draining";
    const std::string obstacle = waiter.worker != nullptr
                                     ? fmt::format("this thread's own work on {}", waiter.worker->lane->plan->key)
                                     : "a lock that this thread holds";
    fail(ErrorCode::invalid_state, "{} {} would deadlock: it is held up by {}", doing, keys, obstacle);
}

}  // namespace muster::pool
