#include "ops/named/arguments.hpp"
#include <cmath>
#include "base/error.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {

Value Operand::as(DType dtype) const {
    return constant ? full(value.builder(), {}, *constant, dtype) : cast(value, dtype);
}

bool is_planned_for(double number) { return std::abs(number) <= 6 && std::trunc(2 * number) == 2 * number; }

void ArgumentReader::read(Value& argument) {
    argument = inputs_.front();
    inputs_ = inputs_.subspan(1);
}

void ArgumentReader::read(Values& argument) { argument.assign(inputs_.begin(), inputs_.end()); }

void ArgumentReader::read(Operand& argument) {
    read(argument.value);
    const Attributes::Content* mark = attributes_->find(name_);
    argument.is_number = mark != nullptr;
    if (!argument.is_number || argument.value) return;
    argument.constant = attributes_->real(name_);
    const DType dtype = std::holds_alternative<int64_t>(*mark) ? DType::i64 : DType::f32;
    argument.value = full(*builder_, {}, *argument.constant, dtype);
}

void ArgumentReader::read(bool& argument) const { argument = attributes_->flag(name_); }
void ArgumentReader::read(int64_t& argument) const { argument = attributes_->integer(name_); }
void ArgumentReader::read(double& argument) const { argument = attributes_->real(name_); }
void ArgumentReader::read(std::string& argument) const { argument = attributes_->text(name_); }
void ArgumentReader::read(Ints& argument) const { argument = attributes_->integers(name_); }
void ArgumentReader::read(std::vector<double>& argument) const { argument = attributes_->reals(name_); }
void ArgumentReader::read(DType& argument) const { argument = static_cast<DType>(attributes_->integer(name_)); }

void ArgumentReader::read(IntsOrText& argument) const {
    if (std::get_if<std::string>(attributes_->find(name_)) != nullptr) {
        read(argument.emplace<std::string>());
    } else {
        read(argument.emplace<Ints>());
    }
}

Shape per_axis(const Ints& values, int count, const char* what) {
    if (values.size() == 1) return Shape::filled(count, values[0]);
    require(std::ssize(values) == count, "{} must be one integer, or one for each of {} axes, not {} of them", what,
            count, values.size());
    return Shape(values);
}

Images::Images(Value input, int spatial_axes) : has_batch(input.rank() == spatial_axes + 2), x(input) {
    require(has_batch || input.rank() == spatial_axes + 1, "input must have {} axes, or {} with a batch, not shape {}",
            spatial_axes + 1, spatial_axes + 2, input.shape());
    if (!has_batch) x = unsqueeze(input, 0);
}

void Images::require_elements() const {
    require(x.shape().sub(1, x.rank()).numel() > 0, "only the batch may be empty, but input has shape {}",
            like_input(x).shape());
}

Value Images::like_input(Value result) const { return has_batch ? result : squeeze(result, 0); }

Window window_of(const Shape& size, const Ints& stride, const Ints& padding, const Ints& dilation) {
    const Shape strides = per_axis(stride, size.rank(), "stride");
    const Shape paddings = per_axis(padding, size.rank(), "padding");
    const Shape dilations = per_axis(dilation, size.rank(), "dilation");
    Window window;
    for (int axis = 0; axis < size.rank(); ++axis) {
        window.push_back({size[axis], strides[axis], dilations[axis], paddings[axis], paddings[axis]});
        window.back().check();
    }
    return window;
}

}  // namespace muster::op::named
