#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "ir/function.hpp"
#include "onnx/narrow_types.hpp"
#include "ops/attributes.hpp"
#include "ops/function.hpp"
#include "ops/value.hpp"

namespace muster::onnx {

namespace proto {
struct Graph;
}

using op::Function;
using op::Value;
using op::Values;

/// A node while it is lowered.
struct Call {
    op::Builder& builder;
    std::span<const Value> inputs;
    const op::Attributes& attributes;
    int64_t opset;
    const std::vector<bool>& wanted;  ///< for each output of the node, whether anything uses it
    Value tensor;                     ///< its tensor attribute, if it has one
    std::string_view operator_name;
    std::span<const NarrowType* const> narrow_types;  ///< of its inputs; empty if none is narrow

    /// For attention over padded keys: how many count, past and new together. A past then has room for them all.
    Value key_length;

    /// Absent beyond the last input.
    Value operator[](size_t index) const { return index < inputs.size() ? inputs[index] : Value{}; }
    const NarrowType* narrow_type(size_t index) const {
        return index < narrow_types.size() ? narrow_types[index] : nullptr;
    }
    bool wants(size_t output) const { return output < wanted.size() && wanted[output]; }

    int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
    double real(std::string_view name, std::optional<double> fallback = {}) const;
    bool flag(std::string_view name, bool fallback = false) const;

    /// The position of a text attribute among `choices`; 0 if it is missing.
    int choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

    /// Integers that older operator sets give as an attribute and newer ones as an input.
    std::optional<Ints> list(std::string_view name, size_t input) const;
};

/// A node while it runs on the host, between planned segments. It may take its inputs.
struct HostCall {
    ir::Objects& inputs;
    const op::Attributes& attributes;
    runtime::Device& device;

    bool has(size_t input) const { return input < inputs.size() && inputs[input].index() != 0; }
    StridedTensor& tensor(size_t input) const;

    /// In row-major order, converted to float, double or a 64-bit integer.
    template <class T>
    std::vector<T> elements(size_t input) const;
};

/// A graph that a node holds.
struct Body {
    size_t own_inputs() const { return function.inputs.size() - captured.size(); }

    std::string_view attribute;
    const proto::Graph* declared;
    ir::Function function;      ///< it takes the graph's own inputs, and then what it captures
    std::vector<int> captured;  ///< as variables of the enclosing function
};

/// A node with graphs or with state, while it is loaded. Its row gives it an action, and arranges its inputs and
/// outputs for that.
struct Nesting {
    ir::Function::Node& node;
    const op::Attributes& attributes;
    int64_t opset;
    std::vector<Body> bodies;
};

/// One row of the table of operators, which follows the operator sets up to 29. A node of a newer one runs if its row
/// knows all of its attributes, inputs and outputs, since that is how ONNX's operators grow.
struct Operator {
    static constexpr size_t many = std::numeric_limits<size_t>::max();

    struct Arity {
        size_t required = 1;
        size_t inputs = required;
        size_t outputs = 1;
        size_t optional_first = 0;  ///< of the required inputs, or of many, so many at the start may be left out
    };

    std::string_view name;
    Arity arity;
    std::variant<Value (*)(const Call&), Values (*)(const Call&), ir::Object (*)(const HostCall&),
                 ir::Objects (*)(const HostCall&), void (*)(Nesting&)>
        lower;

    /// All that it takes, between spaces; any other is refused at load. "mode=a|b" also lists the values of a word, a
    /// number or a list of words, "to=TYPE" takes the element types that Muster has, "value=TENSOR" a tensor of one,
    /// "body=GRAPH" a graph, and "type=IGNORED" anything.
    std::string_view attributes = {};

    /// The program is planned anew for each content of an input that `lower` reads. Where a shape depends on a whole
    /// tensor, this computes from the same inputs the little that must be read; `lower` gets it after the last
    /// input that the row takes.
    const Operator* measure = nullptr;

    /// For one that makes a slower plan, and so pays only where the contents change at every step.
    bool measures_only_in_loops = false;
};

using Operators = std::span<const Operator>;

Operators elementwise_operators();
Operators activation_operators();
Operators constant_operators();
Operators shape_operators();
Operators indexing_operators();
Operators reduction_operators();
Operators matmul_operators();
Operators attention_operators();
Operators convolution_operators();
Operators pool_operators();
Operators normalization_operators();
Operators image_operators();
Operators control_flow_operators();
Operators sequence_operators();
Operators recurrent_operators();
Operators linear_attention_operators();
Operators quantization_operators();
Operators region_operators();
Operators signal_operators();
Operators loss_operators();
Operators random_operators();
Operators serial_operators();
Operators experimental_operators();
Operators microsoft_operators();
Operators microsoft_attention_operators();
Operators microsoft_quantization_operators();
Operators microsoft_recurrent_operators();

/// Rows of one domain. ONNX's own is "".
struct Topic {
    std::string_view domain;
    Operators rows;
};

std::span<const Topic> topics();

/// Null if there is no such row.
const Operator* find_operator(std::string_view domain, std::string_view name);

/// What a row that is planned gives for a call.
Values lower(const Operator& row, const Call& call);

/// A node's ir::Op. It keeps nothing of the parsed model.
struct Lowering {
    const Operator* row;
    op::Attributes attributes;
    int64_t opset;
    std::vector<bool> wanted;
    NarrowTypes narrow_inputs;

    // Its tensor attribute.
    std::shared_ptr<const op::Weight> weight;
    const NarrowType* narrow_weight = nullptr;
    Ints weight_sizes;

    Values operator()(op::Builder& builder, std::span<const Value> inputs, Value key_length = {}) const;
};

/// Null unless the node is a planned one of an ONNX graph.
const Lowering* lowering_of(const ir::Function::Node& node);

/// What another operator gives for the same attributes and other inputs.
Values lower_as(std::string_view domain, std::string_view name, const Call& call, const Values& inputs);
inline Values lower_as(std::string_view name, const Call& call, const Values& inputs) {
    return lower_as("", name, call, inputs);
}

}  // namespace muster::onnx
