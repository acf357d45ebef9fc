#include "cli/collector.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "cli/rows.hpp"

namespace muster::cli {
namespace {

void add_new(const std::vector<std::string>& notes, std::vector<std::string>& all) {
    for (const std::string& note : notes) {
        if (std::ranges::count(all, note) == 0) all.push_back(note);
    }
}

}  // namespace

void Collector::run(const NamedTensors& inputs, int64_t rows, int64_t filler, const std::string& origin) {
    NamedTensors outputs = run_and_report(inputs, filler);
    for (auto& [name, output] : outputs) {
        if (!output.shape().empty() && output.shape()[0] == rows) {
            output = rows_of(output, {0, rows - filler});
        } else {
            require(rows == 1,
                    "output '{}' is {} for a batch of {}, so its rows cannot be told apart; try --batch-size 1", name,
                    output.shape(), rows);
            output = as_one_row(output);
        }
    }
    outputs_.add(outputs, origin);
}

void Collector::run_whole(const NamedTensors& inputs) { outputs_.add(run_and_report(inputs, 0), ""); }

void Collector::note(const std::vector<std::string>& notes) { add_new(notes, report_.notes); }

NamedTensors Collector::run_and_report(const NamedTensors& inputs, int64_t filler) {
    NamedTensors outputs = model_.run(inputs);
    RunReport last = model_.report().value_or(RunReport{});
    if (!last.devices.empty()) last.devices.back().items -= std::min(filler, last.devices.back().items);

    report_.seconds += last.seconds;
    for (const RunReport::DeviceShare& share : last.devices) {
        const auto known = std::ranges::find(report_.devices, share.key, &RunReport::DeviceShare::key);
        if (known == report_.devices.end()) {
            report_.devices.push_back(share);
        } else {
            known->items += share.items;
            known->seconds += share.seconds;
        }
    }
    note(last.notes);
    add_new(last.remarks, report_.remarks);
    return outputs;
}

}  // namespace muster::cli
