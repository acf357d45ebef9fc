// A pool's life: starting, stopping, and being looked at.

#include "pool/core.hpp"

#include <algorithm>
#include <cmath>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "sys/threads.hpp"

namespace muster::pool {
namespace {

Duration checked_duration(double seconds, const char* name) {
    require(std::isfinite(seconds) && seconds >= 0, "{} must be finite and at least 0, not {}", name, seconds);
    return duration_of(seconds);
}

/// The system keeps 15 characters, which must include the worker's number.
std::string short_name(const std::string& name) {
    if (name.size() <= 15) return name;
    const std::string number = name.substr(name.rfind('#'));
    return name.substr(0, 15 - number.size()) + number;
}

}  // namespace

std::exception_ptr attempt(FunctionRef<void()> work) {
    try {
        work();
        return nullptr;
    } catch (...) {
        return std::current_exception();
    }
}

Core::Core(PoolOptions options, std::shared_ptr<Clock> clock)
    : roster_(options, process_cores()),
      hooks_(std::move(options.hooks)),
      clock_(std::move(clock)),
      trim_every_(options.trim_every),
      debounce_(checked_duration(options.trim_debounce_seconds, "trim_debounce_seconds")),
      min_interval_(checked_duration(options.trim_min_interval_seconds, "trim_min_interval_seconds")),
      depth_(fork_depth()),
      has_janitor_(trim_every_ > 0 && std::ranges::any_of(roster_.devices(), &PhysicalDevice::is_accelerator)),
      may_spin_(process_cores().size() > 1),
      devices_(roster_.devices().size()),
      lanes_(roster_.lanes().size()) {
    for (size_t i = 0; i < lanes_.size(); ++i) {
        Lane& lane = lanes_[i];
        const LanePlan& plan = roster_.lanes()[i];
        lane.plan = &plan;
        lane.device = &devices_[plan.device];
        lane.device->plan = &roster_.devices()[plan.device];
        for (const Lane* sibling : lane.device->lanes) {
            if (sibling->plan->warmup == plan.warmup) lane.phase = sibling->phase;
        }
        if (!lane.phase && plan.warmup != nullptr && plan.warmup->scope != WarmupScope::thread) {
            lane.phase = std::make_shared<DevicePhase>();
        }
        lane.device->lanes.push_back(&lane);
        lane.workers = std::vector<Worker>(static_cast<size_t>(plan.workers));
        for (int number = 0; number < plan.workers; ++number) {
            lane.workers[number].lane = &lane;
            lane.workers[number].number = number;
        }
        threads_left_ += plan.workers;
    }
    if (has_janitor_) ++threads_left_;
}

std::shared_ptr<Core> Core::start(PoolOptions options, std::shared_ptr<Clock> clock) {
    auto core = std::make_shared<Core>(std::move(options), std::move(clock));
    core->start_threads();
    return core;
}

void Core::start_threads() {
    std::vector<Worker*> members;  // null stands for the janitor
    for (Lane& lane : lanes_) {
        for (Worker& worker : lane.workers) members.push_back(&worker);
    }
    if (has_janitor_) members.push_back(nullptr);
    threads_.reserve(members.size());

    size_t started = 0;
    try {
        for (; started < members.size(); ++started) start_thread(members[started]);
    } catch (...) {
        Lock lock(mutex_);
        for (Worker* member : std::span(members).subspan(started)) retire(member ? member->gone : janitor_gone_, lock);
        lock.unlock();
        attempt([&] { shutdown(true, false); });
        detach_threads();
        throw;
    }
}

void Core::start_thread(Worker* worker) {
    const std::string name = worker ? fmt::format("{}#{}", worker->lane->plan->key, worker->number) : "muster-janitor";
    std::function<void()> body = [core = shared_from_this(), worker, name] {
        name_this_thread(short_name(name));
        log(LogLevel::debug, "started the pool's thread " + name);
        if (worker == nullptr) return core->keep_house();
        worker->lender != nullptr ? core->serve_as_spare(*worker) : core->serve(*worker);
    };
    if (hooks_.start) return hooks_.start(name, std::move(body));
    try {
        const Lock lock(mutex_);
        threads_.emplace_back(std::move(body));
        if (threads_detached_) std::exchange(threads_, {}).front().detach();
    } catch (const std::system_error& error) {
        fail(ErrorCode::out_of_memory, "cannot start the pool's thread {}: {}", name, error.what());
    }
}

void Core::start_spare(Worker& lender, Lock& lock) {
    lender.spare = std::make_unique<Worker>();
    Worker& spare = *lender.spare;
    spare.lane = lender.lane;
    spare.number = lender.number;
    spare.lender = &lender;
    ++threads_left_;
    lock.unlock();
    const std::exception_ptr failure = attempt([&] { start_thread(&spare); });
    lock.lock();
    if (!failure) return;
    --threads_left_;
    lender.spare.reset();
    std::rethrow_exception(failure);
}

void Core::retire(bool& gone, Lock& lock) {
    if (std::exchange(gone, true) || --threads_left_ > 0) return;
    lock.unlock();
    rest();
    hooks_.start = nullptr;  // it may own what owns this pool
    close_probes();
    lock.lock();
    stopped_ = true;
    advance();
}

void Core::shutdown(bool wait, bool cancel_queued) {
    if (is_inherited()) return;
    Lock lock(mutex_);
    stopping_ = true;
    janitor_alarm_.notify_one();
    TaskQueue withdrawn;
    for (Lane& lane : lanes_) {
        accept(lane, lane.inbox.close());
        while (cancel_queued && lane.has_queued()) {
            withdraw(*(lane.ordinary.empty() ? lane.serial : lane.ordinary).front(), withdrawn);
        }
    }
    advance();
    finish_cancelling(withdrawn, lock);
    if (!wait || this_worker() != nullptr || janitor_ == std::this_thread::get_id()) return;

    const std::vector<int> every_lane = roster_.lanes_in("all");
    Waiter waiter{.wish = Waiter::Wish::exit, .indices = every_lane};
    block(waiter, lock);
    std::vector<std::thread> threads = std::exchange(threads_, {});
    lock.unlock();
    for (std::thread& thread : threads) thread.join();
}

void Core::detach_threads() {
    const Lock lock(mutex_);
    threads_detached_ = true;
    for (std::thread& thread : std::exchange(threads_, {})) thread.detach();
}

bool Core::is_inherited() const { return depth_ != fork_depth(); }

Core::Lock Core::enter() {
    refuse_if_inherited();
    return Lock(mutex_);
}

void Core::refuse_if_inherited() const {
    if (!is_inherited()) return;
    fail(ErrorCode::invalid_state, "the pool's workers did not survive the fork: make a new pool in this process");
}

Worker* Core::this_worker() {
    const std::thread::id self = std::this_thread::get_id();
    for (Lane& lane : lanes_) {
        for (Worker& first : lane.workers) {
            for (Worker* worker = &first; worker != nullptr; worker = worker->spare.get()) {
                if (worker->thread == self) return worker;
            }
        }
    }
    return nullptr;
}

void Core::rest() const {
    if (hooks_.rest) hooks_.rest();
}

void Core::advance() {
    if (!waiters_.empty()) grant_wishes();
    for (Lane& lane : lanes_) {
        if (lane.has_queued() || stopping_) rouse(lane);
    }
    if (!janitor_waits_) return;
    for (const DeviceState& device : devices_) {
        if (device.due && device.is_free()) janitor_alarm_.notify_one();
    }
}

PoolSnapshot Core::snapshot() {
    const Lock lock = enter();
    collect();
    PoolSnapshot all{.threshold = trim_every_, .passes = passes_, .last_sweep = last_sweep_};
    for (const Lane& lane : lanes_) {
        const PhysicalDevice& device = *lane.device->plan;
        all.keys.push_back({lane.plan->key, device.family, device.index, device.key(), lane.plan->workers,
                            lane.in_flight, lane.completed, lane.cancelled});
        if (has_janitor_ && device.is_accelerator()) {
            all.keys.back().until_trim = std::max<std::int64_t>(trim_every_ - lane.device->since_trim, 0);
        }
        all.in_flight += lane.in_flight;
        all.completed += lane.completed;
    }
    for (const DeviceState& device : devices_) {
        if (device.triggered || device.due) all.pending.push_back(device.plan->key());
    }
    return all;
}

}  // namespace muster::pool
