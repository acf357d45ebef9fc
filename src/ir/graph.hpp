#pragma once

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "base/function_ref.hpp"
#include "ir/constant.hpp"
#include "ir/lowering.hpp"

namespace muster::ir {

/// One value, and how it comes about: it is an input, a constant, a primitive of other values, or one that was pinned.
struct Node {
    op::Type type;
    int input_index = -1;
    int pinned_index = -1;  ///< among the graph's effects
    std::shared_ptr<const Callback> callback;
    Constant constant;
    std::optional<DType> cast_from;   ///< of a constant, which is no more precise than that
    std::optional<DType> stands_for;  ///< the half floats that the model has here, in place of f32
    op::Primitive primitive;
    op::Values inputs;
    std::vector<int> origins;  ///< the nodes of the function that it stands for, as the graph numbers their labels
    int uses = 0;              ///< by live nodes and as an output; known only during a rewrite

    bool is_computed() const { return !inputs.empty(); }
    double flops() const { return is_computed() ? primitive.flops(op::types_of(inputs), type.shape) : 0; }
};

/// Primitives over tensors of known shapes. Those whose inputs are all constant fold as they are added.
class Graph final : public op::Builder {
public:
    /// Gives a value's replacement, or nothing to leave it.
    using Rule = op::Value (*)(Graph& graph, op::Value value);

    explicit Graph(ConstantPool& constants) : constants_(constants) {}

    op::Value add(op::Primitive primitive, std::span<const op::Value> inputs, const op::Type& result) override;
    op::Value literal(const op::Type& type, std::span<const std::byte> bytes) override;
    op::Value weight(const std::shared_ptr<const op::Weight>& weight) override;
    const op::Type& type_of(int id) const override { return nodes_[id].type; }
    bool is_constant(int id) const override { return static_cast<bool>(nodes_[id].constant); }
    std::vector<std::byte> read(int id) override;

    /// `index` is its place among the tensors given to the program.
    op::Value add_input(int index, const op::Type& type);
    op::Value add_constant(const Constant& constant);
    void add_output(op::Value value) { add_root(outputs_, value); }
    void clear_outputs() { outputs_.clear(); }

    // Effects happen in the order in which they are added, and before the outputs are computed.

    /// Has a value computed now, apart from the inputs' memory. The passes cannot see through the result, so they move
    /// no work across the effects that follow.
    op::Value pin(op::Value value);
    void add_write(op::Value input, op::Value source);
    void add_callback(std::shared_ptr<const Callback> callback);

    void set_origin(std::string_view label) override;
    void note_half(int id, DType half) override { nodes_[id].stands_for = half; }
    std::string_view label_of(int origin) const { return labels_[origin]; }

    /// For a rule that replaces several nodes, each by one of its own.
    void pass_on_origins(op::Value from, op::Value to) {
        nodes_[to.id()].origins = std::exchange(nodes_[from.id()].origins, {});
        nodes_[to.id()].stands_for = nodes_[from.id()].stands_for;
    }

    const Node& operator[](op::Value value) const { return nodes_[value.id()]; }
    const op::Values& outputs() const { return outputs_; }
    const op::Values& effects() const { return effects_; }

    /// The effects, and then the outputs.
    op::Values roots() const;

    size_t size() const { return nodes_.size(); }
    ConstantPool& constants() const { return constants_; }

    /// What `roots` depend on, themselves included, each after its inputs.
    op::Values ancestry(const op::Values& roots) const;

    /// Applies a rule to every live primitive, inputs first. A replacement inherits the origins of the nodes that it
    /// leaves unused.
    void rewrite(FunctionRef<op::Value(Graph&, op::Value)> rule);

private:
    op::Value append(Node node);
    void count_uses();
    void add_root(op::Values& roots, op::Value value);
    void add_uses(op::Value value, int count);
    void drop_uses(op::Value value, int count, std::vector<int>& origins);

    ConstantPool& constants_;
    std::deque<Node> nodes_;
    op::Values effects_;
    op::Values outputs_;
    op::Values order_;  // of the live values, for as long as neither the roots nor the rules change that
    std::vector<std::string_view> labels_;
    int origin_ = -1;
};

/// Finds the values whose memory others view, without walking any chain of views twice.
class Owners {
public:
    explicit Owners(const Graph& graph) : graph_(graph) {}

    /// The value itself if it is no view.
    op::Value of(op::Value value);

private:
    const Graph& graph_;
    op::Values known_;
};

}  // namespace muster::ir
