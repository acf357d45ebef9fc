#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

namespace muster {

/// Stops the runs that were given it. Copies share their state, and a cancelled token stays so.
class CancelToken {
public:
    /// From any thread, or from a signal handler.
    void cancel() const noexcept { flag_->store(true); }

    bool is_cancelled() const noexcept { return flag_->load(); }

private:
    std::shared_ptr<std::atomic<bool>> flag_ = std::make_shared<std::atomic<bool>>(false);
};

/// What ends a run early, with ErrorCode::cancelled. The model or graph still works afterwards.
struct StopOptions {
    std::optional<double> timeout;  ///< in seconds from the call
    std::optional<CancelToken> cancel;

    /// Asked about every 50 ms, on the calling thread, except while the run is being planned.
    std::function<bool()> should_stop;
};

}  // namespace muster
