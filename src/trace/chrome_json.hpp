#pragma once

#include <string>
#include <string_view>
#include "base/function_ref.hpp"
#include "muster/profile.hpp"
#include "trace/recording.hpp"

namespace muster::trace {

/// Gives `write` the recording in the Trace Event Format, piece by piece. docs/reference/tracing.md describes the
/// events.
ProfileSummary write_chrome_json(const Recording& recording, FunctionRef<void(std::string_view)> write);

/// The text as a JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace muster::trace
