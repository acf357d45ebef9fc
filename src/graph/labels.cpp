#include "graph/labels.hpp"

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace muster::graph {
namespace {

/// A long fusion would make an unreadable name. The label lists all its nodes anyway.
constexpr size_t most_in_a_title = 4;

std::string text_of(const op::Type& type) { return fmt::format("{}{}", type.dtype, type.shape); }

// An origin is "Conv 'stem'" in a model, and "conv2d #3" in a captured function.
std::string_view op_in(std::string_view origin) { return origin.substr(0, origin.find(' ')); }

std::string_view name_in(std::string_view origin) {
    const size_t start = origin.find(" '");
    if (start == std::string_view::npos || !origin.ends_with('\'')) return origin;
    return origin.substr(start + 2, origin.size() - start - 3);
}

}  // namespace

std::string title_of(const Program& program, int64_t command) {
    const std::vector<std::string>& origins = program.commands[command].origins;
    if (origins.empty()) return std::string(program.name.empty() ? program.commands[command].name : program.name);
    const size_t shown = origins.size() <= most_in_a_title ? origins.size() : most_in_a_title - 1;
    std::string title = origins.front();
    for (size_t i = 1; i < shown; ++i) title.append(" + ").append(origins[i]);
    return shown < origins.size() ? fmt::format("{} + {} more", title, origins.size() - shown) : title;
}

trace::Label label_of(const Program& program, Range commands) {
    trace::Label label{.name = title_of(program, commands.begin),
                       .first_command = static_cast<std::uint32_t>(commands.begin)};
    std::vector<std::string_view> ops;
    for (const std::string& origin : program.commands[commands.begin].origins) {
        label.origins.emplace_back(name_in(origin));
        if (std::ranges::find(ops, op_in(origin)) != ops.end()) continue;
        label.op.append(ops.empty() ? "" : "+").append(op_in(origin));
        ops.push_back(op_in(origin));
    }
    if (ops.empty()) label.op = label.name;
    for (int64_t i = commands.begin; i < commands.end; ++i) label.kernels.push_back(program.commands[i].name);
    if (program.commands[commands.begin].bindings.empty()) return label;  // a host step has no tensors

    for (const op::Type& input : program.signatures[commands.begin]->inputs) label.inputs.push_back(text_of(input));
    label.output = text_of(program.signatures[commands.end - 1]->output);
    return label;
}

}  // namespace muster::graph
