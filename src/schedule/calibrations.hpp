#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fork_safe_mutex.hpp"
#include "schedule/rates.hpp"

namespace muster::schedule {

/// Each device's rates, measured once and kept on disk. Safe to call from any thread.
class Calibrations {
public:
    using Measure = std::function<Rates(runtime::Device&)>;

    /// `version` tells this build of the kernels from any other.
    explicit Calibrations(std::string version, Measure measure = measure_rates);

    /// What is known without measuring, and so without a context.
    std::optional<Rates> saved(const runtime::Device& device);

    /// Both throw if the measurement fails, and keep what they had.
    Rates of(runtime::Device& device);
    Rates measure_again(runtime::Device& device);

private:
    std::string key_of(const runtime::Device& device) const;
    Rates measure(runtime::Device& device);

    std::string version_;
    Measure measure_;
    ForkSafeMutex mutex_{LockRank::leaf};
    std::map<const runtime::Device*, std::optional<Rates>> known_;  // nothing where the disk had nothing
};

struct Rated {
    runtime::Device* device;
    Rates rates;
};

/// The devices that can be calibrated, in the order given. The others are skipped with a warning, unless none is
/// left: then the first failure is thrown.
std::vector<Rated> rate_devices(Calibrations& calibrations, std::span<runtime::Device* const> devices);

/// By rate, then by memory, then by ordinal. Devices that cannot compute in the type are removed.
void rank(std::vector<Rated>& devices, DType dtype);

}  // namespace muster::schedule
