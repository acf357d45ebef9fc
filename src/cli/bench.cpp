#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>

#include "base/error.hpp"
#include "base/integers.hpp"
#include "cli/commands.hpp"
#include "cli/input_files.hpp"
#include "cli/input_names.hpp"
#include "cli/json_output.hpp"
#include "cli/node_times.hpp"
#include "sys/host.hpp"
#include "sys/output_file.hpp"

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
    std::vector<NodeTime> nodes;

    /// Interpolated, as NumPy's.
    double percentile(double percent) const {
        const double rank = percent / 100 * static_cast<double>(times.size() - 1);
        const auto below = static_cast<size_t>(rank);
        return std::lerp(times[below], times[std::min(below + 1, times.size() - 1)], rank - static_cast<double>(below));
    }
    double median() const { return percentile(50); }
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

/// Runs the first batch that the files make, and returns its inputs.
NamedTensors run_first_batch(const Model& model, const BenchOptions& options) {
    struct Enough : std::exception {};
    NamedTensors first;
    try {
        for_each_batch(model, options, [&](const NamedTensors& inputs) {
            first = inputs;
            throw Enough();
        });
    } catch (const Enough&) {
        return first;
    }
    fail(ErrorCode::invalid_argument, "the files hold no rows");
}

Json nodes_as_json(const std::vector<NodeTime>& nodes) {
    Json list = Json::array();
    for (const auto& [name, seconds, gflops, share_of_peak] : nodes) {
        list.push_back({{"name", name},
                        {"ms", seconds * 1e3},
                        {"gflops", or_null(gflops)},
                        {"share_of_peak", or_null(share_of_peak)}});
    }
    return list;
}

void print_nodes(const std::vector<NodeTime>& nodes) {
    constexpr size_t most_rows = 12;
    double whole = 0;
    for (const NodeTime& node : nodes) whole += node.seconds;
    if (whole == 0) return;
    Table table{{"time", "share", "GFLOP/s", "of peak", "node"}};
    for (const auto& [name, seconds, gflops, share_of_peak] :
         std::span(nodes).first(std::min(nodes.size(), most_rows))) {
        table.push_back({duration_in_words(seconds), fmt::format("{:.1f}%", 100 * seconds / whole),
                         gflops ? fmt::format("{:.1f}", *gflops) : "-",
                         share_of_peak ? fmt::format("{:.0f}%", 100 * *share_of_peak) : "-", name});
    }
    if (nodes.size() > most_rows)
        table.push_back({"", "", "", "", fmt::format("and {} more", nodes.size() - most_rows)});
    print("\n");
    print(table);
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
                {"p90_ms", measured.percentile(90) * 1e3},
                {"p99_ms", measured.percentile(99) * 1e3},
                {"max_ms", measured.times.back() * 1e3},
                {"runs", measured.times.size()},
                {"shapes", shapes},
                {"devices", devices},
                {"nodes", nodes_as_json(measured.nodes)}});
}

void print_as_table(const Measurement& measured, const NamedTensors& inputs, const RunReport& last) {
    Table table;
    for (const auto& [name, tensor] : inputs) {
        table.push_back({"input", fmt::format("{} {}{}", name, tensor.dtype(), tensor.shape())});
    }
    table.push_back({"median", fmt::format("{} ({} to {} in {} runs)", duration_in_words(measured.median()),
                                           duration_in_words(measured.times.front()),
                                           duration_in_words(measured.times.back()), measured.times.size())});
    table.push_back({"percentiles", fmt::format("90th {}, 99th {}", duration_in_words(measured.percentile(90)),
                                                duration_in_words(measured.percentile(99)))});
    table.push_back({"first result", duration_in_words(measured.first_result)});
    table.push_back({"peak memory", measured.peak_memory ? bytes_in_words(*measured.peak_memory) : "unknown"});
    for (const auto& share : last.devices) {
        table.push_back({"device", fmt::format("{}: {} of the rows", share.key, share.items)});
    }
    print(table);
    print_nodes(measured.nodes);
}

}  // namespace

ExitStatus bench_command(const BenchOptions& options) {
    if (options.trace) {
        check_trace_path(*options.trace, options);
        const OutputFile trial(*options.trace);
    }
    std::shared_ptr<const Model> model;
    Measurement measured;
    measured.first_result = seconds_for(
        [&] { model = std::make_shared<Model>(std::filesystem::path(options.model), options.model_options); });
    NamedTensors inputs;
    if (options.has_files()) {
        measured.first_result += seconds_for([&] { inputs = run_first_batch(*model, options); });
    } else {
        inputs = make_up_inputs(model->inputs(), options.shapes);
        measured.first_result += seconds_for([&] { model->run(inputs); });
    }
    measured.times = time_runs(*model, inputs);
    measured.peak_memory = peak_resident_bytes();

    const RunReport report = model->report().value_or(RunReport{});
    const auto traced_runs = static_cast<int>(std::clamp(0.5 / measured.median(), 1.0, 10.0));
    measured.nodes = time_nodes(*model, inputs, traced_runs, options.trace);
    for (const std::string& note : report.notes) tell("note", note);
    if (options.trace) tell("wrote", *options.trace);
    if (options.json) {
        print_as_json(measured, inputs, report);
    } else {
        print_as_table(measured, inputs, report);
    }
    return ExitStatus::done;
}

}  // namespace muster::cli
