#include "onnx/import.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.hpp"
#include "onnx/binding.hpp"
#include "onnx/flat_graph.hpp"
#include "onnx/score_kinds.hpp"
#include "onnx/weights.hpp"
#include "sys/input_file.hpp"

namespace muster::onnx {
namespace {

using Declarations = std::vector<proto::Declaration>;

ValueInfo to_value_info(const proto::Declaration& declaration) {
    ValueInfo info{std::string(declaration.name), find_dtype(declaration.type), {}};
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
struct Selection {
    Selection(const proto::Model& model, std::span<const std::string> names) : flat(flatten(model)) {
        for (const std::string& name : names) require(flat.variables.contains(name), "has no value named '{}'", name);
        const Declarations wanted = names.empty() ? model.graph.outputs : declarations_of(model.graph, names);
        if (wanted.empty()) fail(ErrorCode::invalid_file, "has no outputs");

        is_used.resize(flat.variable_count);
        for (const proto::Declaration& output : wanted) {
            const int variable = flat.variables.at(output.name);
            if (is_used[variable]) continue;
            is_used[variable] = true;
            imported.source.outputs.push_back(variable);
            imported.outputs.push_back(to_value_info(output));
        }
        nodes = needed_nodes(flat, imported.source.outputs);
        for (const FlatNode* node : nodes) {
            lacking.insert(node->lacking.begin(), node->lacking.end());
            if (node->guard != absent) is_used[node->guard] = true;
            for (const int input : node->inputs) {
                if (input != absent) is_used[input] = true;
            }
        }
        for (const proto::Declaration* input : flat.inputs) {
            const int variable = flat.variables.at(input->name);
            if (!names.empty() && !is_used[variable]) {
                imported.pruned.push_back({to_value_info(*input), variable});
                continue;
            }
            if (const auto lack = lacking_for(*input)) lacking.insert(*lack);
            imported.source.inputs.push_back(variable);
            imported.inputs.push_back(to_value_info(*input));
        }
        imported.source.variable_count = flat.variable_count;
    }

    FlatGraph flat;
    std::vector<const FlatNode*> nodes;
    std::vector<bool> is_used;  ///< per variable
    std::set<std::string> lacking;
    Imported imported;  ///< without steps
};

/// A node's step. It keeps nothing of the parsed model.
struct Lowering {
    const Operator* row;
    op::Attributes attributes;
    int64_t opset;
    std::vector<bool> wanted;
    std::shared_ptr<const op::Weight> weight;
    bool is_guarded;  ///< by its last input

    Values operator()(op::Builder& builder, std::span<const Value> inputs) const {
        if (is_guarded) {
            // In a branch that is not taken every output is the false guard, which closes inner branches too.
            if (inputs.back().read_integer() == 0) return Values(wanted.size(), inputs.back());
            inputs = inputs.first(inputs.size() - 1);
        }
        const Value tensor = weight ? builder.weight(weight) : Value{};
        const Call call{builder, inputs, attributes, opset, wanted, tensor};
        Values results = std::visit([&](auto lower) { return Values{lower(call)}; }, row->lower);
        results.resize(wanted.size());
        for (size_t i = 0; i < results.size(); ++i) {
            require(results[i] || !wanted[i], "has no output number {} with these attributes", i + 1);
        }
        return results;
    }
};

graph::Source::Step to_step(const FlatNode& node, const std::vector<bool>& is_used, WeightFinder& weights) {
    graph::Source::Step step{
        .label = node.label, .inputs = node.inputs, .outputs = node.outputs, .keeps_halves_wide = true};
    Lowering lowering{node.row, node.attributes, node.opset, {}, {}, node.guard != absent};
    if (node.tensor != nullptr) lowering.weight = weights.find(*node.tensor);
    if (lowering.is_guarded) step.inputs.push_back(node.guard);
    for (int& output : step.outputs) {
        if (output != absent && !is_used[output]) output = absent;
        lowering.wanted.push_back(output != absent);
    }
    step.lower = std::move(lowering);
    return step;
}

std::string subject(const std::optional<std::filesystem::path>& path) {
    return path ? fmt::format("'{}'", path->string()) : "the model";
}

Imported import_model(const std::shared_ptr<const InputFile>& file, const std::optional<std::filesystem::path>& path,
                      std::span<const std::string> outputs) try {
    const proto::Model model = proto::parse_model(*file);
    Selection selection(model, outputs);
    if (!selection.lacking.empty()) {
        std::string list;
        for (const std::string& lack : selection.lacking) list += (list.empty() ? "" : ", ") + lack;
        fail(ErrorCode::unsupported, "uses what Muster does not support: {}", list);
    }
    WeightFinder weights(file, path);
    std::vector<graph::Source::Step>& steps = selection.imported.source.steps;
    steps.reserve(selection.nodes.size());
    for (const FlatNode* node : selection.nodes) steps.push_back(to_step(*node, selection.is_used, weights));
    selection.imported.score_kinds = score_kinds(selection.flat, selection.imported.source.outputs, weights);
    file->check_unchanged();  // or the external data might be that of a newer export
    selection.imported.file_bytes = weights.file_bytes();
    return std::move(selection.imported);
} catch (const Error& error) {
    file->check_unchanged();  // the better explanation
    rethrow_with(subject(path), error);
}

ModelSummary summarize(const proto::Model& model) {
    Selection selection(model, {});
    ModelSummary summary;
    summary.producer = model.producer;
    if (!model.producer_version.empty()) summary.producer += fmt::format(" {}", model.producer_version);
    summary.ir_version = model.ir_version;
    summary.opset = model.opsets.contains("") ? model.opsets.at("") : 0;
    std::set<const proto::Tensor*> counted{nullptr};
    for (const FlatNode& node : selection.flat.nodes) {
        if (counted.insert(node.tensor).second) summary.weight_bytes += stored_bytes(*node.tensor);
    }
    summary.inputs = std::move(selection.imported.inputs);
    summary.outputs = std::move(selection.imported.outputs);
    summary.ops = std::move(selection.flat.operator_counts);
    summary.unsupported_ops.assign(selection.lacking.begin(), selection.lacking.end());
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
