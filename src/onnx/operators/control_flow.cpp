#include <algorithm>

#include "onnx/operators/common.hpp"
#include "onnx/proto.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {
namespace control_flow_topic {
namespace {

using ir::absent;
using Node = ir::Function::Node;

void expect(bool condition, const Nesting& call, std::string_view fault) {
    if (!condition) fail(ErrorCode::invalid_file, "is damaged: {} {}", call.node.label, fault);
}

Body& body_named(Nesting& call, std::string_view name) {
    const auto found = std::ranges::find(call.bodies, name, &Body::attribute);
    expect(found != call.bodies.end(), call, fmt::format("has no {} that fits it", name));
    return *found;
}

/// The node takes what the body captures, after its other inputs.
std::shared_ptr<const ir::Function> adopt(Node& node, Body& body) {
    node.inputs.insert(node.inputs.end(), body.captured.begin(), body.captured.end());
    return std::make_shared<const ir::Function>(std::move(body.function));
}

void choose(Nesting& call) {
    ir::If choice;
    for (const size_t side : {0, 1}) {
        const std::string_view name = side == 0 ? "then_branch" : "else_branch";
        Body& body = body_named(call, name);
        expect(body.own_inputs() == 0 && body.function.outputs.size() == call.node.outputs.size(), call,
               fmt::format("has no {} that fits it", name));
        choice.branches[side] = adopt(call.node, body);
    }
    call.node.action = std::move(choice);
}

/// As ONNX Runtime does, it takes the sizes that are left open for zero.
std::optional<op::Type> type_of(const proto::Declaration& declared) {
    const std::optional<DType> dtype = find_dtype(declared.type);
    if (!dtype || (declared.shape && declared.shape->size() >= max_rank)) return std::nullopt;
    op::Type type{*dtype};
    for (const auto& axis : declared.shape.value_or(std::vector<proto::Declaration::Axis>()))
        type.shape.push_back(axis.size.value_or(0));
    return type;
}

/// Stacks the body's outputs from `first` on, along their first axis.
void stack_outputs(ir::Loop& loop, const Body& body, size_t first) {
    for (const proto::Declaration& output : std::span(body.declared->outputs).subspan(first))
        loop.stacked.push_back({{}, type_of(output)});
}

void finish(Nesting& call, ir::Loop loop, Body& body) {
    const size_t outputs = loop.carried + loop.stacked.size();
    expect(call.node.outputs.size() <= outputs, call, "has more outputs than its body");
    call.node.outputs.resize(outputs, absent);
    loop.body = adopt(call.node, body);
    call.node.action = std::move(loop);
}

/// ONNX says to ignore the body's condition where the node has none. ONNX Runtime and ONNX's own reference obey it.
void repeat(Nesting& call) {
    Body& body = body_named(call, "body");
    if (call.node.inputs.size() < 2) call.node.inputs.resize(2, absent);
    ir::Loop loop{.carried = call.node.inputs.size() - 2};
    expect(body.own_inputs() == 2 + loop.carried && body.function.outputs.size() > loop.carried, call,
           "has no body that fits it");
    const auto shape_of = [&](size_t input) {
        const auto& shape = body.declared->inputs[input].shape;
        return shape && shape->size() == 1 ? Shape{1} : Shape{};
    };
    loop.step_shape = shape_of(0);
    loop.condition_shape = shape_of(1);
    stack_outputs(loop, body, 1 + loop.carried);
    finish(call, std::move(loop), body);
}

/// Such a body has neither a step nor a condition.
void leave_out_control(ir::Function& body) {
    body.inputs.insert(body.inputs.begin(), 2, absent);
    body.outputs.insert(body.outputs.begin(), absent);
}

std::vector<ir::Loop::Axis> scan_axes(const Nesting& call, size_t count, const char* axes_name,
                                      const char* directions_name) {
    const Ints axes = call.attributes.integers(axes_name, Ints(count, 0));
    const Ints directions = call.attributes.integers(directions_name, Ints(count, 0));
    expect(axes.size() == count && directions.size() == count, call,
           "does not give an axis and a direction for each of its scans");
    std::vector<ir::Loop::Axis> list;
    for (size_t i = 0; i < count; ++i) list.push_back({axes[i], directions[i] != 0});
    return list;
}

/// In opset 8 every input has a batch axis, and the first is the length of each row's sequence. So an outer loop scans
/// them all, and its body is the loop over one row.
void scan_each_row(Node& node, size_t own_inputs) {
    const auto& inner = std::get<ir::Loop>(node.action);
    const bool has_lengths = node.inputs[0] != absent;
    ir::Loop outer{.stacked = std::vector<ir::Loop::Stacked>(node.outputs.size())};
    outer.scanned.resize(own_inputs + (has_lengths ? 1 : 0));

    ir::Function row;
    Node scan{node.label, {}, {}, inner};
    std::vector<int> inputs{absent, absent};
    for (size_t i = 0; i < node.inputs.size(); ++i) {
        const bool is_given = i >= 2 || node.inputs[i] != absent;
        scan.inputs.push_back(is_given ? row.inputs.emplace_back(row.variable_count++) : absent);
        if (is_given) inputs.push_back(node.inputs[i]);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) scan.outputs.push_back(row.variable_count++);
    row.outputs = scan.outputs;
    row.nodes.push_back(std::move(scan));
    leave_out_control(row);
    outer.body = std::make_shared<const ir::Function>(std::move(row));
    node.inputs = std::move(inputs);
    node.action = std::move(outer);
}

void scan(Nesting& call) {
    Body& body = body_named(call, "body");
    std::vector<int>& inputs = call.node.inputs;
    const bool has_batch = call.opset < 9;
    if (!has_batch) inputs.insert(inputs.begin(), absent);
    inputs.insert(inputs.begin() + 1, absent);

    const size_t own = inputs.size() - 2;
    const auto scanned = static_cast<size_t>(call.attributes.integer("num_scan_inputs", 0));
    expect(scanned >= 1 && scanned <= own, call, "has a num_scan_inputs that does not fit its inputs");
    ir::Loop loop{.carried = own - scanned};
    expect(body.own_inputs() == own && body.function.outputs.size() >= loop.carried, call, "has no body that fits it");
    loop.scanned = scan_axes(call, scanned, "scan_input_axes", has_batch ? "directions" : "scan_input_directions");
    stack_outputs(loop, body, loop.carried);
    const auto along = scan_axes(call, loop.stacked.size(), "scan_output_axes", "scan_output_directions");
    for (size_t i = 0; i < along.size(); ++i) loop.stacked[i].along = along[i];

    leave_out_control(body.function);
    finish(call, std::move(loop), body);
    if (has_batch) scan_each_row(call.node, own);
}

void map_sequences(Nesting& call) {
    Body& body = body_named(call, "body");
    expect(body.own_inputs() == call.node.inputs.size(), call, "has no body that fits it");
    ir::Loop loop{.scanned = std::vector<ir::Loop::Axis>(call.node.inputs.size()), .maps_lists = true};
    stack_outputs(loop, body, 0);
    call.node.inputs.insert(call.node.inputs.begin(), 2, absent);
    leave_out_control(body.function);
    finish(call, std::move(loop), body);
}

constexpr size_t many = Operator::many;

constexpr Operator rows[] = {
    {"If", {1, 1, many}, choose, "then_branch=GRAPH else_branch=GRAPH"},
    {"Loop", {0, many, many, 2}, repeat, "body=GRAPH"},
    {"Scan",
     {1, many, many, 1},
     scan,
     "body=GRAPH num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
    {"SequenceMap", {1, many, many}, map_sequences, "body=GRAPH"},
};

}  // namespace
}  // namespace control_flow_topic

Operators control_flow_operators() { return control_flow_topic::rows; }

}  // namespace muster::onnx
