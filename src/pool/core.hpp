#pragma once

// One mutex guards all of a pool: its queues, device locks, counters and blocked threads. So a group of locks is taken
// in one step, and a thread about to block sees all that it depends on and can tell a deadlock from a wait.
// No user's code runs under the mutex, destructors included. Submitting and finished futures do not take it.

#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/function_ref.hpp"
#include "muster/pool.hpp"
#include "pool/state.hpp"

namespace muster::pool {

/// Shared by the DevicePool, its threads and its futures, so that any of them may go first.
class Core : public std::enable_shared_from_this<Core> {
public:
    /// Starts the threads. If that fails, those that did start have ended.
    static std::shared_ptr<Core> start(PoolOptions options, std::shared_ptr<Clock> clock = std::make_shared<Clock>());
    Core(PoolOptions options, std::shared_ptr<Clock> clock);

    const Roster& roster() const { return roster_; }
    const ThreadHooks& hooks() const { return hooks_; }

    /// Whether this is a forked child, where the threads are gone and the mutex may be held for ever.
    bool is_inherited() const;

    // core.cpp
    void shutdown(bool wait, bool cancel_queued);
    void detach_threads();
    PoolSnapshot snapshot();

    // tasks.cpp
    void submit(int lane, std::shared_ptr<PoolTask> task, TaskOptions options);
    bool cancel(PoolTask& task);
    bool await(PoolTask& task, std::optional<double> seconds);

    // waiting.cpp
    bool drain(std::span<const int> lanes, std::optional<double> seconds);
    void acquire(std::span<const int> devices, LockMode mode, std::span<const int> lanes_to_drain = {});
    void release(std::span<const int> devices, LockMode mode, std::thread::id holder);
    bool needs_this_thread();  ///< whether it is a worker, or holds a lock

    // janitor.cpp
    void pause_trimming();
    void resume_trimming();
    void trim_all();
    void synchronize_all();

private:
    using Lock = std::unique_lock<std::mutex>;
    using Stage = PoolTask::Stage;
    using Threads = std::vector<std::thread::id>;
    struct Sweep;

    // Those that take a Lock release it for a while. Those below that say nothing need the mutex held.

    // core.cpp
    Lock enter();  ///< takes the mutex, or refuses in a forked child
    void refuse_if_inherited() const;
    void start_threads();
    void start_thread(Worker* worker);  ///< without the mutex; null stands for the janitor
    void start_spare(Worker& lender, Lock& lock);
    void retire(bool& gone, Lock& lock);
    Worker* this_worker();
    void rest() const;  ///< without the mutex

    /// Follows every change: grants what waiters wish for, and wakes whoever can now do something.
    void advance();

    // tasks.cpp
    void accept(Lane& lane, PoolTask* chain);
    void collect();
    void withdraw(PoolTask& task, TaskQueue& withdrawn);
    void finish_cancelling(TaskQueue& withdrawn, Lock& lock);
    void mark_done(PoolTask& task);                ///< without the mutex
    void spin_until(FunctionRef<bool()> arrived);  ///< without the mutex

    // workers.cpp
    void serve(Worker& worker);
    void serve_as_spare(Worker& spare);
    void sleep(Worker& worker, Lock& lock);
    void rouse(Lane& lane);
    PoolTask* next_task(const Worker& worker) const;
    PoolTask* task_towards(PoolTask& awaited, const Worker& worker) const;
    void work_on(PoolTask& task, Worker& worker, Lock& lock);
    void await_event(PoolTask& task, Worker& worker, Lock& lock);
    void execute(PoolTask& task, Worker& worker, bool warms_device);  ///< without the mutex
    void prepare(Worker& worker, bool warms_device);                  ///< without the mutex

    // waiting.cpp
    bool block(Waiter& waiter, Lock& lock);
    void stay_blocked(Waiter& waiter, Lock& lock);
    void leave(Waiter& waiter);
    void grant_wishes();
    bool can_grant(const Waiter& waiter) const;
    bool is_behind_a_writer(const Waiter& waiter) const;
    bool holds_a_lock(std::thread::id thread) const;
    void let_go(std::span<const int> devices, bool exclusive, std::thread::id holder);

    // deadlock.cpp
    static bool any_holder(const DeviceState& device, FunctionRef<bool(std::thread::id)> matches);
    bool is_blocked(std::thread::id thread) const;
    PoolTask* task_for_spare(const Waiter& waiter) const;
    bool depends_on(const Waiter& waiter, const Threads& stuck) const;
    void refuse_deadlock(const Waiter& waiter) const;

    // janitor.cpp
    void keep_house();
    void count_towards_trim(DeviceState& device);
    bool janitor_wants(const DeviceState& device) const;
    std::optional<Time> next_sweep() const;
    void take_turns(Time now);
    void trim_and_release(DeviceState& device, Sweep& sweep, Lock& lock);
    void report(Sweep& sweep, Lock& lock);
    std::optional<std::uint64_t> probe_memory(DeviceState& device);  ///< without the mutex
    void close_probes();                                             ///< without the mutex

    const Roster roster_;
    ThreadHooks hooks_;
    const std::shared_ptr<Clock> clock_;
    const std::int64_t trim_every_;
    const Duration debounce_;
    const Duration min_interval_;
    const int depth_;  // of forks, when it was made
    bool has_janitor_ = false;
    bool may_spin_ = false;
    std::vector<DeviceState> devices_;
    std::vector<Lane> lanes_;

    alignas(64) std::mutex mutex_;
    std::vector<Waiter*> waiters_;  // in order of arrival
    std::vector<std::thread> threads_;
    bool threads_detached_ = false;
    int threads_left_ = 0;
    bool stopping_ = false;
    bool stopped_ = false;

    std::condition_variable janitor_alarm_;
    std::thread::id janitor_;
    bool janitor_gone_ = false;
    bool janitor_waits_ = false;  // for a device that is due; only then is any task held back for it
    int pauses_ = 0;
    std::uint64_t passes_ = 0;
    std::optional<Time> last_sweep_end_;
    std::string last_sweep_;

    std::mutex probes_mutex_;  // held while a device's memory_used or close runs
    bool probes_closed_ = false;
};

/// For tests, which give the janitor a clock of their own.
struct Access {
    static DevicePool make(PoolOptions options, std::shared_ptr<Clock> clock) {
        return DevicePool(Core::start(std::move(options), std::move(clock)));
    }
};

/// What `work` throws, if anything.
std::exception_ptr attempt(FunctionRef<void()> work);

}  // namespace muster::pool
