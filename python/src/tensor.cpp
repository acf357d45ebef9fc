#include <nanobind/ndarray.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "convert.hpp"
#include "device_arrays.hpp"
#include "muster/error.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

bool names_device(nb::handle target) {
    if (nb::isinstance<Device>(target)) return true;
    if (!nb::isinstance<nb::str>(target)) return false;
    const std::string text = as_text(target, "device_or_dtype");
    if (parse_dtype(text)) return false;
    if (text == "cpu" || text.find(':') != std::string::npos) return true;
    throw Error(ErrorCode::invalid_argument,
                "'" + text + "' is neither a device such as 'cpu' nor an element type such as 'float32'");
}

Tensor convert(const Tensor& tensor, nb::handle target, bool non_blocking) {
    if (names_device(target)) {
        const Device device = as_device(target);
        return unlocked([&] { return tensor.to(device, non_blocking); });
    }
    const DType dtype = as_dtype(target);
    return unlocked([&] { return tensor.to(dtype); });
}

// NumPy has no bfloat16 of its own, and float32 holds each of its values.
nb::object readable(const Tensor& tensor) {
    return to_numpy(tensor.dtype() == DType::bf16 ? unlocked([&] { return tensor.to(DType::f32); }) : tensor);
}

nb::str represent(const Tensor& tensor) {
    const nb::object values = nb::module_::import_("numpy").attr("array2string")(readable(tensor), "separator"_a = ", ",
                                                                                 "prefix"_a = "Tensor(");
    return nb::str("Tensor({}, shape={}, dtype={}, device={})")
        .format(values, to_python(tensor.shape()), to_python(tensor.dtype()), tensor.device());
}

std::int64_t length(const Tensor& tensor) {
    if (tensor.shape().empty()) throw nb::type_error("a tensor without axes has no length");
    return tensor.shape()[0];
}

nb::object as_array(const Tensor& tensor, nb::handle dtype, nb::handle copy) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    if (copy.is_none()) return numpy.attr("asarray")(to_numpy(tensor), dtype);
    if (!is_on_host(tensor) && copy.is(Py_False)) {
        throw Error(ErrorCode::invalid_argument,
                    "a tensor on " + tensor.device().key() + " cannot be an array without a copy");
    }
    return numpy.attr("array")(to_numpy(tensor), dtype, "copy"_a = copy);
}

nb::tuple device_tuple(const Tensor& tensor) {
    const auto [type, number] = dlpack_device(tensor);
    return nb::make_tuple(type, number);
}

nb::object to_capsule(const Tensor& tensor, nb::handle stream, nb::handle max_version, nb::handle dl_device,
                      nb::handle copy) {
    const bool wants_host = dl_device.equal(nb::make_tuple(nb::device::cpu::value, 0)) && !copy.is(Py_False);
    // Other APIs have no streams by which a consumer could keep its order with Muster.
    if (!is_on_host(tensor) && !wants_host && !has_streams(dlpack_device(tensor).first)) {
        throw nb::buffer_error(
            ("memory on " + tensor.device().key() + " cannot be shared; copy it with .to('cpu')").c_str());
    }
    const Device device = wants_host ? Device("cpu") : tensor.device();
    const bool copies = nb::bool_(copy).is(Py_True) || device != tensor.device();
    return to_dlpack_producer(copies ? copy_of(tensor, device) : tensor, stream)
        .attr("__dlpack__")("max_version"_a = max_version, "dl_device"_a = dl_device);
}

// A pickle holds the elements as bytes, which serves the types that NumPy lacks too.
nb::tuple pickled(const Tensor& tensor) {
    const Tensor flat = unlocked([&] { return tensor.to(Device("cpu")).contiguous(); });
    return nb::make_tuple(nb::bytes(flat.data(), flat.nbytes()), to_python(name_of(flat.dtype())),
                          to_python(flat.shape()), tensor.device());
}

void unpickle(Tensor* self, const nb::tuple& state) {
    const auto bytes = nb::cast<nb::bytes>(state[0]);
    const std::span elements(static_cast<const std::byte*>(bytes.data()), bytes.size());
    new (self)
        Tensor(Tensor::from_host(elements, as_dtype(state[1]), as_shape(state[2], "shape"), as_device(state[3])));
}

}  // namespace

nb::class_<Tensor> bind_tensor(nb::module_& module) {
    nb::class_<Tensor> type(module, "Tensor", "A strided view of memory on one device. Make one with muster.tensor.");
    type.def_prop_ro("shape", [](const Tensor& self) { return to_python(self.shape()); })
        .def_prop_ro(
            "strides", [](const Tensor& self) { return to_python(self.strides()); }, "In elements.")
        .def_prop_ro("ndim", [](const Tensor& self) { return self.shape().rank(); })
        .def_prop_ro("nbytes", &Tensor::nbytes)
        .def_prop_ro("dtype", [](const Tensor& self) { return to_python(self.dtype()); })
        .def_prop_ro("device", &Tensor::device)
        .def("is_contiguous", &Tensor::is_contiguous)
        .def("contiguous", &Tensor::contiguous, nb::call_guard<Unlocked>(), "Row-major, copied only if need be.")
        .def("to", convert, "device_or_dtype"_a, "non_blocking"_a = false,
             "On another device or of another type. Memory is shared if there is nothing to change.")
        .def("numpy", to_numpy, "An array that shares a host tensor's memory, or is a copy of a GPU's.")
        .def("tolist", [](const Tensor& self) { return readable(self).attr("tolist")(); })
        .def(
            "item", [](const Tensor& self) { return readable(self).attr("item")(); }, "The only element.")
        .def("__bool__", [](const Tensor& self) { return nb::bool_(readable(self)); })
        .def("__len__", length)
        .def("__repr__", represent)
        .def("__getstate__", pickled)
        .def("__setstate__", unpickle)
        .def("__array__", as_array, "dtype"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none())
        .def("__dlpack_device__", device_tuple)
        .def_prop_ro("__cuda_array_interface__", cuda_array_interface);

    module.def(
        "tensor", [](nb::handle array, nb::handle device) { return copy_of(as_tensor(array), as_device(device)); },
        "array"_a, "device"_a = nb::none(),
        "Copies an array, a list or a number to a device, by default the current one.");
    module.def("from_dlpack", from_dlpack, "x"_a,
               "Shares the memory of another library's array, on the host or a card. Read-only or misaligned memory is "
               "copied.");
    return type;
}

}  // namespace muster::python
