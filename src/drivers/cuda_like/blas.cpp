#include "drivers/cuda_like/blas.hpp"

#include <algorithm>
#include <climits>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/libraries/stack.hpp"

namespace muster::cuda_like {
namespace {

std::optional<int> type_of(DType dtype) {
    switch (dtype) {
        case DType::f16: return cublas::f16;
        case DType::bf16: return cublas::bf16;
        case DType::f32: return cublas::f32;
        case DType::f64: return cublas::f64;
        default: return std::nullopt;
    }
}

/// As cuBLAS wants it, which is never less than a line's length, even where there is only one line. 0 if it cannot be.
int leading_stride(const hal::Gemm::Matrix& matrix, int64_t rows, int64_t columns) {
    const auto [lines, length] = matrix.is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
    const int64_t stride = lines == 1 ? length : matrix.leading_stride;
    return stride >= length && stride <= INT_MAX && matrix.batch_stride >= 0 ? static_cast<int>(stride) : 0;
}

}  // namespace

Blas::Blas(std::shared_ptr<Context> context) : context_(std::move(context)) {
    const Context::Current current(*context_);
    const Stack::Loaded loaded = context_->vendor().stack->load("cublas");
    if (!loaded.library) fail(ErrorCode::unsupported, "{}", loaded.failure);
    if (const auto conflict = context_->vendor().conflict()) fail(ErrorCode::unsupported, "{}", conflict->reason);
    Binder binder(loaded.library);
    visit_cublas_symbols(api_, binder);
    if (!binder.missing().empty()) fail(ErrorCode::unsupported, "{} lacks {}", loaded.library.path(), binder.missing());

    check(api_.create(&handle_), api_.create.name);
    const Result status = api_.set_math_mode(handle_, cublas::sum_in_compute_type);
    if (status != 0) api_.destroy(handle_);
    check(status, api_.set_math_mode.name);
}

Blas::~Blas() {
    context_->clean_up([&] { api_.destroy(handle_); });
}

bool Blas::takes(const hal::Gemm& gemm, const hal::DeviceInfo& device) {
    const auto [least, most] = std::minmax({gemm.batch, gemm.rows, gemm.columns, gemm.depth});
    if (!type_of(gemm.dtype) || least < 1 || most > INT_MAX) return false;
    if (gemm.dtype == DType::bf16 && capability_of(*device.architecture) < 80) return false;
    return leading_stride(gemm.a, gemm.rows, gemm.depth) != 0 && leading_stride(gemm.b, gemm.depth, gemm.columns) != 0;
}

size_t Blas::workspace_bytes(const hal::DeviceInfo& device) {
    return capability_of(*device.architecture) >= 90 ? 32 << 20 : 4 << 20;
}

void Blas::multiply(const hal::Gemm& gemm, const void* a, const void* b, void* c, StreamHandle stream,
                    void* workspace) {
    static constexpr float floats[] = {1, 0};
    static constexpr double doubles[] = {1, 0};
    const bool is_double = gemm.dtype == DType::f64;
    const void* one = is_double ? static_cast<const void*>(doubles) : floats;
    const void* zero = is_double ? static_cast<const void*>(doubles + 1) : floats + 1;
    const bool is_reduced = gemm.dtype == DType::f32 && gemm.allows_reduced_precision;
    const int compute = is_double ? cublas::compute_f64 : is_reduced ? cublas::compute_tf32 : cublas::compute_f32;
    const int type = *type_of(gemm.dtype);
    const auto form = [](const hal::Gemm::Matrix& matrix) {
        return matrix.is_transposed ? cublas::transposed : cublas::plain;
    };
    const int rows = static_cast<int>(gemm.rows);
    const int columns = static_cast<int>(gemm.columns);
    const int depth = static_cast<int>(gemm.depth);

    const std::scoped_lock lock(mutex_);
    check(api_.set_stream(handle_, stream), api_.set_stream.name);  // which forgets the workspace
    if (workspace != nullptr) {
        check(api_.set_workspace(handle_, workspace, workspace_bytes(context_->device())), api_.set_workspace.name);
    }
    // cuBLAS reads by columns, and so sees each matrix transposed: it is asked for the transpose of c, as b' a'.
    check(api_.multiply(handle_, form(gemm.b), form(gemm.a), columns, rows, depth, one,           //
                        b, type, leading_stride(gemm.b, depth, columns), gemm.b.batch_stride,     //
                        a, type, leading_stride(gemm.a, rows, depth), gemm.a.batch_stride, zero,  //
                        c, type, columns, gemm.rows * gemm.columns, static_cast<int>(gemm.batch), compute,
                        cublas::default_algorithm),
          api_.multiply.name, stream);
}

void Blas::check(Result status, const char* call, StreamHandle stream) const {
    if (status == 0) return;
    // cuBLAS has no status for a lost device, so the driver is asked.
    const auto& wait = context_->api().synchronize_stream;
    if (stream != nullptr) context_->dismiss(wait(stream), wait.name);
    fail(status == cublas::allocation_failed ? ErrorCode::out_of_memory : ErrorCode::device_error,
         "{}: {} failed with cuBLAS status {}", context_->device().key, call, status);
}

}  // namespace muster::cuda_like
