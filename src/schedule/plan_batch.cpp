#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "muster/planning.hpp"
#include "schedule/budget.hpp"

namespace muster {
namespace {

/// A plan is a list in memory, of 16 bytes a chunk.
constexpr int64_t most_chunks = int64_t{1} << 24U;

__extension__ using Wide = unsigned __int128;

void check(const std::vector<PlanDevice>& devices) {
    std::set<std::string_view> keys;
    for (const PlanDevice& device : devices) {
        require(std::isfinite(device.rate) && device.rate >= 0,
                "the rate of '{}' must be finite and not negative, not {}", device.key, device.rate);
        require(keys.insert(device.key).second, "the device '{}' is listed twice", device.key);
    }
}

/// Each gets its exact share rounded down, and those that lose most by that get one item more. The rates are in
/// descending order. They become 64-bit integers, so that the shares are exact for any number of items.
Ints shares_of(int64_t items, const std::vector<PlanDevice>& devices) {
    std::vector<Wide> weights;
    weights.reserve(devices.size());
    const int exponent = 63 - std::ilogb(devices.front().rate);
    for (const PlanDevice& device : devices) {
        weights.push_back(static_cast<std::uint64_t>(std::ldexp(device.rate, exponent)));
    }
    const Wide total = std::accumulate(weights.begin(), weights.end(), Wide{0});

    Ints shares;
    for (const Wide weight : weights) shares.push_back(static_cast<int64_t>(weight * static_cast<Wide>(items) / total));
    std::vector<size_t> order(devices.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t index) { return weights[index] * static_cast<Wide>(items) % total; });
    order.resize(static_cast<size_t>(items - std::accumulate(shares.begin(), shares.end(), int64_t{0})));
    for (const size_t index : order) ++shares[index];
    return shares;
}

}  // namespace

std::optional<BatchPlan> plan_batch(int64_t items, const std::vector<PlanDevice>& devices, std::uint64_t fixed_bytes,
                                    std::uint64_t item_bytes) try {
    require(items >= 0, "a batch cannot have {} items", items);
    if (items == 0) return BatchPlan();
    check(devices);
    if (item_bytes == 0) return std::nullopt;

    const auto capacity = [&](const PlanDevice& device) {
        return schedule::capacity(device.budget_bytes, fixed_bytes, item_bytes);
    };
    std::vector<PlanDevice> candidates = devices;
    std::erase_if(candidates, [&](const PlanDevice& device) { return device.rate == 0 || capacity(device) == 0; });
    if (candidates.empty()) return std::nullopt;
    std::ranges::stable_sort(candidates, std::greater(), &PlanDevice::rate);

    const Ints shares = shares_of(items, candidates);
    BatchPlan plan;
    int64_t next = 0;
    for (size_t i = 0; i < candidates.size(); ++i) {
        if (shares[i] == 0) continue;
        const int64_t count = ceil_div(shares[i], capacity(candidates[i]));
        require(count <= most_chunks, "'{}' would get {} chunks, and a plan can list {}", candidates[i].key, count,
                most_chunks);
        std::vector<ItemRange>& chunks = plan.emplace_back(candidates[i].key).chunks;
        chunks.reserve(static_cast<size_t>(count));
        for (int64_t index = 0; index < count; ++index) {
            const Range part = part_of(shares[i], count, index);
            chunks.push_back({next + part.begin, next + part.end});
        }
        next += shares[i];
    }
    return plan;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("plan_batch");
}

}  // namespace muster
