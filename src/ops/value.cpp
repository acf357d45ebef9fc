#include "ops/value.hpp"

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/layout.hpp"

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

}  // namespace muster::op
