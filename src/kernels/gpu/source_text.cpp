#include "kernels/gpu/source_text.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "kernels/gpu/texts.hpp"

namespace muster::gpu {
namespace {

std::string_view file_text(std::string_view file) {
    const std::string_view text = text_of(file);
    if (text.empty()) fail(ErrorCode::internal, "there is no kernel file {}.cl", file);
    return text;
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
    if (real == DType::f64) include("f64");
    if (!is_new(fmt::format("{} {}", file, real))) return *this;
    constexpr std::string_view placeholder = "Real";
    std::string_view rest = file_text(file);
    for (size_t at = 0; (at = rest.find(placeholder)) != rest.npos; rest.remove_prefix(at + placeholder.size())) {
        append(rest.substr(0, at)).append(real_name(real));
    }
    return append(rest);
}

Source& Source::compute_in(DType dtype) {
    if (!is_float(dtype)) return include("integers").include("elements");
    if (dtype == DType::f64) include("f64");
    define("REAL", real_name(dtype)).define("SCALAR_OF_BITS", fmt::format("scalar_{}", real_name(dtype)));
    return include("elements");
}

Source& Source::append(std::string_view text) {
    body_ += text;
    return *this;
}

bool Source::uses_f64() const { return std::ranges::find(files_, "f64") != files_.end(); }

std::string Source::text(int index_bits) const {
    return fmt::format("#define INDEX_BITS {}\n{}{}{}{}", index_bits, definitions_, file_text("prelude"), body_,
                       file_text(name_));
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
