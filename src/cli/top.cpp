#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus top_command(const DeviceOptions&) { fail(ErrorCode::unsupported, "top is not implemented"); }

}  // namespace muster::cli
