#pragma once

#include <chrono>
#include <cstdint>

#include "muster/model.hpp"

namespace muster::cli {

/// A line on stderr that follows a long run, if that is a terminal. It is wiped in the end.
class Progress {
public:
    Progress() = default;
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void show(std::int64_t done, std::int64_t total, const RunReport& report);

private:
    using Clock = std::chrono::steady_clock;

    Clock::time_point start_ = Clock::now();
    Clock::time_point next_ = start_ + std::chrono::milliseconds(300);  // a short run shows nothing
    bool is_shown_ = false;
};

}  // namespace muster::cli
