#pragma once

// Points in a device's work. Inside `capture` both kinds become nodes of the graph, which follow all that the function
// did before them and precede all that it does after. The device is by default the capture's, or else the current one.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "muster/device.hpp"
#include "muster/export.h"

namespace muster {

/// Copies of the handle share the event.
class MUSTER_API Event {
public:
    Event();

    /// Moves the event to the end of the work queued on the device so far.
    void record(const std::optional<Device>& device = std::nullopt) const;

    /// An event that has never been recorded counts as reached.
    bool is_reached() const;
    void wait() const;

    /// Waits for both, which must have been recorded on one device, and gives the device's time between them.
    double seconds_since(const Event& earlier) const;

    /// What traces and the recorder know it by.
    std::uint64_t handle() const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

struct HostFunction {
    std::function<void()> call;
    std::string name = {};      ///< for traces; may be empty
    std::uint64_t address = 0;  ///< likewise; by default the plain function's, or else that of a copy of `call`
};

/// Calls the function on this thread, once the device's queued work has ended. A replay does so on the thread that
/// replays, and passes on what the function throws.
MUSTER_API void call_on_host(HostFunction function, const std::optional<Device>& device = std::nullopt);

}  // namespace muster
