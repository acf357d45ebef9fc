#include "onnx/operators/common.hpp"

#include "base/error.hpp"

namespace muster::onnx {

Ints per_axis(const Call& call, std::string_view name, size_t count, int64_t fallback) {
    Ints values = call.attributes.integers(name, Ints{});
    if (values.empty()) values.assign(count, fallback);
    require(values.size() == count, "'{}' must have {} elements, not {}", name, count, values.size());
    return values;
}

op::Window explicit_window(const Call& call, const Shape& kernel) {
    const size_t rank = kernel.size();
    const Ints strides = per_axis(call, "strides", rank, 1);
    const Ints dilations = per_axis(call, "dilations", rank, 1);
    const Ints pads =
        call.attributes.text("auto_pad", "") == "VALID" ? Ints(2 * rank) : per_axis(call, "pads", 2 * rank, 0);
    op::Window window;
    for (int i = 0; i < kernel.rank(); ++i) {
        window.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
        window.back().check();
    }
    return window;
}

op::Window sliding_window(const Call& call, const Shape& kernel) {
    require(call[0].rank() == kernel.rank() + 2, "a kernel of size {} needs input of {} axes, not shape {}", kernel,
            kernel.rank() + 2, call[0].shape());
    op::Window window = explicit_window(call, kernel);
    for (int i = 0; pads_to_same(call) && i < kernel.rank(); ++i) {
        op::WindowAxis& axis = window[i];
        const int64_t length = call[0].size(2 + i);
        share_padding(call, axis, (ceil_div(length, axis.stride) - 1) * axis.stride + axis.span() - length);
    }
    return window;
}

op::Window pool_window(const Call& call) {
    op::Window window = sliding_window(call, Shape(call.attributes.integers("kernel_shape")));
    for (int i = 0; !call.flag("ceil_mode") && i < std::ssize(window); ++i) {
        op::WindowAxis& axis = window[i];
        const int64_t excess = axis.span() - call[0].size(2 + i) - axis.pad_begin - axis.pad_end;
        if (excess > 0 && excess < axis.stride && call[0].size(2 + i) > 0) axis.pad_end += excess;
    }
    return window;
}

op::Window padded_pool_window(const Call& call) {
    op::Window window = pool_window(call);
    for (int i = 0; i < std::ssize(window); ++i) {
        op::WindowAxis& axis = window[i];
        const int64_t length = call[0].size(2 + i);
        const int64_t last = axis.coordinate(axis.positions(length, call.flag("ceil_mode")) - 1, axis.size - 1);
        axis.pad_end = std::max<int64_t>(last + 1 - length, 0);
    }
    return window;
}

bool pads_to_same(const Call& call) { return call.attributes.text("auto_pad", "").starts_with("SAME"); }

void share_padding(const Call& call, op::WindowAxis& axis, int64_t total) {
    total = std::max<int64_t>(total, 0);
    axis.pad_begin = call.attributes.text("auto_pad", "") == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.pad_end = total - axis.pad_begin;
}

}  // namespace muster::onnx
