#include "muster/dtype.hpp"
#include <algorithm>
#include <array>
#include "base/error.hpp"
#include "muster/precision.hpp"

namespace muster {
namespace {

constexpr std::array<std::string_view, 13> names = {"float32", "float64", "float16", "bfloat16", "int8",
                                                    "int16",   "int32",   "int64",   "uint8",    "uint16",
                                                    "uint32",  "uint64",  "bool"};

}  // namespace

std::string_view name_of(DType dtype) {
    const auto index = static_cast<std::size_t>(dtype);
    return index < names.size() ? names[index] : "unknown";
}

std::optional<DType> parse_dtype(std::string_view name) {
    const auto* found = std::ranges::find(names, name);
    if (found == names.end()) return std::nullopt;
    return static_cast<DType>(found - names.begin());
}

Precision parse_precision(std::string_view name) {
    if (name == "strict") return Precision::strict;
    if (name == "standard") return Precision::standard;
    if (name == "fast") return Precision::fast;
    fail(ErrorCode::invalid_argument, "precision must be strict, standard or fast, not '{}'", name);
}

}  // namespace muster
