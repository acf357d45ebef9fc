#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "muster/export.h"

namespace muster {

/// Where the devices' time went, in microseconds.
struct TraceSummary {
    struct Total {
        std::string name;
        std::size_t count = 0;
        double time = 0;
        double flops = 0;  ///< of `ops` and `nodes`, where the trace says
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

    /// The chain of dependent spans whose durations add up to the most.
    std::vector<Total> critical_path;
    double critical_time = 0;

    std::uint64_t dropped = 0;  ///< events, while it was recorded
    std::vector<std::string> notes;
};

/// A file in Chrome's Trace Event Format, whether a Profile or another tool wrote it.
class MUSTER_API Trace {
public:
    /// Throws ErrorCode::io, ErrorCode::invalid_file or ErrorCode::unsupported, naming the file.
    explicit Trace(const std::filesystem::path& path);

    const TraceSummary& summary() const;

    /// The whole timeline, the replay that has the critical path, and that path's longest spans. Its size is bounded,
    /// however large the trace.
    std::string svg() const;

private:
    struct State;
    std::shared_ptr<const State> state_;
};

}  // namespace muster
