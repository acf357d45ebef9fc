#include "onnx/operator.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "runtime/registry.hpp"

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

StridedTensor& HostCall::tensor(size_t input) const {
    auto* found = std::get_if<StridedTensor>(&inputs[input]);
    require(found != nullptr, "input number {} must be a tensor", input + 1);
    return *found;
}

template <class T>
std::vector<T> HostCall::elements(size_t input) const {
    const StridedTensor given = exec::cast(exec::moved_to(tensor(input), runtime::host_device()), dtype_of<T>());
    const StridedTensor dense = exec::contiguous(given);
    const auto* first = reinterpret_cast<const T*>(dense.host_data());
    return {first, first + dense.shape().numel()};
}

template std::vector<float> HostCall::elements(size_t) const;
template std::vector<double> HostCall::elements(size_t) const;
template std::vector<std::int64_t> HostCall::elements(size_t) const;
template std::vector<std::uint64_t> HostCall::elements(size_t) const;

std::span<const Topic> topics() {
    constexpr std::string_view microsoft = "com.microsoft";
    static const Topic all[] = {
        {"", elementwise_operators()},
        {"", activation_operators()},
        {"", constant_operators()},
        {"", shape_operators()},
        {"", indexing_operators()},
        {"", reduction_operators()},
        {"", matmul_operators()},
        {"", attention_operators()},
        {"", convolution_operators()},
        {"", pool_operators()},
        {"", normalization_operators()},
        {"", image_operators()},
        {"", control_flow_operators()},
        {"", sequence_operators()},
        {"", recurrent_operators()},
        {"", linear_attention_operators()},
        {"", quantization_operators()},
        {"", region_operators()},
        {"", signal_operators()},
        {"", loss_operators()},
        {"", random_operators()},
        {"", serial_operators()},
        {"", experimental_operators()},
        {microsoft, microsoft_operators()},
        {microsoft, microsoft_attention_operators()},
        {microsoft, microsoft_quantization_operators()},
        {microsoft, microsoft_recurrent_operators()},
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

Values lower(const Operator& row, const Call& call) {
    const auto* single = std::get_if<Value (*)(const Call&)>(&row.lower);
    return single != nullptr ? Values{(*single)(call)} : std::get<Values (*)(const Call&)>(row.lower)(call);
}

Values Lowering::operator()(op::Builder& builder, std::span<const Value> inputs, Value key_length) const {
    Value tensor = weight ? builder.weight(weight) : Value{};
    if (narrow_weight != nullptr) tensor = decode(*narrow_weight, tensor, Shape(weight_sizes));
    Values results =
        lower(*row, {builder, inputs, attributes, opset, wanted, tensor, row->name, narrow_inputs, key_length});
    results.resize(wanted.size());
    for (size_t i = 0; i < results.size(); ++i)
        require(results[i] || !wanted[i], "has no output number {} with these attributes", i + 1);
    return results;
}

const Lowering* lowering_of(const ir::Function::Node& node) {
    const auto* operation = std::get_if<ir::Op>(&node.action);
    return operation != nullptr ? operation->lower.target<Lowering>() : nullptr;
}

Values lower_as(std::string_view domain, std::string_view name, const Call& call, const Values& inputs) {
    const Call other{call.builder, inputs, call.attributes, call.opset, call.wanted, {}, name, call.narrow_types};
    return lower(*find_operator(domain, name), other);
}

}  // namespace muster::onnx
