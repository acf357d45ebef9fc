#pragma once

#include <span>
#include <vector>

#include "muster/op_argument.hpp"
#include "ops/named/table.hpp"

namespace muster::ops {

/// The last input of an op that draws random numbers.
Tensor new_seed(const Device& device);

/// A caller's arguments, checked against an op's parameters and laid out as ops/named/arguments.hpp describes.
struct Binding {
    /// Errors do not name the op.
    Binding(const op::named::Definition& definition, std::span<const Argument> arguments);

    std::vector<Tensor> inputs;
    op::Attributes attributes;
    Tensor destination;           ///< of the result, if the caller chose one
    std::vector<Tensor> updated;  ///< where the outputs after the first go
};

}  // namespace muster::ops
