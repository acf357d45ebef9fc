#pragma once

#include "formats/parsing.hpp"
#include "trace/analysis.hpp"

namespace muster::formats {

/// Holds one event's JSON at a time. Throws ErrorCode::invalid_file or unsupported.
trace::TraceFile parse_trace(Bytes bytes);

}  // namespace muster::formats
