#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus trace_command(const TraceOptions&) { fail(ErrorCode::unsupported, "trace is not implemented"); }

}  // namespace muster::cli
