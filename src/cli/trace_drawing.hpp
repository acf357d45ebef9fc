#pragma once

#include <string>

#include "cli/trace_summary.hpp"

namespace muster::cli {

/// An SVG of the whole timeline, of the replay that has the critical path, and of that path's longest spans. Its size
/// is bounded, however large the trace.
std::string draw_trace(const TraceFile& trace, const TraceSummary& summary);

}  // namespace muster::cli
