// Who gets how much. A worker's share is what it could do before all would finish together, were the items divisible
// at will. It takes a part of that and asks again, so chunks shrink towards the end, and errors in the speeds fade.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "schedule/dispatcher.hpp"

namespace muster::schedule {
namespace {

/// A device may become this many times slower in the middle of a chunk, and still not end after the others.
constexpr double parts_of_a_share = 8;

/// A chunk that lasts this many overheads wastes a twentieth of its time.
constexpr double overheads_in_a_chunk = 20;

/// Halving a share wins back an eighth of its time if the speeds are a quarter off, and costs one overhead.
constexpr double overheads_in_a_last_chunk = 8;

/// A device starts with one item, and each chunk may be this many times its largest yet. So a wrong prior costs little.
constexpr double growth = 8;

/// How many times over a worker's next item must fit before the others would end. A slow worker's last items gain
/// little and may, should it slow further, hold up the whole job. It leaves about 2% of a job's items to the others at
/// most.
double caution(const Line& worker, const std::vector<Line>& others, int64_t items) {
    double rate = 0;
    for (const Line& other : others) rate += 1 / other.slope;
    const double slowness = std::max(1 - 1 / (worker.slope * rate), 0.0);
    return 1 + slowness * std::min(0.01 * static_cast<double>(items), 4.0);
}

/// Rounds down to 1, 2, 3, 4, 6, 8, 12, 16 and so on.
int64_t rounded(int64_t size) {
    const auto power = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(size)));
    return size & (power | power >> 1);
}

}  // namespace

int Dispatcher::depth_of(size_t device) const {
    // Where speeds matter, the first chunk runs alone, so that its time is a true latency.
    const bool is_on_trial = members_[device].share.throughput.largest_work() == 0 &&
                             std::ranges::count_if(members_, &Member::is_active) > 1;
    return is_on_trial ? 1 : job_.participants[device].depth;
}

double Dispatcher::prior_scale() const {
    if (!job_.throughputs_are_relative) return 1;
    double scale = std::numeric_limits<double>::infinity();
    double rate = 0;
    for (const Member& member : members_) {
        const ThroughputEstimate& throughput = member.share.throughput;
        if (const auto slope = throughput.latest_slope()) scale = std::min(scale, *slope / throughput.prior().slope);
        rate += static_cast<double>(member.last_finish.size()) / throughput.prior().slope;
    }
    // Before anything has been timed, the job is taken to last a second.
    return std::isfinite(scale) ? scale : rate / (static_cast<double>(job_.items.size()) * job_.item_work);
}

Dispatcher::Forecast Dispatcher::forecast(size_t device, size_t worker, Line line, double now) const {
    const Member& member = members_[device];
    double free_at = member.last_finish[worker];
    int flights = 0;
    for (const Flight& flight : flights_) {
        if (flight.chunk.device != device || flight.worker != worker) continue;
        const auto items = static_cast<double>(flight.chunk.items.size());
        const double begin = std::max(free_at, flight.started);
        free_at = begin + line.seconds(items);
        if (flights++ == 0 && free_at < now) {
            // It is slower than was thought, and is likely to need as long again as it is overdue.
            line.slope = (now - begin - line.overhead) / items;
            free_at = now + (now - free_at);
        }
    }
    line.slope += line.overhead / static_cast<double>(member.share.capacity);
    line.overhead += std::max(free_at - now, 0.0);
    return {device, worker, line, flights < depth_of(device)};
}

std::vector<Dispatcher::Forecast> Dispatcher::forecasts(size_t asking, double now) const {
    const double scale = prior_scale();
    std::vector<Forecast> all;
    for (size_t device = 0; device < members_.size(); ++device) {
        const Member& member = members_[device];
        if (!member.is_active()) continue;
        Line line = member.share.throughput.line(scale);
        line.slope *= job_.item_work;
        // Workers that do not answer are busy with something else, and the longer that lasts the less they count.
        const bool is_awaited = device != asking && member.in_flight == 0 && !member.invitations.empty();
        const size_t workers = std::min(member.last_finish.size(), static_cast<size_t>(member.most_in_flight));
        for (size_t worker = 0; worker < workers; ++worker) {
            all.push_back(forecast(device, worker, line, now));
            if (is_awaited) all.back().line.overhead += now - member.invitations.front();
        }
    }
    return all;
}

Dispatcher::Offer Dispatcher::offer(size_t device, double now) const {
    const Member& member = members_[device];
    if (!has_work() || !member.is_active() || member.in_flight >= member.most_in_flight) return {};
    const bool is_guaranteed = member.role == Role::guaranteed;
    const int64_t available =
        waiting_count_ - std::ranges::count(members_, Role::guaranteed, &Member::role) + (is_guaranteed ? 1 : 0);

    const std::vector<Forecast> all = forecasts(device, now);
    const Forecast* mine = nullptr;
    for (const Forecast& each : all) {
        if (each.device != device || !each.has_room) continue;
        if (mine == nullptr || each.line.seconds(1) < mine->line.seconds(1)) mine = &each;
    }
    if (mine == nullptr || available <= 0) return {};
    if (all.size() == 1) return {mine->worker, ceil_div(available, ceil_div(available, member.share.capacity))};

    // The worker that would be first with one more item always takes it, so the job cannot stall.
    std::vector<Line> lines;
    double first_item = std::numeric_limits<double>::infinity();
    for (const Forecast& other : all) {
        if (&other == mine) continue;
        lines.push_back(other.line);
        first_item = std::min(first_item, other.line.seconds(1));
    }
    const auto left = static_cast<double>(waiting_count_);
    const double needed = mine->line.seconds(1) * caution(mine->line, lines, job_.items.size());
    if (!is_guaranteed && mine->line.seconds(1) > first_item && needed > finishing_time(lines, left)) return {};

    lines.push_back(mine->line);
    const double share = (finishing_time(lines, left) - mine->line.overhead) / mine->line.slope;
    const int64_t size = chunk_size(device, share, mine->line.slope);
    return {mine->worker, size >= available ? available : job_.rounds_sizes ? rounded(size) : size};
}

int64_t Dispatcher::chunk_size(size_t device, double share, double slope) const {
    const ThroughputEstimate& throughput = members_[device].share.throughput;
    // One slow chunk makes the next smaller, in case it was more than a stall.
    const double cautious_slope = std::max(slope, throughput.latest_slope().value_or(0) * job_.item_work);
    const double overhead = std::max(throughput.line().overhead, throughput.prior().overhead);

    const double whole = share * slope;
    // Chunks that overlap hide part of each other's overhead, and what is staked is all of them together.
    const double depth = job_.participants[device].depth;
    const double efficient = std::min(overheads_in_a_chunk * overhead, whole / 2) / depth;
    const double part = std::max(whole / parts_of_a_share, efficient);
    const double seconds = whole <= overheads_in_a_last_chunk * overhead ? whole : part;
    double size = std::round(seconds / cautious_slope);
    // Only chunks of different sizes tell overhead from slope.
    if (whole >= 2 * cautious_slope && throughput.largest_work() <= job_.item_work) size = std::max(size, 2.0);
    size = std::min({size, growth * throughput.largest_work() / job_.item_work, 0x1p62});
    return std::clamp<int64_t>(static_cast<int64_t>(std::max(size, 1.0)), 1, members_[device].share.capacity);
}

}  // namespace muster::schedule
