#include "schedule/rates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace muster::schedule {

bool Rates::is_plausible() const {
    const auto is_positive = [](double figure) { return std::isfinite(figure) && figure > 0; };
    return std::ranges::all_of(std::array{f32, upload, download, launch}, is_positive) &&
           (f64 == 0 || is_positive(f64)) && (opening == 0 || is_positive(opening));
}

double move_seconds(double bytes, const Rates* from, const Rates* to) {
    return (from != nullptr ? bytes / from->download : 0) + (to != nullptr ? bytes / to->upload : 0);
}

double predicted_seconds(const Rates& rates, double flops, DType dtype, double moving) {
    const double rate = rates.compute(dtype);
    return rate > 0 ? rates.launch + moving + flops / rate : std::numeric_limits<double>::infinity();
}

std::optional<std::int64_t> break_even_size(const Rates& device, const Rates& host) {
    const auto is_sooner = [&](std::int64_t size) {
        const auto side = static_cast<double>(size);
        const double bytes = side * side * sizeof(float);
        const double moving = move_seconds(2 * bytes, nullptr, &device) + move_seconds(bytes, &device, nullptr);
        return predicted_seconds(device, product_flops(side), DType::f32, moving) <
               predicted_seconds(host, product_flops(side), DType::f32, 0);
    };
    std::int64_t sooner = std::int64_t{1} << 24U;  // its matrices are as large as a tensor may be
    if (!is_sooner(sooner)) return std::nullopt;
    while (sooner > 1 && is_sooner(sooner / 2)) sooner /= 2;
    for (std::int64_t later = sooner / 2; later + 1 < sooner;) {
        const std::int64_t middle = (later + sooner) / 2;
        (is_sooner(middle) ? sooner : later) = middle;
    }
    return sooner;
}

}  // namespace muster::schedule
