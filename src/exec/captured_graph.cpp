#include "exec/captured_graph.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "exec/eager.hpp"

namespace muster::exec {

op::Values CapturedCall::operator()(op::Builder& builder, std::span<const op::Value> inputs) const {
    op::Values results = op->lower(builder, inputs, attributes);
    require(results.size() == outputs, "gives {} tensors for this shape, and gave {} in capture", results.size(),
            outputs);
    return results;
}

CapturedGraph::CapturedGraph(Captured recorded, Inputs examples)
    : captured(std::move(recorded)),
      executable_(captured.function, *captured.device, eager_options()),
      first_(executable_.plan(inputs_for(examples))) {
    if (!first_ || first_->segment.end < captured.function->nodes.size())
        fail(ErrorCode::unsupported, "a result's shape depends on an input's data");
}

std::vector<StridedTensor> CapturedGraph::inputs_for(Inputs arguments) const {
    std::vector<StridedTensor> inputs;
    inputs.reserve(captured.function->inputs.size());
    for (const StridedTensor* argument : arguments) inputs.push_back(*argument);
    inputs.insert(inputs.end(), captured.held.begin(), captured.held.end());
    return inputs;
}

void CapturedGraph::check(Inputs arguments) const {
    const size_t count = captured.arguments.size();
    require(arguments.size() == count, "the graph takes {} tensor{}, not {}", count, count == 1 ? "" : "s",
            arguments.size());
    for (size_t i = 0; i < count; ++i) {
        const StridedTensor& given = *arguments[i];
        const auto& [dtype, shape] = captured.arguments[i];
        require(&given.device() == captured.device, "input {} is on {}, but the graph was captured on {}", i,
                given.device().info().key, captured.device->info().key);
        require(given.dtype == dtype && given.shape().rank() == shape.rank(),
                "input {} is {}{}, but the graph was captured for {}{}", i, given.dtype, given.shape(), dtype, shape);
        if (given.shape() == shape || captured.why_sizes_are_fixed == nullptr) continue;
        fail(ErrorCode::invalid_argument,
             "input {} has shape {}, but the graph holds only for {}, because its function {}; capture it again", i,
             given.shape(), shape, captured.why_sizes_are_fixed);
    }
}

/// The function saw arguments that shared memory with nothing, and what it computed from them counts on that.
void CapturedGraph::check_writes(const std::vector<StridedTensor>& inputs) const {
    const size_t arguments = captured.arguments.size();
    for (const size_t written : captured.written) {
        const StridedTensor& target = inputs[written];
        check_destination(target, target.dtype, target.shape());
        for (size_t other = 0; other < (written < arguments ? inputs.size() : arguments); ++other) {
            require(other == written || !target.may_overlap(inputs[other]),
                    "input {} shares memory with another of the graph's tensors, and one of them is written to",
                    std::min(written, other));
        }
    }
}

std::vector<StridedTensor> CapturedGraph::replay(Inputs arguments, FunctionRef<StridedTensor()> new_seed) {
    std::vector<StridedTensor> inputs = inputs_for(arguments);
    check_writes(inputs);
    if (const auto plan = captured.seeds.empty() ? nullptr : executable_.plan(inputs)) {
        // Attention takes a seed even without dropout.
        const plan::Segment& segment = plan->segment;
        for (const size_t seed : captured.seeds) {
            const auto slot =
                std::ranges::find(segment.inputs, captured.function->inputs[seed]) - segment.inputs.begin();
            if (slot < std::ssize(segment.inputs) && segment.program.reads_input[slot]) inputs[seed] = new_seed();
        }
    }
    const auto turn =
        captured.written.empty() ? std::unique_lock(writing_, std::defer_lock) : lock_unless_cancelled(writing_);
    return executable_.run(std::move(inputs));
}

}  // namespace muster::exec
