#pragma once

// What every C function needs: checked arguments on the way in, and errors as values on the way out.

#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/function_ref.hpp"
#include "base/integers.hpp"
#include "muster/c/cancel.h"
#include "muster/c/tensors.h"
#include "muster/cancel.hpp"
#include "muster/tensor.hpp"

struct muster_error {
    muster::ErrorCode code;
    std::string message;
    bool is_spare = false;  ///< and so is never freed
};

struct muster_cancel_token {
    muster::CancelToken token;
};

struct muster_tensor {
    muster::Tensor tensor;
};

namespace muster::capi {

/// Runs `work`, and turns whatever it throws into an error that names the op or else the function.
muster_error* guard(const char* function, FunctionRef<void()> work) noexcept;

/// Frees the error that a callback returned, if any, and throws its like.
void throw_if(muster_error* error);

template <class T>
T* not_null(T* pointer, const char* what) {
    require(pointer != nullptr, "{} is null", what);
    return pointer;
}

/// Only an array of no elements may be null.
template <class T>
std::span<T> elements(T* first, int count, const char* what) {
    require(count >= 0, "{} cannot have {} elements", what, count);
    return {count == 0 ? first : not_null(first, what), static_cast<size_t>(count)};
}

template <class Values>
const auto& choice(const Values& values, int index, const char* what) {
    require(index >= 0 && index < std::ssize(values), "{} must be at least 0 and below {}, not {}", what,
            std::size(values), index);
    return values[index];
}

/// A struct that begins with its size.
template <class Struct>
Struct& sized(Struct* pointer, const char* what) {
    const size_t size = not_null(pointer, what)->size;
    require(size == sizeof(Struct), "the size in {} must be {}, not {}", what, sizeof(Struct), size);
    return *pointer;
}

/// The same for one that had `first_size` when it was released. The fields that a caller's lacks are zero.
template <class Struct>
Struct grown(const Struct* pointer, size_t first_size, const char* what) {
    if (not_null(pointer, what)->size != first_size) return sized(pointer, what);
    Struct whole{};
    std::memcpy(&whole, pointer, first_size);
    return whole;
}

inline Device device_from(const char* key) { return not_null(key, "the device key"); }

inline const Tensor& given(const muster_tensor* handle, const char* what) { return not_null(handle, what)->tensor; }
inline Tensor optional(const muster_tensor* handle) { return handle != nullptr ? handle->tensor : Tensor(); }

/// Takes null.
StopOptions stop_options(const muster_stop_options* pointer);

Shape integers(const int64_t* first, int count, const char* what);

/// Also refuses negative sizes, and too many elements.
Shape shape_of(const int64_t* first, int rank, const char* what);

/// Null stands for row-major.
Strides strides_of(const int64_t* first, int rank);

DType dtype_from(muster_dtype dtype);

/// Empty for a null deleter.
std::function<void()> release_by(void (*deleter)(void*), void* context);

/// Makes a handle for each tensor, or for none.
void hand_out(const std::vector<Tensor>& tensors, std::span<muster_tensor*> outputs);

/// Guards a function with one output, which is what `make` returns.
template <class T, class Make>
muster_error* give(const char* function, T* out, const Make& make) {
    return guard(function, [&] {
        not_null(out, "the output");
        *out = make();
    });
}

/// The handle is allocated before `make` runs, so that nothing can fail once the tensor exists.
muster_error* make_tensor(const char* function, muster_tensor** out, FunctionRef<Tensor()> make);

}  // namespace muster::capi
