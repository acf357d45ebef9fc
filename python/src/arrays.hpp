#pragma once

// Tensors to and from other libraries' arrays. All of these need the interpreter lock. The tensors they make may be
// dropped without it, on any thread, also after the interpreter has gone.

#include <nanobind/nanobind.h>

#include "muster/tensor.hpp"

namespace muster::python {

namespace nb = nanobind;

/// A Tensor itself, or anything that DLPack, the CUDA Array Interface or numpy.asarray takes, without a copy where its
/// layout allows. The result is only to be read: it may view read-only memory.
Tensor as_tensor(nb::handle value);

/// Shares the memory of an object with __dlpack__ or __cuda_array_interface__, or of a capsule. Read-only or misaligned
/// memory is copied.
Tensor from_dlpack(nb::handle value);

/// A contiguous tensor with memory of its own.
Tensor copy_of(const Tensor& tensor, const Device& device);

/// Shares a host tensor's memory.
nb::object to_numpy(const Tensor& tensor);

/// An object whose __dlpack__ and __dlpack_device__ describe a tensor on the host, or on a device with streams.
nb::object to_dlpack_producer(const Tensor& tensor, nb::handle stream);

bool is_on_host(const Tensor& tensor);

}  // namespace muster::python
