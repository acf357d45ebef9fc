#include <bit>

#include "base/half.hpp"
#include "mocks/cuda/for_libraries.hpp"

namespace mock {
namespace {

enum Status : int { uninitialized = 1, allocation_failed = 3, bad_value = 7, execution_failed = 13, unsupported = 15 };
enum Type : int { f32 = 0, f64 = 1, f16 = 2, bf16 = 14 };

struct Handle {
    Card* card;
    Stream* stream = nullptr;
    void* workspace = nullptr;
    size_t workspace_bytes = 0;
};

int status_of(int code) {
    if (code == 0) return 0;
    return code == out_of_memory     ? allocation_failed
           : code == invalid_value   ? bad_value
           : code == invalid_context ? uninitialized
                                     : execution_failed;
}

int create(Handle** handle) {
    return status_of(mockServe("cublasCreate_v2", [&](Card& card) { *handle = new Handle{&card}; }));
}

int destroy(Handle* handle) {
    delete handle;
    return status_of(mockServe("cublasDestroy_v2", [](Card&) {}));
}

int set_math_mode(Handle*, int mode) { return (mode & 15) == 0 ? 0 : unsupported; }

int set_stream(Handle* handle, Stream* stream) {
    *handle = {handle->card, stream};
    return 0;
}

int set_workspace(Handle* handle, void* workspace, size_t bytes) {
    if (reinterpret_cast<std::uintptr_t>(workspace) % 256 != 0) return bad_value;
    *handle = {handle->card, handle->stream, workspace, bytes};
    return 0;
}

/// By columns, as everything in BLAS is.
struct Matrix {
    const void* data;
    bool is_transposed;
    int rows, columns, leading;
    long long batch_stride;

    bool is_valid() const { return leading >= (is_transposed ? columns : rows); }
    long long at(int item, long long row, long long column) const {
        return item * batch_stride + (is_transposed ? column + row * leading : row + column * leading);
    }
    Bytes bytes(int batch, size_t element) const {
        return {data, (at(batch - 1, rows - 1, columns - 1) + 1) * element};
    }
};

template <class T, class Sum>
void multiply_as(const Matrix& a, const Matrix& b, const Matrix& c, int batch, bool is_tf32) {
    const auto element = [&](const Matrix& matrix, long long index) {
        const auto value = static_cast<Sum>(static_cast<const T*>(matrix.data)[index]);
        return is_tf32 ? std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(value)) & ~0x1fffU)
                       : value;
    };
    for (int item = 0; item < batch; ++item) {
        for (int column = 0; column < c.columns; ++column) {
            for (int row = 0; row < c.rows; ++row) {
                Sum sum = 0;
                for (int k = 0; k < a.columns; ++k)
                    sum += element(a, a.at(item, row, k)) * element(b, b.at(item, k, column));
                static_cast<T*>(const_cast<void*>(c.data))[c.at(item, row, column)] = static_cast<T>(sum);
            }
        }
    }
}

/// Only for alpha = 1 and beta = 0.
int multiply(Handle* handle, int a_form, int b_form, int m, int n, int k, const void* alpha, const void* a_data,
             int type, int lda, long long a_stride, const void* b_data, int b_type, int ldb, long long b_stride,
             const void* beta, void* c_data, int c_type, int ldc, long long c_stride, int batch, int compute,
             int algorithm) {
    const Matrix a{a_data, a_form != 0, m, k, lda, a_stride}, b{b_data, b_form != 0, k, n, ldb, b_stride};
    const Matrix c{c_data, false, m, n, ldc, c_stride};
    const auto scalar = [&](const void* at) {
        return compute == 70 ? *static_cast<const double*>(at) : *static_cast<const float*>(at);
    };
    if (!a.is_valid() || !b.is_valid() || !c.is_valid() || algorithm != -1) return bad_value;
    const bool suits_type = type == f64 ? compute == 70 : compute == 68 || (compute == 77 && type == f32);
    if (!suits_type || b_type != type || c_type != type || scalar(alpha) != 1 || scalar(beta) != 0) return unsupported;

    const auto work = type == f64   ? multiply_as<double, double>
                      : type == f32 ? multiply_as<float, float>
                      : type == f16 ? multiply_as<muster::Float16, float>
                                    : multiply_as<muster::BFloat16, float>;
    const size_t element = type == f64 ? 8 : type == f32 ? 4 : 2;
    return status_of(mockServe("cublasGemmStridedBatchedEx", [&](Card& card) {
        need(&card == handle->card, invalid_context);
        // Like a real product that is split along its depth, this is two kernels that share the workspace.
        auto* const workspace = static_cast<const void**>(handle->workspace);
        if (workspace != nullptr) {
            mockEnqueue(handle->stream, "mock_gemm_prepare", {{workspace, handle->workspace_bytes}},
                        [=] { *workspace = c.data; });
        }
        const auto run = [=] {
            if (workspace == nullptr || *workspace == c.data) work(a, b, c, batch, compute == 77);
        };
        mockEnqueue(handle->stream, "mock_gemm",
                    {a.bytes(batch, element), b.bytes(batch, element), c.bytes(batch, element)}, run,
                    2.0 * m * n * k * batch);
    }));
}

}  // namespace

MOCK_EXPORT(cublasCreate_v2, create);
MOCK_EXPORT(cublasDestroy_v2, destroy);
MOCK_EXPORT(cublasSetMathMode, set_math_mode);
MOCK_EXPORT(cublasSetStream_v2, set_stream);
MOCK_EXPORT(cublasSetWorkspace_v2, set_workspace);
MOCK_EXPORT(cublasGemmStridedBatchedEx, multiply);

}  // namespace mock
