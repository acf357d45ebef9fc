#include "kernels/gpu/source_text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "kernels/gpu/texts.hpp"

namespace muster::gpu {
namespace {

std::string_view file_text(std::string_view file) {
    const std::string_view text = text_of(file);
    if (text.empty()) fail(ErrorCode::internal, "there is no kernel file {}", file);
    return text;
}

std::string file_text_for(DType real, std::string_view file) {
    constexpr std::string_view placeholder = "Real";
    std::string text;
    std::string_view rest = file_text(file);
    for (size_t at = 0; (at = rest.find(placeholder)) != rest.npos; rest.remove_prefix(at + placeholder.size())) {
        text.append(rest.substr(0, at)).append(real_name(real));
    }
    return text.append(rest);
}

std::string prelude(hal::Language language, bool has_f64) {
    if (language == hal::Language::c) return fmt::format("{}{}", file_text("c"), file_text("common"));
    std::string text;
    for (const char* file : {"glsl", "common", "word_pairs", "pointers", "real_bits"}) text += file_text(file);
    return text + file_text_for(DType::f32, "maths") + (has_f64 ? file_text_for(DType::f64, "maths") : "");
}

}  // namespace

Source::Source(std::string_view name) : name_(name) { define("MOST_ITEMS", most_items).include("strided_iterator"); }

Source& Source::define(std::string_view name, std::string_view value) {
    definitions_ += fmt::format("#define {} {}\n", name, value);
    return *this;
}

Source& Source::define(std::string_view name, int64_t value) { return define(name, std::to_string(value)); }

bool Source::is_new(std::string file) {
    if (std::ranges::find(files_, file) != files_.end()) return false;
    files_.push_back(std::move(file));
    return true;
}

Source& Source::include(std::string_view file) { return is_new(std::string(file)) ? append(file_text(file)) : *this; }

Source& Source::include_for(DType real, std::string_view file) {
    if (real == DType::f64) use_f64();
    return is_new(fmt::format("{} {}", file, real_name(real))) ? append(file_text_for(real, file)) : *this;
}

Source& Source::compute_in(DType dtype) {
    if (!is_float(dtype)) {
        return define("T", "Word")
            .define("AT", "WORD_AT")
            .define("SIZE_BITS", 3)
            .include("integers")
            .include("elements");
    }
    const bool is_wide = dtype == DType::f64;
    if (is_wide) use_f64();
    define("T", real_name(dtype)).define("AT", is_wide ? "F64_AT" : "F32_AT").define("SIZE_BITS", is_wide ? 3 : 2);
    return define("REAL", 1).define("SCALAR_OF_BITS", fmt::format("scalar_{}", real_name(dtype))).include("elements");
}

Source& Source::compute_for(const StoredTypes& types) {
    if (types.data == DType::i32) {
        define("T", "u32").define("AT", "U32_AT").define("SIZE_BITS", 2).include("elements");
    } else {
        compute_in(types.computed());
    }
    if (std::ranges::any_of(std::array{types.data, types.result, types.bias, types.residual}, is_half_float))
        define_dtypes(types);
    return include("stored");
}

Source& Source::define_dtypes(const StoredTypes& types) {
    if (!is_new("dtypes")) return *this;
    const auto number = [](DType dtype) { return static_cast<int64_t>(dtype); };
    define("DATA_DTYPE", number(types.data)).define("RESULT_DTYPE", number(types.result));
    return define("BIAS_DTYPE", number(types.bias)).define("RESIDUAL_DTYPE", number(types.residual)).include("halves");
}

Source& Source::share(int64_t elements, int64_t indices) {
    define("SHARED_ELEMENTS", elements);
    return indices > 0 ? define("SHARED_INDICES", indices) : *this;
}

Source& Source::use_f64() { return std::exchange(uses_f64_, true) ? *this : define("USES_F64", 1); }

Source& Source::append(std::string_view text) {
    body_ += text;
    return *this;
}

std::string Source::text(hal::Language language, int index_bits) const {
    return fmt::format("#define INDEX_BITS {}\n{}{}{}{}END_OF_KERNEL\n", index_bits, definitions_,
                       prelude(language, uses_f64_), body_, file_text(name_));
}

const char* real_name(DType real) { return real == DType::f64 ? "f64" : "f32"; }

u64 scalar_bits(DType real, double value) {
    return real == DType::f64 ? std::bit_cast<u64>(value) : std::bit_cast<u32>(static_cast<float>(value));
}

DType bits_dtype(DType dtype) {
    switch (size_of(dtype)) {
        case 1: return DType::u8;
        case 2: return DType::u16;
        case 4: return DType::f32;
        default: return DType::u64;
    }
}

}  // namespace muster::gpu
