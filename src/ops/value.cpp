#include "ops/value.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/elementwise.hpp"
#include "ops/primitive.hpp"
#include "ops/type.hpp"

namespace muster::op {
namespace {

/// What is read are sizes, axes and the like. A few bytes of a model can describe a tensor of billions in their place.
constexpr int64_t longest_list = 1 << 16;

template <class T>
std::vector<T> read_as(const Value& value) {
    require(value.shape().numel() <= longest_list, "expected a list of at most {} numbers, not a tensor of shape {}",
            longest_list, value.shape());
    const std::vector<std::byte> bytes = value.builder().read(value.id());
    std::vector<T> elements(bytes.size() / size_of(value.dtype()));
    int64_t index = 0;
    for (T& element : elements) element = load_element<T>(value.dtype(), bytes.data(), index++);
    return elements;
}

template <class T>
T read_one(const Value& value) {
    require(value.shape().numel() == 1, "expected a single value, not a tensor of shape {}", value.shape());
    return read_as<T>(value).front();
}

}  // namespace

void require_one_dtype(Types inputs) {
    for (const Type* input : inputs) {
        if (input == nullptr) continue;
        require(input->dtype == inputs[0]->dtype, "inputs must have one dtype, not {} and {}", inputs[0]->dtype,
                input->dtype);
    }
}

void require_one_float_dtype(Types inputs) {
    require(is_float(inputs[0]->dtype), "input must be floating point, not {}", inputs[0]->dtype);
    require_one_dtype(inputs);
}

Builder& Value::builder() const {
    require(builder_ != nullptr, "a required input is missing");
    return *builder_;
}

const Type& Value::type() const { return builder().type_of(id_); }
int64_t Value::size(int64_t axis) const { return shape()[normalize_axis(axis, rank())]; }
bool Value::is_constant() const { return builder().is_constant(id_); }

Ints Value::read_integers() const { return read_as<int64_t>(*this); }
std::vector<double> Value::read_reals() const { return read_as<double>(*this); }
int64_t Value::read_integer() const { return read_one<int64_t>(*this); }
double Value::read_real() const { return read_one<double>(*this); }

std::vector<const Type*> types_of(std::span<const Value> values) {
    std::vector<const Type*> types;
    types.reserve(values.size());
    for (const Value& value : values) types.push_back(value ? &value.type() : nullptr);
    return types;
}

Value emit(Primitive primitive, Values inputs) {
    Builder& builder = inputs.at(0).builder();
    const Type wanted = primitive.infer(types_of(inputs));
    if (primitive.only_moves_elements()) return builder.add(std::move(primitive), inputs, wanted);

    for (Value& input : inputs) {
        if (input && is_half_float(input.dtype())) input = cast(input, DType::f32);
    }
    if (!is_half_float(wanted.dtype)) return builder.add(std::move(primitive), inputs, wanted);
    if (auto* map = std::get_if<Map>(&primitive)) map->steps.back().dtype = DType::f32;
    return cast(builder.add(std::move(primitive), inputs, {DType::f32, wanted.shape}), wanted.dtype);
}

}  // namespace muster::op
