// A worker's round: choose a task, prepare, run it, account for it.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "muster/cpu.hpp"
#include "pool/core.hpp"
#include "sys/threads.hpp"
#include "trace/span.hpp"

namespace muster::pool {
namespace {

void pin(const Worker& worker) {
    const LanePlan& plan = *worker.lane->plan;
    if (worker.number >= std::ssize(plan.cores) || run_this_thread_on({&plan.cores[worker.number], 1})) return;
    log(LogLevel::warning, fmt::format("cannot pin {}#{} to core {}: it stays unpinned", plan.key, worker.number,
                                       plan.cores[worker.number]));
}

void wake(Worker& worker) {
    worker.asleep = false;
    --worker.lane->sleepers;
    worker.alarm.notify_one();
}

/// For a worker that has caught up with a stream of tasks. Taking them one at a time would cost the submitter a cache
/// miss for each, which is more than the rest of a submission.
void let_tasks_gather(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    const Time end = std::chrono::steady_clock::now() + std::chrono::microseconds(4);
    while (std::chrono::steady_clock::now() < end) spin_pause();
    lock.lock();
}

}  // namespace

void Core::serve(Worker& worker) {
    pin(worker);
    Lane& lane = *worker.lane;
    Lock lock(mutex_);
    worker.thread = std::this_thread::get_id();
    for (bool rested = false;;) {
        PoolTask* task = next_task(worker);
        if (task == nullptr && lane.inbox.has_tasks()) {
            if (!rested && may_spin_ && cpu_mode() != CpuMode::efficiency) let_tasks_gather(lock);
            accept(lane, lane.inbox.take());
            task = next_task(worker);
        }
        if (task != nullptr) {
            work_on(*task, worker, lock);
            if (is_inherited()) return rest();
            rested = false;
        } else if (!std::exchange(rested, true)) {
            lock.unlock();
            rest();
            spin_until([&] { return lane.inbox.has_tasks(); });
            lock.lock();
        } else if (stopping_ && !lane.has_queued()) {
            break;
        } else {
            sleep(worker, lock);
        }
    }
    if (worker.spare) worker.spare->alarm.notify_one();
    retire(worker.gone, lock);
    worker.thread = {};  // a later thread may get the same id
}

/// It is never counted among the sleepers, which would send every submitter to the mutex.
void Core::serve_as_spare(Worker& spare) {
    pin(spare);
    Lock lock(mutex_);
    spare.thread = std::this_thread::get_id();
    for (bool rested = true;;) {
        const auto lending = std::ranges::find(waiters_, spare.lender, &Waiter::worker);
        if (PoolTask* task = lending != waiters_.end() ? task_for_spare(**lending) : nullptr) {
            work_on(*task, spare, lock);
            if (is_inherited()) return rest();
            rested = false;
        } else if (!std::exchange(rested, true)) {
            lock.unlock();
            rest();
            lock.lock();
        } else if (spare.lender->gone) {
            break;
        } else {
            spare.alarm.wait(lock);
        }
    }
    if (spare.spare) spare.spare->alarm.notify_one();
    retire(spare.gone, lock);
    spare.thread = {};
}

void Core::sleep(Worker& worker, Lock& lock) {
    worker.asleep = true;
    ++worker.lane->sleepers;
    if (worker.lane->inbox.has_tasks()) wake(worker);
    worker.alarm.wait(lock, [&] { return !worker.asleep; });
}

/// One is enough, as taking a task rouses the next. The first worker comes last, to stay free for serial tasks.
void Core::rouse(Lane& lane) {
    if (lane.sleepers.load(std::memory_order_relaxed) == 0) return;
    const bool dismissed = stopping_ && !lane.has_queued();
    for (auto worker = lane.workers.rbegin(); worker != lane.workers.rend(); ++worker) {
        if (!worker->asleep || (!dismissed && next_task(*worker) == nullptr)) continue;
        wake(*worker);
        if (!dismissed) return;
    }
}

PoolTask* Core::next_task(const Worker& worker) const {
    const Lane& lane = *worker.lane;
    if (lane.is_shut()) return nullptr;
    PoolTask* oldest = lane.ordinary.first_unclaimed();
    PoolTask* serial = lane.serial_task_for(worker);
    if (serial != nullptr && (oldest == nullptr || serial->number_ < oldest->number_)) oldest = serial;
    if (oldest == nullptr || (lane.device->waiting_writers == 0 && !janitor_wants(*lane.device))) return oldest;

    // Tasks are held back for a writer, except those without which it might never get its turn.
    for (const Waiter* waiter : waiters_) {
        if (!waiter->overtakes() || waiter->wants_lock()) continue;
        if (waiter->task == nullptr) {
            if (std::ranges::count(waiter->indices, &lane - lanes_.data()) > 0) return oldest;
        } else if (PoolTask* task = task_towards(*waiter->task, worker)) {
            return task;
        }
    }
    return nullptr;
}

/// What this worker could start to bring a queued task nearer: the task, or the serial one that must go first.
PoolTask* Core::task_towards(PoolTask& awaited, const Worker& worker) const {
    const Lane& lane = lanes_[awaited.lane_];
    if (&lane != worker.lane || awaited.stage_.load() != Stage::queued) return nullptr;
    if (!awaited.serial_) return &awaited;
    return lane.serial_task_for(worker);
}

/// In a child that the task forked, it returns early and without the mutex.
void Core::work_on(PoolTask& task, Worker& worker, Lock& lock) {
    if (task.event_) return await_event(task, worker, lock);
    Lane& lane = *worker.lane;
    DeviceState& device = *lane.device;

    (task.serial_ ? lane.serial : lane.ordinary).remove(task);
    std::shared_ptr<PoolTask> owned = std::move(task.self_);
    task.stage_.store(Stage::started, std::memory_order_release);
    task.worker_ = &worker;
    worker.busy = worker.running = true;
    ++device.running;
    if (task.serial_) lane.runs_serial_task = true;
    const bool warms_device = !worker.prepared && lane.phase && !lane.phase->finished;
    if (warms_device) lane.phase->runner = &worker;
    advance();
    lock.unlock();

    execute(task, worker, warms_device);
    if (is_inherited()) return;

    lock.lock();
    worker.running = false;
    --device.running;
    if (task.serial_) lane.runs_serial_task = false;
    ++lane.completed;
    count_towards_trim(device);
    advance();
    lock.unlock();

    mark_done(task);
    task.announce();
    owned.reset();
    if (is_inherited()) return;

    lock.lock();
    worker.busy = false;
    --lane.in_flight;
    advance();
}

/// The task keeps its place in the queue meanwhile, and can still be cancelled.
void Core::await_event(PoolTask& task, Worker& worker, Lock& lock) {
    std::shared_ptr<PoolTask> owned = task.self_;
    auto event = std::move(task.event_);
    task.stage_.store(Stage::awaiting_event);
    task.worker_ = &worker;
    worker.busy = worker.preparing = true;
    advance();
    lock.unlock();

    std::exception_ptr error = attempt(*event);
    event.reset();

    lock.lock();
    worker.preparing = false;
    if (!task.cancelled()) {
        task.error_ = std::exchange(error, nullptr);
        task.stage_.store(Stage::queued);
        task.worker_ = nullptr;
        owned.reset();  // the queue has another
    } else {
        lock.unlock();
        error = nullptr;
        owned.reset();
        lock.lock();
    }
    worker.busy = false;
    advance();
}

void Core::execute(PoolTask& task, Worker& worker, bool warms_device) {
    const ExternalDevice& device = worker.lane->device->plan->callbacks;
    if (!worker.prepared) prepare(worker, warms_device);
    if (!task.error_) task.error_ = worker.failure;
    if (!task.error_) {
        trace::Span span("task", worker.lane->plan->key);
        span.with("device", device.key).with("worker", worker.number);
        try {
            if (device.activate_each_task && device.activate) device.activate();
            task.run();
        } catch (...) {
            task.error_ = std::current_exception();
        }
    }
    task.drop_arguments();
}

void Core::prepare(Worker& worker, bool warms_device) {
    const Lane& lane = *worker.lane;
    const ExternalDevice& device = lane.device->plan->callbacks;
    const WarmupTask* warmup = lane.plan->warmup;
    const auto warm = [&](WarmupScope phase) {
        trace::Span span("warmup", lane.plan->key);
        span.with("device", device.key).with("phase", phase == WarmupScope::device ? "device" : "thread");
        return attempt([&] { warmup->fn(device.key, phase); });
    };

    worker.preparing = true;
    if (device.activate) worker.failure = attempt(device.activate);
    if (warms_device) {
        // A worker that could not bind the device leaves its warm-up to another.
        if (!worker.failure) lane.phase->failure = warm(WarmupScope::device);
        const Lock lock(mutex_);
        lane.phase->finished = !worker.failure;
        lane.phase->runner = nullptr;
        advance();
    }
    if (!worker.failure && lane.phase) worker.failure = lane.phase->failure;
    if (!worker.failure && warmup != nullptr && warmup->scope != WarmupScope::device) {
        worker.failure = warm(WarmupScope::thread);
    }
    worker.preparing = false;
    worker.prepared = true;
}

}  // namespace muster::pool
