#include "onnx/operator.hpp"

#include <algorithm>
#include <map>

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

std::span<const Topic> topics() {
    static const Topic all[] = {
        {"", elementwise_operators()},  {"", activation_operators()},    {"", constant_operators()},
        {"", shape_operators()},        {"", indexing_operators()},      {"", reduction_operators()},
        {"", matmul_operators()},       {"", attention_operators()},     {"", convolution_operators()},
        {"", pool_operators()},         {"", normalization_operators()}, {"", image_operators()},
        {"", control_flow_operators()}, {"", sequence_operators()},      {"com.microsoft", microsoft_operators()},
    };
    return all;
}

const Operator* find_operator(std::string_view domain, std::string_view name) {
    static const auto by_name = [] {
        std::map<std::pair<std::string_view, std::string_view>, const Operator*> rows;
        for (const Topic& topic : topics()) {
            for (const Operator& row : topic.rows) rows[{topic.domain, row.name}] = &row;
        }
        return rows;
    }();
    const auto found = by_name.find({domain, name});
    return found == by_name.end() ? nullptr : found->second;
}

}  // namespace muster::onnx
