#pragma once

#include <algorithm>

#include "kernels/cpu/geometry.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"

namespace muster::cpu {

/// Copies the inputs of output pixels into the rows of a matrix.
template <class T>
class Patches {
public:
    Patches(const Geometry& geometry, int64_t channels) : geometry_(geometry), channels_(channels) {}

    int64_t depth() const { return geometry_.taps() * channels_; }

    /// `image` points at the group's first channel.
    void gather(const T* image, Range pixels, T* patches, int64_t patch_stride, T padding = 0) const {
        const int64_t width = geometry_.output[2];
        for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
            const Range xs{pixel % width, std::min(width, pixel % width + pixels.end - pixel)};
            gather_row(image, geometry_.row(pixel / width), xs, patches + (pixel - pixels.begin) * patch_stride,
                       patch_stride, padding);
            pixel += xs.size();
        }
    }

private:
    void gather_row(const T* image, const Geometry::Row& row, Range xs, T* patches, int64_t patch_stride,
                    T padding) const {
        const op::WindowAxis& window = geometry_.window[2];
        const int64_t stride = geometry_.channels;
        const auto inside = [&](int64_t tap) {
            const Range all = window.positions_inside(tap, geometry_.output[2], geometry_.input[2]);
            return Range{std::clamp(all.begin, xs.begin, xs.end), std::clamp(all.end, xs.begin, xs.end)};
        };
        // Away from the sides, the taps of one row are a single run of the input.
        Range middle{inside(0).begin, inside(window.size - 1).end};
        const bool is_clipped = middle.size() != xs.size();
        if (window.dilation != 1 || channels_ != stride || middle.size() <= 0) middle = {xs.end, xs.end};

        int64_t filled = 0;  // taps
        const auto clear = [&](Range columns, int64_t first_tap, int64_t taps) {
            for (int64_t x = columns.begin; x < columns.end && taps > 0; ++x) {
                std::fill_n(patches + (x - xs.begin) * patch_stride + first_tap * channels_, taps * channels_, padding);
            }
        };
        geometry_.for_each_input_row(row, [&](int64_t first_pixel, int64_t first_tap) {
            const auto copy = [&](Range columns, int64_t tap, int64_t taps) {
                if (columns.size() <= 0) return;
                copy_(image + (first_pixel + window.coordinate(columns.begin, tap)) * stride,
                      {window.stride * stride, 1},
                      patches + (columns.begin - xs.begin) * patch_stride + (first_tap + tap) * channels_,
                      {patch_stride, 1}, columns.size(), taps * channels_);
            };
            clear(xs, filled, first_tap - filled);
            filled = first_tap + window.size;
            copy(middle, 0, window.size);
            if (middle.size() == xs.size()) return;
            if (is_clipped) {
                clear({xs.begin, std::max(inside(0).begin, xs.begin)}, first_tap, window.size);
                clear({inside(window.size - 1).end, xs.end}, first_tap, window.size);
            }
            for (int64_t tap = 0; tap < window.size; ++tap) {
                const Range columns = inside(tap);
                copy({columns.begin, std::min(columns.end, middle.begin)}, tap, 1);
                copy({std::max(columns.begin, middle.end), columns.end}, tap, 1);
            }
        });
        clear(xs, filled, geometry_.taps() - filled);
    }

    Geometry geometry_;
    int64_t channels_;
    MatrixCopy copy_ = matrix_copy(sizeof(T));
};

inline bool needs_patches(const Geometry& geometry) {
    return !op::is_pointwise({geometry.window.begin(), geometry.window.end()});
}

}  // namespace muster::cpu
