#pragma once

#include <optional>
#include <vector>

namespace muster::schedule {

/// How long a chunk takes: a part that every chunk pays, and a part that grows with its work.
struct Line {
    double overhead = 0;  ///< seconds
    double slope = 1;     ///< seconds per unit of work

    double seconds(double work) const { return overhead + slope * work; }
};

/// The time by which workers that start after their overheads can have done this much work between them.
double finishing_time(std::vector<Line> workers, double work);

/// The time to expect after these samples, of which there may be three. A quick one is believed at once, and a slow one
/// only when another confirms it, so that one stall changes nothing.
double believed(const std::vector<double>& samples, double prior);

/// Adds a sample, and keeps the latest three.
template <class T>
void remember(std::vector<T>& samples, const T& sample) {
    if (samples.size() == 3) samples.erase(samples.begin());
    samples.push_back(sample);
}

/// One worker's speed: what was expected of it, corrected by the chunks that it has finished.
class ThroughputEstimate {
public:
    ThroughputEstimate() = default;
    explicit ThroughputEstimate(Line prior) : prior_(prior) {}

    /// `ran_alone` says that no other chunk hid or lengthened this one's overhead.
    void observe(double work, double seconds, bool ran_alone);

    /// `scale` multiplies the prior's slope, for priors that are known only relative to each other.
    Line line(double scale = 1) const;

    /// The slope of the last chunk alone, which may have been a stall.
    std::optional<double> latest_slope() const;

    const Line& prior() const { return prior_; }

    /// The most work that it has done in one chunk.
    double largest_work() const { return largest_work_; }

private:
    struct Sample {
        double work;
        double seconds;
    };

    double overhead() const;
    double slope_of(const Sample& sample) const;

    Line prior_;
    std::optional<Sample> quickest_;  // of those that ran alone
    std::vector<double> overheads_;
    std::vector<Sample> samples_;
    double largest_work_ = 0;
};

}  // namespace muster::schedule
