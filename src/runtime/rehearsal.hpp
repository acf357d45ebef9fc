#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "runtime/probe.hpp"

namespace muster::runtime {

/// What `probe` gives in a child process, or the diagnosis of that child's crash or hang. Nothing if there can be no
/// child.
std::optional<Outline> outline_from_child(std::string_view driver, std::chrono::milliseconds limit,
                                          FunctionRef<Outline()> probe);

/// Whether the driver must not be loaded in this process.
inline bool is_fatal(hal::Problem problem) {
    return problem == hal::Problem::crashed || problem == hal::Problem::timed_out;
}

}  // namespace muster::runtime
