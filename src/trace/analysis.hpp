#pragma once

// What a trace that has been read shows.

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "muster/trace.hpp"

namespace muster::trace {

/// The useful part of a file in the Trace Event Format, whoever wrote it. Times are in microseconds.
struct TraceFile {
    struct Track {
        std::string process;  ///< by name, if it has one
        std::string thread;
    };

    struct Span {
        std::string name;
        std::string op;  ///< its name, unless it says otherwise
        size_t track = 0;
        double begin = 0;
        double duration = 0;
        std::uint64_t correlation = 0;
        bool is_work = false;  ///< a device's, as opposed to the host's calls around it
        double flops = 0;

        double end() const { return begin + duration; }
    };

    struct Dependency {
        size_t from = 0;
        size_t to = 0;

        auto operator<=>(const Dependency&) const = default;
    };

    std::vector<Track> tracks;
    std::vector<Span> spans;  ///< by their beginnings
    std::vector<Dependency> dependencies;
    std::uint64_t dropped = 0;
    std::vector<std::string> notes;
};

struct Analysis : TraceSummary {
    explicit Analysis(const TraceFile& trace);

    std::vector<size_t> critical_spans;  ///< the critical path, by positions in the trace
};

/// As Trace::svg.
std::string draw(const TraceFile& trace, const Analysis& summary);

}  // namespace muster::trace
