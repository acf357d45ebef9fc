#pragma once

// The planners' side of mma.cl: which products go to tensor cores, and with which tile.

#include <optional>

#include "kernels/gpu/gemm.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/mma.cl"

/// Whether a form may be used: it has passed its trial, or is itself being checked.
inline bool is_sound(Planner& planner, const Trial& trial) {
    return planner.options().form != op::GpuForm::best || planner.passes(trial);
}

/// Whether tensor cores may multiply this dtype: f32 loses bits there.
bool allows_tensor_cores(const Planner& planner, DType dtype);

/// The largest tile that suits the work; nothing if it cannot go to tensor cores.
std::optional<op::GpuForm> mma_form(const Planner& planner, const TiledWork& work);

/// Rows, columns and depth that go just beyond one tile and through all stages, and need the text that `job` needs.
std::array<int64_t, 3> mma_trial_size(const Planner& planner, op::GpuForm form, const GemmLaunch& job);

/// With mma.cl, for panels whose lines have so many chunks.
Source mma_source(const char* name, const StoredTypes& types, int64_t chunks, int64_t shared_bytes);

/// As launch_gemm. Both operands must be `in_chunks` along the depth.
void launch_mma(Planner& planner, op::GpuForm form, const GemmLaunch& job, Gemm& gemm, Parameters parameters);

}  // namespace muster::gpu
