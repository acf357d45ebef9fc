#pragma once

#include "mocks/cuda_core/kernel_abi.hpp"

namespace mock {

/// Runs every thread of the grid on the calling one. False if some threads of a block did not meet a barrier.
bool run_grid(Grid& grid, const Entry& entry, void* const* arguments);

}  // namespace mock
