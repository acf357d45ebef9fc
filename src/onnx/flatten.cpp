#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "onnx/flat_graph.hpp"

namespace muster::onnx {
namespace {

/// Every command of a node has a copy, so it is kept short.
std::string label_of(std::string_view type, std::string_view name) {
    return fmt::format("{} '{}'", shortened(type), shortened(name));
}

using NamedAttributes = std::map<std::string_view, const proto::Attribute*>;

/// What the nodes of one graph or function body can see.
struct Scope {
    FlatGraph* graph = nullptr;  ///< that they join
    Scope* outer = nullptr;      ///< of the graph that encloses theirs; a function's body sees none
    const proto::Opsets* opsets = nullptr;
    const NamedAttributes* arguments = nullptr;  ///< in a function: the attributes of its call
    int depth = 0;
    bool is_in_loop = false;
    std::unordered_map<std::string_view, int> variables;

    int fresh() const { return graph->variable_count++; }

    int define(std::string_view name) {
        const auto [entry, is_new] = variables.emplace(name, fresh());
        if (!is_new) fail(ErrorCode::invalid_file, "is damaged: the value '{}' is defined twice", name);
        return entry->second;
    }

    int find(std::string_view name, std::string_view user) {
        if (name.empty()) return absent;
        if (const auto found = variables.find(name); found != variables.end()) return found->second;
        if (outer == nullptr)
            fail(ErrorCode::invalid_file, "is damaged: {} uses the value '{}', which nothing computes", user, name);
        const int there = outer->find(name, user);
        if (there == absent) return absent;
        graph->captures.push_back({define(name), there});
        return graph->captures.back().inner;
    }

    /// With references to the call's attributes resolved. Those that the call leaves out are left out.
    NamedAttributes attributes_of(const proto::Node& node) const {
        NamedAttributes attributes;
        for (const proto::Attribute& attribute : node.attributes) {
            if (attribute.reference.empty()) {
                attributes[attribute.name] = &attribute;
            } else if (arguments != nullptr && arguments->contains(attribute.reference)) {
                attributes[attribute.name] = arguments->at(attribute.reference);
            }
        }
        return attributes;
    }
};

class Flattener {
public:
    explicit Flattener(const proto::Model& model) : model_(model) {
        for (const proto::Function& function : model.functions) {
            functions_[{function.domain, function.name, function.overload}] = &function;
        }
    }

    FlatModel run() && {
        Scope scope{.graph = &flat_.graph, .opsets = &model_.opsets};
        add_initializers(model_.graph, scope);
        const size_t initializers = flat_.graph.nodes.size();
        for (const proto::Declaration& input : model_.graph.inputs) {
            const int variable = scope.fresh();
            const auto [named, is_new] = scope.variables.emplace(input.name, variable);
            if (is_new) flat_.inputs.push_back({&input, variable, false});
            // Each initializer has a node and a variable, so their numbers are the same.
            FlatNode* constant =
                static_cast<size_t>(named->second) < initializers ? &flat_.graph.nodes[named->second] : nullptr;
            if (constant == nullptr || !constant->inputs.empty()) continue;
            constant->inputs = {variable};
            flat_.inputs.push_back({&input, variable, true});
        }
        add_nodes(model_.graph, scope);
        flat_.variables = std::move(scope.variables);
        return std::move(flat_);
    }

private:
    static void add_initializers(const proto::Graph& graph, Scope& scope) {
        for (const proto::Tensor& tensor : graph.initializers) {
            FlatNode node{label_of("initializer", tensor.name), find_operator("", "Constant")};
            node.outputs = {scope.define(tensor.name)};
            bind_tensor(node, tensor);
            scope.graph->nodes.push_back(std::move(node));
        }
        for (const std::string_view name : graph.sparse_initializers) {
            scope.graph->nodes.push_back({.outputs = {scope.define(name)}, .lacking = {"type sparse tensor"}});
        }
    }

    /// Returns the graph's outputs.
    std::vector<int> add_nodes(const proto::Graph& graph, Scope& scope) {
        if (scope.depth > proto::max_nesting) {
            fail(ErrorCode::invalid_file, "nests functions and graphs more than {} deep", proto::max_nesting);
        }
        for (const proto::Node& node : graph.nodes) {
            for (const std::string_view name : node.outputs) {
                if (!name.empty()) scope.define(name);
            }
        }
        for (const proto::Node& node : graph.nodes) add_node(node, scope);
        std::vector<int> outputs;
        for (const proto::Declaration& output : graph.outputs) {
            if (output.name.empty()) fail(ErrorCode::invalid_file, "is damaged: an output has no name");
            outputs.push_back(scope.find(output.name, "an output"));
        }
        return outputs;
    }

    FlatGraph body_of(std::string_view attribute, const proto::Graph& graph, Scope& outer) {
        FlatGraph body{attribute, &graph};
        Scope scope{&body,           &outer,          outer.opsets,
                    outer.arguments, outer.depth + 1, outer.is_in_loop || attribute == "body"};
        add_initializers(graph, scope);
        for (const proto::Declaration& input : graph.inputs) {
            if (!scope.variables.contains(input.name)) body.inputs.push_back(scope.define(input.name));
        }
        body.outputs = add_nodes(graph, scope);
        return body;
    }

    void add_node(const proto::Node& given, Scope& scope) {
        const std::string type = fmt::format("{}{}{}", given.domain, given.domain.empty() ? "" : ".", given.type);
        const std::string_view name = given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
        FlatNode node{.label = label_of(type, name), .row = find_operator(given.domain, given.type)};
        for (const std::string_view input : given.inputs) node.inputs.push_back(scope.find(input, node.label));
        for (const std::string_view output : given.outputs) node.outputs.push_back(scope.find(output, node.label));
        NamedAttributes attributes = scope.attributes_of(given);
        if (scope.arguments != nullptr) charge_node(attributes);

        // Only ONNX's own operators outrank what the model says they mean.
        const auto function = functions_.find({given.domain, given.type, given.overload});
        if (function != functions_.end() && (node.row == nullptr || !given.domain.empty())) {
            return add_call(node, *function->second, std::move(attributes), scope);
        }
        ++flat_.operator_counts[type];
        // Those of an unsupported operator too, so that what they lack is listed.
        for (const auto& [attribute, content] : attributes) {
            for (const proto::Graph& graph : content->graphs) node.bodies.push_back(body_of(attribute, graph, scope));
        }
        if (node.row != nullptr) {
            bind(node, given.domain, attributes, scope);
        } else {
            node.lacking = {type};
        }
        scope.graph->nodes.push_back(std::move(node));
    }

    void bind(FlatNode& node, std::string_view domain, const NamedAttributes& attributes, const Scope& scope) const {
        const proto::Opsets& opsets = scope.opsets->contains(domain) ? *scope.opsets : model_.opsets;
        if (!opsets.contains(domain) && domain.empty()) {
            fail(ErrorCode::invalid_file, "is truncated or damaged: it names no operator set for {}", node.label);
        }
        // ONNX Runtime runs its own operators in files that do not import their domain.
        node.opset = opsets.contains(domain) ? opsets.at(domain) : 1;
        check_arity(node);
        for (const auto& [name, attribute] : attributes) bind_attribute(node, name, *attribute);

        if (node.row->measure == nullptr || (node.row->measures_only_in_loops && !scope.is_in_loop)) return;
        const int measured = scope.fresh();
        scope.graph->nodes.push_back(
            {node.label, node.row->measure, node.inputs, {measured}, node.opset, node.attributes});
        node.inputs.resize(node.row->arity.inputs, absent);
        node.inputs.push_back(measured);
    }

    void add_call(const FlatNode& node, const proto::Function& function, NamedAttributes arguments,
                  const Scope& caller) {
        const proto::Graph& body = function.body;
        if (node.inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
            fail(ErrorCode::invalid_file, "is damaged: {} has more inputs or outputs than its function", node.label);
        }
        charge(function.encoded_size + node.outputs.size() * (sizeof(FlatNode) + node.label.size()));
        for (const proto::Attribute& fallback : function.defaults) arguments.emplace(fallback.name, &fallback);
        Scope scope{caller.graph, nullptr, &function.opsets, &arguments, caller.depth + 1, caller.is_in_loop};
        for (size_t i = 0; i < body.inputs.size(); ++i) {
            scope.variables[body.inputs[i].name] = i < node.inputs.size() ? node.inputs[i] : absent;
        }
        const std::vector<int> results = add_nodes(body, scope);
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            caller.graph->nodes.push_back({node.label, find_operator("", "Identity"), {results[i]}, {node.outputs[i]}});
        }
    }

    void charge_node(const NamedAttributes& attributes) {
        charge(sizeof(FlatNode));
        for (const auto& [_, attribute] : attributes) charge(attribute->encoded_size);
    }

    /// Functions that call each other twice grow exponentially, so inlining has a budget: room for some 200,000 nodes.
    void charge(size_t bytes) {
        inlined_bytes_ += bytes;
        if (inlined_bytes_ > (size_t{64} << 20) + 4 * model_.encoded_size) {
            fail(ErrorCode::invalid_file, "has functions that expand to too many nodes");
        }
    }

    const proto::Model& model_;
    std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const proto::Function*> functions_;
    size_t inlined_bytes_ = 0;
    FlatModel flat_;
};

}  // namespace

FlatModel flatten(const proto::Model& model) { return Flattener(model).run(); }

}  // namespace muster::onnx
