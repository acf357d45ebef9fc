#pragma once

#include <string>
#include <vector>

#include "cli/trace_file.hpp"

namespace muster::cli {

/// Where the devices' time went, in microseconds.
struct TraceSummary {
    explicit TraceSummary(const TraceFile& trace);

    struct Total {
        std::string name;
        size_t count = 0;
        double time = 0;
    };

    /// Together they make up the time from the start of the first work on any device to the end of the last.
    struct DeviceTime {
        std::string key;
        double busy = 0;
        double idle = 0;
    };

    // The largest first.
    std::vector<Total> ops;
    std::vector<Total> nodes;

    std::vector<DeviceTime> devices;

    /// The chain of dependent spans whose durations add up to the most, by their positions in the trace.
    std::vector<size_t> critical_path;
    double critical_time = 0;
};

}  // namespace muster::cli
