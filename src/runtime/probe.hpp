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

struct IsolatedProbe;

/// Enough of what a driver found to tell whether it is worth loading.
struct ProbeResult {
    hal::Diagnosis diagnosis;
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
    hal::PluginHost* plugin_host() const { return dynamic_cast<hal::PluginHost*>(driver_.get()); }
    bool is_enabled() const { return is_enabled_; }
    bool is_done() const { return findings_ != nullptr; }

    /// None if the driver cannot be used. This and `diagnose` probe it if that has not been done.
    const std::vector<std::unique_ptr<Device>>& devices();

    /// Asks the driver again, since a conflict can arise at any time. Its devices are withdrawn while one lasts.
    hal::Diagnosis diagnose();

    /// A child's result if that leaves nothing to load the driver for; otherwise this process's.
    ProbeResult result();

    /// With a limit, the driver is tried in a child before it is loaded here.
    void isolate(std::optional<std::chrono::milliseconds> limit);
    void isolate_by_default() { limit_ms_ = -1; }

private:
    struct Findings;
    class CautiousDriver;

    std::chrono::milliseconds limit() const;

    /// Sets `isolated_`, unless there has been a child or is to be none. Hold the result until the driver has started
    /// here too: it keeps the cards awake.
    [[nodiscard]] std::shared_ptr<void> try_in_isolation();
    const Findings& findings();
    std::unique_ptr<Findings> examine();
    void announce(const hal::Diagnosis& diagnosis, const std::vector<std::string>& devices);

    std::unique_ptr<hal::Driver> driver_;
    std::unique_ptr<hal::Driver> cautious_;  // what the devices of a plugin host open through
    bool is_enabled_;
    std::string root_;
    std::atomic<std::chrono::milliseconds::rep> limit_ms_ = 0;  // -1 for the default
    std::atomic<const IsolatedProbe*> isolated_ = nullptr;

    // No mutex is held while the driver loads: that can take seconds, and a fork would wait for it.
    std::atomic<int> claimed_at_depth_ = 0;  // the fork depth of the thread that is probing; -1 once done
    std::atomic<const Findings*> findings_ = nullptr;
    std::atomic<bool> is_withdrawn_ = false;
    std::atomic<bool> is_announced_ = false;
};

/// The reason, and then the advice.
std::string explanation(const hal::Diagnosis& diagnosis);

}  // namespace muster::runtime
