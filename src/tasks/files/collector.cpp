#include "tasks/files/collector.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "muster/ops.hpp"
#include "tasks/files/feeds.hpp"

namespace muster::tasks {
namespace {

void add_new(const std::vector<std::string>& notes, std::vector<std::string>& all) {
    for (const std::string& note : notes) {
        if (std::ranges::count(all, note) == 0) all.push_back(note);
    }
}

Tensor joined(const std::vector<Tensor>& parts) { return parts.size() == 1 ? parts.front() : ops::cat(parts); }

}  // namespace

Collector::Collector(const Model& model, const FileOptions& options, const StopOptions& stop, const Take& take,
                     bool one_axis_is_rows)
    : model_(model), options_(options), stop_(stop), take_(take), one_axis_is_rows_(one_axis_is_rows) {}

void Collector::run(const NamedTensors& inputs, int64_t rows, int64_t filler, const Position& position) {
    NamedTensors outputs = run_and_report(inputs, filler);
    for (auto& [name, output] : outputs) {
        if (output.shape().empty() || output.shape()[0] != rows) {
            require(rows == 1, "output '{}' is {} for a batch of {}, so its rows cannot be told apart; try {} 1", name,
                    output.shape(), rows, spelled(options_, "batch_size"));
            output = ops::unsqueeze(output, 0);
        } else if (filler > 0) {
            output = ops::narrow(output, 0, 0, rows - filler);
        }
    }
    add(inputs, outputs, position);
}

void Collector::run_whole(const NamedTensors& inputs) { add(inputs, run_and_report(inputs, 0), {"", 1, 1}); }

void Collector::note(const std::vector<std::string>& notes) { add_new(notes, results_.report.notes); }

void Collector::skip(const std::string& path, std::string reason) {
    results_.report.skipped.push_back(path);
    results_.skip_reasons.push_back(std::move(reason));
}

void Collector::add(const NamedTensors& inputs, const NamedTensors& outputs, const Position& position) {
    for (const auto& [name, part] : outputs) {
        if (!take_) kept_[name].push_back(part);
        const auto [entry, is_first] = joined_.try_emplace(name, part.dtype(), part.shape());
        if (is_first) continue;
        auto& [dtype, shape] = entry->second;
        require(part.dtype() == dtype && part.shape().sub(1, part.shape().rank()) == shape.sub(1, shape.rank()),
                "output '{}' is {} for {} but was {} before it, so they cannot be joined; run them separately", name,
                part.shape(), position.origin, shape);
        shape[0] += part.shape()[0];
    }
    if (take_) take_({outputs, position.done, position.total, results_.report, inputs});
    if (!options_.top && options_.labels.empty()) return;

    Ranking& ranking = results_.ranking ? *results_.ranking : results_.ranking.emplace(start_ranking(outputs));
    const Tensor scores = as_scores(outputs.at(ranking.output));
    scores.shape().rank() == 1 ? classes_.push_back(scores) : add_guesses(ranking, scores);
}

Tensor Collector::as_scores(const Tensor& output) const {
    return one_axis_is_rows_ && output.shape().rank() == 1 ? ops::unsqueeze(output, 1) : output;
}

Ranking Collector::start_ranking(const NamedTensors& outputs) const {
    for (const ValueInfo& output : model_.outputs()) {
        if (class_count(as_scores(outputs.at(output.name))) > 0) return {output.name, model_.score_kind(output.name)};
    }
    const auto& [name, tensor] = *outputs.begin();
    fail(ErrorCode::invalid_argument, "{} needs an output of floats [rows, classes], but '{}' is {}{}",
         spelled(options_, "top"), name, tensor.dtype(), tensor.shape());
}

void Collector::add_guesses(Ranking& ranking, const Tensor& scores) const try {
    for (auto& row : rank(scores, options_.top.value_or(5), ranking.kind, options_.labels))
        ranking.rows.push_back(std::move(row));
} catch (const Error& error) {
    rethrow_with(fmt::format("cannot rank output '{}':", ranking.output), error);
}

FileResults Collector::finish() && {
    if (results_.ranking && !classes_.empty()) add_guesses(*results_.ranking, joined(classes_));
    for (auto& [name, parts] : kept_) results_.outputs[name] = joined(std::exchange(parts, {}));
    return std::move(results_);
}

NamedTensors Collector::run_and_report(const NamedTensors& inputs, int64_t filler) {
    RunOptions options{.cancel = stop_.cancel, .should_stop = stop_.should_stop};
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    if (stop_.timeout) options.timeout = std::max(*stop_.timeout - elapsed.count(), 0.0);
    NamedTensors outputs = model_.run(inputs, options);
    for (const auto& [name, output] : outputs) require(output.defined(), "output '{}' is an empty optional", name);
    RunReport& report = results_.report;
    RunReport last = model_.report().value_or(RunReport{});
    if (!last.devices.empty()) last.devices.back().items -= std::min(filler, last.devices.back().items);

    report.seconds += last.seconds;
    for (const RunReport::DeviceShare& share : last.devices) {
        const auto known = std::ranges::find(report.devices, share.key, &RunReport::DeviceShare::key);
        if (known == report.devices.end()) {
            report.devices.push_back(share);
        } else {
            known->items += share.items;
            known->seconds += share.seconds;
        }
    }
    note(last.notes);
    add_new(last.remarks, report.remarks);
    return outputs;
}

}  // namespace muster::tasks
