#pragma once

// Spreads a range of items over devices, follows their speed, and recovers from their failures.

#include <exception>
#include <functional>
#include "schedule/job.hpp"

namespace muster::runtime {
class Device;
}

namespace muster::schedule {

/// By its code, for an Error: out_of_memory is `memory`, as is std::bad_alloc; device_error is `transient`; device_lost
/// and device_unavailable are `device`. Anything else is fatal.
Failure classify(const std::exception_ptr& error);

/// A worker's turn at the job: it takes a chunk, if there still is one for it, and runs that. The argument is null, or
/// else what keeps the worker from running anything. It does not throw, and is safe to call after the job has ended.
using Turn = std::function<void(std::exception_ptr refusal)>;

/// `device` is an index into the job's participants. None of these is called once `dispatch` has returned.
struct Callbacks {
    /// Has a worker of the device call the turn, once, later. It must not wait for that. It may throw in place of a
    /// refusal; a turn that is destroyed without a call counts as refused.
    std::function<void(size_t device, Turn turn)> post;

    /// Does these items, within a turn. After a failure that is not fatal they are run again, on any device, perhaps in
    /// smaller ranges.
    std::function<void(size_t device, Range items)> run;

    /// Optional. Frees what memory it can, on the thread whose `run` has just failed for lack of it.
    std::function<void(size_t device)> trim;

    std::function<Failure(const std::exception_ptr&)> classify = schedule::classify;

    /// Optional. The calling thread calls it every few hundredths of a second while it waits; a throw is fatal.
    std::function<void()> while_waiting;
};

/// Returns when every item has been done exactly once or the job has failed, and no chunk is running. It does not wait
/// for turns that have not begun, unless a guaranteed chunk is kept for them.
Outcome dispatch(Job job, const Callbacks& callbacks);

/// One chunk is transferred while another computes.
inline constexpr int workers_per_device = 2;

/// Hands a turn to the workers that all models share on an accelerator. They start at its first turn.
void post_turn(runtime::Device& device, Turn turn);

}  // namespace muster::schedule
