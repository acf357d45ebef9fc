#pragma once

// An op is a plain function and one line of a table:
//
//     Value narrow(Value input, int64_t dim, int64_t start, int64_t length) { ... }
//     define<narrow>("narrow(input, dim, start, length)")
//
// The text, in Python's syntax, gives names and defaults; the function's types say what each argument may be. A last
// parameter `out` or `inplace` needs none in the function. Python and the calls by name need nothing
// more; scripts/declare_ops.cpp writes the typed C++ function and the Python stub.

#include <array>
#include <tuple>

#include "muster/op_parameter.hpp"
#include "ops/named/arguments.hpp"
#include "ops/named_op.hpp"

namespace muster::op::named {

using Kind = ops::Parameter::Kind;

struct Entry {
    std::string_view signature;
    decltype(NamedOp::lower) lower;
    std::span<const Kind> kinds;
    bool takes_seed;
    bool returns_list;
};

/// The result, then the new contents of each Updated argument that is present, if they changed.
struct ResultAndUpdates {
    Values values;
};

// One table for each topic.
std::span<const Entry> activation_ops();
std::span<const Entry> arithmetic_ops();
std::span<const Entry> convolution_ops();
std::span<const Entry> indexing_ops();
std::span<const Entry> maths_ops();
std::span<const Entry> normalization_ops();
std::span<const Entry> pooling_ops();
std::span<const Entry> matmul_ops();
std::span<const Entry> reduction_ops();
std::span<const Entry> shape_ops();
std::span<const Entry> vision_ops();

namespace detail {

template <class T>
constexpr Kind kind_of() {
    using enum Kind;
    using std::is_same_v;
    if constexpr (requires(T optional) { optional.has_value(); }) return kind_of<typename T::value_type>();
    if (is_same_v<T, Values>) return tensors;
    if (is_same_v<T, Operand>) return operand;
    if (is_same_v<T, Number>) return number;
    if (is_same_v<T, Updated>) return updated;
    if (is_same_v<T, bool>) return flag;
    if (is_same_v<T, int64_t>) return integer;
    if (is_same_v<T, double>) return real;
    if (is_same_v<T, std::string>) return text;
    if (is_same_v<T, Ints>) return integers;
    if (is_same_v<T, std::vector<double>>) return reals;
    if (is_same_v<T, IntsOrText>) return integers_or_text;
    return is_same_v<T, DType> ? dtype : tensor;
}

inline Values outputs(Value result) { return {result}; }
inline Values outputs(Values results) { return results; }
inline Values outputs(ResultAndUpdates results) { return std::move(results.values); }

template <class Signature>
struct Adapter;

template <class Result, class... Parameters>
struct Adapter<Result (*)(Parameters...)> {
    static constexpr std::array kinds{kind_of<std::decay_t<Parameters>>()...};
    static constexpr bool takes_seed = (std::is_same_v<Parameters, Seed> || ...);
    static constexpr bool returns_list = std::is_same_v<Result, Values>;

    // Not inlined, so that all ops with these types share one copy.
    [[gnu::noinline]] static Values call(Result (*function)(Parameters...), ArgumentReader reader) {
        return outputs(std::apply(function, std::tuple{reader.next<std::decay_t<Parameters>>()...}));
    }
};

}  // namespace detail

template <auto Lower>
constexpr Entry define(std::string_view signature) {
    using Adapter = detail::Adapter<decltype(Lower)>;
    const auto lower = [](Builder& builder, std::span<const Value> inputs, const Attributes& attributes) {
        return Adapter::call(Lower, {builder, inputs, attributes});
    };
    return {signature, lower, Adapter::kinds, Adapter::takes_seed, Adapter::returns_list};
}

}  // namespace muster::op::named
