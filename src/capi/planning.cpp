#include "muster/c/planning.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "capi/boundary.hpp"
#include "muster/planning.hpp"

struct muster_plan {
    std::vector<std::pair<int, muster::ItemRange>> chunks;
};

using namespace muster;
using namespace muster::capi;

namespace {

const char* list_from(const char* devices) { return devices != nullptr ? devices : "auto"; }
Device home_from(const char* key) { return key != nullptr ? key : "cpu"; }

}  // namespace

muster_error* muster_calibrate(const char* device, int again, muster_calibration* out) {
    return give(__func__, out, [&] {
        const size_t size = sized(out, "the output").size;
        const Calibration found = calibrate(device_from(device).key(), again != 0).front();
        if (!found.error.empty()) throw Error(ErrorCode::device_error, found.error);
        return muster_calibration{size,
                                  found.f32_gflops.value_or(-1),
                                  found.f64_gflops.value_or(-1),
                                  found.h2d_gb_s.value_or(-1),
                                  found.d2h_gb_s.value_or(-1),
                                  found.launch_us.value_or(-1),
                                  found.break_even_flops.value_or(-1),
                                  found.break_even_size.value_or(-1)};
    });
}

muster_error* muster_device_rate(const char* device, muster_dtype dtype, double* out) {
    return give(__func__, out, [&] { return device_from(device).rate(dtype_from(dtype)); });
}

muster_error* muster_device_budget_bytes(const char* device, int64_t* out) {
    return give(__func__, out, [&] {
        const auto budget = device_from(device).budget_bytes();
        return budget ? static_cast<int64_t>(std::min<uint64_t>(*budget, INT64_MAX)) : -1;
    });
}

muster_error* muster_rank_devices(muster_dtype dtype, const char* devices, const char** keys, int capacity,
                                  int* count) {
    return give(__func__, count, [&] {
        const std::span places = elements(keys, capacity, "keys");
        const std::vector<Device> ranking = rank_devices(dtype_from(dtype), list_from(devices));
        for (size_t i = 0; i < std::min(places.size(), ranking.size()); ++i) places[i] = ranking[i].key().c_str();
        return static_cast<int>(ranking.size());
    });
}

muster_error* muster_predict_seconds(const char* device, double flops, double bytes_moved, muster_dtype dtype,
                                     const char* resident_on, double* out) {
    return give(__func__, out, [&] {
        return predict_seconds(device_from(device), flops, bytes_moved, dtype_from(dtype), home_from(resident_on));
    });
}

muster_error* muster_best_device(double flops, double bytes_moved, muster_dtype dtype, const char* devices,
                                 const char* resident_on, const char** key) {
    return give(__func__, key, [&] {
        return best_device(flops, bytes_moved, dtype_from(dtype), list_from(devices), home_from(resident_on))
            .key()
            .c_str();
    });
}

muster_error* muster_plan_batch(int64_t items, const double* rates, const uint64_t* budget_bytes, int device_count,
                                uint64_t fixed_bytes, uint64_t item_bytes, muster_plan** out) {
    return give(__func__, out, [&]() -> muster_plan* {
        const std::span speeds = elements(rates, device_count, "rates");
        const std::span budgets = elements(budget_bytes, device_count, "budget_bytes");
        std::vector<PlanDevice> devices;
        for (size_t i = 0; i < speeds.size(); ++i) devices.push_back({std::to_string(i), speeds[i], budgets[i]});
        const std::optional<BatchPlan> shares = plan_batch(items, devices, fixed_bytes, item_bytes);
        if (!shares) return nullptr;
        auto plan = std::make_unique<muster_plan>();
        for (const PlanShare& share : *shares) {
            const int device = std::stoi(share.key);
            for (const ItemRange& chunk : share.chunks) plan->chunks.emplace_back(device, chunk);
        }
        return plan.release();
    });
}

muster_error* muster_plan_chunk_count(const muster_plan* plan, int64_t* out) {
    return give(__func__, out, [&] { return std::ssize(not_null(plan, "plan")->chunks); });
}

muster_error* muster_plan_chunk(const muster_plan* plan, int64_t index, int* device, int64_t* begin, int64_t* end) {
    return give(__func__, device, [&] {
        const auto& chunks = not_null(plan, "plan")->chunks;
        require(index >= 0 && index < std::ssize(chunks), "index must be at least 0 and below {}, not {}",
                chunks.size(), index);
        not_null(begin, "begin");
        not_null(end, "end");
        const auto& [owner, range] = chunks[static_cast<size_t>(index)];
        *begin = range.begin;
        *end = range.end;
        return owner;
    });
}

void muster_plan_free(muster_plan* plan) { delete plan; }
