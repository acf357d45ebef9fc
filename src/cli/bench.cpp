#include <algorithm>
#include <chrono>
#include <filesystem>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "cli/commands.hpp"
#include "cli/input_names.hpp"
#include "cli/json_output.hpp"
#include "sys/host.hpp"

namespace muster::cli {
namespace {

template <class Work>
double seconds_for(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Measurement {
    double first_result = 0;    ///< seconds for loading, planning and the first run
    std::vector<double> times;  ///< of the later runs, in ascending order
    std::optional<std::uint64_t> peak_memory;

    double median() const { return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2; }
};

/// Runs for about two seconds, but at least 5 and at most 1,000 times.
std::vector<double> time_runs(const Model& model, const NamedTensors& inputs) {
    std::vector<double> times;
    double total = 0;
    while (times.size() < 5 || (total < 2 && times.size() < 1000)) {
        total += times.emplace_back(seconds_for([&] { model.run(inputs); }));
    }
    std::ranges::sort(times);
    return times;
}

void print_as_json(const Measurement& measured, const NamedTensors& inputs, const RunReport& last) {
    Json devices = Json::array();
    for (const auto& share : last.devices) devices.push_back({{"key", share.key}, {"items", share.items}});
    Json shapes = Json::object();
    for (const auto& [name, tensor] : inputs) shapes[name] = Ints(tensor.shape().begin(), tensor.shape().end());
    print_json({{"median_ms", measured.median() * 1e3},
                {"first_result_ms", measured.first_result * 1e3},
                {"peak_memory_bytes", or_null(measured.peak_memory)},
                {"min_ms", measured.times.front() * 1e3},
                {"max_ms", measured.times.back() * 1e3},
                {"runs", measured.times.size()},
                {"shapes", shapes},
                {"devices", devices}});
}

void print_as_table(const Measurement& measured, const NamedTensors& inputs, const RunReport& last) {
    Table table;
    for (const auto& [name, tensor] : inputs) {
        table.push_back({"input", fmt::format("{} {}{}", name, tensor.dtype(), tensor.shape())});
    }
    table.push_back({"median", fmt::format("{} ({} to {} in {} runs)", duration_in_words(measured.median()),
                                           duration_in_words(measured.times.front()),
                                           duration_in_words(measured.times.back()), measured.times.size())});
    table.push_back({"first result", duration_in_words(measured.first_result)});
    table.push_back({"peak memory", measured.peak_memory ? bytes_in_words(*measured.peak_memory) : "unknown"});
    for (const auto& share : last.devices) {
        table.push_back({"device", fmt::format("{}: {} of the rows", share.key, share.items)});
    }
    print(table);
}

}  // namespace

ExitStatus bench_command(const BenchOptions& options) {
    std::shared_ptr<const Model> model;
    Measurement measured;
    measured.first_result = seconds_for(
        [&] { model = std::make_shared<Model>(std::filesystem::path(options.model), options.model_options); });
    const NamedTensors inputs = make_up_inputs(model->inputs(), options.shapes);
    measured.first_result += seconds_for([&] { model->run(inputs); });
    measured.times = time_runs(*model, inputs);
    measured.peak_memory = peak_resident_bytes();

    const RunReport report = model->report().value_or(RunReport{});
    for (const std::string& note : report.notes) tell("note", note);
    if (options.json) {
        print_as_json(measured, inputs, report);
    } else {
        print_as_table(measured, inputs, report);
    }
    return ExitStatus::done;
}

}  // namespace muster::cli
