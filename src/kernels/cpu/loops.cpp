// The elementwise loops that are left to the compiler to vectorise.

#include "kernels/cpu/planning.hpp"

#include <array>
#include <utility>

#include "base/elements.hpp"
#include "ops/scalar.hpp"

namespace muster::cpu {
namespace {

using op::Function;

template <Function function, class T>
void function_loop(const void* const* arguments, void* result, int64_t count, const op::Formula& formula) {
    using Number = std::conditional_t<std::is_same_v<T, Bool>, std::uint8_t, T>;
    using Result = std::conditional_t<op::is_comparison(function), Bool, T>;
    const auto* x = static_cast<const T*>(arguments[0]);
    const auto* y = static_cast<const T*>(arguments[op::arity(function) - 1]);
    const auto alpha = convert<Number>(formula.alpha);
    const auto beta = convert<Number>(formula.beta);
    for (int64_t i = 0; i < count; ++i) {
        const Number value = op::evaluate(function, convert<Number>(x[i]), convert<Number>(y[i]), alpha, beta);
        static_cast<Result*>(result)[i] = convert<Result>(value);
    }
}

template <class From, class To>
void cast_loop(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const auto* x = static_cast<const From*>(arguments[0]);
    for (int64_t i = 0; i < count; ++i) static_cast<To*>(result)[i] = convert<To>(x[i]);
}

template <class T>
void where_loop(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const auto* condition = static_cast<const std::uint8_t*>(arguments[0]);
    const auto* x = static_cast<const T*>(arguments[1]);
    const auto* y = static_cast<const T*>(arguments[2]);
    for (int64_t i = 0; i < count; ++i) {
        const T if_true = x[i];  // loading both first lets the loop be vectorised
        const T if_false = y[i];
        static_cast<T*>(result)[i] = condition[i] != 0 ? if_true : if_false;
    }
}

template <Function function, class T>
constexpr Loop loop_if_defined() {
    constexpr bool is_own_kind = function == Function::cast || function == Function::where;
    if constexpr (is_own_kind || is_half<T> ||
                  !op::accepts(function, std::is_floating_point_v<T>, std::is_integral_v<T>)) {
        return nullptr;
    } else {
        return function_loop<function, T>;
    }
}

template <class T, int... functions>
constexpr auto loops_of(std::integer_sequence<int, functions...> /*all*/) {
    return std::array{loop_if_defined<static_cast<Function>(functions), T>()...};
}

}  // namespace

Loop find_loop(Function function, DType arguments, DType result) {
    if (function == Function::where) return visit_bits(result, []<class T>(T) -> Loop { return where_loop<T>; });
    if (const Loop loop = vector_loop(function, arguments)) return loop;
    if (const Loop loop = function == Function::cast ? vector_cast_loop(arguments, result) : nullptr) return loop;
    return visit_dtype(arguments, [&]<class T>(T) {
        static constexpr auto loops = loops_of<T>(std::make_integer_sequence<int, op::function_count>());
        if (function != Function::cast) return loops[static_cast<size_t>(function)];
        return visit_dtype(result, []<class To>(To) -> Loop { return cast_loop<T, To>; });
    });
}

}  // namespace muster::cpu
