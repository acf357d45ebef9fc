#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/json_output.hpp"
#include "cli/overwriting.hpp"
#include "muster/trace.hpp"
#include "sys/output_file.hpp"

namespace muster::cli {
namespace {

using Totals = std::vector<TraceSummary::Total>;

double to_nanosecond(double microseconds) { return std::round(microseconds * 1000) / 1000; }
std::string microseconds_in_words(double microseconds) { return duration_in_words(microseconds / 1e6); }

std::string share(double part, double whole) { return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-"; }

Json totals_as_json(const Totals& totals) {
    Json list = Json::array();
    for (const auto& [name, count, time, flops] : totals) {
        list.push_back({{"name", name}, {"count", count}, {"total_us", to_nanosecond(time)}});
    }
    return list;
}

void print_as_json(const TraceSummary& summary) {
    std::vector<std::string> path;
    path.reserve(summary.critical_path.size());
    for (const auto& span : summary.critical_path) path.push_back(span.name);
    Json devices = Json::array();
    for (const auto& [key, busy, idle] : summary.devices) {
        devices.push_back({{"key", key}, {"busy_us", to_nanosecond(busy)}, {"idle_us", to_nanosecond(idle)}});
    }
    print_json({{"critical_path", path},
                {"critical_path_us", to_nanosecond(summary.critical_time)},
                {"ops", totals_as_json(summary.ops)},
                {"nodes", totals_as_json(summary.nodes)},
                {"devices", devices},
                {"dropped_events", summary.dropped},
                {"notes", summary.notes}});
}

// Names come last in each table, because they can be long.
void print_totals(const char* kind, const Totals& totals) {
    constexpr size_t most_rows = 12;
    double whole = 0;
    for (const auto& total : totals) whole += total.time;
    Table table{{"time", "share", "calls", kind}};
    for (size_t i = 0; i < std::min(totals.size(), most_rows); ++i) {
        const auto& [name, count, time, flops] = totals[i];
        table.push_back({microseconds_in_words(time), share(time, whole), std::to_string(count), name});
    }
    if (totals.size() > most_rows) table.push_back({"", "", "", fmt::format("and {} more", totals.size() - most_rows)});
    print(table);
    print("\n");
}

void print_as_tables(const TraceSummary& summary) {
    if (summary.nodes.empty()) return print("The trace has no spans.\n");
    print_totals("op", summary.ops);
    print_totals("node", summary.nodes);
    Table devices{{"busy", "idle", "idle share", "device"}};
    for (const auto& [key, busy, idle] : summary.devices) {
        devices.push_back({microseconds_in_words(busy), microseconds_in_words(idle), share(idle, busy + idle), key});
    }
    print(devices);

    constexpr size_t most_steps = 100;
    const Totals& path = summary.critical_path;
    print(fmt::format("\ncritical path: {} in {} span{}\n", microseconds_in_words(summary.critical_time), path.size(),
                      path.size() == 1 ? "" : "s"));
    Table steps;
    for (size_t i = 0; i < std::min(path.size(), most_steps); ++i) {
        const TraceSummary::Total& span = path[i];
        steps.push_back({microseconds_in_words(span.time), share(span.time, summary.critical_time), span.name});
    }
    if (path.size() > most_steps) steps.push_back({"", "", fmt::format("and {} more", path.size() - most_steps)});
    print(steps);
}

}  // namespace

ExitStatus trace_command(const TraceOptions& options) {
    if (options.svg) {
        refuse_to_overwrite("--svg", *options.svg, {options.file});
        refuse_to_overwrite_other("--svg", *options.svg, {"SVG drawing", ".svg", "<svg"});
    }
    const Trace trace(options.file);
    const TraceSummary& summary = trace.summary();
    if (options.svg) {
        OutputFile drawing(*options.svg);
        delivering(*options.svg, [&] {
            drawing.write(trace.svg());
            drawing.commit();
        });
    }
    for (const std::string& note : summary.notes) tell("note", note);
    if (summary.dropped > 0)
        tell("warning", fmt::format("{} events were dropped while it was recorded", summary.dropped));
    options.json ? print_as_json(summary) : print_as_tables(summary);
    return ExitStatus::done;
}

}  // namespace muster::cli
