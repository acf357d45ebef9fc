#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace muster::pool {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

/// Negative and NaN give zero, and thirty years stand for anything longer, so that adding it to a time cannot overflow.
inline Duration duration_of(double seconds) {
    return std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds > 0 ? std::min(seconds, 1e9) : 0));
}

/// The janitor's monotonic time. Both methods are called with the pool's mutex held.
class Clock {
public:
    virtual ~Clock() = default;

    virtual Time now() { return std::chrono::steady_clock::now(); }

    /// May return early.
    virtual void sleep(std::condition_variable& alarm, std::unique_lock<std::mutex>& lock, std::optional<Time> until) {
        if (until) {
            alarm.wait_until(lock, *until);
        } else {
            alarm.wait(lock);
        }
    }
};

}  // namespace muster::pool
