#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/json_output.hpp"

namespace muster::cli {
namespace {

/// An axis is its size, its name or null.
Json shape_as_json(const std::vector<Dimension>& axes) {
    Json shape = Json::array();
    for (const Dimension& axis : axes)
        shape.push_back(axis.size || axis.name.empty() ? or_null(axis.size) : Json(axis.name));
    return shape;
}

Json values_as_json(const std::vector<ValueInfo>& values) {
    Json list = Json::array();
    for (const ValueInfo& value : values) {
        list.push_back({{"name", value.name},
                        {"dtype", value.dtype ? Json(name_of(*value.dtype)) : Json()},
                        {"shape", value.shape ? shape_as_json(*value.shape) : Json()}});
    }
    return list;
}

Json batch_as_json(const BatchSplit& batch) {
    return {{"inputs", batch.inputs},
            {"fixed_rows", or_null(batch.fixed_rows)},
            {"obstacle", batch.obstacle.empty() ? Json() : Json(batch.obstacle)}};
}

std::string batch_in_words(const BatchSplit& batch) {
    if (!batch.obstacle.empty()) return "cannot be split: " + batch.obstacle;
    const std::string chunks = batch.fixed_rows ? fmt::format(", {} at a time", *batch.fixed_rows) : "";
    return fmt::format("can be split: the rows of {} are independent{}", fmt::join(batch.inputs, ", "), chunks);
}

void print_values(const std::vector<GraphValue>& values, bool as_json) {
    Json list = Json::array();
    Table table{{"op", "value", "node", "type"}};
    for (const auto& [info, op, node] : values) {
        list.push_back(values_as_json({info})[0]);
        list.back().update({{"op", op}, {"node", node.empty() ? Json() : Json(node)}});
        table.push_back({op, info.name, node.empty() ? "-" : node, info.dtype || info.shape ? describe(info) : "-"});
    }
    as_json ? print_json({{"values", list}}) : print(table);
}

void print_as_json(const ModelSummary& summary) {
    print_json({{"producer", summary.producer.empty() ? Json() : Json(summary.producer)},
                {"ir_version", summary.ir_version},
                {"opset", summary.opset},
                {"weight_bytes", summary.weight_bytes},
                {"inputs", values_as_json(summary.inputs)},
                {"outputs", values_as_json(summary.outputs)},
                {"ops", summary.ops},
                {"unsupported_ops", summary.unsupported_ops},
                {"splittable", summary.batch.obstacle.empty()},
                {"batch", batch_as_json(summary.batch)}});
}

/// The commonest first, in lines that fit a terminal.
void add_operators(const ModelSummary& summary, Table& table) {
    std::vector<std::pair<std::string, std::int64_t>> ops(summary.ops.begin(), summary.ops.end());
    std::ranges::stable_sort(ops, std::greater(), [](const auto& op) { return op.second; });
    table.push_back({"operators", ops.empty() ? "none" : ""});
    for (const auto& [name, count] : ops) {
        std::string& line = table.back().back();
        const std::string entry = fmt::format("{} {}", count, name);
        if (line.size() + entry.size() > 64 && !line.empty()) {
            line += ',';
            table.push_back({"", entry});
        } else {
            line += (line.empty() ? "" : ", ") + entry;
        }
    }
}

void print_as_table(const ModelSummary& summary) {
    Table table = {{"producer", summary.producer.empty() ? "unknown" : summary.producer},
                   {"format", fmt::format("ONNX opset {}, IR version {}", summary.opset, summary.ir_version)},
                   {"weights", bytes_in_words(summary.weight_bytes)}};
    for (const ValueInfo& input : summary.inputs) table.push_back({"input", input.name + ' ' + describe(input)});
    for (const ValueInfo& output : summary.outputs) table.push_back({"output", output.name + ' ' + describe(output)});
    add_operators(summary, table);
    const std::vector<std::string>& unsupported = summary.unsupported_ops;
    table.push_back({"unsupported", unsupported.empty() ? "none" : fmt::format("{}", fmt::join(unsupported, ", "))});
    table.push_back({"batch", batch_in_words(summary.batch)});
    print(table);
}

}  // namespace

ExitStatus inspect_command(const InspectOptions& options) {
    const ModelSummary summary = inspect(options.model);
    if (options.values) {
        print_values(summary.values, options.json);
    } else if (options.json) {
        print_as_json(summary);
    } else {
        print_as_table(summary);
    }
    return ExitStatus::done;
}

}  // namespace muster::cli
