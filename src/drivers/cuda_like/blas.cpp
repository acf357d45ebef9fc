// BLAS reads by columns, and so sees each of Muster's matrices transposed. It is asked for the transpose of c, as b'
// a': its first matrix is b, and its bias, which goes by its rows, goes by Muster's columns.

#include "drivers/cuda_like/blas.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <utility>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace muster::cuda_like {
namespace {

using Matrix = hal::Gemm::Matrix;

constexpr int64_t workspace_alignment = 256;

int type_of(DType dtype) {
    return dtype == DType::f16    ? blas::f16
           : dtype == DType::bf16 ? blas::bf16
           : dtype == DType::f32  ? blas::f32
                                  : blas::f64;
}

/// Those that are contiguous, and their length.
std::pair<int64_t, int64_t> lines_of(const Matrix& matrix, int64_t rows, int64_t columns) {
    return matrix.is_transposed ? std::pair(columns, rows) : std::pair(rows, columns);
}

/// Never less than a line's length, even where there is only one line. 0 if it cannot be.
int64_t leading_stride(const Matrix& matrix, int64_t rows, int64_t columns) {
    const auto [lines, length] = lines_of(matrix, rows, columns);
    const int64_t stride = lines == 1 ? length : matrix.leading_stride;
    return stride >= length && stride <= INT_MAX && matrix.batch_stride >= 0 ? stride : 0;
}

Matrix result_of(const hal::Gemm& gemm) { return {false, gemm.columns, gemm.rows * gemm.columns}; }

/// At least as many elements as any of its operands spans.
int64_t largest_operand(const hal::Gemm& gemm) {
    const auto span = [&](const Matrix& matrix, int64_t rows, int64_t columns) {
        return (gemm.batch - 1) * matrix.batch_stride +
               lines_of(matrix, rows, columns).first * leading_stride(matrix, rows, columns);
    };
    return std::max({span(gemm.a, gemm.rows, gemm.depth), span(gemm.b, gemm.depth, gemm.columns),
                     span(gemm.residual.value_or(result_of(gemm)), gemm.rows, gemm.columns)});
}

/// By NVIDIA's advice. AMD's libraries ask for as much as Hopper's.
std::uint64_t most_workspace(const hal::DeviceInfo& device) {
    const std::string& architecture = device.architecture.value();
    return architecture.starts_with("sm_") && capability_of(architecture) < 90 ? 4 << 20 : 32 << 20;
}

}  // namespace

Blas::Blas(std::shared_ptr<Context> context)
    : context_(std::move(context)), numbers_(context_->handle() != nullptr ? cublas_numbers : hipblas_numbers) {
    const Context::Current current(*context_);
    const SharedLibrary library = context_->vendor().load_blas();
    Binder binder(library);
    visit_blas_symbols(api_, binder, &numbers_ == &hipblas_numbers);
    if (!binder.missing().empty()) fail(ErrorCode::unsupported, "{} lacks {}", library.path(), binder.missing());
    call(api_.create, &handle_);
}

Blas::~Blas() {
    context_->clean_up([&] { api_.destroy(handle_); });
}

bool Blas::may_take(const hal::Gemm& gemm) {
    const auto [least, most] = std::minmax({gemm.batch, gemm.rows, gemm.columns, gemm.depth});
    return is_float(gemm.dtype) && least >= 1 && most <= INT_MAX &&
           leading_stride(gemm.a, gemm.rows, gemm.depth) != 0 &&
           leading_stride(gemm.b, gemm.depth, gemm.columns) != 0 &&
           (!gemm.residual || leading_stride(*gemm.residual, gemm.rows, gemm.columns) != 0);
}

hal::LibraryKernel Blas::plan(const hal::Gemm& gemm) {
    const Context::Current current(*context_);
    const auto kernel = std::make_shared<BlasKernel>(shared_from_this(), gemm);
    if (!kernel->choose_algorithm()) return {};
    if (gemm.has_relu) {
        auto algorithm = kernel->choice_.words;
        std::ranges::fill(std::span(algorithm).subspan(numbers_.algorithm_bytes / 8), type_of(gemm.result_dtype));
        std::unique_lock lock(mutex_);
        if (!keeps_nan_.contains(algorithm)) {
            lock.unlock();
            const bool keeps = kernel->relu_keeps_nan();
            lock.lock();
            keeps_nan_[algorithm] = keeps;
        }
        if (!keeps_nan_[algorithm]) return {};
    }
    return {kernel, kernel->workspace_bytes()};
}

void Blas::check(Result status, const char* call, StreamHandle stream) const {
    if (status == 0) return;
    // The libraries have no status for a lost device, so the driver is asked.
    const auto& wait = context_->api().synchronize_stream;
    if (stream != nullptr) context_->dismiss(wait(stream), wait.name);
    fail(status == numbers_.allocation_failed ? ErrorCode::out_of_memory : ErrorCode::device_error,
         "{}: {} failed with {} status {}", context_->device().key, call, numbers_.title, status);
}

BlasKernel::BlasKernel(std::shared_ptr<Blas> blas, const hal::Gemm& gemm)
    : blas_(std::move(blas)),
      gemm_(gemm),
      a_(layout_of(gemm.a, gemm.dtype, gemm.rows, gemm.depth)),
      b_(layout_of(gemm.b, gemm.dtype, gemm.depth, gemm.columns)),
      residual_(layout_of(gemm.residual.value_or(result_of(gemm)), gemm.result_dtype, gemm.rows, gemm.columns)),
      c_(layout_of(result_of(gemm), gemm.result_dtype, gemm.rows, gemm.columns)),
      operation_(nullptr, blas_->api_.destroy_operation.pointer) {
    const BlasNumbers& numbers = blas_->numbers_;
    const bool is_double = gemm.dtype == DType::f64;
    const bool is_reduced = gemm.dtype == DType::f32 && gemm.allows_reduced_precision;
    OperationHandle handle = nullptr;
    blas_->call(blas_->api_.create_operation, &handle,
                is_double    ? numbers.compute_f64
                : is_reduced ? numbers.compute_tf32
                             : numbers.compute_f32,
                is_double ? blas::f64 : blas::f32);
    operation_.reset(handle);

    const auto set = [&](int attribute, auto value) {
        blas_->call(blas_->api_.set_operation, handle, attribute, &value, sizeof value);
    };
    set(numbers.form_of_a, gemm.b.is_transposed ? numbers.transposed : numbers.plain);
    set(numbers.form_of_b, gemm.a.is_transposed ? numbers.transposed : numbers.plain);
    const int epilogue = (gemm.has_bias ? blas::bias : 0) | (gemm.has_relu ? blas::relu : 0);
    set(numbers.epilogue, epilogue != 0 ? epilogue : blas::no_epilogue);
    if (!gemm.has_bias) return;
    if (numbers.bias_type) set(*numbers.bias_type, type_of(gemm.result_dtype));
    // The heuristic reads only the alignment from it.
    set(numbers.bias_address, gemm.is_aligned ? std::uintptr_t{hal::vector_bytes} : size_of(gemm.result_dtype));
}

BlasKernel::Owned<OpaqueLayout> BlasKernel::layout_of(const Matrix& matrix, DType dtype, int64_t rows,
                                                      int64_t columns) const {
    const BlasApi& api = blas_->api_;
    const auto [lines, length] = lines_of(matrix, rows, columns);
    LayoutHandle handle = nullptr;
    blas_->call(api.create_layout, &handle, type_of(dtype), length, lines, leading_stride(matrix, rows, columns));
    Owned<OpaqueLayout> layout(handle, api.destroy_layout.pointer);
    if (const auto count = static_cast<int>(gemm_.batch); count > 1) {
        blas_->call(api.set_layout, handle, blas_->numbers_.batch_count, &count, sizeof count);
        blas_->call(api.set_layout, handle, blas_->numbers_.batch_stride, &matrix.batch_stride, sizeof(int64_t));
    }
    return layout;
}

bool BlasKernel::choose_algorithm() {
    const BlasApi& api = blas_->api_;
    if (!gemm_.is_aligned && !blas_->numbers_.has_preferences) return false;
    PreferenceHandle handle = nullptr;
    blas_->call(api.create_preference, &handle);
    const Owned<OpaquePreference> preference(handle, api.destroy_preference.pointer);
    const auto prefer = [&](int attribute, auto value) {
        blas_->call(api.set_preference, handle, attribute, &value, sizeof value);
    };
    prefer(blas::most_workspace, most_workspace(context().device()));
    if (blas_->numbers_.has_preferences) {
        // Slices of the depth are never added as half floats.
        prefer(blas::reduction_schemes,
               blas::reduce_in_compute_type | (is_half_float(gemm_.result_dtype) ? 0 : blas::reduce_in_place));
        for (int matrix = 0; matrix < 4; ++matrix) {
            const size_t element = size_of(matrix < 2 ? gemm_.dtype : gemm_.result_dtype);
            prefer(blas::alignment_of_a + matrix, static_cast<int>(gemm_.is_aligned ? hal::vector_bytes : element));
        }
    }
    int found = 0;
    const std::scoped_lock lock(blas_->mutex_);
    return api.choose(blas_->handle_, operation_.get(), b_.get(), a_.get(), residual_.get(), c_.get(), handle, 1,
                      &choice_, &found) == 0 &&
           found > 0;
}

int64_t BlasKernel::workspace_bytes() const {
    const auto needed = static_cast<int64_t>(choice_.words[blas_->numbers_.algorithm_bytes / 8]);
    return needed > 0 ? needed + workspace_alignment : 0;
}

void BlasKernel::enqueue(const Addresses& addresses, StreamHandle stream) const {
    static constexpr float floats[] = {0, 1};
    static constexpr double doubles[] = {0, 1};
    const auto number = [&](int value) {
        return gemm_.dtype == DType::f64 ? static_cast<const void*>(doubles + value) : floats + value;
    };
    const auto needed = static_cast<size_t>(std::max<int64_t>(workspace_bytes() - workspace_alignment, 0));
    void* workspace = addresses.workspace;
    auto room = static_cast<size_t>(workspace_bytes());
    std::align(workspace_alignment, needed, workspace, room);

    const BlasApi& api = blas_->api_;
    const std::scoped_lock lock(blas_->mutex_);
    if (gemm_.has_bias) {
        blas_->call(api.set_operation, operation_.get(), blas_->numbers_.bias_address,
                    static_cast<const void*>(&addresses.bias), sizeof addresses.bias);
    }
    blas_->check(api.multiply(blas_->handle_, operation_.get(), number(1), addresses.b, b_.get(), addresses.a, a_.get(),
                              number(gemm_.residual ? 1 : 0), gemm_.residual ? addresses.residual : addresses.c,
                              residual_.get(), addresses.c, c_.get(), &choice_, workspace, needed, stream),
                 api.multiply.name, stream);
}

bool BlasKernel::relu_keeps_nan() const {
    const Context& context = this->context();
    const Api& api = context.api();
    if (!api.fill) return false;
    const auto element = static_cast<int64_t>(size_of(gemm_.result_dtype));
    const int64_t operand_bytes = round_up(largest_operand(gemm_) * element, workspace_alignment);
    const int64_t result_bytes = gemm_.batch * gemm_.rows * gemm_.columns * element;
    void* memory = nullptr;
    const Result result = api.allocate(&memory, operand_bytes + result_bytes + workspace_bytes());
    context.dismiss(result, api.allocate.name);
    if (result != 0) return false;
    const std::unique_ptr<void, Result (*)(void*)> owner(memory, api.free.pointer);
    const Context::OwnedStream stream = context.create_private_stream();

    std::byte* const c = static_cast<std::byte*>(memory) + operand_bytes;
    std::array<std::byte, sizeof(double)> first{};
    context.call(api.fill, memory, std::uint8_t{0xff}, operand_bytes, stream.get());  // NaN in every type
    enqueue({memory, memory, memory, memory, c, c + result_bytes}, stream.get());
    context.call(api.copy_to_host, first.data(), c, element, stream.get());
    context.call(api.synchronize_stream, stream.get());
    return std::isnan(load_element<double>(gemm_.result_dtype, first.data(), 0));
}

}  // namespace muster::cuda_like
