#include "muster/graph.hpp"

#include <utility>

#include "api/access.hpp"
#include "api/call.hpp"
#include "api/op_binding.hpp"
#include "base/cancellation.hpp"
#include "trace/span.hpp"

namespace muster {
namespace {

/// Calls a function's ops one by one, so that the thread's capture takes them in.
std::vector<Tensor> call_each(const exec::Captured& captured, const std::vector<Tensor>& arguments,
                              exec::Capture& capture) {
    if (captured.holds_temporaries) {
        fail(ErrorCode::unsupported,
             "a graph that writes into part of a temporary cannot be replayed during capture; call its function");
    }
    if (captured.why_sizes_are_fixed != nullptr) capture.fix_sizes(captured.why_sizes_are_fixed);
    const ir::Function& function = *captured.function;
    std::vector<Tensor> variables(function.variable_count);
    for (size_t i = 0; i < function.inputs.size(); ++i) {
        variables[function.inputs[i]] =
            i < arguments.size() ? arguments[i] : Access::handle(captured.held[i - arguments.size()]);
    }
    for (const size_t seed : captured.seeds) {
        variables[function.inputs[seed]] = ops::new_seed(Access::handle(*captured.device));
        capture.add_seed(Access::view(variables[function.inputs[seed]]));
    }

    for (const ir::Function::Node& node : function.nodes) {
        std::vector<Tensor> inputs;
        for (const int input : node.inputs) inputs.push_back(input != ir::absent ? variables[input] : Tensor());
        if (const auto* operation = std::get_if<ir::Op>(&node.action)) {
            const auto& recorded = *operation->lower.target<exec::CapturedCall>();
            const std::vector<Tensor> outputs = recorded.op == &exec::copy_op
                                                    ? std::vector{copy_of(inputs[0])}
                                                    : call(*recorded.op, inputs, recorded.attributes);
            require(outputs.size() == recorded.outputs, "[{}] gives {} tensors for this shape, and gave {} in capture",
                    node.label, outputs.size(), recorded.outputs);
            for (size_t i = 0; i < outputs.size(); ++i) {
                if (node.outputs[i] != ir::absent) variables[node.outputs[i]] = outputs[i];
            }
        } else if (std::holds_alternative<ir::Write>(node.action)) {
            copy_into(inputs[0], inputs[1]);
        } else {
            run_callback(node.label, std::get<std::shared_ptr<const ir::Callback>>(node.action), *captured.device);
        }
    }
    std::vector<Tensor> results;
    for (const int output : function.outputs) results.push_back(copy_of(variables[output]));
    return results;
}

SmallBuffer<const StridedTensor*, 8> all_defined(std::span<const Tensor> tensors) {
    SmallBuffer<const StridedTensor*, 8> views;
    for (const Tensor& tensor : tensors) views.push_back(&Access::view(tensor));
    return views;
}

}  // namespace

class Graph::State : public exec::CapturedGraph {
    using CapturedGraph::CapturedGraph;
};

Graph capture(const CapturedFunction& function, const std::vector<Tensor>& examples) try {
    require(static_cast<bool>(function), "the function to capture is empty");
    const auto views = all_defined(examples);
    exec::Captured captured = [&] {
        const trace::Span span("plan", "capture");
        exec::Capture recording(views.view());
        std::vector<Tensor> arguments;
        for (const auto& argument : recording.arguments()) arguments.push_back(Access::handle(argument));
        const std::vector<Tensor> outputs = function(arguments);
        return std::move(recording).finish(Access::find_all(outputs).view());
    }();
    return Graph(std::make_shared<Graph::State>(std::move(captured), views.view()));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("capture");
}

bool is_capturing() { return exec::Capture::is_any_open() && exec::Capture::current() != nullptr; }

Graph::Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs, const StopOptions& stop) const try {
    const Cancellation cancellation(stop);
    const auto views = all_defined(inputs);
    state_->check(views.view());
    if (exec::Capture* outer = capture_using(inputs)) return call_each(state_->captured, inputs, *outer);
    std::vector<Tensor> results;
    for (StridedTensor& result : state_->replay(views.view(), [&] { return Access::view(ops::new_seed(device())); }))
        results.push_back(Access::handle(std::move(result)));
    return results;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Graph");
}

std::uint32_t Graph::id() const { return state_->id(); }
Device Graph::device() const { return Access::handle(*state_->captured.device); }
std::size_t Graph::input_count() const { return state_->captured.arguments.size(); }
std::size_t Graph::output_count() const { return state_->captured.function->outputs.size(); }

}  // namespace muster
