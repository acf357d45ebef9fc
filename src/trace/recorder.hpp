#pragma once

// The process-wide dependency recorder: the topology of each graph, for as long as the graph lives.

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "muster/graph_record.hpp"

namespace muster::trace {

/// Records a graph whole, in place of any with its id, and calls the hooks. Its nodes may be in any order.
/// Gives null and records nothing if it is foreign while the recorder is not armed, or if it is malformed: an id that
/// is repeated or not of this graph, an unknown predecessor, or a cycle.
std::shared_ptr<const GraphRecord> publish(GraphRecord graph) noexcept;

/// Purges a graph's record, if there is one, and calls the hooks.
void retract(std::uint32_t graph) noexcept;

/// Null if there is none.
std::shared_ptr<const GraphRecord> find_graph(std::uint32_t graph);

/// In the order of their ids.
std::vector<std::shared_ptr<const GraphRecord>> recorded_graphs();

/// For a graph of Muster's own.
std::uint32_t new_graph_id();

/// Whether `publish` takes foreign graphs. Turning it off drops them all; they live on, so no hook is called.
void accept_foreign_graphs(bool accepts);

/// Either may be empty. They run on the thread that makes or destroys the graph; what they throw is logged.
struct Hooks {
    std::function<void(const GraphRecord&)> instantiated;
    std::function<void(std::uint32_t graph)> destroyed;
};

/// Gives the number to remove them by. Removal does not wait for calls that have begun on other threads.
std::uint64_t add_hooks(Hooks hooks);
void remove_hooks(std::uint64_t number);

}  // namespace muster::trace
