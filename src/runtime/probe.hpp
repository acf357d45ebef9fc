#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hal/diagnosis.hpp"
#include "runtime/device.hpp"

namespace muster::runtime {

/// Enough of what a driver found to tell whether it is worth loading.
struct Outline {
    hal::Diagnosis diagnosis;                  ///< without its libraries
    std::vector<std::string> host_processors;  ///< keys
    bool has_other_devices = false;
};

/// One driver, and the one time that it is asked for its devices. Safe to call from any thread.
class Probe {
public:
    Probe(std::unique_ptr<hal::Driver> driver, bool is_enabled, std::string root);
    ~Probe();

    std::string_view name() const { return driver_->name(); }
    bool is_host() const { return name() == "cpu"; }
    bool is_done() const { return findings_ != nullptr; }

    /// None if the driver cannot be used. This and `diagnose` probe it if that has not been done.
    const std::vector<std::unique_ptr<Device>>& devices();

    /// Asks the driver again, since a conflict can arise at any time. Its devices are withdrawn while one lasts.
    hal::Diagnosis diagnose();

    /// A child's outline if that leaves nothing to load the driver for; otherwise this process's.
    Outline outline();

    /// With a limit, the driver is tried in a child before it is loaded here.
    void isolate(std::optional<std::chrono::milliseconds> limit);

    /// Has that child run now. It must come before any driver is loaded here, because two APIs can share a vendor's
    /// library, which would then fail in the child.
    void rehearse();

private:
    struct Findings;
    const Findings& findings();
    std::unique_ptr<Findings> examine();
    Outline own_outline();
    void announce(const hal::Diagnosis& diagnosis, const std::vector<std::string>& devices);

    std::unique_ptr<hal::Driver> driver_;
    bool is_enabled_;
    std::string root_;
    std::atomic<std::chrono::milliseconds::rep> limit_ms_ = 0;
    std::atomic<const Outline*> rehearsal_ = nullptr;

    // No mutex is held while the driver loads: that can take seconds, and a fork would wait for it.
    std::atomic<int> claimed_at_depth_ = 0;  // the fork depth of the thread that is probing; -1 once done
    std::atomic<const Findings*> findings_ = nullptr;
    std::atomic<bool> is_withdrawn_ = false;
    std::atomic<bool> is_announced_ = false;
};

/// The reason, and then the advice.
std::string explanation(const hal::Diagnosis& diagnosis);

}  // namespace muster::runtime
