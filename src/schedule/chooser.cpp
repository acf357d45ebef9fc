#include "schedule/chooser.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace muster::schedule {
namespace {

/// Named devices each get a share once there are this many items for each.
constexpr int64_t items_for_a_share = 4;

/// A device joins a split only if it takes this much off the time. Less would not repay its memory, or the noise.
constexpr double least_gain = 0.02;

/// Waking the workers, and waiting for the last.
constexpr double split_seconds = 100e-6;

/// A route that was found slow is tried again when the others have run for this many times as long. Two tries are
/// needed to believe it, so this costs at most 2%.
constexpr double retrial_factor = 100;

/// A route is judged by the median of this many runs, so that a few slow ones in a row do not unseat it.
constexpr size_t remembered_runs = 9;

bool are_twins(const hal::DeviceInfo& a, const hal::DeviceInfo& b) {
    return a.name == b.name && a.driver_version == b.driver_version && a.compute_units == b.compute_units;
}

/// Measurements differ by a tenth or so; between cards of one kind, more than that is still likely to be noise.
bool is_as_good(const Candidate& candidate, const Candidate& best) {
    return candidate.seconds <=
           (are_twins(*candidate.info, *best.info) ? 1.25 * best.seconds + 100e-6 : 1.1 * best.seconds);
}

struct Split {
    std::vector<size_t> candidates;
    double fraction = 1;  // of the time that the first of them takes alone
};

Split best_split(const Request& request, size_t first) {
    std::vector<size_t> order(request.candidates.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t index) { return request.candidates[index].line.slope; });

    // A share comes in a few chunks at the least.
    const auto in_chunks = [&](size_t index) {
        const Line& line = request.candidates[index].line;
        return Line{3 * line.overhead, line.slope};
    };
    const auto items = static_cast<double>(request.items);
    const double alone = request.candidates[first].line.seconds(items);
    Split split{{first}};
    std::vector<Line> lines{in_chunks(first)};
    for (const size_t index : order) {
        if (index == first || std::ssize(lines) == request.items) continue;
        lines.push_back(in_chunks(index));
        const double end = finishing_time(lines, items);
        const double with_whole_items = std::max(end, request.candidates[index].line.seconds(1));
        if (with_whole_items / alone > split.fraction * (1 - least_gain)) {
            lines.pop_back();
            continue;
        }
        split.candidates.push_back(index);
        split.fraction = with_whole_items / alone;
    }
    return split;
}

}  // namespace

std::vector<size_t> equally_best(std::span<const Candidate> candidates) {
    const auto best = std::ranges::min_element(candidates, {}, &Candidate::seconds);
    const auto host = std::ranges::find_if(candidates, &Candidate::is_host);
    const auto beats_the_host = [&](const Candidate& each) {
        return host == candidates.end() || each.seconds < host->seconds;
    };
    if (!beats_the_host(*best)) return {static_cast<size_t>(host - candidates.begin())};
    if (best->holds_the_data) return {static_cast<size_t>(best - candidates.begin())};

    std::vector<size_t> equals;
    for (size_t index = 0; index < candidates.size(); ++index) {
        if (beats_the_host(candidates[index]) && is_as_good(candidates[index], *best)) equals.push_back(index);
    }
    return equals;
}

double Chooser::Route::belief(double prior) const {
    const double recent = believed({samples.end() - std::min<int64_t>(std::ssize(samples), 3), samples.end()}, prior);
    if (samples.size() <= 3) return recent;
    std::vector<double> sorted = samples;
    std::ranges::sort(sorted);
    const double usual = sorted[(sorted.size() - 1) / 2];
    return recent > 2 * usual || usual > 2 * recent ? recent : usual;  // such a change is not noise
}

double Chooser::Size::quickest_other_than(const Route& route) const {
    double least = HUGE_VAL;
    for (const auto& [key, other] : routes) least = &other == &route ? least : std::min(least, other.belief(HUGE_VAL));
    return least;
}

double Chooser::Size::expected(const std::string& route, double work, double predicted) {
    Route& known = routes[route];
    const double seconds = work * known.belief(predicted / work);
    // A route that has beaten the others' present times may only have met a passing load, so its first retrials come
    // early.
    const bool has_slowed = known.quickest < quickest_other_than(known);
    const double patience = has_slowed ? std::min(std::pow(4, known.retrials + 1), retrial_factor) : retrial_factor;
    if (known.samples.empty() || spent - known.last_taken <= patience * seconds) return seconds;
    known.samples.clear();
    ++known.retrials;
    return predicted;
}

Chooser::Size& Chooser::size_of(double work) { return sizes_[static_cast<int>(std::floor(2 * std::log2(work)))]; }

Choice Chooser::choose(const Request& request) {
    const size_t count = request.candidates.size();
    if (request.is_named && request.may_split && count > 1 &&
        request.items / items_for_a_share >= std::ssize(request.candidates)) {
        Choice everyone{std::vector<size_t>(count), true};
        std::iota(everyone.candidates.begin(), everyone.candidates.end(), 0);
        return everyone;
    }

    // A prediction assumes the peak rate, so a route that has not been taken looks good enough to be tried. The host
    // can beat its peak, by Winograd's convolution, so it is given more credit once the others have had their turn.
    Size& size = size_of(request.work);
    std::vector<Candidate> corrected = request.candidates;
    for (Candidate& each : corrected) {
        const double credit = each.is_host && size.requests >= 3 ? 2 : 1;
        each.seconds = size.expected(each.info->key, request.work, each.seconds / credit);
    }
    const std::vector<size_t> equals = equally_best(corrected);
    const size_t single = equals[turns_ % equals.size()];
    Choice choice{{single}, false, corrected[single].info->key};
    double seconds = corrected[single].seconds;

    if (Split split = request.may_split ? best_split(request, single) : Split(); split.candidates.size() > 1) {
        const double shared = size.expected({}, request.work, seconds * split.fraction + split_seconds);
        if (shared < seconds * (1 - least_gain)) {
            choice = {std::move(split.candidates)};
            seconds = shared;
        }
    }

    if (choice.candidates.size() == 1 && equals.size() > 1) ++turns_;

    const auto host = std::ranges::find_if(corrected, &Candidate::is_host);
    if (request.is_named || host == corrected.end() || pays_to_start(request, choice, host->seconds - seconds)) {
        return choice;
    }
    return {{static_cast<size_t>(host - corrected.begin())}, false, host->info->key};
}

/// Nobody knows how many requests will follow. Starting when the savings forgone have reached the cost of the start is
/// never more than twice as slow as the best choice in hindsight.
bool Chooser::pays_to_start(const Request& request, const Choice& choice, double saving) {
    double startup = 0;
    for (const size_t index : choice.candidates) startup = std::max(startup, request.candidates[index].startup);
    if (startup == 0) return true;
    forgone_ += saving;
    return forgone_ >= startup;
}

void Chooser::observe(const Choice& choice, double work, double seconds) {
    Size& size = size_of(work);
    Route& route = size.routes[choice.route];
    if (route.samples.size() == remembered_runs) route.samples.erase(route.samples.begin());
    route.samples.push_back(seconds / work);
    route.quickest = std::min(route.quickest, seconds / work);
    if (seconds / work < size.quickest_other_than(route)) route.retrials = 0;
    size.spent += seconds;
    ++size.requests;
    route.last_taken = size.spent;
}

}  // namespace muster::schedule
