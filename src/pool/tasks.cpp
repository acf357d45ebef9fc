// A task as its submitter sees it: queued, cancelled, waited for.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "muster/cpu.hpp"
#include "pool/core.hpp"
#include "sys/threads.hpp"

namespace muster {

PoolTask::~PoolTask() {
    if (!error_) return;
    pool::attempt([&] {
        log(LogLevel::warning, fmt::format("a task on {} failed, and nobody asked for its result: {}",
                                           core_->roster().lanes()[lane_].key, message_of(error_)));
    });
}

bool PoolTask::cancel() { return core_ && core_->cancel(*this); }

bool PoolTask::wait(std::optional<double> seconds) {
    if (done()) return true;
    if (!core_) fail(ErrorCode::invalid_state, "the task has not been submitted");
    return core_->await(*this, seconds);
}

std::exception_ptr PoolTask::take_error() {
    if (cancelled()) return std::make_exception_ptr(Error(ErrorCode::cancelled, "the task was cancelled"));
    return std::exchange(error_, nullptr);
}

namespace pool {

void Core::submit(int lane_number, std::shared_ptr<PoolTask> owned, TaskOptions options) {
    refuse_if_inherited();
    require(owned && !owned->core_, "a task must exist, and can be submitted only once");
    PoolTask& task = *owned;
    Lane& lane = lanes_[lane_number];
    if (options.event) {
        require(roster_.devices()[lane.plan->device].is_accelerator(),
                "a task on {} cannot wait for an event: only accelerators have them", lane.plan->key);
        task.event_ = std::make_unique<std::function<void()>>(std::move(options.event));
    }
    task.serial_ = options.serial;
    task.lane_ = lane_number;
    task.core_ = shared_from_this();
    task.self_ = std::move(owned);
    if (!lane.inbox.push(task)) {
        task.core_.reset();
        owned = std::move(task.self_);
        fail(ErrorCode::invalid_state, "cannot submit a task to {}: the pool has been shut down", lane.plan->key);
    }
    // A worker counts itself as a sleeper before its last look at the inbox, so one of the two sees the other.
    if (lane.sleepers.load() == 0) return;
    const Lock lock(mutex_);
    accept(lane, lane.inbox.take());
    rouse(lane);
}

void Core::accept(Lane& lane, PoolTask* chain) {
    while (chain != nullptr) {
        PoolTask& task = *std::exchange(chain, chain->next_);
        task.number_ = lane.accepted++;
        ++lane.in_flight;
        (task.serial_ ? lane.serial : lane.ordinary).push_back(task);
    }
}

void Core::collect() {
    for (Lane& lane : lanes_) accept(lane, lane.inbox.take());
}

bool Core::cancel(PoolTask& task) {
    if (task.started() || is_inherited()) return task.cancelled();
    Lock lock(mutex_);
    if (task.started() || task.cancelled()) return task.cancelled();
    accept(lanes_[task.lane_], lanes_[task.lane_].inbox.take());
    TaskQueue withdrawn;
    withdraw(task, withdrawn);
    finish_cancelling(withdrawn, lock);
    return true;
}

void Core::withdraw(PoolTask& task, TaskQueue& withdrawn) {
    Lane& lane = lanes_[task.lane_];
    (task.serial_ ? lane.serial : lane.ordinary).remove(task);
    withdrawn.push_back(task);
    task.stage_.store(Stage::cancelled);
    task.worker_ = nullptr;
    ++lane.cancelled;
}

void Core::finish_cancelling(TaskQueue& withdrawn, Lock& lock) {
    if (withdrawn.empty()) return;
    lock.unlock();
    for (PoolTask* task = withdrawn.front(); task != nullptr; task = task->next_) mark_done(*task);
    lock.lock();
    for (PoolTask* task = withdrawn.front(); task != nullptr; task = task->next_) --lanes_[task->lane_].in_flight;
    advance();
    lock.unlock();
    // Callbacks and destructors come last, so that one which drains the pool does not wait for itself.
    while (PoolTask* task = withdrawn.front()) {
        withdrawn.remove(*task);
        const std::shared_ptr<PoolTask> owned = std::move(task->self_);
        task->event_.reset();
        task->error_ = nullptr;
        task->drop_arguments();
        task->announce();
    }
    lock.lock();
}

void Core::mark_done(PoolTask& task) {
    task.publish();
    // A waiter sets `awaited_` before its last look at `done_`.
    task.done_.store(true);
    if (!task.awaited_.load()) return;
    const Lock lock(mutex_);
    advance();
}

bool Core::await(PoolTask& task, std::optional<double> seconds) {
    refuse_if_inherited();
    if (seconds && !(*seconds > 0)) return task.done();
    spin_until([&] { return task.done(); });
    if (task.done()) return true;

    std::optional<Time> deadline;
    if (seconds) deadline = std::chrono::steady_clock::now() + duration_of(*seconds);
    Lock lock(mutex_);
    task.awaited_.store(true);
    while (!task.done()) {
        Waiter waiter{.wish = Waiter::Wish::task, .task = &task, .deadline = deadline};
        if (!block(waiter, lock)) return false;
        if (!task.done()) start_spare(*waiter.worker, lock);
    }
    return true;
}

void Core::spin_until(FunctionRef<bool()> arrived) {
    // Spinning is in vain where tasks are long or the other thread shares this core, so each miss skips more spins.
    thread_local int skips_per_miss = 0;
    thread_local int skips_left = 0;
    if (!may_spin_ || cpu_mode() == CpuMode::efficiency || arrived()) return;
    if (skips_left > 0) {
        --skips_left;
        return;
    }
    // Long enough for the other thread to be woken from an idle core.
    const Time end = std::chrono::steady_clock::now() + std::chrono::microseconds(80);
    while (std::chrono::steady_clock::now() < end) {
        // Each look takes a cache line from the thread that is about to write it.
        for (int pauses = 0; pauses < 8; ++pauses) spin_pause();
        if (!arrived()) continue;
        skips_per_miss = 0;
        return;
    }
    skips_left = std::exchange(skips_per_miss, std::min(2 * skips_per_miss + 1, 255));
}

}  // namespace pool
}  // namespace muster
