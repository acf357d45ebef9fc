#pragma once

// The table of op cases. Nothing in it is specific to a device.

#include "hal/device_info.hpp"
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
void add_matmul_cases(OpCases& cases);
void add_spatial_cases(OpCases& cases);
void add_quantized_cases(OpCases& cases);

inline OpCases all_cases() {
    OpCases cases;
    for (const auto add : {add_elementwise_cases, add_movement_cases, add_reduction_cases, add_matmul_cases,
                           add_spatial_cases, add_quantized_cases}) {
        add(cases);
    }
    return cases;
}

// The part of the table that crosses the edges of the GPU kernels' tiles, teams and stages.

// These are as small as they can be, so that a simulator can run them.
void add_movement_edges(OpCases& cases);
void add_reduction_edges(OpCases& cases);
void add_matmul_edges(OpCases& cases);
void add_spatial_edges(OpCases& cases);

/// Just large enough to go to a vendor's library, where there is one.
void add_library_matmuls(OpCases& cases);

/// Beside the table: every tile, library path and precision that such a GPU may take.
OpCases form_cases(hal::TensorCores tensor_cores, bool has_library);

}  // namespace muster::selftest
