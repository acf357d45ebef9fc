#pragma once

// Where work should go, for callers with kernels of their own. A device list is keys joined by commas, or "auto".
// A device is measured, for about a second, when its rates are first needed; they are then kept on disk.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "muster/device.hpp"
#include "muster/dtype.hpp"
#include "muster/export.h"
#include "muster/item_range.hpp"

namespace muster {

/// What was measured of one device. If that failed, `error` says why and there are no figures.
struct Calibration {
    std::string key;
    std::optional<double> f32_gflops;  ///< in a matmul
    std::optional<double> f64_gflops;  ///< nothing without such arithmetic
    std::optional<double> h2d_gb_s;
    std::optional<double> d2h_gb_s;
    std::optional<double> launch_us;

    /// The least n from which the product of two f32 matrices of n by n in host memory, with its result brought back,
    /// is sooner here than on the host; and its work. Nothing for the host, or if no size is.
    std::optional<std::int64_t> break_even_size;
    std::optional<double> break_even_flops;

    std::string error;
};

/// `again` measures anew, in place of the saved figures.
MUSTER_API std::vector<Calibration> calibrate(std::string_view devices = "auto", bool again = false);

/// The fastest first: by rate, then by memory, then by ordinal. Devices that cannot compute in the type are left out,
/// as, with a warning, are those that fail calibration.
MUSTER_API std::vector<Device> rank_devices(DType dtype = DType::f32, std::string_view devices = "auto");
MUSTER_API Device fastest_device(DType dtype = DType::f32, std::string_view devices = "auto");

/// Launch latency + bytes / link rate + work / compute rate. Nothing moves to where it is resident already. Amounts may
/// be as large as a double goes; the time is infinite on a device that cannot compute in the type.
MUSTER_API double predict_seconds(const Device& device, double flops, double bytes_moved, DType dtype = DType::f32,
                                  const Device& resident_on = "cpu");

/// Where that time is least. The host wins a tie, and successive calls take turns among equally good accelerators.
MUSTER_API Device best_device(double flops, double bytes_moved, DType dtype = DType::f32,
                              std::string_view devices = "auto", const Device& resident_on = "cpu");

/// A device as the planner sees it. Only the ratios of the rates matter.
struct PlanDevice {
    std::string key;
    double rate = 1;
    std::uint64_t budget_bytes = UINT64_MAX;
};

struct PlanShare {
    std::string key;
    std::vector<ItemRange> chunks;

    friend bool operator==(const PlanShare&, const PlanShare&) = default;
};

using BatchPlan = std::vector<PlanShare>;

/// Shares out items by rate, in chunks that fit each budget beside `fixed_bytes`. The fastest device is first, and idle
/// ones are left out. No items give an empty plan; there is no plan if no device holds an item or `item_bytes` is 0.
MUSTER_API std::optional<BatchPlan> plan_batch(std::int64_t items, const std::vector<PlanDevice>& devices,
                                               std::uint64_t fixed_bytes = 0, std::uint64_t item_bytes = 1);

/// The ranked devices of a list with their measured rates and present budgets. A lone device is not measured.
MUSTER_API std::vector<PlanDevice> plan_devices(DType dtype = DType::f32, std::string_view devices = "auto");

}  // namespace muster
