#include "onnx/import.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "onnx/flat_graph.hpp"
#include "onnx/score_kinds.hpp"
#include "onnx/values.hpp"
#include "onnx/weights.hpp"
#include "sys/input_file.hpp"

namespace muster::onnx {
namespace {

using Declarations = std::vector<proto::Declaration>;

ValueInfo to_value_info(const proto::Declaration& declaration) {
    ValueInfo info{std::string(declaration.name),
                   find_dtype(declaration.type),
                   {},
                   declaration.is_sequence,
                   declaration.is_optional};
    if (!declaration.shape) return info;
    info.shape.emplace();
    for (const auto& [size, name] : *declaration.shape) info.shape->push_back({size, std::string(name)});
    return info;
}

std::optional<std::string> lacking_for(const proto::Declaration& input) {
    if (!input.container.empty()) return fmt::format("type {}", input.container);
    if (input.type == 0) fail(ErrorCode::invalid_file, "is damaged: the input '{}' has no type", input.name);
    return lacking_for_tensor(input.type, input.shape ? input.shape->size() : 0);
}

/// What the graph says about each value, which may be no more than its name.
Declarations declarations_of(const proto::Graph& graph, std::span<const std::string> names) {
    std::unordered_map<std::string_view, const proto::Declaration*> known;
    for (const Declarations* list : {&graph.outputs, &graph.inputs, &graph.values}) {
        for (const proto::Declaration& declaration : *list) known.emplace(declaration.name, &declaration);
    }
    Declarations found;
    for (const std::string& name : names)
        found.push_back(known.contains(name) ? *known[name] : proto::Declaration{name});
    return found;
}

/// The part of a model that some outputs need.
struct Pruned {
    Pruned(const proto::Model& model, std::span<const std::string> names)
        : flat(flatten(model)), selection(flat.graph, choose_outputs(model.graph, names), lacking) {
        for (const bool has_default : {false, true}) {
            for (const FlatModel::Input& input : flat.inputs) {
                if (input.has_default == has_default)
                    add_input(input, names.empty() || selection.is_used[input.variable]);
            }
        }
    }

    std::vector<int> choose_outputs(const proto::Graph& graph, std::span<const std::string> names) {
        const std::vector<std::string> values = find_values(graph, flat, names);
        const Declarations wanted = names.empty() ? graph.outputs : declarations_of(graph, values);
        if (wanted.empty()) fail(ErrorCode::invalid_file, "has no outputs");
        std::vector<int> variables;
        std::set<std::string_view> seen;
        for (const proto::Declaration& output : wanted) {
            if (!seen.insert(output.name).second) continue;
            variables.push_back(flat.variables.at(output.name));
            imported.outputs.push_back(to_value_info(output));
        }
        return variables;
    }

    void add_input(const FlatModel::Input& input, bool is_needed) {
        ValueInfo info = to_value_info(*input.declared);
        if (input.has_default) {
            imported.overridable.push_back(std::move(info));
        } else if (is_needed) {
            if (const auto lack = lacking_for(*input.declared)) lacking.insert(*lack);
            imported.inputs.push_back(std::move(info));
        } else {
            return imported.pruned.push_back({std::move(info), input.variable});
        }
        inputs.push_back(input.variable);
    }

    FlatModel flat;
    std::set<std::string> lacking;
    Imported imported;  ///< without its function
    std::vector<int> inputs;
    Selection selection;
};

ir::HostOp host_op(const FlatNode& flat) {
    return {[row = flat.row, attributes = flat.attributes](ir::Objects inputs, runtime::Device& device) {
        const HostCall call{inputs, attributes, device};
        const auto* single = std::get_if<ir::Object (*)(const HostCall&)>(&row->lower);
        if (single == nullptr) return std::get<ir::Objects (*)(const HostCall&)>(row->lower)(call);
        ir::Objects outputs;
        outputs.push_back((*single)(call));
        return outputs;
    }};
}

/// Turns a selection into a function over the same variables.
class FunctionBuilder {
public:
    FunctionBuilder(const Selection& selection, WeightFinder& weights, bool& has_objects)
        : selection_(selection),
          weights_(weights),
          has_objects_(has_objects),
          aliases_(selection.is_used.size()),
          narrow_(aliases_.size()) {
        std::iota(aliases_.begin(), aliases_.end(), 0);
    }

    void declare(int input, const NarrowType* type) { narrow_[input] = type; }
    bool is_narrow(int variable) const { return variable != absent && narrow_[variable] != nullptr; }

    ir::Function build(std::vector<int> inputs) {
        ir::Function function{static_cast<int>(aliases_.size()), std::move(inputs)};
        function.nodes.reserve(selection_.nodes.size());
        const Operator* identity = find_operator("", "Identity");
        for (const Selection::Node& node : selection_.nodes) {
            // As another name for its input, it passes on sequences and optionals too.
            if (node.flat->row == identity) {
                aliases_[node.flat->outputs[0]] = resolved(node.flat->inputs)[0];
            } else {
                function.nodes.push_back(to_node(node));
            }
        }
        function.outputs = resolved(selection_.outputs);
        return function;
    }

private:
    std::vector<int> resolved(std::vector<int> variables) const {
        for (int& variable : variables) variable = variable == absent ? absent : aliases_[variable];
        return variables;
    }

    /// Returns those of the inputs, or none.
    NarrowTypes pass_on_narrow_types(const FlatNode& flat, const ir::Function::Node& node) {
        NarrowTypes inputs;
        if (std::ranges::any_of(node.inputs, [&](int input) { return is_narrow(input); })) {
            for (const int input : node.inputs) inputs.push_back(is_narrow(input) ? narrow_[input] : nullptr);
        }
        const NarrowType* result = narrow_result(flat, inputs);
        for (const int output : node.outputs) {
            if (output != absent) narrow_[output] = result;
        }
        return inputs;
    }

    ir::Function::Node to_node(const Selection::Node& selected) {
        const FlatNode& flat = *selected.flat;
        ir::Function::Node node{flat.label, resolved(flat.inputs), flat.outputs};
        std::vector<bool> wanted;
        for (int& output : node.outputs) {
            if (output != absent && !selection_.is_used[output]) output = absent;
            wanted.push_back(output != absent);
        }
        NarrowTypes narrow_inputs = pass_on_narrow_types(flat, node);
        if (const auto* nest = std::get_if<void (*)(Nesting&)>(&flat.row->lower)) {
            Nesting nesting{node, flat.attributes, flat.opset};
            for (size_t i = 0; i < flat.bodies.size(); ++i)
                nesting.bodies.push_back(to_body(flat.bodies[i], selected.bodies[i]));
            (*nest)(nesting);
        } else if (std::holds_alternative<ir::Object (*)(const HostCall&)>(flat.row->lower) ||
                   std::holds_alternative<ir::Objects (*)(const HostCall&)>(flat.row->lower)) {
            has_objects_ = true;
            node.action = host_op(flat);
        } else {
            Lowering lowering{flat.row, flat.attributes, flat.opset, std::move(wanted), std::move(narrow_inputs)};
            if (flat.tensor != nullptr) {
                lowering.weight = weights_.find(*flat.tensor);
                lowering.narrow_weight = find_narrow_type(flat.tensor->type);
                lowering.weight_sizes = flat.tensor->sizes;
            }
            node.action = ir::Op{std::move(lowering), true};
        }
        return node;
    }

    Body to_body(const FlatGraph& graph, const Selection& selection) {
        FunctionBuilder builder(selection, weights_, has_objects_);
        std::vector<int> inputs = graph.inputs;
        std::vector<int> captured;
        for (const auto [inner, outer] : graph.captures) {
            if (!selection.is_used[inner]) continue;
            inputs.push_back(inner);
            captured.push_back(outer);
            builder.declare(inner, narrow_[aliases_[outer]]);
        }
        ir::Function function = builder.build(std::move(inputs));
        if (std::ranges::any_of(function.outputs, [&](int output) { return builder.is_narrow(output); }))
            fail(ErrorCode::unsupported, "uses what Muster does not support: a {} that gives a narrow type",
                 graph.attribute);
        return {graph.attribute, graph.declared, std::move(function), resolved(std::move(captured))};
    }

    const Selection& selection_;
    WeightFinder& weights_;
    bool& has_objects_;
    std::vector<int> aliases_;  // by variable
    NarrowTypes narrow_;        // likewise
};

ModelHeader header_of(const proto::Model& model) {
    ModelHeader header{std::string(model.producer),    std::string(model.domain),
                       std::string(model.description), model.version,
                       std::string(model.graph.name),  std::string(model.graph.description)};
    for (const auto& [key, value] : model.metadata) header.metadata.emplace(key, value);
    return header;
}

std::string subject(const std::optional<std::filesystem::path>& path) {
    return path ? fmt::format("'{}'", path->string()) : "the model";
}

Imported import_model(const std::shared_ptr<const InputFile>& file, const std::optional<std::filesystem::path>& path,
                      std::span<const std::string> outputs) try {
    const proto::Model model = proto::parse_model(*file);
    Pruned pruned(model, outputs);
    if (!pruned.lacking.empty()) {
        std::string list;
        for (const std::string& lack : pruned.lacking) list += (list.empty() ? "" : ", ") + lack;
        fail(ErrorCode::unsupported, "uses what Muster does not support: {}", list);
    }
    WeightFinder weights(file, path);
    Imported& imported = pruned.imported;
    bool has_objects = false;
    FunctionBuilder builder(pruned.selection, weights, has_objects);
    for (const FlatModel::Input& input : pruned.flat.inputs)
        builder.declare(input.variable, find_narrow_type(input.declared->type));
    imported.function = builder.build(pruned.inputs);
    imported.header = header_of(model);
    const auto is_tensor = [&](const ValueInfo& value) {
        return !value.is_sequence && !value.is_optional && (value.dtype || !has_objects);
    };
    imported.has_only_tensors =
        std::ranges::all_of(imported.inputs, is_tensor) && std::ranges::all_of(imported.outputs, is_tensor);
    imported.score_kinds = score_kinds(pruned.flat.graph, pruned.selection.outputs, weights);
    file->check_unchanged();  // or the external data might be that of a newer export
    imported.file_bytes = weights.file_bytes();
    return std::move(imported);
} catch (const Error& error) {
    file->check_unchanged();  // the better explanation
    rethrow_with(subject(path), error);
}

std::uint64_t weight_bytes_of(const FlatGraph& graph, std::set<const proto::Tensor*>& counted) {
    std::uint64_t bytes = 0;
    for (const FlatNode& node : graph.nodes) {
        if (counted.insert(node.tensor).second) bytes += stored_bytes(*node.tensor);
        for (const FlatGraph& body : node.bodies) bytes += weight_bytes_of(body, counted);
    }
    return bytes;
}

std::vector<GraphValue> values_of(const proto::Graph& graph, const Pruned& pruned) {
    std::vector<GraphValue> values;
    std::vector<std::string> names;
    for (const proto::Node& node : graph.nodes) {
        for (const std::string_view output : node.outputs) {
            if (output.empty()) continue;
            names.emplace_back(output);
            values.push_back({{}, shortened(node.type), shortened(node.name)});
        }
    }
    for (size_t i = 0; const proto::Declaration& declared : declarations_of(graph, names))
        values[i++].info = to_value_info(declared);

    const std::vector<Selection::Node>& order = pruned.selection.nodes;
    std::vector<size_t> steps(pruned.selection.is_used.size(), order.size());  // by variable
    for (size_t step = 0; step < order.size(); ++step) {
        for (const int output : order[step].flat->outputs) {
            if (output != absent) steps[output] = step;
        }
    }
    std::ranges::stable_sort(values, {},
                             [&](const GraphValue& value) { return steps[pruned.flat.variables.at(value.info.name)]; });
    return values;
}

ModelSummary summarize(const proto::Model& model) {
    Pruned pruned(model, {});
    ModelSummary summary;
    summary.producer = model.producer;
    if (!model.producer_version.empty()) summary.producer += fmt::format(" {}", model.producer_version);
    summary.ir_version = model.ir_version;
    summary.opset = model.opsets.contains("") ? model.opsets.at("") : 0;
    std::set<const proto::Tensor*> counted{nullptr};
    summary.weight_bytes = weight_bytes_of(pruned.flat.graph, counted);
    summary.inputs = std::move(pruned.imported.inputs);
    summary.outputs = std::move(pruned.imported.outputs);
    summary.values = values_of(model.graph, pruned);
    summary.ops = std::move(pruned.flat.operator_counts);
    summary.unsupported_ops.assign(pruned.lacking.begin(), pruned.lacking.end());
    return summary;
}

}  // namespace

Imported import_file(const std::filesystem::path& path, std::span<const std::string> outputs) {
    return import_model(std::make_shared<const InputFile>(path), path, outputs);
}

Imported import_bytes(std::span<const std::byte> bytes, std::span<const std::string> outputs) {
    return import_model(std::make_shared<const InputFile>(std::vector(bytes.begin(), bytes.end())), {}, outputs);
}

ModelSummary summarize(const std::filesystem::path& path) {
    const InputFile file(path);
    try {
        return summarize(proto::parse_model(file));
    } catch (const Error& error) {
        file.check_unchanged();
        rethrow_with(subject(path), error);
    }
}

}  // namespace muster::onnx
