#include <algorithm>

#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/arguments.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace pooling_topic {
namespace {

/// Some pools keep a table entry for each element along an axis.
void require_tabulable(int64_t size) {
    constexpr int64_t longest = int64_t{1} << 26;
    require(size >= 0 && size <= longest, "the size of an axis must be from 0 to {}, not {}", longest, size);
}

Window pool_window(const Images& images, const Ints& kernel_size, const std::optional<Ints>& stride,
                   const Ints& padding, const Ints& dilation) {
    images.require_elements();
    Window window = window_of(per_axis(kernel_size, images.size().rank(), "kernel_size"),
                              stride && !stride->empty() ? *stride : kernel_size, padding, dilation);
    for (const WindowAxis& axis : window) {
        require(axis.pad_begin <= axis.size / 2, "padding of {} is more than half the kernel size, {}", axis.pad_begin,
                axis.size);
    }
    return window;
}

template <int Axes>
Value max_pool(Value input, const Ints& kernel_size, const std::optional<Ints>& stride, const Ints& padding,
               const Ints& dilation, bool ceil_mode) {
    const Images images(input, Axes);
    const Window window = pool_window(images, kernel_size, stride, padding, dilation);
    return images.like_input(pool(Pooling::max, images.x, window, ceil_mode));
}

/// Turns averages that count padding back into sums.
Value window_sums(Value averages, const Window& window, const Shape& size) {
    for (int i = 0; i < size.rank(); ++i) {
        const WindowAxis& axis = window[i];
        Shape shape = Shape::filled(size.rank() - i, 1);
        shape[0] = averages.size(2 + i);
        require_tabulable(shape[0]);
        Ints counts;
        for (int64_t position = 0; position < shape[0]; ++position) {
            counts.push_back(std::min(axis.size, size[i] + axis.pad_end - axis.coordinate(position, 0)));
        }
        averages = averages * integers(averages.builder(), counts, shape, averages.dtype());
    }
    return averages;
}

template <int Axes>
Value avg_pool(Value input, const Ints& kernel_size, const std::optional<Ints>& stride, const Ints& padding,
               bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor) {
    const Images images(input, Axes);
    const Window window = pool_window(images, kernel_size, stride, padding, {1});
    for (int i = 0; Axes == 3 && i < Axes; ++i) {
        require(window[i].size <= images.size()[i], "a kernel of size {} does not fit input of size {}",
                window_sizes(window), images.size());
    }
    require(divisor != 0, "divisor_override cannot be 0");
    const Pooling kind = count_include_pad || divisor ? Pooling::average_with_padding : Pooling::average;
    Value result = pool(kind, widened(images.x), window, ceil_mode);
    if (divisor) result = window_sums(result, window, images.size()) / static_cast<double>(*divisor);
    return images.like_input(cast(result, input.dtype()));
}

Value avg_pool1d(Value input, const Ints& kernel_size, const std::optional<Ints>& stride, const Ints& padding,
                 bool ceil_mode, bool count_include_pad) {
    return avg_pool<1>(input, kernel_size, stride, padding, ceil_mode, count_include_pad, {});
}

/// Pools one axis down, or up, to `count` cells that need not be of one size.
Value pool_unevenly(Pooling kind, Value x, int axis, int64_t count) {
    const int64_t size = x.size(axis);
    require_tabulable(size);
    const auto cell = [&](int64_t i) { return Range{i * size / count, ceil_div((i + 1) * size, count)}; };
    int64_t taps = 1;
    for (int64_t i = 0; i < count; ++i) taps = std::max(taps, cell(i).size());

    Ints indices(count * taps);
    std::vector<double> weights(count * taps);
    for (int64_t i = 0; i < count; ++i) {
        for (int64_t tap = 0; tap < taps; ++tap) {
            // A short cell repeats its last element, which changes no maximum, and has no weight in an average.
            const int64_t entry = kind == Pooling::max ? tap * count + i : i * taps + tap;
            indices[entry] = std::min(cell(i).begin + tap, cell(i).end - 1);
            weights[entry] = tap < cell(i).size() ? 1 / static_cast<double>(cell(i).size()) : 0;
        }
    }
    if (kind != Pooling::max) return resample(x, axis, taps, indices, weights);
    return reduce(Function::max, gather(x, integers(x.builder(), indices, {taps, count}), axis), {axis}, false);
}

template <Pooling Kind, int Axes>
Value adaptive_pool(Value input, const Ints& output_size) {
    require_float(input);
    const Images images(input, Axes);
    if (Kind == Pooling::max && images.has_batch) images.require_elements();
    Shape counts = per_axis(output_size, Axes, "output_size");
    const bool is_mean = Kind == Pooling::average && counts == Shape::filled(Axes, 1);
    require(images.size().numel() > 0 || is_mean, "input of shape {} has no pixels", input.shape());
    Shape shape = images.x.shape();
    Shape axes;
    Window even;
    for (int i = 0; i < Axes; ++i) {
        const int64_t size = shape[2 + i];
        if (counts[i] == ops::same_size) counts[i] = size;
        require_tabulable(counts[i]);
        const int64_t step = counts[i] > 0 && size % counts[i] == 0 ? size / counts[i] : 1;
        even.push_back({step, step});
        axes.push_back(2 + i);
        shape[2 + i] = counts[i];
    }
    if (shape.numel() == 0) return images.like_input(copy(full(input.builder(), shape, 0, input.dtype())));
    if (shape == images.x.shape()) return copy(input);

    Value x = widened(images.x);
    if (counts.numel() == 1) {
        x = Kind == Pooling::max ? reduce(Function::max, x, axes) : mean(x, axes);
    } else if (window_sizes(even).numel() > 1) {
        x = pool(Kind, x, even);
    }
    for (int i = 0; i < Axes; ++i) {
        if (x.size(2 + i) != counts[i]) x = pool_unevenly(Kind, x, 2 + i, counts[i]);
    }
    return images.like_input(cast(x, input.dtype()));
}

#define MAX_PARAMETERS "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False)"
#define AVG_PARAMETERS "input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True"

constexpr std::array entries{
    define<max_pool<1>>("max_pool1d" MAX_PARAMETERS),
    define<max_pool<2>>("max_pool2d" MAX_PARAMETERS),
    define<max_pool<3>>("max_pool3d" MAX_PARAMETERS),
    define<avg_pool1d>("avg_pool1d(" AVG_PARAMETERS ")"),
    define<avg_pool<2>>("avg_pool2d(" AVG_PARAMETERS ", divisor_override=None)"),
    define<avg_pool<3>>("avg_pool3d(" AVG_PARAMETERS ", divisor_override=None)"),
    define<adaptive_pool<Pooling::average, 1>>("adaptive_avg_pool1d(input, output_size)"),
    define<adaptive_pool<Pooling::average, 2>>("adaptive_avg_pool2d(input, output_size)"),
    define<adaptive_pool<Pooling::average, 3>>("adaptive_avg_pool3d(input, output_size)"),
    define<adaptive_pool<Pooling::max, 1>>("adaptive_max_pool1d(input, output_size)"),
    define<adaptive_pool<Pooling::max, 2>>("adaptive_max_pool2d(input, output_size)"),
    define<adaptive_pool<Pooling::max, 3>>("adaptive_max_pool3d(input, output_size)"),
};

}  // namespace
}  // namespace pooling_topic

std::span<const Entry> pooling_ops() { return pooling_topic::entries; }

}  // namespace muster::op::named
