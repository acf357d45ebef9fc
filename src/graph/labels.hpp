#pragma once

#include <string>

#include "graph/program.hpp"
#include "trace/recording.hpp"

namespace muster::graph {

/// What to call a program's command: the ops or nodes that it came from.
std::string title_of(const Program& program, int64_t command);

/// For consecutive commands that have one origin.
trace::Label label_of(const Program& program, Range commands);

}  // namespace muster::graph
