#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "muster/export.h"

namespace muster {

struct ProfileOptions {
    /// The most spans and counter samples to keep. Later ones are counted as dropped.
    std::size_t max_events = 500'000;
};

struct ProfileSummary {
    std::size_t events = 0;
    std::size_t dropped = 0;
    std::vector<std::string> notes;  ///< what the user should know, such as how a device was timed
};

/// A profiling window: records what every thread and device does until it is stopped, as Chrome trace JSON.
/// Windows may overlap.
class MUSTER_API Profile {
public:
    /// Throws ErrorCode::io at once if the file cannot be written. An existing one is replaced only by `stop`.
    explicit Profile(const std::string& path, const ProfileOptions& options = {});

    Profile(const Profile&) = delete;
    Profile& operator=(const Profile&) = delete;

    /// Stops, if that has not been done, and logs a failure instead of throwing it.
    ~Profile();

    /// Waits for the work that was queued in the window, and writes the file. Later calls only repeat the summary.
    ProfileSummary stop();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace muster
