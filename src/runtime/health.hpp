#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include "base/fork_safe_mutex.hpp"
#include "hal/device_info.hpp"
#include "hal/diagnosis.hpp"
#include "hal/driver.hpp"
#include "muster/error.hpp"
#include "sys/threads.hpp"

namespace muster::runtime {

/// What a child is told of a driver that was loaded before it was forked.
hal::Diagnosis forked_diagnosis(std::string_view driver);

/// A device's work over some time.
struct Activity {
    std::chrono::duration<double> time{};
    std::uint64_t operations = 0;
    std::uint64_t failures = 0;
    std::uint64_t transferred_bytes = 0;
    std::optional<std::chrono::duration<double>> mean_latency;
};

/// Whether a device takes work, and counts of the work it took. Safe to call from any thread.
class Health {
public:
    explicit Health(const hal::DeviceInfo& info);

    bool is_lost() const { return is_lost_; }
    bool is_shut_down() const { return is_shut_down_; }

    /// A vendor's threads and handles do not survive a fork; the host's do.
    bool is_forked() { return depth_ != fork_depth() && !adopt(); }
    bool is_online() { return !is_lost_ && !is_shut_down_ && !is_forked(); }

    /// Throws unless the device takes work.
    void check_online() {
        if (!is_online()) [[unlikely]]
            refuse();
    }

    /// Throws unless its driver may be called, as it may after a shutdown.
    void check_reachable() {
        if (is_lost_ || is_forked()) [[unlikely]]
            refuse();
    }

    void set_shut_down(bool is_shut_down) { is_shut_down_ = is_shut_down; }
    void note_failure(const Error& error);
    void clear_failures();
    std::optional<std::string> last_error() const;

    /// One submission or copy, from the call to its return.
    class Operation {
    public:
        Operation(Health& health, std::uint64_t transferred_bytes);
        Operation(const Operation&) = delete;
        Operation& operator=(const Operation&) = delete;
        ~Operation();

        void mark_failed() { ++health_.failures_; }

    private:
        Health& health_;
        std::optional<std::chrono::steady_clock::time_point> start_;  // if it is one of those timed
    };

    /// Those that have ended, well or badly.
    std::uint64_t operations() const { return finished_; }
    std::uint64_t failures() const { return failures_; }
    bool is_in_operation();

    /// Since the previous call, or else since the device was discovered.
    Activity recent_activity();

private:
    bool adopt();
    [[noreturn]] void refuse();

    std::string key_;
    bool is_host_;
    std::atomic<int> depth_ = fork_depth();
    std::atomic<bool> is_lost_ = false;
    std::atomic<bool> is_shut_down_ = false;
    std::atomic<bool> has_timing_ = false;  // since the previous `recent_activity`

    std::atomic<std::uint64_t> started_ = 0;
    std::atomic<std::uint64_t> finished_ = 0;
    std::atomic<std::uint64_t> failures_ = 0;
    std::atomic<std::uint64_t> transferred_bytes_ = 0;

    mutable ForkSafeMutex mutex_{LockRank::leaf};
    std::optional<std::string> last_error_;
    std::string cause_of_loss_;
    std::chrono::duration<double> timed_total_{};
    std::uint64_t timed_count_ = 0;
    std::chrono::steady_clock::time_point reported_at_ = std::chrono::steady_clock::now();
    Activity reported_;  // the totals then
};

/// A driver's device, behind which it and its queues report to a Health and refuse work when that says so. Events are
/// the driver's own.
class WatchedDevice : public hal::Device {
public:
    /// Waits for the work of all its queues.
    virtual void synchronize() = 0;

    /// Whether a queue has work that has not ended. It takes a few milliseconds if so.
    virtual bool has_pending_work() = 0;
};

/// `health` must outlive the result.
std::unique_ptr<WatchedDevice> watch(std::unique_ptr<hal::Device> device, const hal::DeviceInfo& info, Health& health,
                                     const std::string& root);

}  // namespace muster::runtime
