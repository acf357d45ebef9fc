#pragma once

// The dependency recorder keeps the topology of each graph for as long as it lives, for every later trace.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "muster/export.h"
#include "muster/graph_record.hpp"

namespace muster {

/// The graphs that are alive now, in the order of their ids.
MUSTER_API std::vector<GraphRecord> recorded_graphs();

/// Muster's own graphs are always recorded. This adds the CUDA graphs that other libraries instantiate from now on.
/// It loads the drivers, and returns the reasons of those that cannot take part. Arming again changes nothing.
MUSTER_API std::vector<std::string> arm_recorder();

/// Also drops the records of other libraries' graphs.
MUSTER_API void disarm_recorder();

MUSTER_API bool is_recorder_armed();

/// Calls two functions, either of which may be empty, as recorded graphs come and go. They run on the thread that
/// plans or drops the graph, and must not run the model that it belongs to. What they throw is logged.
class MUSTER_API GraphHooks {
public:
    GraphHooks(std::function<void(const GraphRecord&)> instantiated, std::function<void(std::uint32_t id)> destroyed);
    GraphHooks(const GraphHooks&) = delete;
    GraphHooks& operator=(const GraphHooks&) = delete;
    ~GraphHooks() { remove(); }

    /// Does not wait for a call that another thread has begun.
    void remove() noexcept;

private:
    std::uint64_t number_;
};

}  // namespace muster
