#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus calibrate_command(const DeviceOptions&) { fail(ErrorCode::unsupported, "calibrate is not implemented"); }

}  // namespace muster::cli
