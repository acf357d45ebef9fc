#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "schedule/job.hpp"

namespace muster::schedule {

struct Chunk {
    size_t device = 0;
    Range items;
};

/// Decides who does which items of a job, and what follows a failure. It has no thread, lock or clock of its own:
/// `now` is in seconds from any fixed time. After each call that changes something, and now and then, call `invite`.
class Dispatcher {
public:
    explicit Dispatcher(Job job);

    const Job& job() const { return job_; }

    /// The devices that have use for another worker, once for each. An invitation ends with `take` or `refuse`.
    std::vector<size_t> invite(double now);

    /// Nothing if the others have come to be sooner, or the job is over. A chunk ends with `finish` or `fail`.
    std::optional<Chunk> take(size_t device, double now);
    void refuse(size_t device, const std::exception_ptr& error);

    void finish(const Chunk& chunk, double now);
    void fail(const Chunk& chunk, Failure failure, const std::exception_ptr& error, double now);

    /// Fails the job, unless it has failed already.
    void abort(const std::exception_ptr& error) noexcept;

    /// Whether nothing is in flight, and nothing more will be.
    bool is_over() const { return flights_.empty() && !has_work(); }
    Outcome outcome() const;

private:
    struct Member {
        Share share;
        Role role = Role::optional;
        std::vector<double> last_finish;  // of each worker
        std::deque<double> invitations;   // when each was made
        int in_flight = 0;
        int most_in_flight = 1;
        double busy_since = 0;
        int remedies = 0;  // tried so far; the failure of a chunk that began before the last one is no news
        bool has_trimmed = false;
        bool has_retried = false;

        bool is_active() const { return !share.is_retired && role != Role::standby; }
    };

    struct Flight {
        Chunk chunk;
        size_t worker;
        double started;
        int remedies;
    };

    /// When a worker could deliver more items, counted from now.
    struct Forecast {
        size_t device;
        size_t worker;
        Line line;
        bool has_room;
    };

    struct Offer {
        size_t worker = 0;
        int64_t items = 0;
    };

    bool has_work() const;
    int depth_of(size_t device) const;
    double prior_scale() const;
    Forecast forecast(size_t device, size_t worker, Line line, double now) const;
    std::vector<Forecast> forecasts(size_t asking, double now) const;
    Offer offer(size_t device, double now) const;
    int64_t chunk_size(size_t device, double share, double slope) const;

    Flight land(const Chunk& chunk, double now);
    void put_back(Range items);
    void relieve_memory(const Chunk& chunk, const std::exception_ptr& error);
    void retire(size_t device, const std::exception_ptr& error);

    Job job_;
    std::vector<Member> members_;
    std::vector<Flight> flights_;         // oldest first
    std::map<int64_t, int64_t> waiting_;  // the end of each range, by its beginning
    int64_t waiting_count_;
    std::vector<std::string> notes_;
    std::exception_ptr fatal_;
    std::exception_ptr last_cause_;
};

}  // namespace muster::schedule
