#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hal/command.hpp"

namespace muster::hal {

/// How the driver is to report a launch: one trace::DeviceSpan or more per command, with these two numbers.
struct LaunchTag {
    std::uint64_t correlation = 0;
    std::uint32_t first_command = 0;  ///< the number of the graph's first command; the others follow in order
};

/// Commands instantiated for one queue. It may be destroyed while its launches are still running or yet to be reported.
class NativeGraph {
public:
    virtual ~NativeGraph() = default;

    /// Does what submitting the commands would, in order with the queue's other work. Addresses may differ from one
    /// launch to the next, though mostly only the inputs' and outputs' do: update the nodes whose bindings moved,
    /// without disturbing launches in flight. Any number of threads may launch at once.
    virtual void launch(std::span<const Address> slots) = 0;

    /// The same, and reports each command's time. If it cannot time them it launches nothing, says why with
    /// trace::add_note, and returns false; the caller then submits the commands between events.
    virtual bool launch_timed(std::span<const Address> slots, const LaunchTag& tag) = 0;
};

class NativeGraphs {
public:
    virtual ~NativeGraphs() = default;

    /// `predecessors` lists, for each command, the positions of the earlier ones that it must follow; any others may
    /// run beside it. `commands` outlives the result. `slots` are those of the first launch, which this does not make.
    /// Null if these commands cannot be instantiated: they are then submitted, and not offered again.
    virtual std::unique_ptr<NativeGraph> instantiate(std::span<const Command> commands,
                                                     std::span<const std::vector<int>> predecessors,
                                                     std::span<const Address> slots) = 0;
};

}  // namespace muster::hal
