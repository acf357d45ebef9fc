#include "base/error.hpp"
#include "cli/commands.hpp"

namespace muster::cli {

ExitStatus selftest_command(const DeviceOptions&) { fail(ErrorCode::unsupported, "selftest is not implemented"); }

}  // namespace muster::cli
