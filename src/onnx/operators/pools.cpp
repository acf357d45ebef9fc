#include <cmath>

#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace pool_topic {
namespace {

/// Where each maximum lies in the whole flattened input.
Value positions_of_maxima(const Call& call) {
    const Value x = call[0];
    Shape order = identity_axes(x.rank());
    if (call.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
    const Value numbered = reshape(arange(call.builder, x.shape().numel()), permute(x, order).shape());
    const op::Window window = padded_pool_window(call);

    // Real elements must beat the padding, even where they are minus infinity.
    const Value above_padding = clamp(cast(x, DType::f64), std::numeric_limits<double>::lowest(), INFINITY);
    const Value best_tap = top_k_indices(unfold(above_padding, window, scalar_like(above_padding, -INFINITY)), 2, 1);
    return squeeze(gather_elements(unfold(permute(numbered, order), window), best_tap, 2), 2);
}

Values max_pool(const Call& call) {
    const Value maxima = pool(op::Pooling::max, call[0], pool_window(call), call.flag("ceil_mode"));
    return {maxima, call.wants(1) ? positions_of_maxima(call) : Value{}};
}

Value average_pool(const Call& call) {
    const op::Pooling kind = call.flag("count_include_pad") ? op::Pooling::average_with_padding : op::Pooling::average;
    const op::Window window = pool_window(call);
    Value means = pool(kind, call[0], window, call.flag("ceil_mode"));
    // From operator set 19 on, ONNX Runtime does not count what a kernel overhangs as padding.
    const op::Window given = sliding_window(call, window_sizes(window));
    for (size_t i = 0; kind != op::Pooling::average && call.opset >= 19 && i < given.size(); ++i) {
        const int64_t counted = ceil_div(given[i].span() - (window[i].pad_end - given[i].pad_end), given[i].dilation);
        if (counted < given[i].size)
            means = means * (static_cast<double>(given[i].size) / static_cast<double>(counted));
    }
    return means;
}

template <bool IsGlobal>
Value lp_pool(const Call& call) {
    const double p = call.real("p", 2);
    const Value x = widened(call[0]);
    Value sums = binary(Function::pow, unary(Function::abs, x), scalar_like(x, p));
    if (IsGlobal) {
        sums = reduce(Function::add, sums, axes_from(2, x.rank()));
    } else {
        const op::Window window = padded_pool_window(call);
        sums =
            pool(op::Pooling::average_with_padding, sums, window) * static_cast<double>(window_sizes(window).numel());
    }
    return cast(binary(Function::pow, sums, scalar_like(x, 1 / p)), call[0].dtype());
}

/// The indices count through the whole result.
Value max_unpool(const Call& call) {
    const Value x = call[0];
    const op::Window window = sliding_window(call, Shape(call.attributes.integers("kernel_shape")));
    require(call[1].shape() == x.shape(), "indices of shape {} do not suit input of shape {}", call[1].shape(),
            x.shape());
    Shape shape = x.shape();
    for (int i = 2; i < x.rank(); ++i) {
        const op::WindowAxis& axis = window[i - 2];
        shape[i] = Shape{shape[i], axis.stride}.numel() - axis.stride + axis.size - axis.pad_begin - axis.pad_end;
    }
    if (call[2]) shape = Shape(call[2].read_integers());
    return reshape(scatter_elements(full(call.builder, {shape.numel()}, 0, x.dtype()), flatten(call[1]), flatten(x), 0),
                   shape);
}

Value global_average(const Call& call) { return mean(call[0], axes_from(2, call[0].rank())); }
Value global_max(const Call& call) { return reduce(Function::max, call[0], axes_from(2, call[0].rank())); }

constexpr Operator rows[] = {
    {"AveragePool",
     {},
     average_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations kernel_shape pads strides"},
    {"LpPool",
     {},
     lp_pool<false>,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool",
     {1, 1, 2},
     max_pool,
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads storage_order strides"},
    {"MaxUnpool", {2, 3}, max_unpool, "kernel_shape pads strides"},
    {"GlobalAveragePool", {}, global_average},
    {"GlobalLpPool", {}, lp_pool<true>, "p"},
    {"GlobalMaxPool", {}, global_max},
};

}  // namespace
}  // namespace pool_topic

Operators pool_operators() { return pool_topic::rows; }

}  // namespace muster::onnx
