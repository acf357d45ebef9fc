#pragma once

#include <span>
#include <vector>

#include "hal/command.hpp"

namespace muster::plan {

/// What a trace shows as one span: the consecutive commands of one op, or of several that were fused.
struct CommandGroup {
    Range commands;

    /// The groups that wrote what it reads, by their positions.
    std::vector<int> predecessors;

    /// Those whose memory it overwrites, less any that it is seen to follow anyway.
    std::vector<int> reuses_memory_of;
};

/// Slots are taken not to overlap. Each of `barriers`, the sorted positions of commands whose effects their bindings do
/// not tell, is a group of its own that follows all before it and precedes all after it.
std::vector<CommandGroup> find_dependencies(std::span<const hal::Command> commands, std::span<const int> barriers);

/// For each command of `stretch`, which holds whole groups, those that it must follow, counted from its start.
std::vector<std::vector<int>> command_predecessors(std::span<const CommandGroup> groups, Range stretch);

}  // namespace muster::plan
