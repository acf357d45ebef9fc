#pragma once

#include "ir/function.hpp"
#include "muster/model.hpp"

namespace muster::tasks {

[[noreturn]] void refuse_missing(const ValueInfo& missing, const std::vector<ValueInfo>& declared);

/// Throws unless the input is a tensor, as declared.
const StridedTensor& tensor_for(const ValueInfo& declared, const ir::Object& given);

/// The type that an input will have in the model: as given, or coerced with a note. Throws if it cannot be coerced.
/// Any number of rows passes where the model fixes the first axis, because they might be run in parts.
op::Type fit_input(const ValueInfo& declared, const op::Type& given, std::vector<std::string>& notes);

/// The tensor as the type that `fit_input` gave for it.
StridedTensor coerced(const StridedTensor& tensor, const op::Type& fitted);

/// Both steps for an input of any kind that runs whole, and so must have the declared rows. The items of a sequence may
/// have any shape. Nothing stays nothing.
ir::Object coerced_whole(const ValueInfo& declared, ir::Object given, std::vector<std::string>& notes);

/// Whether a fitted input has the number of rows that the model declares, if it declares one.
bool has_declared_rows(const ValueInfo& declared, const op::Type& type);

/// `more` is added to the message.
[[noreturn]] void refuse_input(const ValueInfo& declared, const op::Type& given, std::string_view more = {});

/// The shape of an input whose every axis the model fixes.
std::optional<Shape> fixed_shape(const ValueInfo& declared);

/// Throws if two inputs differ along axes of the same name. Some models misuse the names and run all the same, so this
/// serves only to explain a failure.
void check_named_axes(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes);

}  // namespace muster::tasks
