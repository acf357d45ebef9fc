#include "schedule/replicas.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/error.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/run_limit.hpp"
#include "schedule/budget.hpp"
#include "schedule/dispatch.hpp"

namespace muster::schedule {
namespace {

/// Two chunks may be in flight, and blocks are rounded up by as much as a quarter. Where the intermediates outweigh the
/// inputs, only one chunk has any, and the rest is left for the kernels' scratch memory.
constexpr double memory_margin = 2.5;

/// Taking a chunk, cutting it out and looking up its plan.
constexpr double handling_seconds = 30e-6;

/// A transfer of this size lasts about a millisecond, which is worth hiding.
constexpr double overlapped_bytes = 8 << 20;

/// Two of the largest tiles, 1,024 deep. With less for each compute unit, kernels take smaller and slower tiles.
constexpr double flops_to_fill_a_unit = 2 * 2.0 * 128 * 128 * 1024;

/// A card computes some thousands in the time that a byte takes to reach it. Far below that, only the transfers count.
constexpr double light_flops_a_byte = 500;

/// What was seen of a device is forgotten when it has had no part in so many runs, so that it gets another chance.
constexpr int runs_to_forget = 64;

std::uint64_t saturated(double bytes) { return static_cast<std::uint64_t>(std::min(std::ceil(bytes), 0x1p62)); }
double per_item(double amount, const Analysis& analysis) { return amount / static_cast<double>(analysis.items()); }

/// Removes the assignments that `is_unfit` picks, unless that would leave none.
template <class Predicate>
void keep_fit(std::vector<Assignment>& assignments, const Predicate& is_unfit) {
    if (!std::ranges::all_of(assignments, is_unfit)) std::erase_if(assignments, is_unfit);
}

}  // namespace

Replicas::Replicas(const std::shared_ptr<const ir::Function>& function, const std::vector<runtime::Device*>& devices,
                   bool is_named, const op::PlanOptions& options, Calibrations& calibrations)
    : is_named_(is_named),
      host_fraction_(static_cast<double>(options.threads) / parallel::compute_pool().size()),
      calibrations_(calibrations) {
    for (runtime::Device* device : devices) members_.emplace_back(function, *device, options);
}

Replicas::Experience Replicas::experience_of(size_t member) {
    const std::scoped_lock lock(mutex_);
    return members_[member].experience;
}

void Replicas::note_prepared(size_t member) {
    const std::scoped_lock lock(mutex_);
    members_[member].experience.has_weights = true;
}

void Replicas::exclude(size_t member, std::string note) {
    const std::scoped_lock lock(mutex_);
    members_[member].experience.exclusion = std::move(note);
}

std::vector<Assignment> Replicas::usable_assignments(const Analysis& analysis, std::vector<std::string>& notes) {
    const Workload& workload = analysis.workload();
    const double item_bytes = per_item(workload.working_bytes, analysis) * memory_margin;
    std::vector<Assignment> all;
    std::vector<Assignment> usable;
    std::vector<std::string> exclusions;
    for (size_t member = 0; member < size(); ++member) {
        runtime::Device& device = replica(member).device();
        Experience experience = experience_of(member);
        const bool is_host = is_the_host(device);
        Assignment assignment{
            member,
            {.key = device.info().key, .depth = is_host ? 1 : workers_per_device, .runs_on_caller = is_host},
            {.info = &device.info(), .is_host = is_host},
            experience.has_worked};

        assignment.participant.throughput = experience.throughput.value_or(ThroughputEstimate());

        const double weights = experience.has_weights ? 0 : workload.weight_bytes;
        const auto room = room_on(device, saturated(weights + workload.working_bytes * memory_margin));
        const int64_t fitting = capacity(room, saturated(weights), saturated(item_bytes));
        const auto proven = static_cast<int64_t>(saturated(experience.chunk_bytes) / saturated(item_bytes));
        assignment.participant.capacity = std::max<int64_t>(std::min(fitting, proven), 1);

        if (!device.is_usable()) {
            experience.exclusion = fmt::format("{} went unused: it has been lost or shut down", device.info().key);
        } else if (fitting == 0 && !experience.has_weights && !is_host) {
            experience.exclusion = fmt::format("{} went unused: the model needs {} bytes, and its budget leaves {}",
                                               device.info().key, saturated(weights + item_bytes), room);
        }
        if (experience.exclusion.empty()) usable.push_back(assignment);
        if (!experience.exclusion.empty()) exclusions.push_back(std::move(experience.exclusion));
        all.push_back(std::move(assignment));
    }
    // With no better device to turn to they are tried all the same, and say for themselves what is wrong.
    if (usable.empty()) return all;
    notes.insert(notes.end(), exclusions.begin(), exclusions.end());
    return usable;
}

/// Measuring takes a second for each device, beside compiling, so small runs do without until they have taken about as
/// long. Meanwhile the devices count as equals: the host wins the tie, and a split follows the speeds that it sees.
bool Replicas::is_worth_calibrating(const Analysis& analysis, const std::vector<Assignment>& assignments) {
    const auto is_saved = [&](const Assignment& assignment) {
        return calibrations_.saved(replica(assignment.member).device()).has_value();
    };
    if (analysis.workload().flops >= 1e9) return true;
    if (std::ranges::all_of(assignments, is_saved)) return true;
    const std::scoped_lock lock(mutex_);
    return uncalibrated_seconds_ >= 1;
}

bool Replicas::calibrate(std::vector<Assignment>& assignments, DType dtype, std::vector<std::string>& notes) {
    const runtime::RunLimit none(std::nullopt);  // what measuring takes is not the model's doing
    std::vector<Assignment> rated;
    for (const Assignment& assignment : assignments) {
        try {
            const Rates rates = calibrations_.of(replica(assignment.member).device());
            if (rates.compute(dtype) > 0) {
                rated.push_back(assignment);
            } else {
                notes.push_back(
                    fmt::format("{} went unused: it cannot compute in {}", assignment.participant.key, dtype));
            }
        } catch (const Error& error) {
            if (error.code() == ErrorCode::cancelled) throw;
            notes.emplace_back(error.what());
            const std::scoped_lock lock(mutex_);
            Experience& experience = members_[assignment.member].experience;
            if (++experience.failed_calibrations == 2) experience.exclusion = error.what();
        }
    }
    if (rated.empty()) return false;
    assignments = std::move(rated);
    return true;
}

void Replicas::predict(Assignment& assignment, const Analysis& analysis, const Tensors* inputs) {
    runtime::Device& device = replica(assignment.member).device();
    const Workload& workload = analysis.workload();
    const Experience experience = experience_of(assignment.member);
    Rates rates = calibrations_.of(device);
    const Rates* link = assignment.candidate.is_host ? nullptr : &rates;

    double moving = move_seconds(workload.output_bytes, link, nullptr);
    for (size_t i = 0; i < analysis.inputs().size(); ++i) {
        runtime::Device* home = inputs != nullptr ? &(*inputs)[i].device() : nullptr;
        assignment.candidate.holds_the_data |= home == &device;
        if (home == &device) continue;
        const auto away = home != nullptr && !is_the_host(*home) ? calibrations_.saved(*home) : std::nullopt;
        moving += move_seconds(static_cast<double>(analysis.inputs()[i].bytes()), away ? &*away : nullptr, link);
    }
    const double flops = workload.flops / (assignment.candidate.is_host ? host_fraction_ : 1);
    const double seconds = predicted_seconds(rates, flops, workload.dtype, moving);

    // Every chunk launches each kernel; on the host it also reads all the weights from memory.
    const double overhead = handling_seconds + workload.kernels * rates.launch +
                            (assignment.candidate.is_host ? workload.weight_bytes / rates.upload : 0);
    assignment.participant.throughput =
        experience.throughput.value_or(ThroughputEstimate({overhead, (seconds - rates.launch) / workload.flops}));
    const Line line = assignment.participant.throughput.line();
    assignment.candidate.line = {line.overhead, line.slope * per_item(workload.flops, analysis)};
    assignment.candidate.seconds = experience.throughput ? line.seconds(workload.flops) : seconds;
    if (!experience.has_weights && !assignment.candidate.is_host && inputs != nullptr) {
        assignment.candidate.startup = (device.is_open() ? 0 : rates.opening) + workload.weight_bytes / rates.upload;
    }
}

Choice Replicas::choose(const Analysis& analysis, std::vector<Assignment>& assignments,
                        std::vector<std::string>& notes) {
    const auto ask = [&](bool may_split) {
        Request request{{}, analysis.items(), analysis.workload().flops, may_split, is_named_};
        for (const Assignment& assignment : assignments) request.candidates.push_back(assignment.candidate);
        const std::scoped_lock lock(mutex_);
        return chooser_.choose(request);
    };
    const bool has_parts = analysis.items() > 1;
    Choice choice = ask(has_parts);

    // The proof is made only if something hangs on it.
    const bool needs_parts = choice.candidates.size() > 1 || (is_named_ && assignments.size() > 1) ||
                             assignments[choice.candidates.front()].participant.capacity < analysis.items();
    if (!has_parts || !needs_parts || !analysis.obstacle()) return choice;
    notes.push_back(fmt::format("the batch ran whole on one device: {}", analysis.obstacle().reason));
    const size_t count = assignments.size();
    keep_fit(assignments, [&](const Assignment& assignment) {
        return !assignment.candidate.is_host && assignment.participant.capacity < analysis.items();
    });
    return choice.candidates.size() == 1 && assignments.size() == count ? choice : ask(false);
}

Placement Replicas::place(const Analysis& analysis, const Tensors* inputs, std::vector<std::string>& notes) {
    Placement placement{usable_assignments(analysis, notes), {{0}}};
    std::vector<Assignment>& assignments = placement.assignments;
    placement.is_calibrated = assignments.size() > 1 &&
                              (inputs == nullptr || is_worth_calibrating(analysis, assignments)) &&
                              calibrate(assignments, analysis.workload().dtype, notes);
    if (placement.is_calibrated) {
        for (Assignment& assignment : assignments) predict(assignment, analysis, inputs);
    }
    if (assignments.size() > 1) placement.choice = choose(analysis, assignments, notes);

    for (Assignment& assignment : assignments) assignment.participant.role = Role::standby;
    const auto shares_memory = [&](size_t index) {
        return replica(assignments[index].member).device().shares_host_memory();
    };
    const int64_t sharers = std::ranges::count_if(placement.choice.candidates, shares_memory);
    for (const size_t index : placement.choice.candidates) {
        Participant& chosen = assignments[index].participant;
        chosen.role = placement.choice.is_guaranteed ? Role::guaranteed : Role::optional;
        if (shares_memory(index)) chosen.capacity = std::max<int64_t>(chosen.capacity / sharers, 1);
    }

    // A lone accelerator hides most of its transfers in four chunks, unless those would starve its kernels.
    if (Assignment& first = assignments[placement.choice.candidates.front()];
        !placement.is_split() && !first.candidate.is_host) {
        double bytes = analysis.workload().output_bytes;
        for (const op::Type& input : analysis.inputs()) bytes += static_cast<double>(input.bytes());
        const Workload& workload = analysis.workload();
        const double units = first.candidate.info->compute_units.value_or(1);
        const double full_parts = workload.flops / (workload.kernels * units * flops_to_fill_a_unit);
        const double most = workload.flops < light_flops_a_byte * bytes ? 4 : std::clamp(full_parts, 1.0, 4.0);
        const auto parts = static_cast<int64_t>(std::clamp(bytes / overlapped_bytes, 1.0, most));
        placement.overlap_capacity = ceil_div(analysis.items(), parts);
    }
    return placement;
}

void Replicas::learn(const Analysis& analysis, const Placement& placement, double seconds) {
    const std::scoped_lock lock(mutex_);
    // A device's first run also places the weights and compiles, which says nothing about later ones.
    const bool was_cold = std::ranges::any_of(placement.assignments, [](const Assignment& assignment) {
        return assignment.has_worked && !assignment.is_warm;
    });
    // Nor may one long run, which is likely to have compiled a kernel, bring on a calibration.
    if (!placement.is_calibrated) uncalibrated_seconds_ += std::min(seconds, 0.1);
    if (placement.is_calibrated && !was_cold) chooser_.observe(placement.choice, analysis.workload().flops, seconds);
    for (const Assignment& assignment : placement.assignments) {
        Experience& experience = members_[assignment.member].experience;
        experience.has_weights |= assignment.has_worked;
        experience.has_worked |= assignment.has_worked;
        if (placement.is_split() && assignment.has_worked) {
            experience.throughput = assignment.participant.throughput;
            experience.runs_sat_out = 0;
        } else if (experience.throughput && ++experience.runs_sat_out >= runs_to_forget) {
            experience.throughput.reset();
        }
        // Whoever took the memory may give it back, so the limit is slowly relaxed.
        const double item_bytes = per_item(analysis.workload().working_bytes, analysis) * memory_margin;
        experience.chunk_bytes = assignment.has_run_out
                                     ? static_cast<double>(assignment.participant.capacity) * std::ceil(item_bytes)
                                     : experience.chunk_bytes * 1.02;
    }
}

}  // namespace muster::schedule
