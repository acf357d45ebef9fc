#pragma once

#include <fmt/core.h>
#include <new>
#include <string_view>
#include "muster/dtype.hpp"
#include "muster/error.hpp"
#include "muster/shape.hpp"

namespace muster {

[[noreturn]] void throw_formatted(ErrorCode code, fmt::string_view format, fmt::format_args arguments);

/// Throws an Error with a formatted message. Shapes and dtypes can be formatted with {}.
template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> format, const Args&... arguments) {
    throw_formatted(code, format, fmt::make_format_args(arguments...));
}

/// Throws ErrorCode::invalid_argument unless the condition holds.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> format, const Args&... arguments) {
    if (!condition) [[unlikely]] {
        throw_formatted(ErrorCode::invalid_argument, format, fmt::make_format_args(arguments...));
    }
}

/// Throws the same error with `context` and a space before its message.
[[noreturn]] void rethrow_with(std::string_view context, const Error& error);

/// Formats a value as the text that `Text` makes of it.
template <class T, auto Text>
struct TextFormatter {
    constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
    auto format(const T& value, fmt::format_context& context) const {
        return fmt::format_to(context.out(), "{}", Text(value));
    }
};

inline std::string shape_text(const Shape& shape) { return to_string(shape); }
inline std::string_view dtype_text(DType dtype) { return name_of(dtype); }

/// For the handlers of std::bad_alloc at the edge of the C++ API: throws ErrorCode::out_of_memory, and names `function`
/// if there is memory enough for that.
[[noreturn]] void fail_out_of_memory(std::string_view function);

}  // namespace muster

template <>
struct fmt::formatter<muster::Shape> : muster::TextFormatter<muster::Shape, muster::shape_text> {};

template <>
struct fmt::formatter<muster::DType> : muster::TextFormatter<muster::DType, muster::dtype_text> {};
