#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "hal/driver.hpp"
#include "muster/graph_record.hpp"

namespace muster::graph {

/// A command that no driver sees: replay runs it on the calling thread, between the commands before and after it.
struct HostStep final : hal::Kernel {
    GraphNode::Kind kind = GraphNode::Kind::host_function;  ///< or event_record
    std::string name;
    std::uint64_t handle = 0;  ///< the function's address, or the event's

    /// A host function is run only once the queue's earlier work has ended.
    std::function<void(hal::Queue&)> run;
};

}  // namespace muster::graph
