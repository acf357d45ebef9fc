#include "capi/boundary.hpp"

#include <memory>
#include <new>

namespace muster::capi {
namespace {

static_assert(MUSTER_ERROR_INTERNAL == static_cast<int>(ErrorCode::internal));
static_assert(MUSTER_ERROR_DEVICE_LOST == static_cast<int>(ErrorCode::device_lost));
static_assert(MUSTER_ERROR_DEVICE_ERROR == static_cast<int>(ErrorCode::device_error));
static_assert(MUSTER_ERROR_INVALID_STATE == static_cast<int>(ErrorCode::invalid_state));
static_assert(MUSTER_ERROR_CANCELLED == static_cast<int>(ErrorCode::cancelled));

/// What is returned when not even an error can be allocated. Its message is short enough to need no memory.
muster_error* spare_error() {
    static muster_error spare{ErrorCode::out_of_memory, "out of memory", true};
    return &spare;
}

muster_error* make_error(ErrorCode code, const char* function, const char* message) noexcept {
    try {
        return new muster_error{code, *message == '[' ? message : fmt::format("[{}] {}", function, message)};
    } catch (const std::exception&) {
        return spare_error();
    }
}

}  // namespace

muster_error* guard(const char* function, FunctionRef<void()> work) noexcept {
    try {
        work();
        return nullptr;
    } catch (const Error& error) {
        return make_error(error.code(), function, error.what());
    } catch (const std::bad_alloc&) {
        return make_error(ErrorCode::out_of_memory, function, "out of memory");
    } catch (const std::exception& error) {
        return make_error(ErrorCode::internal, function, error.what());
    } catch (...) {
        return make_error(ErrorCode::internal, function, "unknown failure");
    }
}

static_assert(MUSTER_MAX_RANK == max_rank && MUSTER_BOOL == static_cast<int>(DType::boolean));

void throw_if(muster_error* error) {
    const std::unique_ptr<muster_error, void (*)(muster_error*)> owned(error, muster_error_free);
    if (owned) throw Error(static_cast<ErrorCode>(muster_error_code(error)), muster_error_message(error));
}

StopOptions stop_options(const muster_stop_options* pointer) {
    StopOptions options;
    if (pointer == nullptr) return options;
    const muster_stop_options& chosen = sized(pointer, "the stop options");
    if (chosen.timeout != 0) options.timeout = chosen.timeout;
    if (chosen.cancel != nullptr) options.cancel = chosen.cancel->token;
    return options;
}

Shape integers(const int64_t* first, int count, const char* what) { return Shape(elements(first, count, what)); }

Shape shape_of(const int64_t* first, int rank, const char* what) {
    const Shape shape = integers(first, rank, what);
    shape.numel();
    return shape;
}

Strides strides_of(const int64_t* first, int rank) {
    return first != nullptr ? integers(first, rank, "strides") : Strides{};
}

DType dtype_from(muster_dtype dtype) {
    require(dtype >= MUSTER_F32 && dtype <= MUSTER_BOOL, "{} is not a dtype", dtype);
    return static_cast<DType>(dtype);
}

std::function<void()> release_by(void (*deleter)(void*), void* context) {
    if (deleter == nullptr) return nullptr;
    return [=] { deleter(context); };
}

void hand_out(const std::vector<Tensor>& tensors, std::span<muster_tensor*> outputs) {
    require(tensors.size() == outputs.size(), "there are {} outputs, not {}", tensors.size(), outputs.size());
    std::vector<std::unique_ptr<muster_tensor>> handles;
    handles.reserve(tensors.size());
    for (const Tensor& tensor : tensors) handles.push_back(std::make_unique<muster_tensor>(muster_tensor{tensor}));
    for (size_t i = 0; i < handles.size(); ++i) outputs[i] = handles[i].release();
}

muster_error* make_tensor(const char* function, muster_tensor** out, FunctionRef<Tensor()> make) {
    return give(function, out, [&] {
        auto handle = std::make_unique<muster_tensor>();
        handle->tensor = make();
        return handle.release();
    });
}

}  // namespace muster::capi
