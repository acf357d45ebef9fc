#pragma once

// A job on made-up devices, by a clock that only the simulation moves.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

#include "muster/error.hpp"
#include "schedule/dispatcher.hpp"

namespace muster::schedule {

struct MadeUp {
    double item_seconds = 1e-3;
    double overhead = 0;
    int workers = 1;
    int depth = 1;
    int64_t capacity = INT64_MAX;
    Role role = Role::optional;
    double slows_at = HUGE_VAL;
    double slows_by = 1;
    int stalls_in = -1;  ///< the number of a chunk
    double stall = 0;
    double answers_at = 0;  ///< until then its workers have other things to do
    std::function<std::optional<Failure>(int chunk, Range items)> fault;

    /// When work that takes this long at first ends, if it begins then.
    double end_of(double begin, double seconds) const {
        const double early = std::clamp(slows_at - begin, 0.0, seconds);
        return begin + early + (seconds - early) * slows_by;
    }
};

struct Simulation {
    Simulation(int64_t items, const std::vector<MadeUp>& devices, bool rounds_sizes = false)
        : deliveries(static_cast<size_t>(items)), taken(devices.size()) {
        Job job{.items = {0, items}, .rounds_sizes = rounds_sizes};
        std::vector<std::vector<double>> free_at;
        for (const MadeUp& device : devices) {
            job.participants.push_back({"gpu:" + std::to_string(free_at.size()), ThroughputEstimate(), device.capacity,
                                        device.workers, device.depth, device.role});
            free_at.emplace_back(static_cast<size_t>(device.workers));
        }
        Dispatcher dispatcher(job);
        std::multimap<double, std::function<void()>> events;

        const auto take = [&](size_t index) {
            const std::optional<Chunk> chunk = dispatcher.take(index, now);
            if (!chunk) return;
            const MadeUp& device = devices[index];
            const auto number = static_cast<int>(taken[index].size());
            taken[index].push_back(chunk->items);
            double& end = *std::ranges::min_element(free_at[index]);
            end = device.end_of(std::max(end, now), device.overhead + (number == device.stalls_in ? device.stall : 0) +
                                                        device.item_seconds * static_cast<double>(chunk->items.size()));
            const std::optional<Failure> failure = device.fault ? device.fault(number, chunk->items) : std::nullopt;
            events.emplace(end, [&, chunk = *chunk, failure] {
                if (failure) {
                    const Error cause(ErrorCode::device_error, "fault on " + std::to_string(chunk.device));
                    return dispatcher.fail(chunk, *failure, std::make_exception_ptr(cause), now);
                }
                for (int64_t item = chunk.items.begin; item < chunk.items.end; ++item) ++deliveries[item];
                dispatcher.finish(chunk, now);
            });
        };
        for (int steps = 0; !dispatcher.is_over(); ++steps) {
            for (const size_t index : dispatcher.invite(now)) {
                events.emplace(std::max(now, devices[index].answers_at), [&take, index] { take(index); });
            }
            if (events.empty() || steps > 1'000'000) throw std::logic_error("the job has stalled");
            now = std::min(now + 0.025, events.begin()->first);
            if (now == events.begin()->first) events.extract(events.begin()).mapped()();
        }
        outcome = dispatcher.outcome();
    }

    bool is_complete() const {
        return !outcome.error && std::ranges::all_of(deliveries, [](int count) { return count == 1; });
    }
    int64_t items_of(size_t device) const { return outcome.shares[device].items; }

    double now = 0;
    std::vector<int> deliveries;            ///< of each item
    std::vector<std::vector<Range>> taken;  ///< by each device, failed chunks too
    Outcome outcome;
};

}  // namespace muster::schedule
