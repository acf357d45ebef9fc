#include "exec/interpreter.hpp"

#include <algorithm>
#include <bit>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/small_buffer.hpp"
#include "exec/eager.hpp"

namespace muster::exec {
namespace {

using plan::Register;

bool is_unshared(const StridedTensor& tensor) {
    return tensor.storage.use_count() == 1 && !tensor.storage->is_seen_by_others();
}

/// A result shares its memory with nothing, and does not keep more than it shows.
void detach(StridedTensor& tensor, size_t output, const Bindings& bindings) {
    const bool is_whole = op::Type{tensor.dtype, tensor.shape()}.bytes() == tensor.storage->bytes();
    const bool is_private = is_unshared(tensor) || (bindings.may_share && bindings.may_share(output, tensor));
    if (!is_private || !is_whole || !tensor.layout.is_contiguous()) tensor = copy_of(tensor);
}

void detach(std::shared_ptr<ir::List>& list, size_t output, const Bindings& bindings) {
    if (list.use_count() > 1) list = std::make_shared<ir::List>(*list);
    for (StridedTensor& item : list->items) detach(item, output, bindings);
}

bool can_take(const StridedTensor& destination, const Program& program, int output) {
    return destination.storage && &destination.device() == program.device && destination.layout.is_contiguous() &&
           destination.is_aligned() && destination.dtype == program.outputs[output].dtype &&
           destination.shape() == program.outputs[output].layout.shape;
}

/// How many tokens to plan for in place of all, if that pays. It is rounded up, so that few plans serve every count.
std::optional<int64_t> tokens_to_pack(const plan::Segment& segment, const plan::Frame& frame) {
    if (!segment.census) return std::nullopt;
    std::vector<const StridedTensor*> inputs;
    inputs.reserve(segment.inputs.size());
    for (const int variable : segment.inputs) inputs.push_back(frame[variable].tensor());
    const int64_t real = read_integer(replay(segment.census->program, inputs).at(0));
    const auto step = static_cast<int64_t>(std::bit_floor(static_cast<std::uint64_t>(real)) / 16);
    const int64_t rounded = round_up(real, std::max<int64_t>(step, 4));
    return 10 * rounded <= 9 * segment.census->tokens ? std::optional(rounded) : std::nullopt;
}

}  // namespace

ir::Objects Interpreter::run(ir::Objects inputs) {
    const ir::Function& function = executable_.function();
    plan::Frame frame(function);
    for (size_t i = 0; i < inputs.size(); ++i) frame.set(function.inputs[i], {std::move(inputs[i])});
    execute(executable_.main_, frame);

    ir::Objects outputs;
    outputs.reserve(function.outputs.size());
    for (const int variable : function.outputs) outputs.push_back(object_in(frame[variable]));
    for (const int variable : function.outputs) frame.clear(variable);
    for (size_t i = 0; i < outputs.size(); ++i) {
        if (auto* list = std::get_if<std::shared_ptr<ir::List>>(&outputs[i])) detach(*list, i, bindings_);
        auto* tensor = std::get_if<StridedTensor>(&outputs[i]);
        if (tensor == nullptr) continue;
        const bool is_bound = i < bindings_.destinations.size() &&
                              tensor->storage == bindings_.destinations[i].storage &&
                              tensor->layout == bindings_.destinations[i].layout;
        if (!is_bound) detach(*tensor, i, bindings_);
    }
    return outputs;
}

void Interpreter::execute(Routine& routine, plan::Frame& frame) {
    for (size_t position = 0;;) {
        check_cancelled();
        std::shared_ptr<const Plan> next = executable_.plan_at(routine, position, frame, true, bindings_.plans_made);
        if (const std::optional<int64_t> tokens = tokens_to_pack(next->segment, frame))
            next = executable_.packed_plan(routine, position, frame, *next, *tokens);
        launch(*next, frame);
        position = next->segment.end;
        if (position == routine.function.nodes.size()) return;
        if (next->segment.is_interpreted) interpret(routine, position++, frame);
    }
}

void Interpreter::launch(const Plan& plan, plan::Frame& frame) {
    const plan::Segment& segment = plan.segment;
    SmallBuffer<const StridedTensor*, 16> inputs;
    for (const int variable : segment.inputs) inputs.push_back(frame[variable].tensor());

    // Copy on write: the same plan serves whether or not anyone else can see an input that it updates.
    std::vector<StridedTensor> copies;
    copies.reserve(segment.program.consumed_inputs.size());
    for (const int index : segment.program.consumed_inputs) {
        const bool is_last_use = std::ranges::count(segment.last_uses, segment.inputs[index]) > 0;
        const bool is_ours =
            is_unshared(*inputs[index]) || (bindings_.may_update && bindings_.may_update(*inputs[index]));
        if (!is_last_use || !is_ours) inputs[index] = &copies.emplace_back(copy_of(*inputs[index]));
    }

    std::vector<const StridedTensor*> destinations;
    for (const plan::Segment::LiveOut& live : segment.live_outs) {
        if (live.result < 0 || live.result >= std::ssize(bindings_.destinations)) continue;
        destinations.resize(segment.program.outputs.size());
        const StridedTensor& destination = bindings_.destinations[live.result];
        if (can_take(destination, segment.program, live.output)) destinations[live.output] = &destination;
    }

    std::vector<StridedTensor> outputs =
        replay(segment.program, inputs.view(),
               {destinations, nullptr, bindings_.arena, plan.instance.get(), bindings_.defers_faults});
    for (const int variable : segment.last_uses) frame.clear(variable);
    for (const plan::Segment::LiveOut& live : segment.live_outs) {
        frame.set(live.variable,
                  {live.output < 0 ? ir::Object() : std::move(outputs[live.output]), live.folded, live.stands_for});
    }
}

void Interpreter::interpret(Routine& routine, size_t position, plan::Frame& frame) {
    const ir::Function::Node& node = routine.function.nodes[position];
    Registers inputs;
    inputs.reserve(node.inputs.size());
    for (const int variable : node.inputs) inputs.push_back(frame[variable]);
    for (const int variable : node.inputs) {
        if (!routine.planner.is_needed_from(position + 1, variable)) frame.clear(variable);
    }
    Registers outputs = std::holds_alternative<ir::If>(node.action)     ? run_if(node, std::move(inputs))
                        : std::holds_alternative<ir::Loop>(node.action) ? run_loop(node, std::move(inputs))
                                                                        : run_host_op(node, std::move(inputs));
    for (size_t i = 0; i < node.outputs.size(); ++i) frame.set(node.outputs[i], std::move(outputs.at(i)));
}

Interpreter::Registers Interpreter::run_host_op(const ir::Function::Node& node, Registers inputs) try {
    ir::Objects objects;
    objects.reserve(inputs.size());
    for (Register& input : inputs) objects.push_back(object_in(std::move(input)));
    Registers outputs;
    for (ir::Object& output : std::get<ir::HostOp>(node.action).run(std::move(objects), executable_.device()))
        outputs.push_back({std::move(output)});
    return outputs;
} catch (const Error& error) {
    rethrow_with("[" + node.label + "]", error);
}

Interpreter::Registers Interpreter::run_if(const ir::Function::Node& node, Registers inputs) {
    bool condition = false;
    try {
        condition = integer_in(inputs[0]) != 0;
    } catch (const Error& error) {
        rethrow_with("[" + node.label + "]", error);
    }
    const ir::Function& branch = *std::get<ir::If>(node.action).branches[condition ? 0 : 1];
    plan::Frame frame(branch);
    auto input = inputs.begin() + (ir::branch_inputs(node, condition).data() - node.inputs.data());
    for (const int variable : branch.inputs) frame.set(variable, std::move(*input++));
    inputs.clear();
    execute(routine_of(branch), frame);
    Registers outputs;
    for (const int variable : branch.outputs) outputs.push_back(frame[variable]);
    return outputs;
}

ir::Object Interpreter::object_in(Register value) {
    if (value.folded) value.object = executable_.tensor_of(*value.folded);
    return value.stands_for ? cast(*value.tensor(), *value.stands_for) : std::move(value.object);
}

int64_t Interpreter::integer_in(const Register& value) {
    if (value.folded) return executable_.integer_of(*value.folded);
    require(value.tensor() != nullptr, "expected a single value, not {}", value.is_list() ? "a sequence" : "nothing");
    return read_integer(*value.tensor());
}

}  // namespace muster::exec
