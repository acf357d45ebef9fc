#pragma once

// How a driver with a profiler of its own takes part in tracing. The `add_` functions may be called from any thread,
// and from a collector's methods; they do nothing outside a window, and never throw.

#include <cstdint>
#include <string>
#include <string_view>

#include "muster/graph_record.hpp"

namespace muster::trace {

/// Nanoseconds of std::chrono::steady_clock, in which all times here are given.
std::int64_t now();

/// Muster's own launches have correlation ids from here on, so a vendor's 32-bit ones can be used as they are.
constexpr std::uint64_t first_own_correlation = std::uint64_t{1} << 32;

/// Work that a device did.
struct DeviceSpan {
    std::string device;  ///< its key
    std::int64_t stream = 0;
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::uint64_t correlation = 0;  ///< shared by all that one launch led to

    /// For a launch of Muster's, the command's number (see hal::LaunchTag), and nothing below matters. For another
    /// library's, the node's id as it was published, or 0 outside a graph.
    std::uint64_t node = 0;

    std::string name;                                ///< if empty, the published node's
    GraphNode::Kind kind = GraphNode::Kind::kernel;  ///< a published node's own takes precedence
};

/// A span of another library's graph takes its arrows from the recorder now, so add it before retracting the graph.
void add_device_span(DeviceSpan span) noexcept;

/// Another library's call that launched the work of that correlation id. Launch arrows start from it.
void add_foreign_launch(std::string_view name, std::int64_t thread, std::int64_t begin, std::int64_t end,
                        std::uint64_t correlation) noexcept;

/// Records that the vendor's profiler lost.
void add_dropped(std::uint64_t count) noexcept;

/// Something for the user to know, such as why a device is timed by events. A window keeps each text once.
void add_note(std::string_view text) noexcept;

/// Its methods are called one at a time, under a mutex of the rank `compiling`.
class Collector {
public:
    virtual ~Collector() = default;

    /// The first window has opened.
    virtual void start() noexcept {}

    /// A window is about to close: wait for the work launched so far, and add its spans.
    virtual void flush() noexcept {}

    /// The last window has closed.
    virtual void stop() noexcept {}

    /// From now on, publish other libraries' graphs as they are instantiated, and report their work in windows.
    /// Returns why it cannot, or nothing if it will. Disarming follows either way.
    virtual std::string arm() noexcept { return {}; }
    virtual void disarm() noexcept {}
};

/// Tells it at once if the recorder is armed or a window is open. Add it when enumerating devices: arming does that.
void add_collector(Collector& collector);
void remove_collector(Collector& collector) noexcept;

}  // namespace muster::trace
