#include "muster/graph.hpp"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <string>
#include <utility>

#include "api/access.hpp"
#include "api/call.hpp"
#include "api/capture.hpp"
#include "api/op_binding.hpp"
#include "base/error.hpp"
#include "base/key.hpp"
#include "base/lru_cache.hpp"
#include "graph/eager.hpp"
#include "graph/instance.hpp"
#include "trace/span.hpp"

namespace muster {
namespace {

using graph::Script;

constexpr CacheCapacity cached_plans{.entries = 32, .bytes = 128 << 20};

/// Calls a script's ops one by one, so that the thread's capture takes them in.
std::vector<Tensor> call_each(const Captured& captured, const std::vector<Tensor>& arguments, Capture& capture) {
    if (captured.holds_temporaries) {
        fail(ErrorCode::unsupported,
             "a graph that writes into part of a temporary cannot be replayed during capture; call its function");
    }
    if (captured.why_sizes_are_fixed != nullptr) capture.fix_sizes(captured.why_sizes_are_fixed);
    const Script& script = captured.script;
    std::vector<Tensor> variables(script.variable_count);
    for (size_t i = 0; i < script.inputs.size(); ++i) {
        variables[script.inputs[i]] =
            i < arguments.size() ? arguments[i] : Access::handle(captured.held[i - arguments.size()]);
    }
    for (const size_t seed : captured.seeds) {
        capture.add_seed(variables[script.inputs[seed]] = ops::new_seed(Access::handle(*captured.device)));
    }

    for (const auto& [label, action] : script.steps) {
        if (const auto* step = std::get_if<Script::Call>(&action)) {
            std::vector<Tensor> inputs;
            for (const int input : step->inputs)
                inputs.push_back(input != Script::absent ? variables[input] : Tensor());
            const std::vector<Tensor> outputs =
                step->op == &copy_op ? std::vector{copy_of(inputs[0])} : call(*step->op, inputs, step->attributes);
            require(outputs.size() == step->outputs.size(),
                    "[{}] gives {} tensors for this shape, and gave {} in capture", label, outputs.size(),
                    step->outputs.size());
            for (size_t i = 0; i < outputs.size(); ++i) {
                if (step->outputs[i] != Script::absent) variables[step->outputs[i]] = outputs[i];
            }
        } else if (const auto* write = std::get_if<Script::Write>(&action)) {
            copy_into(variables[write->destination], variables[write->source]);
        } else {
            run_host_step(label, std::get<std::shared_ptr<const graph::HostStep>>(action), *captured.device);
        }
    }
    std::vector<Tensor> results;
    for (const int output : script.outputs) results.push_back(copy_of(variables[output]));
    return results;
}

}  // namespace

class Graph::State {
public:
    State(Captured recorded, const std::vector<Tensor>& examples) : captured(std::move(recorded)) {
        const std::vector<const StridedTensor*> inputs = inputs_for(examples);
        first_key_ = key_of(inputs).bytes();
        first_ = make_plan(inputs);
    }

    std::uint32_t id() const { return first_->program.instance->id(); }

    void check(const std::vector<Tensor>& arguments) const {
        const size_t count = captured.arguments.size();
        require(arguments.size() == count, "the graph takes {} tensor{}, not {}", count, count == 1 ? "" : "s",
                arguments.size());
        for (size_t i = 0; i < count; ++i) {
            const StridedTensor& given = Access::view(arguments[i]);
            const auto& [dtype, shape] = captured.arguments[i];
            require(&given.device() == captured.device, "input {} is on {}, but the graph was captured on {}", i,
                    given.device().info().key, captured.device->info().key);
            require(given.dtype == dtype && given.shape().rank() == shape.rank(),
                    "input {} is {}{}, but the graph was captured for {}{}", i, given.dtype, given.shape(), dtype,
                    shape);
            if (given.shape() == shape || captured.why_sizes_are_fixed == nullptr) continue;
            fail(ErrorCode::invalid_argument,
                 "input {} has shape {}, but the graph holds only for {}, because its function {}; capture it again", i,
                 given.shape(), shape, captured.why_sizes_are_fixed);
        }
    }

    std::vector<Tensor> replay(const std::vector<Tensor>& arguments) {
        std::vector<const StridedTensor*> inputs = inputs_for(arguments);
        check_writes(inputs);
        const std::shared_ptr<const Plan> plan = plan_for(inputs);
        std::vector<Tensor> seeds;
        for (const size_t seed : plan->seeds)
            inputs[seed] = Access::find(seeds.emplace_back(ops::new_seed(Access::handle(*captured.device))));

        std::unique_lock turn(writing_, std::defer_lock);
        if (!captured.written.empty()) turn.lock();
        std::vector<Tensor> results;
        for (StridedTensor& result : plan->program.replay(inputs)) results.push_back(Access::handle(std::move(result)));
        return results;
    }

    const Captured captured;

private:
    struct Plan {
        graph::Program program;
        std::vector<size_t> seeds;  // those that it reads: attention takes one even without dropout
    };

    std::vector<const StridedTensor*> inputs_for(const std::vector<Tensor>& arguments) const {
        std::vector<const StridedTensor*> inputs;
        inputs.reserve(captured.script.inputs.size());
        for (const Tensor& argument : arguments) inputs.push_back(&Access::view(argument));
        for (const StridedTensor& tensor : captured.held) inputs.push_back(&tensor);
        return inputs;
    }

    /// The function saw arguments that shared memory with nothing, and what it computed from them counts on that.
    void check_writes(graph::Inputs inputs) const {
        const size_t arguments = captured.arguments.size();
        for (const size_t written : captured.written) {
            const StridedTensor& target = *inputs[written];
            graph::check_destination(target, target.dtype, target.shape());
            for (size_t other = 0; other < (written < arguments ? inputs.size() : arguments); ++other) {
                require(other == written || !target.may_overlap(*inputs[other]),
                        "input {} shares memory with another of the graph's tensors, and one of them is written to",
                        std::min(written, other));
            }
        }
    }

    Key key_of(graph::Inputs inputs) const {
        Key key;
        for (const StridedTensor* input : inputs.first(captured.arguments.size())) graph::operator<<(key, input);
        return key;
    }

    std::shared_ptr<const Plan> plan_for(graph::Inputs inputs) {
        const Key key = key_of(inputs);
        if (key.bytes() == first_key_) return first_;
        if (auto plan = others_.find(key.bytes())) return plan;
        auto plan = make_plan(inputs);
        others_.insert(key.bytes(), plan, plan->program.bytes());
        return plan;
    }

    std::shared_ptr<const Plan> make_plan(graph::Inputs inputs) {
        const trace::Span span("plan", "plan");
        const auto plan = std::make_shared<Plan>();
        {
            const std::scoped_lock lock(planning_);
            plan->program = plan_script(captured.script, inputs, constants_, *captured.device, options_);
        }
        std::vector<bool> is_read(inputs.size());
        for (const hal::Command& command : plan->program.commands) {
            for (const hal::Binding& binding : command.bindings) {
                if (binding.slot >= 0 && binding.slot < std::ssize(inputs)) is_read[binding.slot] = true;
            }
        }
        std::ranges::copy_if(captured.seeds, std::back_inserter(plan->seeds), [&](size_t at) { return is_read[at]; });
        plan->program.instantiate();
        return plan;
    }

    const op::PlanOptions options_ = graph::eager_options();
    ForkSafeMutex planning_{LockRank::planning};
    graph::ConstantPool constants_{options_};  // guarded by planning_
    std::string first_key_;
    std::shared_ptr<const Plan> first_;  // for the examples; never evicted, so that the graph keeps its id
    LruCache<Plan> others_{cached_plans};
    std::recursive_mutex writing_;  // held across host functions, which may replay
};

Graph capture(const CapturedFunction& function, const std::vector<Tensor>& examples) try {
    require(static_cast<bool>(function), "the function to capture is empty");
    Captured captured = [&] {
        const trace::Span span("plan", "capture");
        Capture recording(examples);
        const std::vector<Tensor> outputs = function(recording.arguments());
        return std::move(recording).finish(outputs);
    }();
    return Graph(std::make_shared<Graph::State>(std::move(captured), examples));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("capture");
}

bool is_capturing() { return is_any_capture_open() && Capture::current() != nullptr; }

Graph::Graph(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::vector<Tensor> Graph::operator()(const std::vector<Tensor>& inputs) const try {
    state_->check(inputs);
    Capture* outer = is_any_capture_open() ? Capture::for_use_of(inputs) : nullptr;
    return outer != nullptr ? call_each(state_->captured, inputs, *outer) : state_->replay(inputs);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Graph");
}

std::uint32_t Graph::id() const { return state_->id(); }
Device Graph::device() const { return Access::handle(*state_->captured.device); }
std::size_t Graph::input_count() const { return state_->captured.arguments.size(); }
std::size_t Graph::output_count() const { return state_->captured.script.outputs.size(); }

}  // namespace muster
