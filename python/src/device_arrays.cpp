#include "device_arrays.hpp"

#include "bindings.hpp"
#include "convert.hpp"
#include "muster/error.hpp"
#include "muster/native.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

Device device_with_streams(int type, int number) {
    const std::string key = (type == nb::device::rocm::value ? "hip:" : "cuda:") + std::to_string(number);
    return unlocked([&] { return Device(key); });
}

std::uintptr_t stream_of(const Device& device) {
    return reinterpret_cast<std::uintptr_t>(unlocked([&] { return native_device(device).queue; }));
}

void* as_pointer(nb::handle number, const char* what) {
    return reinterpret_cast<void*>(static_cast<std::uintptr_t>(as_count(number, what)));
}

Tensor import_array(const Device& device, const Array& owner, DType dtype, const Shape& shape, const Strides& strides) {
    void* data = const_cast<void*>(owner.data());
    if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0)
        throw Error(ErrorCode::invalid_argument, "the array on " + device.key() + " is not aligned to its elements");
    const Unlocked guard;
    if (shape.numel() == 0) return Tensor::empty(dtype, shape, device);
    return import_native(device, data, dtype, shape, strides, [held = owner]() mutable { held = Array(); });
}

DType dtype_of_typestr(nb::handle typestr) {
    const nb::object type = nb::module_::import_("numpy").attr("dtype")(typestr);
    const std::optional<DType> dtype = parse_dtype(nb::str(type.attr("name")).c_str());
    if (!dtype || !nb::bool_(type.attr("isnative")))
        throw Error(ErrorCode::invalid_argument,
                    std::string("a tensor cannot hold elements of ") + nb::str(type).c_str());
    return *dtype;
}

}  // namespace

nb::dlpack::dtype dlpack_type(DType dtype) {
    using enum nb::dlpack::dtype_code;
    const auto code = dtype == DType::boolean ? Bool
                      : dtype == DType::bf16  ? Bfloat
                      : is_float(dtype)       ? Float
                      : is_unsigned(dtype)    ? UInt
                                              : Int;
    return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

std::pair<int, int> dlpack_device(const Tensor& tensor) {
    constexpr int dlpack_opencl = 4;
    constexpr int dlpack_vulkan = 7;
    const std::string key = tensor.device().key();
    if (key == "cpu") return {nb::device::cpu::value, 0};
    const int type = key.starts_with("cuda")     ? nb::device::cuda::value
                     : key.starts_with("hip")    ? nb::device::rocm::value
                     : key.starts_with("vulkan") ? dlpack_vulkan
                                                 : dlpack_opencl;
    return {type, std::stoi(key.substr(key.find(':') + 1))};
}

nb::object with_handshake(nb::handle value) {
    if (PyObject_CheckBuffer(value.ptr()) != 0 && !nb::hasattr(value, "__cuda_array_interface__"))
        return nb::borrow(value);
    if (!nb::hasattr(value, "__dlpack_device__")) return nb::borrow(value);
    const nb::object place = value.attr("__dlpack_device__")();
    const auto type = nb::cast<int>(place[0]);
    if (!has_streams(type)) return nb::borrow(value);

    const std::uintptr_t stream = stream_of(device_with_streams(type, nb::cast<int>(place[1])));
    try {
        return value.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_TypeError)) throw;
        return value.attr("__dlpack__")("stream"_a = stream);  // the protocol's way with producers before version 1
    }
}

Tensor view_on_device(const Array& array, DType dtype) {
    return import_array(device_with_streams(array.device_type(), array.device_id()), array, dtype,
                        Shape(std::span(array.shape_ptr(), array.ndim())),
                        Strides(std::span(array.stride_ptr(), array.ndim())));
}

std::optional<InterfaceView> view_through_interface(nb::handle value) {
    const nb::object interface = nb::getattr(value, "__cuda_array_interface__", nb::none());
    if (interface.is_none()) return std::nullopt;
    const nb::object get = interface.attr("get");
    if (!get("mask").is_none()) throw Error(ErrorCode::unsupported, "a tensor cannot share a masked array");
    const DType dtype = dtype_of_typestr(interface["typestr"]);
    const Shape shape = as_shape(interface["shape"], "the array's shape");
    Strides strides = get("strides").is_none() ? Strides() : as_shape(get("strides"), "the array's strides");
    for (std::int64_t& stride : strides) {
        const auto size = static_cast<std::int64_t>(size_of(dtype));
        if (stride % size != 0) throw Error(ErrorCode::invalid_argument, "the array's strides are not whole elements");
        stride /= size;
    }

    void* data = as_pointer(interface["data"][0], "the array's address");
    if (shape.numel() == 0)
        return InterfaceView{unlocked([&] { return Tensor::empty(dtype, shape, current_device()); })};
    const std::optional<Device> device = unlocked([&] { return device_of(data); });
    if (!device) throw Error(ErrorCode::device_unavailable, "the array's address is on no device that Muster can use");
    if (!get("stream").is_none()) {
        void* stream = as_pointer(get("stream"), "the array's stream");
        unlocked([&] { wait_for_stream(*device, stream); });
    }
    const Array owner(data, {1}, value, {}, dlpack_type(dtype));
    return InterfaceView{import_array(*device, owner, dtype, shape, strides), bool(nb::bool_(interface["data"][1]))};
}

nb::dict cuda_array_interface(const Tensor& tensor) {
    if (!has_streams(dlpack_device(tensor).first))
        throw nb::attribute_error(
            ("a tensor on " + tensor.device().key() + " has no __cuda_array_interface__").c_str());
    Strides strides = tensor.strides();
    for (std::int64_t& stride : strides) stride *= static_cast<std::int64_t>(size_of(tensor.dtype()));
    // Some consumers, PyTorch among them, ignore `stream`. So the default stream is made to wait as well.
    const auto address = reinterpret_cast<std::uintptr_t>(hand_over(tensor, nb::none()));
    nb::dict interface;
    interface["version"] = 3;
    interface["shape"] = to_python(tensor.shape());
    interface["typestr"] =
        tensor.dtype() == DType::bf16
            ? nb::object(nb::str("<V2"))  // as PyTorch has it
            : nb::module_::import_("numpy").attr("dtype")(to_python(name_of(tensor.dtype()))).attr("str");
    interface["data"] = nb::make_tuple(tensor.numel() > 0 ? address : 0, false);
    interface["strides"] = tensor.is_contiguous() ? nb::none() : nb::object(to_python(strides));
    interface["stream"] = stream_of(tensor.device());
    return interface;
}

void* hand_over(const Tensor& tensor, nb::handle stream) {
    // -1 asks for no handshake. The memory is still not to be reused under the default stream.
    void* consumer = stream.is_none() || stream.equal(nb::int_(-1)) ? nullptr : as_pointer(stream, "stream");
    return unlocked([&] { return export_native(tensor, consumer); });
}

}  // namespace muster::python
