#include "schedule/throughput.hpp"

#include <algorithm>
#include <limits>

namespace muster::schedule {

constexpr double never = std::numeric_limits<double>::infinity();

double finishing_time(std::vector<Line> workers, double work) {
    std::ranges::sort(workers, {}, &Line::overhead);
    double end = never;
    double rate = 0;
    for (const Line& worker : workers) {
        if (worker.overhead >= end) break;
        rate += 1 / worker.slope;
        work += worker.overhead / worker.slope;
        end = work / rate;
    }
    return end;
}

double believed(const std::vector<double>& samples, double prior) {
    if (samples.empty()) return prior;
    if (samples.size() == 1) return std::min(samples[0], prior);
    const auto [low, high] = std::minmax(samples[0], samples[1]);
    return samples.size() == 2 ? low : std::clamp(samples[2], low, high);
}

void ThroughputEstimate::observe(double work, double seconds, bool ran_alone) {
    const Sample sample{work, std::max(seconds, 1e-9)};
    largest_work_ = std::max(largest_work_, work);

    // The line through the quickest chunk and a larger one meets the axis at the overhead. The quickest is an early
    // one, so a device that slows down seems to have less overhead, never more, and gets no larger chunks for it.
    if (quickest_ && work >= 2 * quickest_->work) {
        const double slope = std::max(sample.seconds - quickest_->seconds, 0.0) / (work - quickest_->work);
        remember(overheads_, std::max(quickest_->seconds - slope * quickest_->work, 0.0));
    }
    if (ran_alone && (!quickest_ || sample.seconds < quickest_->seconds)) quickest_ = sample;

    // A chunk that was mostly overhead says little about the slope, unless there is no larger one to go by.
    const bool is_largest = std::ranges::all_of(samples_, [&](const Sample& other) { return other.work <= work; });
    if (is_largest || sample.seconds > 2 * overhead()) remember(samples_, sample);
}

double ThroughputEstimate::overhead() const {
    const double estimate = overheads_.empty() ? prior_.overhead : believed(overheads_, never);
    return quickest_ ? std::min(estimate, quickest_->seconds) : estimate;
}

double ThroughputEstimate::slope_of(const Sample& sample) const {
    return std::max(sample.seconds - overhead(), sample.seconds / 10) / sample.work;
}

Line ThroughputEstimate::line(double scale) const {
    std::vector<double> slopes;
    slopes.reserve(samples_.size());
    for (const Sample& sample : samples_) slopes.push_back(slope_of(sample));
    return {overhead(), believed(slopes, prior_.slope * scale)};
}

std::optional<double> ThroughputEstimate::latest_slope() const {
    return samples_.empty() ? std::nullopt : std::optional(slope_of(samples_.back()));
}

}  // namespace muster::schedule
