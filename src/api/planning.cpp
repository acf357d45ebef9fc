#include "muster/planning.hpp"

#include <algorithm>
#include <atomic>

#include "api/access.hpp"
#include "api/calibrations.hpp"
#include "base/error.hpp"
#include "muster/version.hpp"
#include "runtime/registry.hpp"
#include "schedule/budget.hpp"
#include "schedule/chooser.hpp"

namespace muster {
namespace {

using schedule::Rated;
using schedule::Rates;

/// Beyond any real amount, and small enough that times stay finite and can still be compared.
double saturated(double amount, const char* what) {
    require(amount >= 0, "{} must be a number that is not negative, not {}", what, amount);
    return std::min(amount, 1e30);
}

/// Nothing needs measuring where there is nothing to choose between.
bool is_obvious(const std::vector<runtime::Device*>& devices, DType dtype) {
    check_dtype(dtype);
    return devices.size() == 1 && (dtype != DType::f64 || devices[0]->info().limits.has_f64);
}

std::vector<Rated> ranked(const std::vector<runtime::Device*>& devices, DType dtype) {
    std::vector<Rated> rated = schedule::rate_devices(calibrations(), devices);
    schedule::rank(rated, dtype);
    return rated;
}

[[noreturn]] void fail_for_type(DType dtype, std::string_view devices) {
    fail(ErrorCode::unsupported, "no device of '{}' can compute in {}", devices, dtype);
}

double seconds_on(const Rated& place, double flops, double bytes, DType dtype, runtime::Device& home) {
    if (place.device == &home || bytes == 0) return schedule::predicted_seconds(place.rates, flops, dtype, 0);
    const Rates away = home.is_host() ? Rates() : calibrations().of(home);
    const double moving = schedule::move_seconds(bytes, home.is_host() ? nullptr : &away,
                                                 place.device->is_host() ? nullptr : &place.rates);
    return schedule::predicted_seconds(place.rates, flops, dtype, moving);
}

Calibration described(runtime::Device& device, bool again) {
    const Rates rates = again ? calibrations().measure_again(device) : calibrations().of(device);
    Calibration result{device.info().key,  rates.f32 / 1e9,      std::nullopt,
                       rates.upload / 1e9, rates.download / 1e9, rates.launch * 1e6};
    if (rates.f64 > 0) result.f64_gflops = rates.f64 / 1e9;
    return result;
}

}  // namespace

schedule::Calibrations& calibrations() {
    static auto* const instance = new schedule::Calibrations(fmt::format("{} {}", version(), simd_target()));
    return *instance;
}

std::optional<std::uint64_t> Device::budget_bytes() const { return schedule::budget_bytes(*state_); }

double Device::rate(DType dtype) const {
    check_dtype(dtype);
    return calibrations().of(*state_).compute(dtype) / 1e9;
}

std::vector<Calibration> calibrate(std::string_view devices, bool again) try {
    const std::vector<runtime::Device*> selected = runtime::registry().select(devices);
    std::vector<Calibration> results;
    for (runtime::Device* device : selected) {
        try {
            results.push_back(described(*device, again));
        } catch (const Error& error) {
            results.push_back({.key = device->info().key, .error = error.what()});
        }
    }
    // Only now, so that the host is measured once, wherever it stands in the list.
    for (size_t i = 0; i < selected.size(); ++i) {
        if (selected[i]->is_host() || !results[i].error.empty()) continue;
        const auto size =
            schedule::break_even_size(calibrations().of(*selected[i]), calibrations().of(runtime::host_device()));
        results[i].break_even_size = size;
        if (size) results[i].break_even_flops = schedule::product_flops(static_cast<double>(*size));
    }
    return results;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("calibrate");
}

std::vector<Device> rank_devices(DType dtype, std::string_view devices) {
    const std::vector<runtime::Device*> selected = runtime::registry().select(devices);
    if (is_obvious(selected, dtype)) return {Access::handle(*selected[0])};
    std::vector<Device> ranking;
    for (const Rated& each : ranked(selected, dtype)) ranking.push_back(Access::handle(*each.device));
    return ranking;
}

Device fastest_device(DType dtype, std::string_view devices) {
    const std::vector<Device> ranking = rank_devices(dtype, devices);
    if (ranking.empty()) fail_for_type(dtype, devices);
    return ranking.front();
}

double predict_seconds(const Device& device, double flops, double bytes_moved, DType dtype, const Device& resident_on) {
    check_dtype(dtype);
    flops = saturated(flops, "flops");
    bytes_moved = saturated(bytes_moved, "bytes_moved");
    runtime::Device& state = Access::state(device);
    return seconds_on({&state, calibrations().of(state)}, flops, bytes_moved, dtype, Access::state(resident_on));
}

Device best_device(double flops, double bytes_moved, DType dtype, std::string_view devices, const Device& resident_on) {
    flops = saturated(flops, "flops");
    bytes_moved = saturated(bytes_moved, "bytes_moved");
    const std::vector<runtime::Device*> selected = runtime::registry().select(devices);
    if (is_obvious(selected, dtype)) return Access::handle(*selected[0]);

    const std::vector<Rated> rated = ranked(selected, dtype);
    if (rated.empty()) fail_for_type(dtype, devices);
    std::vector<schedule::Candidate> candidates;
    candidates.reserve(rated.size());
    for (const Rated& each : rated) {
        candidates.push_back({&each.device->info(), each.device->is_host(),
                              seconds_on(each, flops, bytes_moved, dtype, Access::state(resident_on))});
        candidates.back().holds_the_data = bytes_moved > 0 && each.device == &Access::state(resident_on);
    }
    static std::atomic<std::uint64_t> turns = 0;
    const std::vector<size_t> best = schedule::equally_best(candidates);
    return Access::handle(*rated[best[best.size() > 1 ? turns++ % best.size() : 0]].device);
}

std::vector<PlanDevice> plan_devices(DType dtype, std::string_view devices) {
    const std::vector<Device> ranking = rank_devices(dtype, devices);
    std::vector<PlanDevice> result;
    result.reserve(ranking.size());
    for (const Device& device : ranking) {
        result.push_back(
            {device.key(), ranking.size() > 1 ? device.rate(dtype) : 1, device.budget_bytes().value_or(UINT64_MAX)});
    }
    return result;
}

}  // namespace muster
