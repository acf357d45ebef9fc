#include "capi/boundary.hpp"

#include <memory>

namespace muster::capi {

static_assert(MUSTER_MAX_RANK == max_rank && MUSTER_BOOL == static_cast<int>(DType::boolean));

void throw_if(muster_error* error) {
    const std::unique_ptr<muster_error, void (*)(muster_error*)> owned(error, muster_error_free);
    if (owned) throw Error(static_cast<ErrorCode>(muster_error_code(error)), muster_error_message(error));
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
