#include "kernels/gpu/tensor_cores.hpp"

#include <algorithm>

#include "kernels/gpu/expression.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/mma_tiles.cl"

using op::GpuForm;

/// At 128, a warp has 128 sums in each lane and loads 8 fragments for 32 multiplications, which shared memory can just
/// keep up with.
int64_t tile_of(GpuForm form) { return form == GpuForm::large_mma ? 128 : form == GpuForm::medium_mma ? 64 : 32; }

int64_t chunks_of(GpuForm form) { return stage_bytes / (2 * tile_of(form) * chunk_bytes); }

/// Whether the result and the residual can be moved four elements at a time.
bool is_in_fours(const Planner& planner, const GemmLaunch& job) {
    const Operand& residual = job.epilogue.residual;
    return job.work.columns % 4 == 0 && (!residual || has_aligned_rows(planner, residual, -1, 4));
}

}  // namespace

bool allows_tensor_cores(const Planner& planner, DType dtype) {
    return is_half_float(dtype) || (dtype == DType::f32 && planner.options().precision == Precision::fast);
}

std::optional<GpuForm> mma_form(const Planner& planner, const TiledWork& work) {
    if (planner.device().tensor_cores != hal::TensorCores::mma || !allows_tensor_cores(planner, work.types.data) ||
        work.depth == 0)
        return std::nullopt;
    const GpuForm wanted = planner.options().form;
    for (const GpuForm form : {GpuForm::large_mma, GpuForm::medium_mma, GpuForm::small_mma}) {
        const bool suits = form == GpuForm::small_mma || work.fills(planner, tile_of(form));
        if (wanted == GpuForm::best ? suits : wanted == form) return form;
    }
    return std::nullopt;
}

std::array<int64_t, 3> mma_trial_size(const Planner& planner, GpuForm form, const GemmLaunch& job) {
    const int64_t step = chunks_of(form) * chunk_elements(job.work.types.data);
    return {tile_of(form) + 5, tile_of(form) + (is_in_fours(planner, job) ? 4 : 3), stages * step + 11};
}

Source mma_source(const char* name, const StoredTypes& types, int64_t chunks, int64_t shared_bytes) {
    Source source(name);
    source.define("GROUP", mma_items).define("CHUNKS", chunks).share(shared_bytes / int64_t{sizeof(float)});
    source.define_dtypes(types).compute_for(types).include("mma");
    return source;
}

void launch_mma(Planner& planner, GpuForm form, const GemmLaunch& job, Gemm& gemm, Parameters parameters) {
    const TiledWork& work = job.work;
    const op::Function function = job.epilogue.activation.function;
    Source source = mma_source(work.name, work.types, chunks_of(form), int64_t{stages} * stage_bytes);
    source.define("TILE", tile_of(form)).define("IN_FOURS", is_in_fours(planner, job) ? 1 : 0);
    // A call to a switch of all activations would have to keep every sum in a register that it does not use.
    source.define("ONLY_ACTIVATION",
                  helper_name(function == op::Function::cast ? op::Function::clamp : function, DType::f32));
    source.include_for(DType::f32, "activations");
    for (const char* file : {"strips", "epilogue", "gemm", "mma_tiles"}) source.include(file);
    for (const char* file : job.needed_files) source.include(file);

    gemm.rows = work.rows;
    gemm.columns = work.columns;
    gemm.depth = gemm.slice_depth = work.depth;
    gemm.slices = 1;
    gemm.activation = job.epilogue.parameters(DType::f32);
    const Compiled compiled(planner, source, std::max(work.reach, reach_of({job.left, job.right})));
    launch(planner, job.name, compiled.on_groups(work.groups(tile_of(form)), parameters, mma_items),
           {job.left, job.right, job.epilogue.bias, job.epilogue.residual}, {job.result});
}

}  // namespace muster::gpu
