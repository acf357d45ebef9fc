#include "tasks/model_inputs.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/value_info.hpp"
#include "exec/eager.hpp"

namespace muster::tasks {
namespace {

bool matches(const Dimension& axis, int64_t size) { return axis.size.value_or(size) == size; }

bool matches_but_for_rows(const std::vector<Dimension>& axes, const Shape& shape) {
    return axes.size() == shape.size() &&
           (shape.empty() || std::equal(axes.begin() + 1, axes.end(), shape.begin() + 1, matches));
}

}  // namespace

void refuse_missing(const ValueInfo& missing, const std::vector<ValueInfo>& declared) {
    fail(ErrorCode::invalid_argument, "input '{}' is missing; the model takes {}", missing.name, list_inputs(declared));
}

const StridedTensor& tensor_for(const ValueInfo& declared, const ir::Object& given) {
    const auto* tensor = std::get_if<StridedTensor>(&given);
    if (tensor == nullptr)
        fail(ErrorCode::invalid_argument, "input '{}' must be {}, but is a sequence", declared.name,
             describe(declared));
    if (declared.is_sequence) refuse_input(declared, {tensor->dtype, tensor->shape()});
    return *tensor;
}

op::Type fit_input(const ValueInfo& declared, const op::Type& given, std::vector<std::string>& notes) {
    op::Type type = given;
    if ((given.dtype == DType::f64 && declared.dtype == DType::f32) ||
        (given.dtype == DType::i32 && declared.dtype == DType::i64)) {
        type.dtype = *declared.dtype;
        notes.push_back(fmt::format("input '{}' was converted from {} to {}", declared.name, given.dtype, type.dtype));
    }
    if (declared.shape && declared.shape->size() == given.shape.size() + 1) {
        type.shape.insert(0, 1);
        notes.push_back(
            fmt::format("input '{}' was given a batch axis: {} became {}", declared.name, given.shape, type.shape));
    }
    if (type.dtype != declared.dtype || (declared.shape && !matches_but_for_rows(*declared.shape, type.shape))) {
        refuse_input(declared, given);
    }
    return type;
}

StridedTensor coerced(const StridedTensor& tensor, const op::Type& fitted) {
    StridedTensor result = exec::cast(tensor, fitted.dtype);
    if (result.shape() != fitted.shape) result.layout = result.layout.reshaped(fitted.shape).value();
    return result;
}

ir::Object coerced_whole(const ValueInfo& declared, ir::Object given, std::vector<std::string>& notes) {
    if (given.index() == 0) return given;
    if (const auto* list = std::get_if<std::shared_ptr<ir::List>>(&given); list != nullptr && declared.is_sequence) {
        ValueInfo any_item = declared;
        any_item.shape.reset();
        std::vector<std::string> repeated;
        for (StridedTensor& item : (*list)->items)
            item = coerced(item, fit_input(any_item, {item.dtype, item.shape()}, repeated));
        if (!repeated.empty()) notes.push_back(repeated.front());
        (*list)->dtype = declared.dtype.value_or(DType::f32);
        return given;
    }
    const StridedTensor& tensor = tensor_for(declared, given);
    const op::Type fitted = fit_input(declared, {tensor.dtype, tensor.shape()}, notes);
    if (!has_declared_rows(declared, fitted)) refuse_input(declared, {tensor.dtype, tensor.shape()});
    return coerced(tensor, fitted);
}

bool has_declared_rows(const ValueInfo& declared, const op::Type& type) {
    return !declared.shape || type.shape.empty() || matches(declared.shape->front(), type.shape[0]);
}

void refuse_input(const ValueInfo& declared, const op::Type& given, std::string_view more) {
    fail(ErrorCode::invalid_argument, "input '{}' must be {}, but is {}{}{}", declared.name, describe(declared),
         given.dtype, given.shape, more);
}

std::optional<Shape> fixed_shape(const ValueInfo& declared) {
    if (!declared.shape) return std::nullopt;
    Shape shape;
    for (const Dimension& axis : *declared.shape) {
        if (!axis.size) return std::nullopt;
        shape.push_back(*axis.size);
    }
    return shape;
}

void check_named_axes(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes) {
    std::map<std::string, std::pair<size_t, int64_t>> first_seen;  // the input, and its size
    for (size_t input = 0; input < declared.size(); ++input) {
        const int64_t* size = shapes[input].begin();
        for (const Dimension& axis : declared[input].shape.value_or(std::vector<Dimension>())) {
            const auto [other, expected] = first_seen.try_emplace(axis.name, input, *size).first->second;
            require(axis.name.empty() || *size == expected,
                    "input '{}' must be {} with {} = {}, as input '{}' has it, but its shape is {}",
                    declared[input].name, describe(declared[input]), axis.name, expected, declared[other].name,
                    shapes[input]);
            ++size;
        }
    }
}

}  // namespace muster::tasks
