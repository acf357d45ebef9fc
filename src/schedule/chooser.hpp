#pragma once

// Which devices a request goes to. Nothing here reads a clock or touches a device.

#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/integers.hpp"
#include "hal/device_info.hpp"
#include "schedule/throughput.hpp"

namespace muster::schedule {

struct Candidate {
    const hal::DeviceInfo* info = nullptr;
    bool is_host = false;
    double seconds = 0;  ///< predicted for the whole request, alone
    Line line;           ///< of a chunk, by its items
    double startup = 0;  ///< seconds more that its first request takes
    bool holds_the_data = false;
};

/// The candidate of the least time, with the accelerators that are as good. The host wins a tie, and one that holds the
/// data has no equal.
std::vector<size_t> equally_best(std::span<const Candidate> candidates);

struct Request {
    std::vector<Candidate> candidates;
    int64_t items = 1;
    double work = 1;  ///< requests of about equal work are expected to take equally long
    bool may_split = false;
    bool is_named = false;  ///< the caller asked for these very devices
};

struct Choice {
    std::vector<size_t> candidates;
    bool is_guaranteed = false;  ///< each is to get a share, even if that makes nothing sooner
    std::string route;           ///< the key of the one device; empty for several
};

/// Chooses for one model, and corrects its predictions by how long earlier choices took. Not for concurrent use.
class Chooser {
public:
    Choice choose(const Request& request);
    void observe(const Choice& choice, double work, double seconds);

private:
    struct Route {
        std::vector<double> samples;  // the latest, in seconds per unit of work
        double last_taken = 0;        // on its size's clock
        double quickest = HUGE_VAL;   // of all its samples
        int retrials = 0;             // since it was last quicker than the others

        double belief(double prior) const;
    };

    /// The requests of about one amount of work.
    struct Size {
        std::map<std::string, Route> routes;
        double spent = 0;
        int64_t requests = 0;

        double quickest_other_than(const Route& route) const;
        double expected(const std::string& route, double work, double predicted);
    };

    Size& size_of(double work);
    bool pays_to_start(const Request& request, const Choice& choice, double saving);

    std::map<int, Size> sizes_;
    std::uint64_t turns_ = 0;  // taken among equals
    double forgone_ = 0;       // seconds that accelerators would have saved by now, had they been started
};

}  // namespace muster::schedule
