#pragma once

#include "kernels/gpu/gemm.hpp"

namespace muster::gpu {

/// Gives a matmul to the vendor's library, if there is one and that pays. `has_mma` says that Muster's own kernel would
/// run on tensor cores.
bool launch_from_library(Planner& planner, const GemmLaunch& job, bool has_mma);

}  // namespace muster::gpu
