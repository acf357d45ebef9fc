#pragma once

#include <string_view>

#include "base/function_ref.hpp"
#include "muster/profile.hpp"
#include "trace/recording.hpp"

namespace muster::trace {

/// Gives `write` the recording in the Trace Event Format, piece by piece. docs/tracing.md describes the events.
ProfileSummary write_chrome_json(const Recording& recording, FunctionRef<void(std::string_view)> write);

}  // namespace muster::trace
