#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>
#include "onnx/operator.hpp"
#include "onnx/proto.hpp"

namespace muster::onnx {

using ir::absent;

struct FlatNode;

/// A graph over numbered variables, with the model's functions inlined. It points into the model.
struct FlatGraph {
    /// A value of the enclosing graph, by its variables here and there.
    struct Capture {
        int inner;
        int outer;
    };

    std::string_view attribute;  ///< that holds it, if it is a node's
    const proto::Graph* declared = nullptr;
    int variable_count = 0;
    std::vector<int> inputs;  ///< those without an initializer
    std::vector<int> outputs;
    std::vector<Capture> captures;
    std::vector<FlatNode> nodes;
};

/// A node over numbered variables, bound to its row.
struct FlatNode {
    std::string label;
    const Operator* row = nullptr;  ///< null if the operator is unsupported
    std::vector<int> inputs;
    std::vector<int> outputs;
    int64_t opset = 0;  ///< of its domain
    op::Attributes attributes;
    const proto::Tensor* tensor = nullptr;
    std::vector<FlatGraph> bodies;
    std::vector<std::string> lacking;  ///< what Muster would need to run it
};

struct FlatModel {
    struct Input {
        const proto::Declaration* declared;
        int variable;
        bool has_default;  ///< an initializer, which is a Constant node that takes this variable
    };

    FlatGraph graph;
    std::vector<Input> inputs;
    std::unordered_map<std::string_view, int> variables;  ///< those of the outermost graph, by name
    std::map<std::string, int64_t> operator_counts;
};

/// Throws ErrorCode::invalid_file, as parse_model does.
FlatModel flatten(const proto::Model& model);

/// The part of a graph that some of its variables need.
struct Selection {
    struct Node {
        const FlatNode* flat;
        std::vector<Selection> bodies;
    };

    /// An output may be absent. `lacking` gets what Muster would need to run the part.
    Selection(const FlatGraph& graph, std::vector<int> wanted, std::set<std::string>& lacking);

    std::vector<int> outputs;
    std::vector<bool> is_used;  ///< by variable
    std::vector<Node> nodes;    ///< each after those that it depends on, and otherwise in the file's order
};

// Checks a node against its row, at load.

/// Each of these adds what Muster does not support to the node's `lacking`.
void bind_attribute(FlatNode& node, std::string_view name, const proto::Attribute& attribute);
void bind_tensor(FlatNode& node, const proto::Tensor& tensor);

/// The same for more inputs or outputs than the row takes. Throws if an input is missing.
void check_arity(FlatNode& node);

/// What Muster lacks to hold such a tensor, if anything.
std::optional<std::string> lacking_for_tensor(int64_t element_type, size_t rank);

}  // namespace muster::onnx
