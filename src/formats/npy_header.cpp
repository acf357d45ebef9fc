#include "formats/array_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/integers.hpp"
#include "formats/parsing.hpp"

namespace muster::formats {
namespace {

/// NumPy's code for each DType, in the enum's order. It has none for bfloat16.
constexpr std::array<std::string_view, 13> type_codes = {"f4", "f8", "f2", "",   "i1", "i2", "i4",
                                                         "i8", "u1", "u2", "u4", "u8", "b1"};

/// Reads the few kinds of Python literal that a header holds.
class Scanner {
public:
    explicit Scanner(std::string_view text) : rest_(text) {}

    bool accept(std::string_view token) {
        skip_blanks();
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    void demand(std::string_view token) { check(accept(token), token); }

    std::string_view string() {
        const std::string_view quote = accept("\"") ? "\"" : "'";
        if (quote == "'") demand(quote);
        const std::string_view text = take(rest_.find(quote));
        demand(quote);
        return text;
    }

    bool boolean() {
        if (accept("True")) return true;
        check(accept("False"), "True or False");
        return false;
    }

    Ints sizes() {
        Ints values;
        demand("(");
        while (!accept(")")) {
            const std::optional<int64_t> size = parse_natural(take(rest_.find_first_not_of("0123456789")));
            if (!size) fail(ErrorCode::invalid_file, "has a damaged header: its shape is not a list of sizes");
            values.push_back(*size);
            accept("L");  // Python 2's long integers
            accept(",");
        }
        return values;
    }

private:
    static void check(bool found, std::string_view wanted) {
        expect(found, "has a damaged header: {} is missing", wanted);
    }

    void skip_blanks() { take(rest_.find_first_not_of(" \t\r\n")); }

    std::string_view take(size_t count) {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    std::string_view rest_;
};

[[noreturn]] void fail_on_type(std::string_view what) {
    fail(ErrorCode::unsupported, "holds {}; only floats, integers and booleans can be read", what);
}

DType parse_type(std::string_view code) {
    if (code.find_first_of("<>=|") == 0) code.remove_prefix(1);
    const auto* found = std::ranges::find(type_codes, code);
    if (found != type_codes.end() && !code.empty()) return static_cast<DType>(found - type_codes.begin());
    if (code.starts_with('O')) fail_on_type("pickled Python objects");
    if (code.starts_with('U') || code.starts_with('S')) fail_on_type("text");
    if (code.starts_with('c')) fail_on_type("complex numbers");
    fail(ErrorCode::unsupported, "holds elements of NumPy's type '{:.20}', which cannot be read", code);
}

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
    std::optional<std::string_view> type;
    std::optional<bool> fortran_order;
    std::optional<Ints> sizes;

    Scanner scanner(text);
    scanner.demand("{");
    while (!scanner.accept("}")) {
        const std::string_view key = scanner.string();
        scanner.demand(":");
        if (key == "descr") {
            if (scanner.accept("[")) fail_on_type("records with named fields");
            type = scanner.string();
        } else if (key == "fortran_order") {
            fortran_order = scanner.boolean();
        } else {
            expect(key == "shape", "has a damaged header: the key '{:.20}' is unknown", key);
            sizes = scanner.sizes();
        }
        scanner.accept(",");
    }
    if (!type || !fortran_order || !sizes) {
        fail(ErrorCode::invalid_file, "has a damaged header: it needs descr, fortran_order and shape");
    }
    return {parse_type(*type), declared_shape(*sizes), type->starts_with('>'), *fortran_order};
}

std::string format_npy_header(DType dtype, const Shape& shape) {
    const std::string_view code = type_codes.at(static_cast<size_t>(dtype));
    if (code.empty()) fail(ErrorCode::unsupported, "NumPy's files cannot hold {}", dtype);
    return fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                       size_of(dtype) == 1 ? '|' : '<', code, fmt::join(shape, ", "), shape.rank() == 1 ? "," : "");
}

}  // namespace muster::formats
