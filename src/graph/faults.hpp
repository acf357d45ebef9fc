#pragma once

#include "graph/program.hpp"

namespace muster::graph {

/// The records in which one replay's kernels report bad indices and the like, on a device where they cannot throw.
class Faults {
public:
    /// Clears the records, in the queue's order.
    Faults(const Program& program, hal::Queue& queue);

    hal::Address address() const { return {records_.buffer()}; }

    /// Waits for the queue, and throws the earliest command's fault, if there is one.
    void check() const;

private:
    const Program& program_;
    hal::Queue& queue_;
    Storage records_;
};

}  // namespace muster::graph
