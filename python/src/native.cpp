#include "muster/native.hpp"

#include "bindings.hpp"
#include "convert.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

std::uintptr_t number(void* handle) { return reinterpret_cast<std::uintptr_t>(handle); }

nb::tuple handles_of(nb::handle device) {
    const Device which = as_device(device);
    const NativeDevice native = unlocked([&] { return native_device(which); });
    return nb::make_tuple(number(native.context), number(native.queue));
}

nb::tuple buffer_of(const Tensor& tensor) {
    const NativeBuffer native = unlocked([&] { return native_buffer(tensor); });
    return nb::make_tuple(number(native.buffer), native.offset_bytes);
}

}  // namespace

void bind_native(nb::module_& module) {
    module.def("native_device", handles_of, "device"_a,
               "The device's context and queue, as integers. Work put on that queue is ordered with Muster's.");
    module.def("native_buffer", buffer_of, "tensor"_a,
               "A cl_mem or a device address, as an integer, and how many bytes into it the tensor starts.");
}

}  // namespace muster::python
