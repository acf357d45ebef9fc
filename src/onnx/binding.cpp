#include "onnx/flat_graph.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "onnx/weights.hpp"

namespace muster::onnx {
namespace {

/// What follows the "=" of an attribute in a row; nothing if the row does not take it.
std::optional<std::string_view> allowed_values(const Operator& row, std::string_view name) {
    for (const std::string_view entry : split(row.attributes, ' ')) {
        const std::vector<std::string_view> parts = split(entry, '=');
        if (!name.empty() && parts[0] == name) return parts.size() > 1 ? parts[1] : "";
    }
    return std::nullopt;
}

bool is_among(std::string_view value, std::string_view choices) {
    return std::ranges::count(split(choices, '|'), value) > 0;
}

void note(FlatNode& node, std::optional<std::string> lack) {
    if (lack) node.lacking.push_back(std::move(*lack));
}

}  // namespace

std::optional<std::string> lacking_for_tensor(int64_t element_type, size_t rank) {
    if (!find_dtype(element_type)) return "type " + element_type_name(element_type);
    if (rank > max_rank) return fmt::format("rank {} (the limit is {})", rank, max_rank);
    return std::nullopt;
}

void bind_tensor(FlatNode& node, const proto::Tensor& tensor) {
    node.tensor = &tensor;
    note(node, lacking_for_tensor(tensor.type, tensor.sizes.size()));
}

void bind_attribute(FlatNode& node, std::string_view name, const proto::Attribute& attribute) {
    // Tools keep notes of their own under such names, and the first operator set had a hint about memory.
    if (name.starts_with("__") || name == "consumed_inputs") return;
    const std::optional<std::string_view> values = allowed_values(*node.row, name);
    if (!values) return note(node, fmt::format("{} with the attribute {}", node.row->name, name));

    const auto check_kind = [&](bool is_right) {
        if (is_right) return;
        fail(ErrorCode::invalid_file, "is damaged: the attribute '{}' of {} is of the wrong kind", name, node.label);
    };
    if (*values == "IGNORED") return;
    if (*values == "GRAPH") return check_kind(attribute.graphs.size() == 1);
    if (*values == "TENSOR") {
        check_kind(attribute.tensors.size() == 1);
        return bind_tensor(node, attribute.tensors.front());
    }
    const op::Attributes::Content* content = attribute.content ? &*attribute.content : nullptr;
    const auto* number = std::get_if<int64_t>(content);
    const auto* text = std::get_if<std::string>(content);
    check_kind(content != nullptr);
    if (*values == "TYPE" && number != nullptr) {
        note(node, lacking_for_tensor(*number, 0));
    } else if (!values->empty()) {
        check_kind(number != nullptr || text != nullptr);
        const std::string value = text != nullptr ? *text : std::to_string(*number);
        // Only this one is a list of words, which the parser has joined.
        for (const std::string_view word :
             name == "activations" ? split(value, ',') : std::vector<std::string_view>{value}) {
            if (!is_among(word, *values)) note(node, fmt::format("{} with {}={}", node.row->name, name, word));
        }
    }
    node.attributes.set(name, *content);
}

void check_arity(FlatNode& node) {
    const auto& [required, inputs, outputs, optional_first] = node.row->arity;
    for (size_t index = 0; index < (inputs == Operator::many ? std::max(node.inputs.size(), required) : required);
         ++index) {
        if (index >= node.inputs.size() || (node.inputs[index] == absent && index >= optional_first)) {
            fail(ErrorCode::invalid_file, "is damaged: {} lacks its input number {}", node.label, index + 1);
        }
    }
    const auto check_count = [&](std::vector<int>& variables, size_t most, const char* what) {
        while (variables.size() > most && variables.back() == absent) variables.pop_back();
        if (variables.size() <= most) return;
        note(node, fmt::format("{} with {} {}", node.row->name, variables.size(), what));
    };
    check_count(node.inputs, inputs, "inputs");
    check_count(node.outputs, outputs, "outputs");
}

}  // namespace muster::onnx
