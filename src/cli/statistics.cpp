#include "cli/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace muster::cli {
namespace {

constexpr int64_t values_shown = 10;

std::string element_text(DType dtype, const void* data, int64_t index) {
    if (is_float(dtype)) return fmt::format("{:.6g}", load_element<double>(dtype, data, index));
    if (is_unsigned(dtype)) return std::to_string(load_element<std::uint64_t>(dtype, data, index));
    return std::to_string(load_element<int64_t>(dtype, data, index));
}

}  // namespace

void Statistics::add(const Tensor& part) {
    const int64_t count = part.numel();
    const DType dtype = part.dtype();
    const void* data = part.data();
    for (int64_t i = 0; i < count; ++i) {
        if (count_++ < values_shown) first_ += ' ' + element_text(dtype, data, i);
        const auto value = load_element<double>(dtype, data, i);
        if (std::isnan(value)) continue;
        least_ = std::min(least_, value);
        most_ = std::max(most_, value);
        sum_ += value;
        ++numbers_;
    }
}

std::string Statistics::range() const {
    if (numbers_ == 0) return count_ == 0 ? "empty" : "all NaN";
    return fmt::format("min {:.6g}, mean {:.6g}, max {:.6g}{}", least_, sum_ / static_cast<double>(numbers_), most_,
                       numbers_ < count_ ? fmt::format(", {} NaN", count_ - numbers_) : "");
}

std::string Statistics::first_values() const { return count_ > values_shown ? first_ + " ..." : first_; }

}  // namespace muster::cli
