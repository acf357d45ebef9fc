#pragma once

#include "muster/model.hpp"
#include "ops/type.hpp"

namespace muster {

/// Throws unless `given` names every declared input and nothing else.
void check_input_names(const std::vector<ValueInfo>& declared, const std::vector<std::string>& given);

/// The type that an input will have in the model: as given, or coerced with a note. Throws if it cannot be coerced.
/// Any number of rows passes where the model fixes the first axis, because they might be run in parts.
op::Type fit_input(const ValueInfo& declared, const op::Type& given, std::vector<std::string>& notes);

/// Whether a fitted input has the number of rows that the model declares, if it declares one.
bool has_declared_rows(const ValueInfo& declared, const op::Type& type);

/// `more` is added to the message.
[[noreturn]] void refuse_input(const ValueInfo& declared, const op::Type& given, std::string_view more = {});

/// The shape of an input whose every axis the model fixes.
std::optional<Shape> fixed_shape(const ValueInfo& declared);

/// Throws if two inputs differ along axes of the same name. Some models misuse the names and run all the same, so this
/// serves only to explain a failure.
void check_named_axes(const std::vector<ValueInfo>& declared, const std::vector<Shape>& shapes);

}  // namespace muster
