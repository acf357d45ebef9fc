#include "formats/images/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace muster::formats {
namespace {

// Of an int32, a sample takes 8 bits, and 2 are left for the sign and for filters that overshoot.
constexpr int fraction_bits = 22;
constexpr std::int32_t one = 1 << fraction_bits;

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

/// How far from its centre a filter reaches, in pixels.
double radius_of(Filter filter) {
    constexpr std::array radii = {0.5, 3.0, 1.0, 2.0, 0.5, 1.0};
    return radii.at(static_cast<size_t>(filter));
}

double weight_at(Filter filter, double offset) {
    if (filter == Filter::box) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
    const double x = std::abs(offset);
    if (x >= radius_of(filter)) return 0;
    if (filter == Filter::lanczos) return sinc(x) * sinc(x / 3);
    if (filter == Filter::hamming) return sinc(x) * (0.54 + 0.46 * std::cos(std::numbers::pi * x));
    if (filter == Filter::bilinear) return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((-0.5 * x + 2.5) * x - 4) * x + 2;  // Catmull-Rom
}

/// The run of source pixels that makes one resized pixel. Without weights the pixel is black.
struct Taps {
    int64_t first = 0;
    std::vector<std::int32_t> weights;
};

Taps taps_for(int64_t position, int64_t from, int64_t to, Filter filter) {
    if (position < 0 || position >= to) return {};
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double centre = (static_cast<double>(position) + 0.5) * scale;
    if (from == to || filter == Filter::nearest) return {static_cast<int64_t>(centre), {one}};

    const double stretch = std::max(scale, 1.0);  // widening the filter when shrinking is the antialiasing
    const double reach = radius_of(filter) * stretch;
    Taps taps{std::max<int64_t>(std::lround(centre - reach), 0)};
    const int64_t end = std::min<int64_t>(std::lround(centre + reach), from);

    std::vector<double> weights;
    for (int64_t i = taps.first; i < end; ++i) {
        weights.push_back(weight_at(filter, (static_cast<double>(i) - centre + 0.5) * (1 / stretch)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) {
        taps.weights.push_back(static_cast<std::int32_t>(std::lround(weight / total * one)));
    }
    return taps;
}

std::uint8_t to_sample(std::int32_t sum) {
    return static_cast<std::uint8_t>(std::clamp((sum + one / 2) >> fraction_bits, 0, 255));
}

template <int Channels>
void resize_row(const std::uint8_t* source, const std::vector<Taps>& columns, std::uint8_t* target) {
    for (const Taps& taps : columns) {
        const std::uint8_t* sample = source + taps.first * Channels;
        std::array<std::int32_t, Channels> sums{};
        for (const std::int32_t weight : taps.weights) {
#pragma GCC unroll 3
            for (std::int32_t& sum : sums) sum += weight * *sample++;
        }
        for (const std::int32_t sum : sums) *target++ = to_sample(sum);
    }
}

}  // namespace

std::string_view name_of(Filter filter) {
    constexpr std::array<std::string_view, 6> names = {"nearest", "Lanczos", "bilinear", "bicubic", "box", "Hamming"};
    return names.at(static_cast<size_t>(filter));
}

Image resize(const Image& image, Extent size, Filter filter, const Window& window) {
    // Pillow takes the height first where that shrinks by over twice as many pixels as the width.
    const Extent lost{image.size.height - size.height, image.size.width - size.width};
    if (lost.width != 0 && lost.height > 0 && lost.height > 2 * lost.width) {
        const Extent lowered{size.height, image.size.width};
        return resize(resize(image, lowered, filter, {0, 0, lowered}), size, filter, window);
    }

    std::vector<Taps> columns;
    for (int64_t x = 0; x < window.size.width; ++x) {
        columns.push_back(taps_for(window.left + x, image.size.width, size.width, filter));
    }

    Image result = Image::black(window.size, image.channels);
    const auto row_length = static_cast<size_t>(result.row_length());
    const auto resize_across = image.channels == 1 ? resize_row<1> : resize_row<3>;

    // Source rows at the new width. Each is made when first needed, and dropped once the filter has passed it.
    std::vector<std::vector<std::uint8_t>> narrowed(static_cast<size_t>(image.size.height));
    size_t passed = 0;
    std::vector<std::int32_t> sums;
    for (int64_t y = 0; y < window.size.height; ++y) {
        const Taps taps = taps_for(window.top + y, image.size.height, size.height, filter);
        auto source = static_cast<size_t>(taps.first);
        while (passed < source) narrowed[passed++] = std::vector<std::uint8_t>();

        sums.assign(row_length, 0);
        for (const std::int32_t weight : taps.weights) {
            std::vector<std::uint8_t>& row = narrowed[source];
            if (row.empty()) {
                row.resize(row_length);
                resize_across(image.row(static_cast<int64_t>(source)), columns, row.data());
            }
            for (size_t i = 0; i < row_length; ++i) sums[i] += weight * row[i];
            ++source;
        }
        std::ranges::transform(sums, result.row(y), to_sample);
    }
    return result;
}

}  // namespace muster::formats
