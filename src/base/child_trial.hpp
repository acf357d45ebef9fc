#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "base/function_ref.hpp"

namespace muster {

struct TrialResult {
    enum class End : std::uint8_t { answered, crashed, timed_out, not_started };

    End end = End::not_started;
    std::string answer;
    std::string cause;    ///< of a crash: "Segmentation fault", "exit status 1"
    std::string library;  ///< the foreign file whose code was running at a crash or a timeout, if that is known
};

/// Calls `work` in a forked child whose output is discarded, so that a crash or a hang there leaves this process whole.
TrialResult try_in_child(std::chrono::milliseconds limit, FunctionRef<std::string()> work);

}  // namespace muster
