#include "kernels/gpu/library.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/gpu/tensor_cores.hpp"

namespace muster::gpu {
namespace {

/// Below this many multiply-adds, launching takes the time, and half a gigabyte of library is not worth loading.
constexpr double least_work = 1 << 21;

/// Writing the sums and reading them again costs what about 100 steps of depth do in f32. A ReLU stays in Muster's
/// kernel at any depth: its layers are mostly convolutions, which are narrow and so have little to gain.
constexpr int64_t least_depth_for_two_launches = 1024;

/// Nothing unless its rows or its columns are contiguous and apart, and its batch runs forwards.
std::optional<hal::Gemm::Matrix> library_matrix(const Layout& layout, int64_t batch_stride) {
    for (const bool is_transposed : {false, true}) {
        const int along = is_transposed ? -2 : -1;
        const int across = is_transposed ? -1 : -2;
        const int64_t leading = layout.shape[across] > 1 ? layout.strides[across] : layout.shape[along];
        const bool is_contiguous = layout.shape[along] == 1 || layout.strides[along] == 1;
        if (is_contiguous && leading >= layout.shape[along] && batch_stride >= 0) {
            return hal::Gemm::Matrix{is_transposed, leading, batch_stride};
        }
    }
    return std::nullopt;
}

/// Nothing if no library takes these layouts, or this epilogue. Their GELU is not exact, and they have no other.
std::optional<hal::Gemm> describe(const Planner& planner, const GemmLaunch& job) {
    const Epilogue& epilogue = job.epilogue;
    const StoredTypes& types = job.work.types;
    if (types.bias != types.result || types.residual != types.result) return std::nullopt;
    if (epilogue.activation.function != op::Function::cast && !epilogue.is_relu()) return std::nullopt;
    if (epilogue.bias && job.work.columns > 1 && epilogue.bias.layout.strides[-1] != 1) return std::nullopt;

    const Shape batch = job.result.shape().sub(0, job.result.layout.rank() - 2);
    const Layout& beside = (epilogue.residual ? epilogue.residual : job.result).layout;
    std::array starts{matrix_starts(job.result.layout, batch), matrix_starts(job.left.layout, batch),
                      matrix_starts(job.right.layout, batch), matrix_starts(beside, batch)};
    collapse_axes(starts);
    const auto a = library_matrix(job.left.layout, step_along(starts[1], 0));
    const auto b = library_matrix(job.right.layout, step_along(starts[2], 0));
    const auto residual = library_matrix(beside, step_along(starts[3], 0));
    if (starts[0].rank() > 1 || !a || !b || !residual || residual->is_transposed) return std::nullopt;

    const bool is_aligned = std::ranges::all_of(std::array{&job.left, &job.right, &epilogue.bias, &epilogue.residual},
                                                [&](const Operand* operand) { return planner.is_aligned(*operand); });
    return hal::Gemm{.dtype = types.data,
                     .batch = job.work.matrices,
                     .rows = job.work.rows,
                     .columns = job.work.columns,
                     .depth = job.work.depth,
                     .a = *a,
                     .b = *b,
                     .result_dtype = types.result,
                     .has_bias = static_cast<bool>(epilogue.bias),
                     .residual = epilogue.residual ? residual : std::nullopt,
                     .has_relu = epilogue.is_relu(),
                     .is_aligned = is_aligned,
                     .allows_reduced_precision = planner.options().precision == Precision::fast};
}

bool launch_whole(Planner& planner, const GemmLaunch& job) {
    const std::optional<hal::Gemm> gemm = describe(planner, job);
    const auto [kernel, workspace_bytes] = gemm ? planner.vendor_gemm(*gemm) : hal::LibraryKernel{};
    const Epilogue& epilogue = job.epilogue;
    if (!kernel || !is_sound(planner, epilogue.trial(op::GpuForm::library, op::MatMul{epilogue.activation},
                                                     job.work.types, {2, 21, 40}, {2, 40, 24}, {2, 21, 24}, -1)))
        return false;
    const Operand workspace =
        workspace_bytes > 0 ? planner.allocate(DType::u8, Layout::contiguous({workspace_bytes})) : Operand{};
    launch(planner, job.name, kernel, {job.left, job.right, epilogue.bias, epilogue.residual}, {job.result, workspace});
    return true;
}

}  // namespace

bool launch_from_library(Planner& planner, const GemmLaunch& job, bool has_mma) {
    const TiledWork& work = job.work;
    const op::GpuForm form = planner.options().form;
    const double size = static_cast<double>(job.result.shape().numel()) * static_cast<double>(work.depth);
    const bool is_wanted = form == op::GpuForm::best ? size >= least_work : form == op::GpuForm::library;
    if (!is_wanted || !is_float(work.types.data)) return false;
    if (launch_whole(planner, job)) return true;

    // An epilogue of its own pays only where the library's product is far faster than Muster's.
    const DType computed = work.types.computed();
    const bool has_units = computed == DType::f64 || allows_tensor_cores(planner, work.types.data);
    const bool is_deep = work.depth >= least_depth_for_two_launches && !job.epilogue.is_relu();
    if (has_mma || job.epilogue.is_empty() || (!has_units && !is_deep)) return false;
    GemmLaunch bare{job.name, work, job.left, job.right, {}, planner.allocate(computed, job.result.layout)};
    bare.work.types = {work.types.data, computed};
    if (!launch_whole(planner, bare)) return false;
    finish_gemm(planner, bare.result, job.epilogue, job.result);
    return true;
}

}  // namespace muster::gpu
