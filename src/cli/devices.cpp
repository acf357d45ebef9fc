#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus devices_command(const DeviceOptions&) { fail(ErrorCode::unsupported, "devices is not implemented"); }

}  // namespace muster::cli
