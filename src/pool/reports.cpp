#include "pool/reports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "muster/pool.hpp"

namespace muster {
namespace {

std::string gibibytes(std::optional<std::uint64_t> bytes) {
    if (!bytes) return "n/a";
    std::string text = fmt::format("{:.1f}", static_cast<double>(*bytes) / (1 << 30));
    if (text.ends_with(".0")) text.resize(text.size() - 2);
    return text + "G";
}

std::string utc(std::chrono::system_clock::time_point when) {
    using namespace std::chrono;
    const sys_days midnight = floor<days>(when);
    const year_month_day date(midnight);
    const hh_mm_ss time(floor<seconds>(when - midnight));
    return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}Z", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), time.hours().count(),
                       time.minutes().count(), time.seconds().count());
}

template <class T>
std::string or_dash(const std::optional<T>& number) {
    return number ? std::to_string(*number) : "-";
}

}  // namespace

std::string pool::to_string(const SweepReport& sweep) {
    std::string line =
        fmt::format("sweep {} at {} took {:.3f} s", sweep.number, utc(sweep.when), sweep.duration.count());
    if (sweep.since_previous) line += fmt::format(", {:.3f} s after the last", sweep.since_previous->count());
    const char* separator = "; memory used: ";
    for (const SweepReport::Device& device : sweep.devices) {
        line += fmt::format("{}{} {}", separator, device.key, gibibytes(device.bytes_used));
        if (device.error) line += fmt::format(" (trimming failed: {})", *device.error);
        separator = ", ";
    }
    return line;
}

std::string to_string(const PoolSnapshot& snapshot) {
    using Row = std::array<std::string, 8>;
    std::vector<Row> rows = {{"key", "type", "index", "workers", "in flight", "completed", "threshold", "until trim"}};
    int workers = 0;
    for (const PoolSnapshot::Key& key : snapshot.keys) {
        workers += key.workers;
        rows.push_back({key.key, key.type, or_dash(key.index), std::to_string(key.workers),
                        std::to_string(key.in_flight), std::to_string(key.completed),
                        key.until_trim ? std::to_string(snapshot.threshold) : "-", or_dash(key.until_trim)});
    }
    rows.push_back({"total", "", "", std::to_string(workers), std::to_string(snapshot.in_flight),
                    std::to_string(snapshot.completed)});

    std::array<size_t, 8> widths{};
    for (const Row& row : rows) {
        for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string table;
    for (const Row& row : rows) {
        table += fmt::format("{:<{}}  {:<{}}", row[0], widths[0], row[1], widths[1]);
        for (size_t i = 2; i < row.size(); ++i) table += fmt::format("  {:>{}}", row[i], widths[i]);
        table.erase(table.find_last_not_of(' ') + 1);
        table += '\n';
    }
    std::string pending;
    for (const std::string& key : snapshot.pending) pending += (pending.empty() ? "" : ", ") + key;
    return table + fmt::format("passes: {}; pending: {}", snapshot.passes, pending.empty() ? "none" : pending);
}

}  // namespace muster
