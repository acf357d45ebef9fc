// Ops that move pixels about.

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/define.hpp"
#include "ops/resize.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace vision_topic {
namespace {

/// Splits the last three axes of the input as `parts`, reorders those, and joins them as `image`.
Value rearranged(Value input, Shape parts, const Shape& order, const Shape& image) {
    Shape shape = input.shape().sub(0, input.rank() - 3);
    parts.insert(0, shape.numel());
    for (const int64_t size : image) shape.push_back(size);
    return reshape(copy(permute(reshape(input, parts), order)), shape);
}

Shape image_of(Value input, int64_t factor) {
    require(input.rank() >= 3, "input must have at least 3 axes, not shape {}", input.shape());
    require(factor >= 1 && factor <= INT32_MAX, "the factor must be from 1 to {}, not {}", INT32_MAX, factor);
    return input.shape().sub(input.rank() - 3, input.rank());
}

Value pixel_shuffle(Value input, int64_t factor) {
    const Shape image = image_of(input, factor);
    const int64_t area = factor * factor;
    require(image[0] % area == 0, "{} channels are no multiple of the factor squared, {}", image[0], area);
    const Shape parts{image[0] / area, factor, factor, image[1], image[2]};
    parts.numel();  // throws where an empty input would let the sizes below overflow
    return rearranged(input, parts, {0, 1, 4, 2, 5, 3}, {parts[0], image[1] * factor, image[2] * factor});
}

Value pixel_unshuffle(Value input, int64_t factor) {
    const Shape image = image_of(input, factor);
    require(image[1] % factor == 0 && image[2] % factor == 0, "height {} and width {} must be multiples of {}",
            image[1], image[2], factor);
    const Shape parts{image[0], image[1] / factor, factor, image[2] / factor, factor};
    return rearranged(input, parts, {0, 1, 3, 5, 2, 4}, {Shape{image[0], factor, factor}.numel(), parts[1], parts[3]});
}

Value sample(Value input, Value grid, const std::string& mode, const std::string& padding_mode,
             std::optional<bool> align_corners) {
    using enum GridSample::Filter;
    using enum GridSample::Outside;
    require(mode == "bilinear" || mode == "nearest" || mode == "bicubic",
            "mode must be 'bilinear', 'nearest' or 'bicubic', not '{}'", mode);
    require(padding_mode == "zeros" || padding_mode == "border" || padding_mode == "reflection",
            "padding_mode must be 'zeros', 'border' or 'reflection', not '{}'", padding_mode);
    require(input.rank() == 4 || input.rank() == 5, "input must have 4 or 5 axes, not shape {}", input.shape());
    require(mode != "bicubic" || input.rank() == 4, "mode 'bicubic' needs input of 4 axes, not shape {}",
            input.shape());
    require_one_float_dtype(std::array{&input.type(), &grid.type()});
    const auto filter = mode == "bilinear" ? linear : mode == "nearest" ? nearest : cubic;
    const auto outside = padding_mode == "zeros" ? zeros : padding_mode == "border" ? border : reflection;
    return grid_sample({filter, outside, align_corners.value_or(false)}, input, grid);
}

Resizing resizing_for(const std::string& mode, int axes, std::optional<bool> align_corners, bool antialias) {
    using Grid = Resizing::Grid;
    Resizing resizing;
    require(!antialias || mode == "bilinear" || mode == "bicubic", "antialias needs mode 'bilinear' or 'bicubic'");
    if (mode == "nearest" || mode == "nearest-exact") {
        require(!align_corners, "mode '{}' does not take align_corners", mode);
        resizing.grid = mode == "nearest" ? Grid::asymmetric : Grid::cell_centres;
        return resizing;
    }
    const int wanted = mode == "linear" ? 1 : mode == "bilinear" || mode == "bicubic" ? 2 : mode == "trilinear" ? 3 : 0;
    require(wanted > 0,
            "mode must be 'nearest', 'nearest-exact', 'linear', 'bilinear', 'bicubic' or 'trilinear', not '{}'", mode);
    require(wanted == axes, "mode '{}' needs input of {} axes, not {}", mode, wanted + 2, axes + 2);
    resizing.filter = mode == "bicubic" ? Resizing::Filter::cubic : Resizing::Filter::linear;
    resizing.grid = align_corners.value_or(false) ? Grid::align_corners : Grid::half_pixel;
    resizing.antialias = resizing.exclude_outside = antialias;
    if (antialias && resizing.grid != Grid::half_pixel) fail(ErrorCode::unsupported, "antialias cannot align corners");
    if (antialias) resizing.cubic_a = -0.5;
    return resizing;
}

Value interpolate(Value input, const std::optional<Ints>& size, const std::optional<std::vector<double>>& scale_factor,
                  const std::string& mode, std::optional<bool> align_corners,
                  std::optional<bool> recompute_scale_factor, bool antialias) {
    const int axes = input.rank() - 2;
    require(axes >= 1 && axes <= 3, "input must have 3 to 5 axes, not shape {}", input.shape());
    require(size.has_value() != scale_factor.has_value(), "give either size or scale_factor");
    require(!size || recompute_scale_factor != true, "recompute_scale_factor needs a scale_factor");
    require(size || scale_factor->size() == 1 || std::ssize(*scale_factor) == axes,
            "scale_factor must be one number, or one for each of {} axes", axes);
    require(input.shape().sub(1, input.rank()).numel() > 0, "only the batch of shape {} may be empty", input.shape());
    require(is_float(input.dtype()) || input.dtype() == DType::u8, "{} input is not supported", input.dtype());

    Resizing resizing = resizing_for(mode, axes, align_corners, antialias);
    for (int i = 0; i < axes; ++i) {
        const auto length = static_cast<double>(input.size(2 + i));
        const double factor = size ? 0 : (*scale_factor)[scale_factor->size() == 1 ? 0 : i];
        const double wanted =
            size ? static_cast<double>(per_axis(*size, axes, "size")[i]) : std::floor(length * factor);
        require(wanted >= 1 && wanted <= max_elements, "cannot resize an axis from {} to {}", length, wanted);
        const bool is_unchanged = wanted == length && resizing.filter == Resizing::Filter::linear && !antialias;
        const bool follows_size = is_unchanged || size || recompute_scale_factor == true || align_corners == true;
        resizing.axes.push_back({2 + i, static_cast<int64_t>(wanted), follows_size ? wanted / length : factor});
    }
    const Value result = resize(input, resizing);
    // Keeping every element, or just one along an axis, would give a view.
    return result == input || std::ranges::count(resizing.axes, 1, &Resizing::Axis::size) > 0 ? copy(result) : result;
}

constexpr std::array entries{
    define<pixel_shuffle>("pixel_shuffle(input, upscale_factor)"),
    define<pixel_unshuffle>("pixel_unshuffle(input, downscale_factor)"),
    define<sample>("grid_sample(input, grid, mode='bilinear', padding_mode='zeros', align_corners=None)"),
    define<interpolate>("interpolate(input, size=None, scale_factor=None, mode='nearest', align_corners=None, "
                        "recompute_scale_factor=None, antialias=False)"),
};

}  // namespace
}  // namespace vision_topic

std::span<const Entry> vision_ops() { return vision_topic::entries; }

}  // namespace muster::op::named
