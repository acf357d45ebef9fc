#include "ops/shaping.hpp"
#include "ops/value.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace muster::passes {
namespace {

using op::Value;

/// A plain matmul that nothing else uses, and how a value views its result.
struct ViewedMatMul {
    Value matmul;
    Layout layout;
};

std::optional<ViewedMatMul> find_viewed_matmul(Value value, int most_views = 4) {
    if (!is_used_once(value)) return std::nullopt;
    if (const auto* matmul = made_by<op::MatMul>(value)) {
        if (matmul->activation != op::Formula{} || input_of(value, op::matmul_bias) ||
            input_of(value, op::matmul_residual))
            return std::nullopt;
        return ViewedMatMul{value, Layout::contiguous(value.shape())};
    }
    if (most_views == 0 || (!made_by<op::Reshape>(value) && !made_by<op::Permute>(value))) return std::nullopt;
    const auto inner = find_viewed_matmul(input_of(value), most_views - 1);
    const auto layout = inner ? node_of(value).primitive.view(inner->layout) : std::nullopt;
    return layout ? std::optional(ViewedMatMul{inner->matmul, *layout}) : std::nullopt;
}

/// A deep product hides the cost of folding it, and short or narrow rows would make poor use of the micro-kernel.
bool pays_to_fuse(const op::WindowAxis& across, int64_t depth, int64_t channels, int64_t width) {
    const int64_t bundle = across.dilation == 1 ? std::min(across.stride, across.size) : 1;
    return depth > 0 && depth <= 256 && width >= 24 && bundle * channels >= 12;
}

/// The last axis goes to place 1.
Value with_channels_first(Value value) {
    Shape axes = identity_axes(value.rank());
    std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
    return op::permute(value, axes);
}

}  // namespace

Value fuse_transposed_conv(Graph& /*graph*/, Value value) {
    const auto* fold = made_by<op::Fold>(value);
    const auto found = fold && value.dtype() == DType::f32 ? find_viewed_matmul(input_of(value)) : std::nullopt;
    if (!found) return {};
    const Value pixels = input_of(found->matmul, op::matmul_data);
    const Value kernels = input_of(found->matmul, op::matmul_weight);
    const Shape& shape = found->layout.shape;  // [batch, channels, taps, positions...]
    const int64_t depth = pixels.size(-1);

    // Each row of the product must be one pixel's shares, tap after tap.
    Shape order = channels_last_axes(shape.rank());
    std::rotate(order.begin() + 1, order.begin() + 2, order.end() - 1);
    if (!found->layout.steps_like(Layout::in_order(shape, order)) || kernels.size(-1) != shape[1] * shape[2] ||
        kernels.shape().numel() != depth * kernels.size(-1) || shape.numel() == 0 ||
        !pays_to_fuse(fold->window.back(), depth, shape[1], shape[-1]))
        return {};

    Shape image = shape.sub(3, shape.rank());
    image.insert(0, shape[0]);
    image.push_back(depth);
    Shape weight = op::window_sizes(fold->window);
    weight.insert(0, depth);
    weight.push_back(shape[1]);
    return op::emit(op::TransposedConv{fold->window, fold->size},
                    {with_channels_first(op::reshape(pixels, image)),
                     op::transpose(with_channels_first(op::reshape(kernels, weight)), 0, 1),
                     {},
                     {}});
}

}  // namespace muster::passes
