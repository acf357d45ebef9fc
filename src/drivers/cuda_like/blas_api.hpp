#pragma once

// What Muster uses of cuBLASLt and of hipBLASLt, which differ in their names and their numbers.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "drivers/cuda_like/api.hpp"

namespace muster::cuda_like {

using BlasHandle = struct OpaqueBlas*;
using OperationHandle = struct OpaqueOperation*;
using LayoutHandle = struct OpaqueLayout*;
using PreferenceHandle = struct OpaquePreference*;

/// Those that are the same in both.
namespace blas {
enum Number : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14, no_epilogue = 1, relu = 2, bias = 4, most_workspace = 1 };

/// Preferences that only cuBLASLt has. The alignments of b, c and d follow that of a.
enum Preference : int { reduction_schemes = 3, alignment_of_a = 5, reduce_in_place = 1, reduce_in_compute_type = 2 };
}  // namespace blas

struct BlasNumbers {
    const char* title;
    int plain, transposed;
    int compute_f32, compute_f64, compute_tf32;
    int form_of_a, form_of_b, epilogue, bias_address;
    std::optional<int> bias_type;  ///< if it must be given
    int batch_count, batch_stride;
    int allocation_failed;
    std::size_t algorithm_bytes;
    bool has_preferences;
};

constexpr BlasNumbers cublas_numbers{"cuBLAS", 0, 1, 68, 70, 77, 3, 4, 7, 8, std::nullopt, 5, 6, 3, 64, true};
constexpr BlasNumbers hipblas_numbers{"hipBLASLt", 111, 112, 2, 7, 6, 0, 1, 2, 3, 4, 0, 1, 2, 24, false};

/// Room for either's result of a heuristic: an algorithm, and after it the bytes of workspace that it needs.
struct BlasChoice {
    std::array<std::uint64_t, 12> words{};
};

struct BlasApi {
    Call<BlasHandle*> create;
    Call<BlasHandle> destroy;
    Call<OperationHandle*, int, int> create_operation;
    Call<OperationHandle, int, const void*, std::size_t> set_operation;
    Call<OperationHandle> destroy_operation;
    Call<LayoutHandle*, int, std::uint64_t, std::uint64_t, std::int64_t> create_layout;
    Call<LayoutHandle, int, const void*, std::size_t> set_layout;
    Call<LayoutHandle> destroy_layout;
    Call<PreferenceHandle*> create_preference;
    Call<PreferenceHandle, int, const void*, std::size_t> set_preference;
    Call<PreferenceHandle> destroy_preference;
    Call<BlasHandle, OperationHandle, LayoutHandle, LayoutHandle, LayoutHandle, LayoutHandle, PreferenceHandle, int,
         BlasChoice*, int*>
        choose;
    /// d = alpha a b + beta c: alpha, a, b, beta, c, d, the algorithm, the workspace. Each matrix has its layout after
    /// it.
    Call<BlasHandle, OperationHandle, const void*, const void*, LayoutHandle, const void*, LayoutHandle, const void*,
         const void*, LayoutHandle, void*, LayoutHandle, const BlasChoice*, void*, std::size_t, StreamHandle>
        multiply;
};

template <class Visitor>
void visit_blas_symbols(BlasApi& api, Visitor& visitor, bool is_hip) {
#define BLAS_SYMBOL(call, name) visitor.required(api.call, is_hip ? "hipblasLt" name : "cublasLt" name)
    BLAS_SYMBOL(create, "Create");
    BLAS_SYMBOL(destroy, "Destroy");
    BLAS_SYMBOL(create_operation, "MatmulDescCreate");
    BLAS_SYMBOL(set_operation, "MatmulDescSetAttribute");
    BLAS_SYMBOL(destroy_operation, "MatmulDescDestroy");
    BLAS_SYMBOL(create_layout, "MatrixLayoutCreate");
    BLAS_SYMBOL(set_layout, "MatrixLayoutSetAttribute");
    BLAS_SYMBOL(destroy_layout, "MatrixLayoutDestroy");
    BLAS_SYMBOL(create_preference, "MatmulPreferenceCreate");
    BLAS_SYMBOL(set_preference, "MatmulPreferenceSetAttribute");
    BLAS_SYMBOL(destroy_preference, "MatmulPreferenceDestroy");
    BLAS_SYMBOL(choose, "MatmulAlgoGetHeuristic");
    BLAS_SYMBOL(multiply, "Matmul");
#undef BLAS_SYMBOL
}

}  // namespace muster::cuda_like
