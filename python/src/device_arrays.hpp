#pragma once

// Tensors on CUDA and HIP devices to and from other libraries' arrays, with the handshakes of DLPack and of the CUDA
// Array Interface. As in arrays.hpp, all of these need the interpreter lock.

#include <nanobind/ndarray.h>

#include <optional>

#include "muster/tensor.hpp"

namespace muster::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro>;

nb::dlpack::dtype dlpack_type(DType dtype);

/// DLPack's type and number of a tensor's device.
std::pair<int, int> dlpack_device(const Tensor& tensor);

inline bool has_streams(int dlpack_device_type) {
    return dlpack_device_type == nb::device::cuda::value || dlpack_device_type == nb::device::rocm::value ||
           dlpack_device_type == nb::device::cuda_managed::value;
}

/// For an object whose __dlpack_device__ has streams: a capsule whose contents Muster's queue waits for. Otherwise the
/// object itself.
nb::object with_handshake(nb::handle value);

/// Of an array whose device has streams.
Tensor view_on_device(const Array& array, DType dtype);

struct InterfaceView {
    Tensor tensor;
    bool is_read_only = false;
};

/// Nothing if it has no __cuda_array_interface__.
std::optional<InterfaceView> view_through_interface(nb::handle value);

/// Raises AttributeError for a tensor on any other device.
nb::dict cuda_array_interface(const Tensor& tensor);

/// The address of the first element, once the consumer's stream, as __dlpack__ is given it, waits for the contents.
void* hand_over(const Tensor& tensor, nb::handle stream);

}  // namespace muster::python
