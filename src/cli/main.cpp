#include <algorithm>
#include <csignal>
#include <new>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"

namespace muster::cli {
namespace {

ExitStatus dispatch_and_report(int argc, char** argv) {
    try {
        return dispatch({argv + std::min(argc, 1), argv + argc});
    } catch (const Error& error) {
        tell("error", error.what());
        const bool inputs_fault = error.code() <= ErrorCode::io || error.code() == ErrorCode::device_unavailable;
        return inputs_fault ? ExitStatus::bad_input : ExitStatus::failed;
    } catch (const ClosedPipe&) {
        return ExitStatus::failed;
    } catch (const std::bad_alloc&) {
        tell("error", "out of memory");
    } catch (const std::exception& error) {
        tell("error", error.what());
    }
    return ExitStatus::failed;
}

}  // namespace
}  // namespace muster::cli

int main(int argc, char** argv) {
    // A closed pipe or a limit on file size then fails the write, instead of ending the process.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    return static_cast<int>(muster::cli::dispatch_and_report(argc, argv));
}
