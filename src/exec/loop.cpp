// How the interpreter runs an ir::Loop.

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "exec/interpreter.hpp"
#include "ir/graph.hpp"

namespace muster::exec {
namespace {

/// How far the host may run ahead of a device, whose queue would otherwise grow without end.
constexpr int64_t steps_in_flight = 32;

/// The slice at `index` along an axis, without that axis.
StridedTensor slice_of(StridedTensor tensor, int axis, int64_t index) {
    tensor.layout.offset += index * tensor.layout.strides[axis];
    tensor.layout.shape.erase(axis);
    tensor.layout.strides.erase(axis);
    return tensor;
}

StridedTensor first_slices(StridedTensor tensor, int64_t count) {
    tensor.layout = tensor.layout.sliced(0, 0, count);
    return tensor;
}

/// The inputs that a loop takes a slice of at each step.
class Scanned {
public:
    Scanned(const ir::Loop& loop, ir::Objects inputs) : loop_(loop), inputs_(std::move(inputs)) {
        for (size_t i = 0; i < inputs_.size(); ++i) {
            const auto* list = std::get_if<std::shared_ptr<ir::List>>(&inputs_[i]);
            const auto* tensor = std::get_if<StridedTensor>(&inputs_[i]);
            if (loop.maps_lists && tensor != nullptr && i > 0) continue;
            require(loop.maps_lists ? list != nullptr : tensor != nullptr, "scanned input number {} must be a {}",
                    i + 1, loop.maps_lists ? "sequence" : "tensor");
            const int64_t length = list != nullptr ? std::ssize((*list)->items) : tensor->shape()[axis_of(i, *tensor)];
            require(length == length_.value_or(length), "scans inputs of {} and of {} steps", length_.value_or(0),
                    length);
            length_ = length;
        }
    }

    std::optional<int64_t> length() const { return length_; }

    StridedTensor slice(size_t input, int64_t step, int64_t steps) const {
        if (const auto* list = std::get_if<std::shared_ptr<ir::List>>(&inputs_[input])) return (*list)->items[step];
        const auto& tensor = std::get<StridedTensor>(inputs_[input]);
        if (loop_.maps_lists) return tensor;
        return slice_of(tensor, axis_of(input, tensor), loop_.scanned[input].is_reversed ? steps - 1 - step : step);
    }

private:
    int axis_of(size_t input, const StridedTensor& tensor) const {
        return normalize_axis(loop_.scanned[input].axis, tensor.shape().rank());
    }

    const ir::Loop& loop_;
    ir::Objects inputs_;
    std::optional<int64_t> length_;
};

/// One output that gains a slice at each step. It grows by doubling, unless its length is known.
class Stack {
public:
    Stack(const ir::Loop& loop, size_t index, int64_t most_steps, std::optional<int64_t> length)
        : output_(loop.stacked[index]), is_list_(loop.maps_lists), most_steps_(most_steps), length_(length) {}

    void add(ir::Object object) {
        auto* slice = std::get_if<StridedTensor>(&object);
        require(slice != nullptr, "can stack only tensors");
        if (is_list_) return items_.push_back(std::move(*slice));

        const op::Type type{slice->dtype, slice->shape()};
        if (count_ == 0) reserve(slice->device(), type, length_.value_or(std::min<int64_t>(most_steps_, 16)));
        require(type == type_, "cannot stack {}{} from step {} on {}{}", type.dtype, type.shape, count_, type_.dtype,
                type_.shape);
        if (count_ == buffer_.shape()[0]) reserve(slice->device(), type, std::min(most_steps_, 2 * count_));
        const StridedTensor place = slice_of(buffer_, 0, count_++);
        // Making a kernel would take longer than a small step does.
        if (slice->device().is_host() && slice->layout.is_contiguous() && type.bytes() <= 64 << 10) {
            if (type.bytes() > 0) std::memcpy(place.host_data(), slice->host_data(), type.bytes());
        } else {
            copy_into(place, *slice);
        }
    }

    /// `inferred` is the type that a slice would have had, for a loop of no steps.
    ir::Object finish(runtime::Device& device, const std::optional<op::Type>& inferred) && {
        if (is_list_ && !items_.empty()) return std::make_shared<ir::List>(items_.front().dtype, std::move(items_));
        if (count_ == 0) {
            const std::optional<op::Type> type = inferred ? inferred : output_.declared;
            require(type.has_value(), "took no steps, and its body does not declare the type of an output");
            if (is_list_) return std::make_shared<ir::List>(ir::List{type->dtype});
            reserve(device, *type, length_.value_or(0));
        }
        if (length_ > count_) {
            const std::vector<std::byte> zeros(type_.bytes() * static_cast<size_t>(*length_ - count_));
            device.queue().upload(zeros, slice_of(buffer_, 0, count_).address());
        }

        StridedTensor result = first_slices(std::move(buffer_), length_.value_or(count_));
        Layout& layout = result.layout;
        if (output_.along.is_reversed && count_ > 0) layout = layout.sliced(0, count_ - 1, count_, -1);
        Shape axes = identity_axes(layout.rank());
        std::rotate(axes.begin(), axes.begin() + 1,
                    axes.begin() + 1 + normalize_axis(output_.along.axis, layout.rank()));
        layout = layout.permuted(axes);
        return result;
    }

private:
    void reserve(runtime::Device& device, const op::Type& type, int64_t capacity) {
        Shape shape = type.shape;
        shape.insert(0, capacity);
        StridedTensor larger = StridedTensor::empty(device, type.dtype, shape);
        if (count_ > 0) copy_into(first_slices(larger, count_), buffer_);
        buffer_ = std::move(larger);
        type_ = type;
    }

    const ir::Loop::Stacked& output_;
    bool is_list_;
    int64_t most_steps_;
    std::optional<int64_t> length_;

    std::deque<StridedTensor> items_;
    StridedTensor buffer_;
    op::Type type_;  // of a slice
    int64_t count_ = 0;
};

/// The types of what a body would give for the inputs in its frame, as far as that shows without running it.
std::vector<std::optional<op::Type>> output_types(const ir::Function& body, const plan::Frame& frame) {
    std::vector<std::optional<op::Type>> types(body.outputs.size());
    ir::ConstantPool constants(evaluator(), {});
    ir::Graph graph(constants);
    ir::Variables inputs;
    for (const int variable : body.inputs) {
        const plan::Register& input = frame[variable];
        if (input.is_list()) return types;
        ir::Variable& value = inputs.emplace_back(ir::Variable{{}, input.stands_for});
        if (input.tensor() != nullptr)
            value.stored = graph.add_input(0, {input.tensor()->dtype, input.tensor()->shape()});
        if (input.folded)
            value.stored = graph.add_input(0, {input.folded->constant.dtype, input.folded->constant.layout.shape});
    }
    try {
        const ir::Variables outputs = ir::lower_function(graph, body, inputs, [](const ir::Function::Node&) {});
        for (size_t i = 0; i < outputs.size(); ++i) {
            if (outputs[i].stored) types[i] = {outputs[i].dtype(), outputs[i].stored.shape()};
        }
    } catch (const ir::NeedsData&) {
        // What the body declares must do.
    } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_argument) throw;  // a body that never runs need not suit its inputs
    }
    return types;
}

}  // namespace

Interpreter::Registers Interpreter::run_loop(const ir::Function::Node& node, Registers inputs) try {
    const auto& loop = std::get<ir::Loop>(node.action);
    const ir::Function& body = *loop.body;
    runtime::Device& device = executable_.device();
    Routine& routine = routine_of(body);

    // The node's inputs and the body's lie at the same positions. A carried constant would cost a plan at every step.
    const size_t first_scanned = 2 + loop.carried;
    const size_t first_invariant = first_scanned + loop.scanned.size();
    ir::Objects sources;
    for (size_t i = 2; i < first_scanned; ++i) inputs[i] = {object_in(std::move(inputs[i]))};
    for (size_t i = first_scanned; i < first_invariant; ++i) sources.push_back(object_in(std::move(inputs[i])));
    const Scanned scanned(loop, std::move(sources));

    const int64_t length = scanned.length().value_or(INT64_MAX);
    const int64_t steps = inputs[0].is_empty() ? length : integer_in(inputs[0]);
    require(steps <= length, "cannot take {} steps through inputs that have {}", steps, length);
    std::vector<Stack> stacks;
    for (size_t i = 0; i < loop.stacked.size(); ++i) stacks.emplace_back(loop, i, steps, scanned.length());

    plan::Frame frame(body);
    StridedTensor counter;
    const auto begin_step = [&](int64_t step) {
        if (routine.planner.is_needed_from(0, body.inputs[0])) {
            if (counter.storage.use_count() != 1) counter = StridedTensor::empty(device, DType::i64, loop.step_shape);
            device.queue().upload(std::as_bytes(std::span(&step, 1)), counter.address());
            frame.set(body.inputs[0], {counter});
        }
        frame.set(body.inputs[1], {{}, routine.truth});
        for (size_t i = first_invariant; i < inputs.size(); ++i) frame.set(body.inputs[i], plan::Register(inputs[i]));
    };

    int64_t step = 0;
    std::shared_ptr<hal::Event> earlier_steps;
    for (bool goes_on = inputs[1].is_empty() || integer_in(inputs[1]) != 0; goes_on && step < steps; ++step) {
        begin_step(step);
        for (size_t i = 2; i < first_scanned; ++i) frame.set(body.inputs[i], std::move(inputs[i]));
        for (size_t i = first_scanned; i < first_invariant; ++i)
            frame.set(body.inputs[i], {scanned.slice(i - first_scanned, step, steps)});
        execute(routine, frame);

        goes_on = body.outputs[0] == ir::absent || integer_in(frame[body.outputs[0]]) != 0;
        for (size_t i = 0; i < loop.carried; ++i) inputs[2 + i] = {object_in(frame[body.outputs[1 + i]])};
        for (size_t i = 0; i < stacks.size(); ++i) {
            if (node.outputs[loop.carried + i] == ir::absent) continue;
            stacks[i].add(object_in(frame[body.outputs[1 + loop.carried + i]]));
        }
        for (const int variable : body.inputs) frame.clear(variable);
        for (const int variable : body.outputs) frame.clear(variable);

        if (device.is_host() || step % steps_in_flight != steps_in_flight - 1) continue;
        if (const auto event = std::exchange(earlier_steps, device.queue().record())) wait_unless_cancelled(*event);
    }

    std::vector<std::optional<op::Type>> inferred(body.outputs.size());
    if (step == 0 && !stacks.empty() && !loop.maps_lists) {
        begin_step(0);
        for (size_t i = 2; i < first_scanned; ++i) frame.set(body.inputs[i], plan::Register(inputs[i]));
        for (size_t i = first_scanned; i < first_invariant; ++i)
            frame.set(body.inputs[i], {scanned.slice(i - first_scanned, 0, 1)});
        inferred = output_types(body, frame);
    }
    Registers outputs(node.outputs.size());
    std::ranges::move(std::span(inputs).subspan(2, loop.carried), outputs.begin());
    for (size_t i = loop.carried; i < outputs.size(); ++i) {
        if (node.outputs[i] != ir::absent)
            outputs[i] = {std::move(stacks[i - loop.carried]).finish(device, inferred[1 + i])};
    }
    return outputs;
} catch (const Error& error) {
    rethrow_with("[" + node.label + "]", error);
}

}  // namespace muster::exec
