// Operators that sample images at computed places. Each sample is a weighted sum of whole pixels.

#include <cmath>

#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace region_topic {
namespace {

/// The pixels of each sample, along the last axis.
struct Taps {
    Value indices;
    Value weights;
};

Value is_within(Value x, double low, double high) { return binary(Function::equal, clamp(x, low, high), x); }

/// Linear interpolation along one axis, with zeros outside it.
Taps neighbours(Value at, int64_t size) {
    const auto last = static_cast<double>(size - 1);
    const Value point = unsqueeze(at, -1);
    const Value pixel = unary(Function::floor, point) + cast(arange(at.builder(), 2), at.dtype());
    const Value weights = -unary(Function::abs, point - pixel) + 1;
    return {cast(clamp(pixel, 0, last), DType::i64), where(is_within(pixel, 0, last), weights, scalar_like(at, 0))};
}

/// Each of `outer` with each of `inner`, whose axis has `size`.
Taps crossed(const Taps& outer, const Taps& inner, int64_t size) {
    return {flatten(unsqueeze(outer.indices, -1) * static_cast<double>(size) + unsqueeze(inner.indices, -2), -2),
            flatten(unsqueeze(outer.weights, -1) * unsqueeze(inner.weights, -2), -2)};
}

/// [pixels of all images, channels]
Value pixel_rows(Value images) { return flatten(with_channels_last(images), 0, -2); }

/// [samples..., channels]
Value sampled(Value images, const Taps& taps) {
    Shape shape = taps.indices.shape();
    shape[-1] = images.size(1);
    const Value rows =
        emit(op::Resample{0}, {pixel_rows(images), flatten(taps.indices, 0, -2), flatten(taps.weights, 0, -2)});
    return reshape(rows, shape);
}

/// How the regions of RoiAlign lie along the rows (0) or the columns (1). Each value is [regions, 1, 1].
struct RegionAxis {
    RegionAxis(const Call& call, int axis) : bins(call.integer(axis == 0 ? "output_height" : "output_width", 1)) {
        require(call[1].rank() == 2 && call[1].size(1) == 4, "rois must have shape [n, 4], not {}", call[1].shape());
        const int64_t ratio = call.integer("sampling_ratio", 0);
        require(bins > 0 && ratio >= 0, "cannot have {} bins of {} samples", bins, ratio);
        const bool is_centred =
            call.opset >= 16 && call.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
        const auto corner = [&](int64_t column) {
            const Value scaled = widened(slice(call[1], 1, column, 1)) * call.real("spatial_scale", 1);
            return unsqueeze(is_centred ? scaled - 0.5 : scaled, -1);
        };
        start = corner(1 - axis);
        const Value length = corner(3 - axis) - start;
        bin = (is_centred ? length : clamp(length, 1, INFINITY)) / static_cast<double>(bins);
        samples = ratio > 0 ? scalar_like(bin, static_cast<double>(ratio)) : unary(Function::ceil, bin);
    }

    /// [regions, bins, taps]. Samples beyond a region's own number have the weight `unused`.
    Taps taps(int64_t most_samples, int64_t size, double unused) const {
        const auto counting = [&](int64_t count) { return cast(arange(bin.builder(), count), bin.dtype()); };
        const Value sample = counting(most_samples);
        const Value at = start + unsqueeze(counting(bins), 1) * bin + (sample + 0.5) * bin / samples;
        // Up to a pixel outside, the edge repeats.
        const Taps near = neighbours(clamp(at, 0, static_cast<double>(size - 1)), size);
        const Value weights =
            where(unsqueeze(is_within(at, -1, static_cast<double>(size)), -1), near.weights, scalar_like(at, 0));
        return {flatten(near.indices, 2),
                flatten(where(unsqueeze(less(sample, samples), -1), weights, scalar_like(at, unused)), 2)};
    }

    int64_t bins;
    Value start;
    Value bin;
    Value samples;
};

/// In a bin of any region, along each axis.
Value most_samples(const Call& call) {
    Values counts;
    for (const int axis : {0, 1})
        counts.push_back(reduce(Function::max, cast(flatten(RegionAxis(call, axis).samples), DType::i64), {0}));
    return clamp(concat(counts, 0), 1, INFINITY);
}

constexpr Operator samples_measure{"", {}, most_samples};

Value align_regions(const Call& call) {
    const Value x = widened(call[0]);
    require(x.rank() == 4, "input must have 4 axes, not shape {}", x.shape());
    const RegionAxis rows(call, 0);
    const RegionAxis columns(call, 1);
    require(call[2].shape() == Shape{call[1].size(0)}, "there are {} batch indices for {} regions",
            call[2].shape().numel(), call[1].size(0));
    const Ints most = call[3].read_integers();
    const bool is_max = call.choice("mode", {"avg", "max"}) == 1;
    const Taps down = rows.taps(most[0], x.size(2), is_max ? NAN : 0);
    const Taps across = columns.taps(most[1], x.size(3), is_max ? NAN : 0);
    const Value image = reshape(checked_counts(call[2], x.size(0) - 1), {call[2].size(0), 1, 1});
    const Value image_rows = image * static_cast<double>(x.size(2)) + down.indices;
    Taps taps = crossed({unsqueeze(image_rows, 2), unsqueeze(down.weights, 2)},
                        {unsqueeze(across.indices, 1), unsqueeze(across.weights, 1)}, x.size(3));

    Value result;
    if (is_max) {  // of the weighted pixels, not of the samples, as ONNX defines it
        const Value weights = unsqueeze(taps.weights, -1);
        const Value terms =
            where(is_nan(weights), scalar_like(x, -INFINITY), gather(pixel_rows(x), taps.indices, 0) * weights);
        const Value has_samples = greater(binary(Function::min, rows.samples, columns.samples), 0);
        result = where(unsqueeze(has_samples, -1), reduce(Function::max, terms, {3}, false), scalar_like(x, 0));
    } else {
        taps.weights = taps.weights / unsqueeze(clamp(rows.samples * columns.samples, 1, INFINITY), -1);
        result = sampled(x, taps);
    }
    return cast(permute(result, {0, 3, 1, 2}), call[0].dtype());
}

/// For each element of `shape` in row-major order, its coordinate along one axis.
Value coordinates(op::Builder& builder, const Shape& shape, int axis, DType dtype) {
    return flatten(expand(cast(positions_along(full(builder, shape, 0, dtype), axis), dtype), shape));
}

Value deformable_convolution(const Call& call) {
    const Value x = widened(call[0]);
    const Value weight = widened(call[1]);
    const Shape shape = lower_as("Conv", call, {call[0], call[1], call[3]})[0].shape();
    const Shape kernel = sizes_from(2, weight);
    const Shape positions = shape.sub(2, shape.rank());
    const op::Window window = explicit_window(call, kernel);
    const int64_t parts = call.integer("offset_group", 1);
    require(parts > 0 && parts <= x.size(1) && x.size(1) % parts == 0,
            "cannot divide {} channels into {} offset groups", x.size(1), parts);
    const auto by_tap = [&](Value given, const char* what, int64_t each) {
        Shape expected = shape;
        expected[1] = Shape{parts, kernel.numel(), each}.numel();
        require(given.shape() == expected, "{} must have shape {}, not {}", what, expected, given.shape());
        return reshape(widened(given), {x.size(0) * parts, kernel.numel(), each, positions.numel()});
    };

    // Samples are [image and offset group, tap of the kernel, position].
    const Value offsets = by_tap(call[2], "offset", kernel.rank());
    Taps taps{positions_along(offsets, 0),
              call[4] ? transpose(by_tap(call[4], "mask", 1)) : full(call.builder, {1}, 1, x.dtype())};
    for (int i = 0; i < kernel.rank(); ++i) {
        const Value tap = coordinates(call.builder, kernel, i, x.dtype()) * static_cast<double>(window[i].dilation);
        const Value corner = coordinates(call.builder, positions, i, x.dtype()) * static_cast<double>(window[i].stride);
        const Value plain = unsqueeze(tap, 1) + corner - static_cast<double>(window[i].pad_begin);
        taps = crossed(taps, neighbours(plain + squeeze(slice(offsets, 2, i, 1), 2), x.size(2 + i)), x.size(2 + i));
    }
    const Value images = reshape(x, {x.size(0) * parts, x.size(1) / parts, sizes_from(2, x).numel()});
    const Value samples =
        reshape(sampled(images, taps), {x.size(0), parts, kernel.numel(), positions.numel(), images.size(1)});

    const int64_t groups = call.integer("group", 1);
    const int64_t depth = sizes_from(1, weight).numel();
    const Value patches = reshape(permute(samples, {0, 1, 4, 2, 3}), {x.size(0), groups, depth, positions.numel()});
    const Value result = reshape(matmul(reshape(weight, {groups, shape[1] / groups, depth}), patches), shape);
    return cast(call[3] ? result + per_channel(widened(call[3]), result) : result, call[0].dtype());
}

Value affine_grid(const Call& call) {
    const Value theta = widened(call[0]);
    const Shape size(call[1].read_integers());
    const int axes = size.rank() - 2;
    require((axes == 2 || axes == 3) && theta.shape() == Shape{size[0], axes, axes + 1},
            "theta of shape {} does not suit the size {}", theta.shape(), size);
    Shape shape = size.sub(2, size.rank());
    const auto column = [&](int index) { return transpose(slice(theta, 2, index, 1)); };
    Value grid = column(axes);
    for (int i = 0; i < axes; ++i) {
        const auto length = static_cast<double>(shape[i]);
        const Value position = coordinates(call.builder, shape, i, theta.dtype()) * 2;
        const Value at =
            call.flag("align_corners") ? position / std::max(length - 1, 1.0) - 1 : (position + 1) / length - 1;
        grid = grid + unsqueeze(at, 1) * column(axes - 1 - i);
    }
    shape.insert(0, size[0]);
    shape.push_back(axes);
    return cast(reshape(grid, shape), call[0].dtype());
}

constexpr Operator rows[] = {
    {"AffineGrid", {2}, affine_grid, "align_corners"},
    {"DeformConv", {3, 5}, deformable_convolution, "dilations group kernel_shape offset_group pads strides"},
    {"RoiAlign",
     {3},
     align_regions,
     "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg|max output_height output_width "
     "sampling_ratio spatial_scale",
     &samples_measure},
};

}  // namespace
}  // namespace region_topic

Operators region_operators() { return region_topic::rows; }

}  // namespace muster::onnx
