#pragma once

// The part of the table that crosses the edges of the GPU kernels' tiles, teams and stages.

#include "selftest/op_table.hpp"

namespace muster::selftest {

// These are as small as they can be, so that a simulator can run them.
void add_movement_edges(OpCases& cases);
void add_reduction_edges(OpCases& cases);
void add_product_edges(OpCases& cases);
void add_spatial_edges(OpCases& cases);

/// Just large enough to go to a vendor's library, where there is one.
void add_library_products(OpCases& cases);

}  // namespace muster::selftest
