#pragma once

// The table of op cases. Nothing in it is specific to a device.

#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "selftest/op_case.hpp"

namespace muster::selftest {

using OpCases = std::vector<OpCase>;

void add_elementwise_cases(OpCases& cases);
void add_movement_cases(OpCases& cases);
void add_reduction_cases(OpCases& cases);
void add_product_cases(OpCases& cases);
void add_spatial_cases(OpCases& cases);

OpCases all_cases();

}  // namespace muster::selftest
