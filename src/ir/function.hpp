#pragma once

#include <array>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "muster/graph_record.hpp"
#include "ops/value.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster::ir {

/// In place of a variable: an input that is left out, or an output that is dropped.
inline constexpr int absent = -1;

/// ONNX's sequence. Whoever holds the only pointer to one may change it.
struct List {
    DType dtype;
    std::deque<StridedTensor> items;
};

/// What a variable holds while a function runs: nothing, a tensor or a list.
using Object = std::variant<std::monostate, StridedTensor, std::shared_ptr<List>>;
using Objects = std::vector<Object>;

struct Function;

/// Tensor work, which is planned together with its neighbours.
struct Op {
    /// Emits the primitives and returns the outputs. It runs whenever new shapes are planned, on any thread, so it
    /// should be quick and must not change anything. Errors need not name the node.
    std::function<op::Values(op::Builder&, std::span<const op::Value>)> lower;

    /// Whether the half floats that it computes from others reach the next such op in f32, unrounded.
    bool keeps_halves_wide = false;
};

// The next two are effects: all earlier nodes end before one, and later nodes read the function's inputs afresh.

/// (destination, source): writes into an input of the function.
struct Write {};

/// A command that no driver sees: replay runs it on the calling thread, between the commands before and after it.
struct Callback final : hal::Kernel {
    GraphNode::Kind kind = GraphNode::Kind::host_function;  ///< or event_record
    std::string name;
    std::uint64_t handle = 0;  ///< the function's address, or the event's

    /// A host function is run only once the queue's earlier work has ended.
    std::function<void(hal::Queue&)> run;
};

// The rest are interpreted, between planned segments. A child function sees nothing but its inputs.

/// Tensors are on the device, also those that it returns. Errors need not name the node.
struct HostOp {
    std::function<Objects(Objects inputs, runtime::Device& device)> run;
};

/// (condition, the first branch's inputs..., the second's...). It is inlined where the condition is constant.
struct If {
    std::array<std::shared_ptr<const Function>, 2> branches;  ///< for true, and for false
};

/// (trip count?, condition?, carried..., scanned..., invariant...) gives (carried..., stacked...). The body takes
/// (step?, condition?, carried..., slices..., invariant...) and gives (condition?, carried..., slices...).
///
/// It ends after the trip count, after a false condition, or where the scanned inputs do. With both a trip count and
/// scanned inputs, the stacked outputs are filled up to their length with zeros.
struct Loop {
    struct Axis {
        int64_t axis = 0;  ///< may be negative
        bool is_reversed = false;
    };

    struct Stacked {
        Axis along;
        std::optional<op::Type> declared;  ///< of a slice, for a loop of no steps
    };

    std::shared_ptr<const Function> body;
    size_t carried = 0;
    std::vector<Axis> scanned;
    std::vector<Stacked> stacked;

    bool maps_lists = false;  ///< the slices are items of lists, and a scanned tensor goes whole to every step
    Shape step_shape;         ///< [] or [1], as is the next
    Shape condition_shape;
};

/// An ONNX graph or captured code, before any shape is known: nodes over numbered variables, each of which is assigned
/// once, before its uses. An input that is not given holds nothing.
struct Function {
    struct Node {
        std::string label;  ///< names it in errors and in the commands that it leads to: "Conv 'stem'"
        std::vector<int> inputs;
        std::vector<int> outputs;
        std::variant<Op, Write, std::shared_ptr<const Callback>, HostOp, If, Loop> action;

        /// A weight or another constant, which each segment that needs it lowers for itself.
        bool is_leaf() const { return inputs.empty() && std::holds_alternative<Op>(action); }
    };

    int variable_count = 0;
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<Node> nodes;
};

/// The inputs of an If that go to one of its branches.
inline std::span<const int> branch_inputs(const Function::Node& node, bool condition) {
    const size_t first = std::get<If>(node.action).branches[0]->inputs.size();
    return condition ? std::span(node.inputs).subspan(1, first) : std::span(node.inputs).subspan(1 + first);
}

}  // namespace muster::ir
