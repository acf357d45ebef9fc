#include "schedule/fleet.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "base/error.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/run_limit.hpp"
#include "schedule/budget.hpp"
#include "schedule/workers.hpp"

namespace muster::schedule {
namespace {

/// Two chunks may be in flight, and blocks are rounded up by as much as a quarter. Where the intermediates outweigh the
/// inputs, only one chunk has any, and the rest is left for the kernels' scratch memory.
constexpr double memory_margin = 2.5;

/// Taking a chunk, cutting it out and looking up its plan.
constexpr double handling_seconds = 30e-6;

/// A transfer of this size lasts about a millisecond, which is worth hiding.
constexpr double overlapped_bytes = 8 << 20;

/// What was seen of a device is forgotten when it has had no part in so many runs, so that it gets another chance.
constexpr int runs_to_forget = 64;

std::uint64_t saturated(double bytes) { return static_cast<std::uint64_t>(std::min(std::ceil(bytes), 0x1p62)); }
double per_item(double amount, const Analysis& analysis) { return amount / static_cast<double>(analysis.items()); }

/// Removes the seats that `is_unfit` picks, unless that would leave none.
template <class Predicate>
void keep_fit(std::vector<Seat>& seats, const Predicate& is_unfit) {
    if (!std::ranges::all_of(seats, is_unfit)) std::erase_if(seats, is_unfit);
}

}  // namespace

Fleet::Fleet(graph::Source source, const std::vector<runtime::Device*>& devices, bool is_named,
             const op::PlanOptions& options, Calibrations& calibrations)
    : is_named_(is_named),
      host_fraction_(static_cast<double>(options.threads) / parallel::compute_pool().size()),
      calibrations_(calibrations) {
    members_.emplace_back(std::move(source), *devices.front(), options);
    for (size_t i = 1; i < devices.size(); ++i) members_.emplace_back(replica(0).source(), *devices[i], options);
}

Fleet::Experience Fleet::experience_of(size_t member) {
    const std::scoped_lock lock(mutex_);
    return members_[member].experience;
}

void Fleet::note_prepared(size_t member) {
    const std::scoped_lock lock(mutex_);
    members_[member].experience.has_weights = true;
}

void Fleet::excuse(size_t member, std::string note) {
    const std::scoped_lock lock(mutex_);
    members_[member].experience.excuse = std::move(note);
}

std::vector<Seat> Fleet::usable_seats(const Analysis& analysis, std::vector<std::string>& notes) {
    const Workload& workload = analysis.workload();
    const double item_bytes = per_item(workload.working_bytes, analysis) * memory_margin;
    std::vector<Seat> all;
    std::vector<Seat> usable;
    std::vector<std::string> excuses;
    for (size_t member = 0; member < size(); ++member) {
        runtime::Device& device = replica(member).device();
        Experience experience = experience_of(member);
        const bool is_host = is_the_host(device);
        Seat seat{member,
                  {.key = device.info().key, .depth = is_host ? 1 : workers_per_device, .runs_on_caller = is_host},
                  {.info = &device.info(), .is_host = is_host},
                  experience.has_worked};

        seat.participant.pace = experience.pace.value_or(Pace());

        const double weights = experience.has_weights ? 0 : workload.weight_bytes;
        const auto room = room_on(device, saturated(weights + workload.working_bytes * memory_margin));
        const int64_t fitting = capacity(room, saturated(weights), saturated(item_bytes));
        const auto proven = static_cast<int64_t>(saturated(experience.chunk_bytes) / saturated(item_bytes));
        seat.participant.capacity = std::max<int64_t>(std::min(fitting, proven), 1);

        if (!device.is_usable()) {
            experience.excuse = fmt::format("{} went unused: it has been lost or shut down", device.info().key);
        } else if (fitting == 0 && !experience.has_weights && !is_host) {
            experience.excuse = fmt::format("{} went unused: the model needs {} bytes, and its budget leaves {}",
                                            device.info().key, saturated(weights + item_bytes), room);
        }
        if (experience.excuse.empty()) usable.push_back(seat);
        if (!experience.excuse.empty()) excuses.push_back(std::move(experience.excuse));
        all.push_back(std::move(seat));
    }
    // With no better device to turn to they are tried all the same, and say for themselves what is wrong.
    if (usable.empty()) return all;
    notes.insert(notes.end(), excuses.begin(), excuses.end());
    return usable;
}

/// Measuring takes a second for each device, beside compiling, so small runs do without until they have taken about as
/// long. Meanwhile the devices count as equals: the host wins the tie, and a split follows the speeds that it sees.
bool Fleet::is_worth_calibrating(const Analysis& analysis, const std::vector<Seat>& seats) {
    const auto is_saved = [&](const Seat& seat) {
        return calibrations_.saved(replica(seat.member).device()).has_value();
    };
    if (analysis.workload().flops >= 1e9) return true;
    if (std::ranges::all_of(seats, is_saved)) return true;
    const std::scoped_lock lock(mutex_);
    return uncalibrated_seconds_ >= 1;
}

bool Fleet::calibrate(std::vector<Seat>& seats, DType dtype, std::vector<std::string>& notes) {
    const runtime::RunLimit none(std::nullopt);  // what measuring takes is not the model's doing
    std::vector<Seat> rated;
    for (const Seat& seat : seats) {
        try {
            const Rates rates = calibrations_.of(replica(seat.member).device());
            if (rates.compute(dtype) > 0) {
                rated.push_back(seat);
            } else {
                notes.push_back(fmt::format("{} went unused: it cannot compute in {}", seat.participant.key, dtype));
            }
        } catch (const Error& error) {
            notes.emplace_back(error.what());
            const std::scoped_lock lock(mutex_);
            Experience& experience = members_[seat.member].experience;
            if (++experience.failed_calibrations == 2) experience.excuse = error.what();
        }
    }
    if (rated.empty()) return false;
    seats = std::move(rated);
    return true;
}

void Fleet::predict(Seat& seat, const Analysis& analysis, const Tensors* inputs) {
    runtime::Device& device = replica(seat.member).device();
    const Workload& workload = analysis.workload();
    const Experience experience = experience_of(seat.member);
    Rates rates = calibrations_.of(device);
    const Rates* link = seat.candidate.is_host ? nullptr : &rates;

    double moving = move_seconds(workload.output_bytes, link, nullptr);
    for (size_t i = 0; i < analysis.inputs().size(); ++i) {
        runtime::Device* home = inputs != nullptr ? &(*inputs)[i].device() : nullptr;
        seat.candidate.holds_the_data |= home == &device;
        if (home == &device) continue;
        const auto away = home != nullptr && !is_the_host(*home) ? calibrations_.saved(*home) : std::nullopt;
        moving += move_seconds(static_cast<double>(analysis.inputs()[i].bytes()), away ? &*away : nullptr, link);
    }
    const double flops = workload.flops / (seat.candidate.is_host ? host_fraction_ : 1);
    const double seconds = predicted_seconds(rates, flops, workload.dtype, moving);

    // Every chunk launches each kernel; on the host it also reads all the weights from memory.
    const double overhead = handling_seconds + workload.kernels * rates.launch +
                            (seat.candidate.is_host ? workload.weight_bytes / rates.upload : 0);
    seat.participant.pace = experience.pace.value_or(Pace({overhead, (seconds - rates.launch) / workload.flops}));
    const Line line = seat.participant.pace.line();
    seat.candidate.line = {line.overhead, line.slope * per_item(workload.flops, analysis)};
    seat.candidate.seconds = experience.pace ? line.seconds(workload.flops) : seconds;
    if (!experience.has_weights && !seat.candidate.is_host && inputs != nullptr) {
        seat.candidate.startup = (device.is_open() ? 0 : rates.opening) + workload.weight_bytes / rates.upload;
    }
}

Choice Fleet::choose(const Analysis& analysis, std::vector<Seat>& seats, std::vector<std::string>& notes) {
    const auto ask = [&](bool may_split) {
        Request request{{}, analysis.items(), analysis.workload().flops, may_split, is_named_};
        for (const Seat& seat : seats) request.candidates.push_back(seat.candidate);
        const std::scoped_lock lock(mutex_);
        return chooser_.choose(request);
    };
    const bool has_parts = analysis.items() > 1;
    Choice choice = ask(has_parts);

    // The proof is made only if something hangs on it.
    const bool needs_parts = choice.candidates.size() > 1 || (is_named_ && seats.size() > 1) ||
                             seats[choice.candidates.front()].participant.capacity < analysis.items();
    if (!has_parts || !needs_parts || !analysis.obstacle()) return choice;
    notes.push_back(fmt::format("the batch ran whole on one device: {}", analysis.obstacle().reason));
    const size_t count = seats.size();
    keep_fit(seats,
             [&](const Seat& seat) { return !seat.candidate.is_host && seat.participant.capacity < analysis.items(); });
    return choice.candidates.size() == 1 && seats.size() == count ? choice : ask(false);
}

Lineup Fleet::line_up(const Analysis& analysis, const Tensors* inputs, std::vector<std::string>& notes) {
    Lineup lineup{usable_seats(analysis, notes), {{0}}};
    std::vector<Seat>& seats = lineup.seats;
    lineup.is_calibrated = seats.size() > 1 && (inputs == nullptr || is_worth_calibrating(analysis, seats)) &&
                           calibrate(seats, analysis.workload().dtype, notes);
    if (lineup.is_calibrated) {
        for (Seat& seat : seats) predict(seat, analysis, inputs);
    }
    if (seats.size() > 1) lineup.choice = choose(analysis, seats, notes);

    for (Seat& seat : seats) seat.participant.role = Role::standby;
    const auto shares_memory = [&](size_t index) { return replica(seats[index].member).device().shares_host_memory(); };
    const int64_t sharers = std::ranges::count_if(lineup.choice.candidates, shares_memory);
    for (const size_t index : lineup.choice.candidates) {
        Participant& chosen = seats[index].participant;
        chosen.role = lineup.choice.is_guaranteed ? Role::guaranteed : Role::optional;
        if (shares_memory(index)) chosen.capacity = std::max<int64_t>(chosen.capacity / sharers, 1);
    }

    // A lone accelerator hides most of its transfers in four chunks.
    if (Seat& first = seats[lineup.choice.candidates.front()]; !lineup.is_split() && !first.candidate.is_host) {
        double bytes = analysis.workload().output_bytes;
        for (const op::Type& input : analysis.inputs()) bytes += static_cast<double>(input.bytes());
        const auto parts = static_cast<int64_t>(std::clamp(bytes / overlapped_bytes, 1.0, 4.0));
        lineup.overlap_capacity = ceil_div(analysis.items(), parts);
    }
    return lineup;
}

void Fleet::learn(const Analysis& analysis, const Lineup& lineup, double seconds) {
    const std::scoped_lock lock(mutex_);
    // A device's first run also places the weights and compiles, which says nothing about later ones.
    const bool was_cold =
        std::ranges::any_of(lineup.seats, [](const Seat& seat) { return seat.has_worked && !seat.is_warm; });
    // Nor may one long run, which is likely to have compiled a kernel, bring on a calibration.
    if (!lineup.is_calibrated) uncalibrated_seconds_ += std::min(seconds, 0.1);
    if (lineup.is_calibrated && !was_cold) chooser_.observe(lineup.choice, analysis.workload().flops, seconds);
    for (const Seat& seat : lineup.seats) {
        Experience& experience = members_[seat.member].experience;
        experience.has_weights |= seat.has_worked;
        experience.has_worked |= seat.has_worked;
        if (lineup.is_split() && seat.has_worked) {
            experience.pace = seat.participant.pace;
            experience.runs_sat_out = 0;
        } else if (experience.pace && ++experience.runs_sat_out >= runs_to_forget) {
            experience.pace.reset();
        }
        // Whoever took the memory may give it back, so the limit is slowly relaxed.
        const double item_bytes = per_item(analysis.workload().working_bytes, analysis) * memory_margin;
        experience.chunk_bytes = seat.has_run_out
                                     ? static_cast<double>(seat.participant.capacity) * std::ceil(item_bytes)
                                     : experience.chunk_bytes * 1.02;
    }
}

}  // namespace muster::schedule
