#pragma once

// How arguments reach the function that defines an op. Each parameter that can hold a tensor has one input, in order;
// every other argument is an attribute named after its position. An argument of None has neither.

#include <optional>
#include <string>
#include <variant>
#include "ops/attributes.hpp"
#include "ops/value.hpp"
#include "ops/window.hpp"

namespace muster::op::named {

/// A tensor, or a plain number. A number has both an attribute, which marks it, and an input, so that one plan serves
/// every value; only a `constant` is its attribute alone.
struct Operand {
    Value value;
    bool is_number = false;
    std::optional<double> constant;

    explicit operator bool() const { return static_cast<bool>(value); }
    Value as(DType dtype) const;
};

/// An operand that cannot be a tensor.
struct Number : Operand {};

/// Whether a number is worth a plan of its own: pow(x, 2) and alpha=1 save real work, and such numbers are few.
bool is_planned_for(double number);

/// A tensor that the op may change, by giving its new contents as a further output.
struct Updated : Value {};

/// A random int64, new for each call. It comes last, and is no part of the signature.
struct Seed : Value {};

using IntsOrText = std::variant<Ints, std::string>;

inline std::string attribute_name(size_t position) { return {static_cast<char>('a' + position)}; }

/// Hands out the arguments in order. They have been checked against the parameters already.
class ArgumentReader {
public:
    ArgumentReader(Builder& builder, std::span<const Value> inputs, const Attributes& attributes)
        : builder_(&builder), inputs_(inputs), attributes_(&attributes) {}

    template <class T>
    T next() {
        T argument{};
        name_ = attribute_name(position_++);
        read(argument);
        return argument;
    }

private:
    void read(Value& argument);
    void read(Values& argument);
    void read(Operand& argument);
    void read(bool& argument) const;
    void read(int64_t& argument) const;
    void read(double& argument) const;
    void read(std::string& argument) const;
    void read(Ints& argument) const;
    void read(std::vector<double>& argument) const;
    void read(IntsOrText& argument) const;
    void read(DType& argument) const;

    template <class T>
    void read(std::optional<T>& argument) const {
        if (attributes_->has(name_)) read(argument.emplace());
    }

    Builder* builder_;
    std::span<const Value> inputs_;
    const Attributes* attributes_;
    size_t position_ = 0;
    std::string name_;
};

/// One value for each of `count` axes, from a list of that many or of one.
Shape per_axis(const Ints& values, int count, const char* what);

// What convolutions and pools share.

/// An input of [channels, spatial...] or [batch, channels, spatial...], as the second.
struct Images {
    Images(Value input, int spatial_axes);

    /// Throws if any axis but the batch is empty.
    void require_elements() const;

    /// Takes the batch axis off a result if the input had none.
    Value like_input(Value result) const;

    Shape size() const { return x.shape().sub(2, x.rank()); }

    bool has_batch;
    Value x;
};

/// A checked window, padded alike on both sides. Each list has one entry, or one for each axis of `size`.
Window window_of(const Shape& size, const Ints& stride, const Ints& padding, const Ints& dilation);

}  // namespace muster::op::named
