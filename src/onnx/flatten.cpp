#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "onnx/binding.hpp"
#include "onnx/flat_graph.hpp"
#include "ops/constants.hpp"

namespace muster::onnx {
namespace {

/// The guards of an If's two branches.
Values decide(const Call& call) {
    const bool condition = call[0].read_integer() != 0;
    return {op::full(call.builder, {}, condition ? 1 : 0, DType::boolean),
            op::full(call.builder, {}, condition ? 0 : 1, DType::boolean)};
}

constexpr Operator decide_row{"", {}, decide};
constexpr Operator merge_row{"", {}, [](const Call& call) { return call[call[0].read_integer() != 0 ? 1 : 2]; }};

/// Every step and command of a node has a copy, so it is kept short.
std::string label_of(std::string_view type, std::string_view name) {
    return fmt::format("{} '{}'", shortened(type), shortened(name));
}

using NamedAttributes = std::map<std::string_view, const proto::Attribute*>;

/// What the nodes of one graph or function body can see.
struct Scope {
    const Scope* outer = nullptr;
    const proto::Opsets* opsets = nullptr;
    const NamedAttributes* arguments = nullptr;  ///< in a function: the attributes of its call
    int guard = absent;
    int depth = 0;
    std::unordered_map<std::string_view, int> variables;

    Scope inner(int inner_guard) const { return {this, opsets, arguments, inner_guard, depth + 1, {}}; }

    int find(std::string_view name, std::string_view user) const {
        if (name.empty()) return absent;
        for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
            if (const auto found = scope->variables.find(name); found != scope->variables.end()) return found->second;
        }
        fail(ErrorCode::invalid_file, "is damaged: {} uses the value '{}', which nothing computes", user, name);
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

    FlatGraph run() && {
        Scope scope{.opsets = &model_.opsets};
        add_initializers(model_.graph, scope);
        for (const proto::Declaration& input : model_.graph.inputs) {
            if (scope.variables.emplace(input.name, fresh()).second) flat_.inputs.push_back(&input);
        }
        add_nodes(model_.graph, scope);
        flat_.variables = std::move(scope.variables);
        return std::move(flat_);
    }

private:
    int fresh() { return flat_.variable_count++; }

    int define(std::string_view name, Scope& scope) {
        const auto [entry, is_new] = scope.variables.emplace(name, fresh());
        if (!is_new) fail(ErrorCode::invalid_file, "is damaged: the value '{}' is defined twice", name);
        return entry->second;
    }

    /// Adds a step that helps `node`.
    void add_helper(const FlatNode& node, const Operator& row, std::vector<int> inputs, std::vector<int> outputs) {
        flat_.nodes.push_back({node.label, &row, std::move(inputs), std::move(outputs), node.guard});
    }

    void add_initializers(const proto::Graph& graph, Scope& scope) {
        for (const proto::Tensor& tensor : graph.initializers) {
            FlatNode node{label_of("initializer", tensor.name), find_operator("Constant")};
            node.outputs = {define(tensor.name, scope)};
            bind_tensor(node, tensor);
            flat_.nodes.push_back(std::move(node));
        }
        for (const std::string_view name : graph.sparse_initializers) {
            flat_.nodes.push_back({.outputs = {define(name, scope)}, .lacking = {"type sparse tensor"}});
        }
    }

    /// Returns the graph's outputs.
    std::vector<int> add_nodes(const proto::Graph& graph, Scope& scope) {
        if (scope.depth > proto::max_nesting) {
            fail(ErrorCode::invalid_file, "nests functions and graphs more than {} deep", proto::max_nesting);
        }
        for (const proto::Node& node : graph.nodes) {
            for (const std::string_view name : node.outputs) {
                if (!name.empty()) define(name, scope);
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

    std::vector<int> add_subgraph(const proto::Graph& graph, Scope scope) {
        add_initializers(graph, scope);
        for (const proto::Declaration& input : graph.inputs) scope.variables.emplace(input.name, fresh());
        return add_nodes(graph, scope);
    }

    void add_node(const proto::Node& given, const Scope& scope) {
        const std::string type = fmt::format("{}{}{}", given.domain, given.domain.empty() ? "" : ".", given.type);
        const std::string_view name = given.name.empty() && !given.outputs.empty() ? given.outputs[0] : given.name;
        FlatNode node{.label = label_of(type, name), .guard = scope.guard};
        for (const std::string_view input : given.inputs) node.inputs.push_back(scope.find(input, node.label));
        for (const std::string_view output : given.outputs) node.outputs.push_back(scope.find(output, node.label));
        NamedAttributes attributes = scope.attributes_of(given);
        if (scope.arguments != nullptr) charge_node(attributes);

        node.row = given.domain.empty() ? find_operator(given.type) : nullptr;
        const auto function = functions_.find({given.domain, given.type, given.overload});
        if (node.row == nullptr && function != functions_.end()) {
            return add_call(node, *function->second, std::move(attributes), scope);
        }
        ++flat_.operator_counts[type];
        if (type == "If") return add_if(node, attributes, scope);
        if (node.row != nullptr) return add_operator(std::move(node), attributes, scope);

        // Its subgraphs are walked so that what they lack is listed too.
        node.lacking = {type};
        for (const auto& [_, attribute] : attributes) {
            for (const proto::Graph& graph : attribute->graphs) {
                for (const int output : add_subgraph(graph, scope.inner(absent))) node.inputs.push_back(output);
            }
        }
        flat_.nodes.push_back(std::move(node));
    }

    void add_operator(FlatNode node, const NamedAttributes& attributes, const Scope& scope) {
        const proto::Opsets& opsets = scope.opsets->contains("") ? *scope.opsets : model_.opsets;
        if (!opsets.contains("")) {
            fail(ErrorCode::invalid_file, "is truncated or damaged: it names no operator set for {}", node.label);
        }
        node.opset = opsets.at("");
        check_arity(node);
        for (const auto& [name, attribute] : attributes) bind_attribute(node, name, *attribute);

        if (node.row->measure != nullptr) {
            const int measured = fresh();
            add_helper(node, *node.row->measure, node.inputs, {measured});
            node.inputs.push_back(measured);
        }
        flat_.nodes.push_back(std::move(node));
    }

    /// Both branches join the list, each behind its guard. Only the one that is taken emits anything.
    void add_if(const FlatNode& node, const NamedAttributes& attributes, const Scope& scope) {
        const auto add_branch = [&](std::string_view name, int guard) {
            const auto branch = attributes.find(name);
            const proto::Graph* graph =
                branch == attributes.end() || branch->second->graphs.empty() ? nullptr : branch->second->graphs.data();
            if (graph == nullptr || !graph->inputs.empty() || graph->outputs.size() != node.outputs.size()) {
                fail(ErrorCode::invalid_file, "is damaged: {} has no {} that fits it", node.label, name);
            }
            return add_subgraph(*graph, scope.inner(guard));
        };
        if (node.inputs.size() != 1 || node.inputs[0] == absent) {
            fail(ErrorCode::invalid_file, "is damaged: {} must have one input", node.label);
        }
        const std::vector<int> guards{fresh(), fresh()};
        add_helper(node, decide_row, node.inputs, guards);
        const std::vector<int> if_true = add_branch("then_branch", guards[0]);
        const std::vector<int> if_false = add_branch("else_branch", guards[1]);
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            add_helper(node, merge_row, {guards[0], if_true[i], if_false[i]}, {node.outputs[i]});
        }
    }

    void add_call(const FlatNode& node, const proto::Function& function, NamedAttributes arguments,
                  const Scope& caller) {
        const proto::Graph& body = function.body;
        if (node.inputs.size() > body.inputs.size() || node.outputs.size() > body.outputs.size()) {
            fail(ErrorCode::invalid_file, "is damaged: {} has more inputs or outputs than its function", node.label);
        }
        charge(function.encoded_size + node.outputs.size() * (sizeof(FlatNode) + node.label.size()));
        for (const proto::Attribute& fallback : function.defaults) arguments.emplace(fallback.name, &fallback);
        Scope scope{nullptr, &function.opsets, &arguments, caller.guard, caller.depth + 1, {}};
        for (size_t i = 0; i < body.inputs.size(); ++i) {
            scope.variables[body.inputs[i].name] = i < node.inputs.size() ? node.inputs[i] : absent;
        }
        const std::vector<int> results = add_nodes(body, scope);
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            add_helper(node, *find_operator("Identity"), {results[i]}, {node.outputs[i]});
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
    FlatGraph flat_;
};

}  // namespace

FlatGraph flatten(const proto::Model& model) { return Flattener(model).run(); }

}  // namespace muster::onnx
