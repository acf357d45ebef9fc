#pragma once

// Trying foreign code in a child process, so that a crash or a hang there leaves this one whole.
//
// The child is a program of its own. A mere fork would inherit the locks of other threads, run other libraries' fork
// handlers, and find any driver that the parent has started unusable.

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"

namespace muster {

struct TrialResult {
    enum class End : std::uint8_t { answered, crashed, timed_out, not_started };

    End end = End::not_started;
    std::string answer;
    std::string stage;    ///< the last that the child began
    std::string cause;    ///< of a crash, or of a failure to start: "Segmentation fault", "exit status 1"
    std::string library;  ///< the foreign file whose code was running at a crash or a timeout, if that is known

    /// A child that has answered lives on while this is held, for a minute at most, with all that it has started.
    std::shared_ptr<void> child;
};

/// Runs a program that calls `serve_trial`, and discards its output. Each of its stages may take `limit`.
TrialResult try_in_child(std::vector<std::string> command, std::chrono::milliseconds limit);

/// The whole life of that program: what `work` returns is the answer.
[[noreturn]] void serve_trial(FunctionRef<std::string()> work) noexcept;
void begin_trial_stage(std::string_view name);

}  // namespace muster
