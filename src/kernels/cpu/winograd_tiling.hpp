#pragma once

#include <algorithm>

#include "kernels/cpu/geometry.hpp"
#include "kernels/cpu/simd/winograd.hpp"

namespace muster::cpu {

/// The images, cut into tiles of `size` x `size` output pixels.
struct Tiling {
    Tiling(const Geometry& of, int64_t side)
        : geometry(of), size(side), down(ceil_div(of.output[1], side)), across(ceil_div(of.output[2], side)) {}

    int64_t count() const { return geometry.batch * down * across; }
    int64_t points() const { return (size + 2) * (size + 2); }

    PixelTile<const float> input(const float* images, int64_t index) const {
        return tile(images, index, size + 2, geometry.input, geometry.channels,
                    {geometry.window[1].pad_begin, geometry.window[2].pad_begin});
    }

    PixelTile<float> output(float* images, int64_t index, int64_t channels) const {
        return tile(images, index, size, geometry.output, channels, {0, 0});
    }

    Geometry geometry;
    int64_t size;
    int64_t down;
    int64_t across;

private:
    template <class T>
    PixelTile<T> tile(T* images, int64_t index, int64_t side, const std::array<int64_t, 3>& sizes, int64_t channels,
                      std::array<int64_t, 2> padding) const {
        const int64_t y = index / across % down * size - padding[0];
        const int64_t x = index % across * size - padding[1];
        const auto inside = [&](int64_t first, int64_t length) {
            return Range{std::clamp<int64_t>(-first, 0, side), std::clamp<int64_t>(length - first, 0, side)};
        };
        const int64_t corner = ((index / across / down * sizes[1] + y) * sizes[2] + x) * channels;
        return {images, corner, sizes[2] * channels, channels, inside(y, sizes[1]), inside(x, sizes[2]), channels};
    }
};

}  // namespace muster::cpu
