#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus doctor_command(const DeviceOptions&) { fail(ErrorCode::unsupported, "doctor is not implemented"); }

}  // namespace muster::cli
