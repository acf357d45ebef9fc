#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace muster::pool {

struct SweepReport {
    struct Device {
        std::string key;
        std::optional<std::uint64_t> bytes_used;
        std::optional<std::string> error;
    };

    std::uint64_t number = 0;
    std::chrono::system_clock::time_point when;
    std::chrono::duration<double> duration{};
    std::optional<std::chrono::duration<double>> since_previous;
    std::vector<Device> devices;
};

/// One line for the log.
std::string to_string(const SweepReport& sweep);

}  // namespace muster::pool
