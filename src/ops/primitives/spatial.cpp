#include "ops/primitives/spatial.hpp"

#include <limits>

#include "base/error.hpp"
#include "ops/primitive.hpp"
#include "ops/scalar.hpp"

namespace muster::op {
namespace {

/// Moves the spatial coordinates of `index` from a window's position to one of its taps, and says whether that lies
/// inside `image`.
bool move_to_tap(const Window& window, const Shape& tap, const Shape& image, Shape& index) {
    bool inside = true;
    for (int i = 0; i < tap.rank(); ++i) {
        index[2 + i] = window[i].coordinate(index[2 + i], tap[i]);
        inside &= index[2 + i] >= 0 && index[2 + i] < image[2 + i];
    }
    return inside;
}

}  // namespace

Type Conv::infer(Types inputs) const {
    require_one_float_dtype(inputs);
    const Shape& input = inputs[0]->shape;
    const Shape& weight = inputs[1]->shape;
    require(weight.rank() == input.rank(), "input has shape {}, but weight of shape {} needs {} axes", input, weight,
            weight.rank());
    Type type{inputs[0]->dtype, window_positions(window, input)};
    require(weight.sub(2, weight.rank()) == window_sizes(window), "weight has shape {}, but the kernel size is {}",
            weight, window_sizes(window));
    require(groups >= 1 && groups <= max_elements / std::max<int64_t>(weight[1], 1) && weight[0] % groups == 0,
            "cannot divide {} output channels into {} groups", weight[0], groups);
    require(weight[1] * groups == input[1], "weight has {} input channels, input has {}", weight[1] * groups, input[1]);
    type.shape[1] = weight[0];
    check_epilogue(inputs, type.shape, 1);
    return type;
}

void Conv::reference(Arrays inputs, Array& output) const {
    const Array& input = *inputs[0];
    const Array& weight = *inputs[1];
    const int64_t depth = weight.shape()[1];
    const Shape taps = window_sizes(window);
    output.fill([&](const Shape& index) {
        const int64_t group = index[1] / (weight.shape()[0] / groups);
        double sum = 0;
        for_each_index(taps, [&](Shape tap) {
            Shape source = index;
            if (!move_to_tap(window, tap, input.shape(), source)) return;
            tap.insert(0, index[1]);
            for (tap.insert(1, 0); tap[1] < depth; ++tap[1]) {
                source[1] = group * depth + tap[1];
                sum += input.at(source) * weight.at(tap);
            }
        });
        return sum;
    });
    apply_epilogue(inputs, activation, 1, output);
}

Type SeparableConv::infer(Types inputs) const {
    Type type = *inputs[0];
    for (size_t i = 0; i < stages.size(); ++i) type = stages[i].infer(inputs_of<const Type*>(i, &type, inputs));
    return type;
}

void SeparableConv::reference(Arrays inputs, Array& output) const {
    output = *inputs[0];
    for (size_t i = 0; i < stages.size(); ++i)
        output = Primitive(stages[i]).reference(inputs_of<const Array*>(i, &output, inputs));
}

Type TransposedConv::infer(Types inputs) const {
    Type type{inputs[matmul_data]->dtype, {inputs[matmul_data]->shape[0], inputs[matmul_weight]->shape[0]}};
    for (const int64_t length : size) type.shape.push_back(length);
    check_epilogue(inputs, type.shape, 1);
    return type;
}

void TransposedConv::reference(Arrays inputs, Array& output) const {
    const Array& weight = *inputs[matmul_weight];
    for_each_index(inputs[matmul_data]->shape(), [&](const Shape& source) {
        for_each_index(window_sizes(window), [&](Shape tap) {
            Shape target = source;
            if (!move_to_tap(window, tap, output.shape(), target)) return;
            tap.insert(0, source[1]);
            for (tap.insert(0, 0); tap[0] < weight.shape()[0]; ++tap[0]) {
                target[1] = tap[0];
                output.at(target) += inputs[matmul_data]->at(source) * weight.at(tap);
            }
        });
    });
    apply_epilogue(inputs, activation, 1, output);
}

Type GroupNorm::infer(Types inputs) {
    check_epilogue(inputs, inputs[matmul_data]->shape, 1);
    return *inputs[matmul_data];
}

void GroupNorm::reference(Arrays inputs, Array& output) const {
    const Shape& shape = output.shape();
    Array rows = *inputs[matmul_data];
    rows.type.shape = {shape[0] * groups, shape.numel() / shape[0] / groups};
    output.values = Primitive(LayerNorm{epsilon}).reference(std::array<const Array*, 3>{&rows}).values;
    if (const Array* weight = inputs[matmul_weight])
        for_each_index(shape, [&](const Shape& index) { output.at(index) *= weight->values[index[1]]; });
    apply_epilogue(inputs, activation, 1, output);
}

Type Pool::infer(Types inputs) const {
    if (kind != Pooling::max || !is_byte(inputs[0]->dtype)) require_one_float_dtype(inputs);
    return {inputs[0]->dtype, window_positions(window, inputs[0]->shape, ceil_mode)};
}

void Pool::reference(Arrays inputs, Array& output) const {
    const Array& input = *inputs[0];
    const Function combine = kind == Pooling::max ? Function::max : Function::add;
    output.fill([&](const Shape& index) {
        double result = kind == Pooling::max ? -std::numeric_limits<double>::infinity() : 0;
        int count = 0;
        for_each_index(window_sizes(window), [&](const Shape& tap) {
            Shape source = index;
            const bool inside = move_to_tap(window, tap, input.shape(), source);
            if (inside) result = evaluate(combine, result, input.at(source), 0.0, 0.0);
            bool in_padded = true;
            for (int i = 0; i < tap.rank(); ++i) in_padded &= source[2 + i] < input.shape()[2 + i] + window[i].pad_end;
            if (kind == Pooling::average ? inside : in_padded) ++count;
        });
        return kind == Pooling::max ? result : result / count;
    });
}

Type Fold::infer(Types inputs) const {
    require_one_float_dtype(inputs);
    for (const WindowAxis& axis : window) axis.check();
    const Shape& columns = inputs[0]->shape;
    require(
        size.size() == window.size() && columns.rank() == size.rank() + 3 && columns[2] == window_sizes(window).numel(),
        "columns of shape {} do not suit a kernel of size {}", columns, window_sizes(window));
    Type type{inputs[0]->dtype, columns.sub(0, 2)};
    for (const int64_t length : size) type.shape.push_back(length);
    return type;
}

void Fold::reference(Arrays inputs, Array& output) const {
    Shape positions = inputs[0]->shape();
    positions.erase(2);
    for_each_index(positions, [&](const Shape& position) {
        Shape source = position;
        source.insert(2, 0);
        for_each_index(window_sizes(window), [&](const Shape& tap) {
            Shape target = position;
            if (move_to_tap(window, tap, output.shape(), target)) output.at(target) += inputs[0]->at(source);
            ++source[2];
        });
    });
}

Places Conv::for_one_row(const RowSplit& split) {
    return split.place.axis == 0 ? split.only({matmul_data, matmul_residual}) : Places();
}

/// Each weight is multiplied and added once at each position of the output.
double Conv::flops(Types inputs, const Shape& output) {
    return 2 * element_count(inputs[matmul_weight]->shape) * element_count(output) / static_cast<double>(output[1]);
}

/// The same at each position of the input.
double TransposedConv::flops(Types inputs, const Shape& /*output*/) {
    return Conv::flops(inputs, inputs[matmul_data]->shape);
}

double SeparableConv::flops(Types inputs, const Shape& /*output*/) const {
    double total = 0;
    Type image = *inputs[0];
    for (size_t stage = 0; stage < stages.size(); ++stage) {
        const auto own = inputs_of<const Type*>(stage, &image, inputs);
        image = stages[stage].infer(own);
        total += Conv::flops(own, image.shape);
    }
    return total;
}

}  // namespace muster::op
