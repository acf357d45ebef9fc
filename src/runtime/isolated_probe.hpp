#pragma once

// Trying a driver in the program muster-probe, which is installed beside the library, before this process loads it.

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/probe.hpp"

namespace muster::runtime {

struct IsolatedProbe {
    /// The driver's plugins that each crashed or hung a child, and how. The next child did without them.
    std::vector<std::pair<std::string, hal::Diagnosis>> bad_plugins;

    // What became of the last child. Neither is set if it could not be started.
    std::optional<ProbeResult> answer;
    std::optional<hal::Diagnosis> failure;  ///< the driver must not be loaded in this process

    /// The one that answered. A card that nobody has open is powered down, and starting it again takes seconds.
    std::shared_ptr<void> child;
};

/// MUSTER_PROBE_SECONDS, or the default. Zero turns isolation off.
std::chrono::milliseconds default_probe_limit(std::string_view driver);
std::chrono::milliseconds probe_limit(double seconds);

IsolatedProbe probe_in_child(std::string_view driver, std::chrono::milliseconds limit);

/// Throws ErrorCode::device_lost if a first kernel on the device crashes or hangs a child.
void try_device_in_child(std::string_view driver, const IsolatedProbe& probe, const std::string& key,
                         std::chrono::milliseconds limit);

/// The other end of both: muster-probe DRIVER DEVICE_OR_NOTHING [BAD_PLUGIN...]
[[noreturn]] void serve_probe(std::span<const std::string> arguments);

}  // namespace muster::runtime
