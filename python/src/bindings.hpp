#pragma once

#include <nanobind/nanobind.h>

#include "muster/tensor.hpp"

namespace muster::python {

namespace nb = nanobind;
using namespace nb::literals;

// One function for each part of the module muster._core. The stubs in python/muster/_core declare what they define.
void translate_errors();
void bind_devices(nb::module_& module);
void bind_discovery(nb::module_& module);
void bind_memory(nb::module_& module);
nb::class_<Tensor> bind_tensor(nb::module_& module);
void bind_ops(nb::module_& module, nb::class_<Tensor> tensor);
void bind_native(nb::module_& module);
void bind_stopping(nb::module_& module);
void bind_model(nb::module_& module);
void bind_generator(nb::module_& module);
void bind_files(nb::module_& module);
void bind_image(nb::module_& module);
void bind_pool(nb::module_& module);
void bind_planning(nb::module_& module);
void bind_tracing(nb::module_& module);

}  // namespace muster::python
