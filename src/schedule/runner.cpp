#include "schedule/runner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/key.hpp"
#include "muster/model.hpp"
#include "schedule/rates.hpp"
#include "schedule/replicas.hpp"

namespace muster::schedule {
namespace {

/// As many as an executable keeps plans.
constexpr CacheCapacity cached_analyses{.entries = 128, .bytes = 32 << 20};

/// What a proof of rows keeps for a node.
constexpr size_t proof_bytes_per_node = 256;

/// Choosing takes some microseconds. Once the host has been chosen for a short run, the choice stands for this long.
constexpr double standing_seconds = 10e-3;

std::vector<op::Type> types_of(const Tensors& tensors) {
    std::vector<op::Type> types;
    types.reserve(tensors.size());
    for (const StridedTensor& tensor : tensors) types.push_back({tensor.dtype, tensor.shape()});
    return types;
}

std::string unneeded(const std::string& key) { return key + " went unused: it would not have made this run sooner"; }

}  // namespace

Runner::Runner(const std::shared_ptr<const ir::Function>& function, const std::vector<runtime::Device*>& devices,
               bool is_named, const op::PlanOptions& options, Calibrations& calibrations)
    : replicas_(function, devices, is_named, options, calibrations),
      has_only_the_host_(devices.size() == 1 && is_the_host(*devices.front())),
      analyses_(cached_analyses) {}

bool Runner::is_plain(const std::optional<Rows>& rows) const {
    return has_only_the_host_ && !host_has_run_out_ && !(rows && rows->is_resized());
}

std::shared_ptr<const Analysis> Runner::analyse(std::vector<op::Type> inputs, const std::optional<Rows>& rows) {
    // The rows follow from the shapes.
    Key key;
    for (const op::Type& input : inputs) key << input.dtype << input.shape;
    if (auto analysis = analyses_.find(key.bytes())) return analysis;
    auto analysis = std::make_shared<const Analysis>(function(), std::move(inputs), rows);
    analyses_.insert(key.bytes(), analysis, function().nodes.size() * proof_bytes_per_node);
    return analysis;
}

std::string Runner::obstacle(std::vector<op::Type> inputs, const Rows& rows) {
    return analyse(std::move(inputs), rows)->obstacle().reason;
}

std::optional<Tensors> Runner::try_on_the_host(const Tensors& inputs, const std::optional<Rows>& rows,
                                               RunReport& report, const Delivery& delivery) {
    try {
        const Stopwatch clock;
        Tensors outputs = replicas_.replica(0).run(inputs, {delivery.destinations});
        report.devices.push_back({replicas_.replica(0).device().info().key, row_count(inputs, rows), clock.seconds()});
        for (size_t other = 1; other < replicas_.size(); ++other) {
            report.remarks.push_back(unneeded(replicas_.replica(other).device().info().key));
        }
        return outputs;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::out_of_memory) throw;
        host_has_run_out_ = true;
        report.notes.push_back(fmt::format("the whole batch did not fit: {}", error.what()));
        return std::nullopt;
    }
}

Tensors Runner::run(const Tensors& inputs, const std::optional<Rows>& rows, RunReport& report,
                    const Delivery& delivery) {
    if (is_plain(rows)) {
        if (auto outputs = try_on_the_host(inputs, rows, report, delivery)) return std::move(*outputs);
    }
    const auto analysis = analyse(types_of(inputs), rows);
    const bool is_on_the_host =
        std::ranges::all_of(inputs, [](const auto& input) { return is_the_host(input.device()); });
    if (is_on_the_host && analysis->runs_on_the_host > 0 && analysis->runs_on_the_host-- > 0) {
        if (auto outputs = try_on_the_host(inputs, rows, report, delivery)) return std::move(*outputs);
    }

    std::vector<std::string> notes;
    Placement placement = replicas_.place(*analysis, &inputs, notes);
    const Stopwatch clock;
    Tensors outputs = carry_out(placement, replicas_, *analysis, inputs, delivery, notes);
    const double seconds = clock.seconds();
    replicas_.learn(*analysis, placement, seconds);

    for (const Assignment& assignment : placement.assignments) {
        if (assignment.has_worked)
            report.devices.push_back({assignment.participant.key, assignment.rows, assignment.seconds});
        if (!assignment.has_worked && !assignment.is_retired)
            report.remarks.push_back(unneeded(assignment.participant.key));
    }
    const Assignment& first = placement.assignments[placement.choice.candidates.front()];
    const bool ran_plainly = !placement.is_split() && first.member == 0 && first.candidate.is_host && notes.empty() &&
                             first.participant.capacity >= analysis->items() && !(rows && rows->is_resized());
    if (ran_plainly && is_on_the_host) {
        analysis->runs_on_the_host = static_cast<int>(std::min(standing_seconds / seconds, 64.0));
    }
    report.notes.insert(report.notes.end(), notes.begin(), notes.end());
    return outputs;
}

void Runner::warm(const std::vector<op::Type>& inputs, const std::optional<Rows>& rows) {
    if (is_plain(rows)) return replicas_.replica(0).prepare(inputs);
    const auto analysis = analyse(inputs, rows);
    std::vector<std::string> notes;
    const Placement placement = replicas_.place(*analysis, nullptr, notes);
    for (const size_t index : placement.choice.candidates) {
        const Assignment& assignment = placement.assignments[index];
        // The sizes of chunks are not known yet, but plans of any size share weights and most kernels.
        const bool is_whole = !placement.is_split() && assignment.participant.capacity >= analysis->items();
        const bool is_cut = !is_whole && analysis->items() > 1 && !analysis->obstacle();
        try {
            replicas_.replica(assignment.member)
                .prepare(analysis->inputs_for(is_cut ? analysis->run_size(1) : analysis->items()));
            replicas_.note_prepared(assignment.member);
        } catch (const Error& error) {
            // A run will turn to another device, and say so.
            if (error.code() == ErrorCode::cancelled || placement.assignments.size() == 1 ||
                assignment.candidate.is_host || error.code() == ErrorCode::invalid_argument)
                throw;
        }
    }
}

}  // namespace muster::schedule
