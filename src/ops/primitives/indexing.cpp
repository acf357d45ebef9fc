#include "ops/primitives/indexing.hpp"

#include "base/error.hpp"
#include "ops/scalar.hpp"

namespace muster::op {
namespace {

void check_element_indices(const Shape& data, const Shape& indices, int axis) {
    bool fits = indices.rank() == data.rank();
    for (int i = 0; fits && i < data.rank(); ++i) fits = i == axis || indices[i] <= data[i];
    require(fits, "indices of shape {} do not fit data of shape {} outside axis {}", indices, data, axis);
}

/// `index`, moved along `axis` to where `position` points in `data`.
Shape moved(Shape index, int axis, double position, const Array& data) {
    index[axis] = checked_index(static_cast<int64_t>(position), data.shape()[axis]);
    return index;
}

}  // namespace

void fail_index(int64_t index, int64_t size) {
    if (index < refused_index_shift && index > refused_index_shift - max_elements) index -= refused_index_shift;
    fail(ErrorCode::invalid_argument, "index {} is out of range for an axis of size {}", index, size);
}

Type Concat::infer(Types inputs) const {
    require_one_dtype(inputs);
    return {inputs[0]->dtype, shape};
}

void Concat::reference(Arrays inputs, Array& output) const {
    for (size_t part = 0; part < inputs.size(); ++part) {
        for_each_index(inputs[part]->shape(), [&](const Shape& index) {
            Shape target = corners[part];
            for (int axis = 0; axis < target.rank(); ++axis) target[axis] += index[axis];
            output.at(target) = inputs[part]->at(index);
        });
    }
}

Type Gather::infer(Types inputs) const {
    Type type = *inputs[0];
    type.shape[axis] = inputs[1]->shape[0];
    return type;
}

void Gather::reference(Arrays inputs, Array& output) const {
    const Array& data = *inputs[0];
    output.fill([&](const Shape& index) { return data.at(moved(index, axis, inputs[1]->at({index[axis]}), data)); });
}

Type GatherElements::infer(Types inputs) const {
    check_element_indices(inputs[0]->shape, inputs[1]->shape, axis);
    return {inputs[0]->dtype, inputs[1]->shape};
}

void GatherElements::reference(Arrays inputs, Array& output) const {
    const Array& data = *inputs[0];
    output.fill([&](const Shape& index) { return data.at(moved(index, axis, inputs[1]->at(index), data)); });
}

Type ScatterElements::infer(Types inputs) const {
    require_one_dtype(std::array{inputs[0], inputs[2]});
    check_element_indices(inputs[0]->shape, inputs[1]->shape, axis);
    require(inputs[1]->shape == inputs[2]->shape, "indices have shape {}, updates have {}", inputs[1]->shape,
            inputs[2]->shape);
    return *inputs[0];
}

void ScatterElements::reference(Arrays inputs, Array& output) const {
    output.values = inputs[0]->values;
    for_each_index(inputs[1]->shape(), [&](const Shape& index) {
        double& target = output.at(moved(index, axis, inputs[1]->at(index), output));
        target = evaluate(combine, inputs[2]->at(index), target, 0.0, 0.0);
    });
}

Type Resample::infer(Types inputs) const {
    require_one_float_dtype(std::array{inputs[0], inputs[2]});
    require(inputs[1]->shape.rank() == 2 && inputs[1]->shape == inputs[2]->shape,
            "indices have shape {}, weights have {}", inputs[1]->shape, inputs[2]->shape);
    return Gather{axis}.infer(inputs);
}

void Resample::reference(Arrays inputs, Array& output) const {
    const Array& data = *inputs[0];
    output.fill([&](const Shape& index) {
        double sum = 0;
        for (int64_t tap = 0; tap < inputs[1]->shape()[1]; ++tap) {
            const double weight = inputs[2]->at({index[axis], tap});
            if (weight != 0) sum += weight * data.at(moved(index, axis, inputs[1]->at({index[axis], tap}), data));
        }
        return sum;
    });
}

Type UpdateSlice::infer(Types inputs) const {
    require_one_dtype(inputs.first(2));
    const Shape& buffer = inputs[0]->shape;
    Shape fitted = inputs[1]->shape;
    if (!is_assignment && fitted.rank() == buffer.rank()) fitted[axis] = std::max(fitted[axis], buffer[axis]);
    require(fitted == buffer, "an update of shape {} does not fit a buffer of shape {} along axis {}", inputs[1]->shape,
            buffer, axis);
    if (is_assignment) return *inputs[0];
    const Shape& offsets = inputs[2]->shape;
    require(offsets == Shape{1} || (axis > 0 && offsets == Shape{buffer[0]}),
            "offsets of shape {} do not suit a buffer of shape {} along axis {}", offsets, buffer, axis);
    return *inputs[0];
}

void UpdateSlice::reference(Arrays inputs, Array& output) const {
    output.values = inputs[is_assignment ? 1 : 0]->values;
    if (is_assignment) return;
    const Array& update = *inputs[1];
    for_each_index(update.shape(), [&](const Shape& index) {
        Shape target = index;
        target[axis] +=
            checked_offset(static_cast<int64_t>(inputs[2]->at({index[0]})), update.shape()[axis], output.shape()[axis]);
        output.at(target) = update.at(index);
    });
}

Places Concat::for_one_row(const RowSplit& split) {
    shape = split.one_row();
    for (size_t part = 0; part < split.inputs.size(); ++part) {
        int64_t& corner = corners[part][split.place.axis];
        if (!split.keeps_rows_together(corner) || !split.keeps_rows_together(split.input(part)[split.place.axis]))
            return std::nullopt;
        corner /= split.rows;
    }
    return std::vector(split.inputs.size(), split.place);
}

Places Gather::for_one_row(const RowSplit& split) const {
    return axis == split.place.axis ? std::vector{Place{}, Place{0, split.place.inner}} : split.only({0});
}

Places GatherElements::for_one_row(const RowSplit& split) const {
    if (axis == split.place.axis) return split.only({1});
    return split.input(0)[split.place.axis] == split.result[split.place.axis] ? split.only({0, 1}) : Places();
}

Places ScatterElements::for_one_row(const RowSplit& split) const {
    const bool covers_all_rows = split.input(1)[split.place.axis] == split.result[split.place.axis];
    return axis != split.place.axis && covers_all_rows ? split.only({0, 1, 2}) : Places();
}

Places UpdateSlice::for_one_row(const RowSplit& split) const {
    if (is_assignment || axis == split.place.axis) return std::nullopt;
    return split.place.axis == 0 && split.input(2)[0] > 1 ? split.only({0, 1, 2}) : split.only({0, 1});
}

}  // namespace muster::op
