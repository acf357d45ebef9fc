// Operators that resample or rearrange the pixels of images.

#include <algorithm>
#include <cmath>

#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"
#include "ops/resize.hpp"

namespace muster::onnx {
namespace image_topic {
namespace {

using op::Resizing;

/// Operator set 11 has no optional inputs here, and gives an empty tensor instead.
bool is_given(Value input) { return input && input.shape().numel() != 0; }

double scale_between(int64_t length, int64_t size) {
    return static_cast<double>(size) / static_cast<double>(std::max<int64_t>(length, 1));
}

void add_scaled_axes(Resizing& resizing, Value x, const Shape& axes, const std::vector<double>& scales) {
    require(scales.size() == axes.size(), "there are {} scales for {} axes", scales.size(), axes.size());
    for (int i = 0; i < axes.rank(); ++i) {
        // Scales are floats, and so is the product: 0.7 times 10 is 7, although that float lies below 0.7.
        const auto size = static_cast<float>(scales[i] * static_cast<double>(x.size(axes[i])));
        require(scales[i] > 0 && size <= max_elements, "cannot scale an axis by {}", scales[i]);
        resizing.axes.push_back({axes[i], scales[i] == 1 ? x.size(axes[i]) : static_cast<int64_t>(size), scales[i]});
    }
}

void add_sized_axes(Resizing& resizing, const Call& call, const Shape& axes, const Shape& sizes) {
    require(sizes.size() == axes.size(), "there are {} sizes for {} axes", sizes.size(), axes.size());
    sizes.numel();  // throws if one is negative or too large
    for (int i = 0; i < axes.rank(); ++i) {
        resizing.axes.push_back({axes[i], sizes[i], scale_between(call[0].size(axes[i]), sizes[i])});
    }
    const int policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == 0) return;
    const auto [least, most] = std::ranges::minmax(resizing.axes, {}, &Resizing::Axis::scale);
    for (Resizing::Axis& axis : resizing.axes) {
        axis.scale = policy == 1 ? least.scale : most.scale;
        axis.size =
            std::llround(std::min<double>(axis.scale * static_cast<double>(call[0].size(axis.axis)), max_elements));
    }
}

Resizing::Filter filter_of(const Call& call) {
    return static_cast<Resizing::Filter>(call.choice("mode", {"nearest", "linear", "cubic"}));
}

/// Upsample, and Resize as operator set 10 had it.
Value upsample(const Call& call) {
    Resizing resizing{.filter = filter_of(call), .grid = Resizing::Grid::asymmetric};
    const std::vector<double> scales = call[1] ? call[1].read_reals() : call.attributes.reals("scales");
    add_scaled_axes(resizing, call[0], identity_axes(call[0].rank()), scales);

    // These versions do not say which element is nearest. ONNX Runtime rounds up along axes that shrink.
    Resizing shrinking = resizing;
    shrinking.rounding = Resizing::Rounding::up;
    std::erase_if(shrinking.axes, [](const Resizing::Axis& axis) { return axis.scale >= 1; });
    std::erase_if(resizing.axes, [](const Resizing::Axis& axis) { return axis.scale < 1; });
    return resize(resize(call[0], shrinking), resizing);
}

Value resize_image(const Call& call) {
    if (call.opset < 11) return upsample(call);
    constexpr int crop = static_cast<int>(Resizing::Grid::align_corners) + 1;
    const int grid = call.choice("coordinate_transformation_mode",
                                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                                  "asymmetric", "align_corners", "tf_crop_and_resize"});
    Resizing resizing{
        .filter = filter_of(call),
        .grid = grid == crop ? Resizing::Grid::align_corners : static_cast<Resizing::Grid>(grid),
        .rounding = static_cast<Resizing::Rounding>(
            call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        .cubic_a = call.real("cubic_coeff_a", -0.75),
        .antialias = call.flag("antialias"),
        .exclude_outside = call.flag("exclude_outside"),
    };
    const Shape axes =
        call.attributes.has("axes") ? Shape(call.attributes.integers("axes")) : identity_axes(call[0].rank());
    require(is_given(call[2]) != is_given(call[3]), "needs either scales or sizes");
    if (is_given(call[2])) {
        add_scaled_axes(resizing, call[0], axes, call[2].read_reals());
    } else {
        add_sized_axes(resizing, call, axes, Shape(call[3].read_integers()));
    }
    if (grid == crop) {
        const std::vector<double> region = call[1].read_reals();
        require(region.size() == 2 * axes.size(), "roi has {} elements for {} axes", region.size(), axes.size());
        for (size_t i = 0; i < axes.size(); ++i) {
            resizing.axes[i].begin = region[i];
            resizing.axes[i].end = region[axes.size() + i];
        }
        resizing.outside = call.real("extrapolation_value", 0);
    }
    return resize(call[0], resizing);
}

Value sample_grid(const Call& call) {
    using Filter = op::GridSample::Filter;
    constexpr Filter filters[] = {Filter::linear, Filter::linear, Filter::nearest, Filter::cubic, Filter::cubic};
    const op::GridSample options{
        filters[call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
        static_cast<op::GridSample::Outside>(call.choice("padding_mode", {"zeros", "border", "reflection"})),
        call.flag("align_corners")};
    const Value x = as_real(call[0]);
    return cast(grid_sample(options, x, cast(call[1], x.dtype())), call[0].dtype());
}

int64_t block_size(const Call& call) {
    const int64_t block = call.integer("blocksize");
    require(call[0].rank() == 4, "input must have 4 axes, not shape {}", call[0].shape());
    require(block > 0 && block <= INT16_MAX, "blocksize cannot be {}", block);
    return block;
}

Value depth_to_space(const Call& call) {
    const int64_t block = block_size(call);
    const Shape& in = call[0].shape();
    require(in[1] % (block * block) == 0, "cannot divide {} channels into blocks of {} by {}", in[1], block, block);
    const int64_t channels = in[1] / (block * block);
    const Value blocks =
        call.choice("mode", {"DCR", "CRD"}) == 0
            ? permute(reshape(call[0], {in[0], block, block, channels, in[2], in[3]}), {0, 3, 4, 1, 5, 2})
            : permute(reshape(call[0], {in[0], channels, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3});
    return reshape(blocks, {in[0], channels, in[2] * block, in[3] * block});
}

Value space_to_depth(const Call& call) {
    const int64_t block = block_size(call);
    const Shape& in = call[0].shape();
    require(in[2] % block == 0 && in[3] % block == 0, "cannot divide {} into blocks of {} by {}", in, block, block);
    const Value blocks = reshape(call[0], {in[0], in[1], in[2] / block, block, in[3] / block, block});
    return flatten(
        permute(blocks, call.choice("mode", {"DCR", "CRD"}) == 0 ? Shape{0, 3, 5, 1, 2, 4} : Shape{0, 1, 3, 5, 2, 4}),
        1, 3);
}

constexpr Operator rows[] = {
    {"DepthToSpace", {}, depth_to_space, "blocksize mode=DCR|CRD"},
    {"GridSample",
     {2},
     sample_grid,
     "align_corners mode=linear|bilinear|nearest|cubic|bicubic padding_mode=zeros|border|reflection"},
    {"SpaceToDepth", {}, space_to_depth, "blocksize mode=DCR|CRD"},
    {"Resize",
     {1, 4},
     resize_image,
     "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|tf_half_pixel_for_nn|"
     "asymmetric|align_corners|tf_crop_and_resize keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil"},
    {"Upsample", {1, 2}, upsample, "mode=nearest|linear scales"},
};

}  // namespace
}  // namespace image_topic

Operators image_operators() { return image_topic::rows; }

}  // namespace muster::onnx
