#pragma once

// The parts of a pool. The pool's one mutex guards every field that is not constant, atomic, or said to be otherwise.

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "pool/clock.hpp"
#include "pool/roster.hpp"
#include "pool/task_queue.hpp"

namespace muster::pool {

struct Lane;

struct Worker {
    Lane* lane = nullptr;
    int number = 0;
    std::thread::id thread;
    std::condition_variable alarm;
    bool asleep = false;
    bool gone = false;

    bool busy = false;     ///< it has taken a task, and is not yet finished with it
    bool running = false;  ///< that task holds the shared lock

    // A worker that waits for a queued task of its own key lends its place to a spare. Running the task itself would
    // put it inside the thread-local state of the one that waits, and only when the other workers happen to be busy.
    std::unique_ptr<Worker> spare;  ///< started when it is first needed
    Worker* lender = nullptr;       ///< set in a spare, which has its lender's number

    // Others read these only while it is blocked in the pool.
    bool preparing = false;  ///< in an event, activation or warm-up, where it lends its place to no spare
    bool prepared = false;
    std::exception_ptr failure;  ///< of its preparation

    bool has_busy_spare() const { return spare && spare->busy; }
};

/// The once-per-device part of one warm-up.
struct DevicePhase {
    const Worker* runner = nullptr;
    bool finished = false;
    std::exception_ptr failure;
};

struct DeviceState {
    const PhysicalDevice* plan = nullptr;
    std::vector<Lane*> lanes;

    // The reader-writer lock.
    std::thread::id writer;
    int writer_depth = 0;
    int waiting_writers = 0;
    std::vector<std::thread::id> readers;  ///< once for each hold, tasks apart
    int running = 0;                       ///< tasks that hold it shared

    // The janitor's.
    std::int64_t since_trim = 0;
    std::optional<Time> triggered;
    bool due = false;        ///< a sweep has yet to reach it
    bool insisting = false;  ///< new tasks are held back for that, until `turn_ends`
    Time turn_ends;
    Duration patience{};
    bool probe_failed = false;  ///< guarded by the probes' mutex

    bool has_writer() const { return writer_depth > 0; }
    bool is_free() const { return !has_writer() && readers.empty() && running == 0; }
};

struct Lane {
    const LanePlan* plan = nullptr;
    DeviceState* device = nullptr;
    std::shared_ptr<DevicePhase> phase;  ///< null without such a warm-up
    std::vector<Worker> workers;

    // All that a submitter touches, on a cache line of its own.
    alignas(64) Inbox inbox;
    std::atomic<int> sleepers = 0;

    alignas(64) TaskQueue ordinary;
    TaskQueue serial;
    bool runs_serial_task = false;
    std::uint64_t accepted = 0;  ///< not counting the inbox
    std::uint64_t in_flight = 0;
    std::uint64_t completed = 0;
    std::uint64_t cancelled = 0;

    bool has_queued() const { return !ordinary.empty() || !serial.empty(); }
    bool is_drained() const { return in_flight == 0 && !inbox.has_tasks(); }

    PoolTask* serial_task_for(const Worker& worker) const {
        return worker.number == 0 && !runs_serial_task ? serial.front() : nullptr;
    }

    /// Whether no task can start, whoever waits for it.
    bool is_shut() const { return device->has_writer() || (phase && phase->runner != nullptr); }
};

/// A thread that is blocked in the pool, and what for.
struct Waiter {
    enum class Wish : std::uint8_t { task, drain, exit, shared, exclusive };

    Wish wish;
    PoolTask* task = nullptr;
    std::span<const int> indices;  ///< the lanes to drain, or the devices to lock
    std::optional<Time> deadline;

    std::thread::id thread = std::this_thread::get_id();
    Worker* worker = nullptr;  ///< if the thread is one
    bool is_needed = false;    ///< others may be waiting for it: it is a worker, or holds a lock
    bool granted = false;
    std::condition_variable alarm;

    bool wants_lock() const { return wish == Wish::shared || wish == Wish::exclusive; }

    /// Whether the work it waits for goes ahead of waiting writers, which may in turn be waiting for it.
    bool overtakes() const { return worker != nullptr || (is_needed && !deadline); }
};

}  // namespace muster::pool
