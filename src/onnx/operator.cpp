#include "onnx/operator.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/error.hpp"

namespace muster::onnx {

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
    return attributes.integer(name, fallback);
}

double Call::real(std::string_view name, std::optional<double> fallback) const {
    return attributes.real(name, fallback);
}

bool Call::flag(std::string_view name, bool fallback) const { return attributes.flag(name, fallback); }

int Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    if (!attributes.has(name)) return 0;
    const std::string text = attributes.text(name);
    const auto* found = std::ranges::find(choices, text);
    if (found == choices.end()) fail(ErrorCode::unsupported, "{} '{}' is not supported", name, text);
    return static_cast<int>(found - choices.begin());
}

std::optional<Ints> Call::list(std::string_view name, size_t input) const {
    if (attributes.has(name)) return attributes.integers(name);
    if (const Value value = (*this)[input]) return value.read_integers();
    return std::nullopt;
}

std::span<const Operator* const> all_operators() {
    static const auto all = [] {
        std::vector<const Operator*> rows;
        for (const Operators topic :
             {elementwise_operators(), activation_operators(), constant_operators(), shape_operators(),
              indexing_operators(), reduction_operators(), matmul_operators(), attention_operators(),
              convolution_operators(), pool_operators(), normalization_operators(), image_operators()}) {
            for (const Operator& row : topic) rows.push_back(&row);
        }
        return rows;
    }();
    return all;
}

const Operator* find_operator(std::string_view name) {
    static const auto by_name = [] {
        std::unordered_map<std::string_view, const Operator*> rows;
        for (const Operator* row : all_operators()) rows.emplace(row->name, row);
        return rows;
    }();
    const auto found = by_name.find(name);
    return found == by_name.end() ? nullptr : found->second;
}

}  // namespace muster::onnx
