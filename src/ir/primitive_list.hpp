#pragma once

#include <deque>
#include <vector>

#include "ir/constant.hpp"
#include "ir/lowering.hpp"

namespace muster::ir {

/// A function as primitives. Unlike a Graph it keeps those of constants too, which shows a constant to be alike in
/// every row without computing it.
class PrimitiveList final : public op::Builder {
public:
    struct Node {
        op::Type type;
        std::string_view origin;  ///< the label of the function's node; empty for an input
        int input_index = -1;
        Constant constant;
        const op::Weight* weight = nullptr;
        op::Primitive primitive;
        op::Values inputs;
        bool has_row_data = false;  ///< it depends on the elements of a batched input
    };

    /// Thrown where the elements of an input decide what a node emits, or where the node is interpreted.
    struct ReadsData {
        const Function::Node* node;
    };

    /// Throws ReadsData, or the error of a node that the types do not suit.
    PrimitiveList(const Function& function, const std::vector<op::Type>& inputs, const std::vector<bool>& is_batched,
                  const Evaluator& evaluator);

    op::Value add(op::Primitive primitive, std::span<const op::Value> inputs, const op::Type& result) override;
    op::Value literal(const op::Type& type, std::span<const std::byte> bytes) override;
    op::Value weight(const std::shared_ptr<const op::Weight>& weight) override;
    const op::Type& type_of(int id) const override { return nodes_[id].type; }
    bool is_constant(int id) const override { return static_cast<bool>(nodes_[id].constant); }
    std::vector<std::byte> read(int id) override;

    /// Each comes after its inputs.
    const std::deque<Node>& nodes() const { return nodes_; }
    const std::vector<int>& outputs() const { return outputs_; }
    ConstantPool& constants() { return constants_; }

private:
    op::Value append(Node node);

    ConstantPool constants_;
    std::deque<Node> nodes_;
    std::vector<int> outputs_;
    const Function::Node* origin_ = nullptr;
};

}  // namespace muster::ir
