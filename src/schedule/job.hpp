#pragma once

// One batch and the devices that may work on it, as the dispatcher sees them.

#include <cstdint>
#include <exception>
#include <string>
#include <vector>

#include "base/integers.hpp"
#include "schedule/throughput.hpp"

namespace muster::schedule {

enum class Role : std::uint8_t {
    optional,    ///< it gets the chunks that make the job end sooner
    guaranteed,  ///< likewise, but its first chunk is kept for it
    standby,     ///< it gets nothing until another is retired
};

struct Participant {
    std::string key;
    ThroughputEstimate throughput;  ///< of one of its workers
    int64_t capacity = INT64_MAX;   ///< the most items in a chunk, at least 1
    int workers = 1;                ///< that run its chunks side by side
    int depth = 1;  ///< chunks in flight per worker: 2 where one's transfers overlap the other's compute
    Role role = Role::optional;
    bool runs_on_caller = false;  ///< the calling thread takes its turns, which are never posted
};

struct Job {
    Range items;
    std::vector<Participant> participants;
    double item_work = 1;                  ///< in the unit that the throughputs count
    bool throughputs_are_relative = true;  ///< only the ratios of their priors mean anything
    bool rounds_sizes = false;             ///< chunks have few different sizes, because each costs a plan
};

enum class Failure : std::uint8_t {
    memory,     ///< trim and try again, then halve the chunk, then retire the device
    transient,  ///< try again, and retire the device if it fails a second time
    device,     ///< retire the device
    fatal,      ///< no device would fare better, so the job fails
};

/// What one participant did.
struct Share {
    int64_t items = 0;
    int64_t chunks = 0;
    double seconds = 0;  ///< that any of its chunks was in flight
    ThroughputEstimate throughput;
    int64_t capacity = INT64_MAX;  ///< lower than it was given if it ran out of memory
    bool is_retired = false;
};

struct [[nodiscard]] Outcome {
    std::vector<Share> shares;       ///< parallel to the participants
    std::vector<std::string> notes;  ///< the failures that were recovered from, or that led to `error`

    /// Null if every item was done. Otherwise the fatal exception, or that of the last device to be retired.
    std::exception_ptr error;
};

}  // namespace muster::schedule
