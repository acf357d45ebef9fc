#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "convert.hpp"
#include "device_arrays.hpp"
#include "muster/error.hpp"
#include "unlocked.hpp"

namespace muster::python {
namespace {

[[noreturn]] void refuse_elements(nb::handle source) {
    const std::string type = nb::str(nb::getattr(source, "dtype", nb::str("this type"))).c_str();
    throw Error(ErrorCode::invalid_argument,
                "a tensor cannot hold elements of " + type + "; muster.DType lists its types");
}

DType element_type(const Array& array, nb::handle source) {
    for (int number = 0; number <= static_cast<int>(DType::boolean); ++number) {
        if (dlpack_type(static_cast<DType>(number)) == array.dtype()) return static_cast<DType>(number);
    }
    refuse_elements(source);
}

// Gathers the elements as rows of bytes, for which any address will do.
Tensor aligned_copy(void* data, DType dtype, const Shape& shape, Strides strides) {
    const auto size = static_cast<std::int64_t>(size_of(dtype));
    Shape bytes = shape;
    bytes.push_back(size);
    for (std::int64_t& stride : strides) stride *= size;
    strides.push_back(1);
    const Tensor copy = Tensor::empty(dtype, shape, "cpu");
    Tensor::wrap(data, DType::u8, bytes, strides).read({static_cast<std::byte*>(copy.data()), copy.nbytes()});
    return copy;
}

Tensor view_of(const Array& array, DType dtype) {
    if (has_streams(array.device_type())) return view_on_device(array, dtype);
    if (array.device_type() != nb::device::cpu::value && array.device_type() != nb::device::cuda_host::value) {
        throw Error(ErrorCode::unsupported, "the array is on DLPack device type " +
                                                std::to_string(array.device_type()) +
                                                "; only the host's, CUDA's and HIP's memory can be shared");
    }
    const Shape shape(std::span(array.shape_ptr(), array.ndim()));
    const Strides strides(std::span(array.stride_ptr(), array.ndim()));
    if (shape.numel() == 0) return Tensor::empty(dtype, shape, "cpu");
    void* data = const_cast<void*>(array.data());
    if (reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) != 0) return aligned_copy(data, dtype, shape, strides);
    // An Array takes the interpreter lock to let go of its source, and does nothing once the interpreter has gone.
    return Tensor::wrap(data, dtype, shape, strides, [owner = array]() mutable { owner = Array(); });
}

// Lists, scalars, and what DLPack cannot say: the other byte order, strides of part of an element, ml_dtypes' bfloat16.
Tensor view_through_numpy(nb::handle value) {
    const nb::object as_array = nb::module_::import_("numpy").attr("asarray");
    nb::object source = as_array(value);
    const nb::object type = source.attr("dtype");
    const auto dtype = parse_dtype(nb::str(type.attr("name")).c_str());
    if (!dtype) {
        if (source.is(value) || PySequence_Check(value.ptr()) != 0) refuse_elements(source);
        wrong_type("a tensor's data", "an array, a list or a number", value);
    }
    source = *dtype == DType::bf16 ? source.attr("view")("uint16") : source.attr("astype")(type.attr("name"));
    return view_of(nb::cast<Array>(source), *dtype);
}

/// `data` is the first element's address on the tensor's own device.
template <class Framework>
nb::object export_to(const Tensor& tensor, void* data, DType as) {
    auto held = std::make_unique<Tensor>(tensor);
    const nb::capsule owner(held.get(), [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
    std::ignore = held.release();
    std::array<std::size_t, max_rank> sizes{};
    std::ranges::copy(tensor.shape(), sizes.begin());
    const auto [device_type, device_number] = dlpack_device(tensor);
    // Consumers take a null address for a missing array, even an empty one.
    return nb::cast(nb::ndarray<Framework>(data != nullptr ? data : owner.data(), tensor.shape().size(), sizes.data(),
                                           owner, tensor.strides().data(), dlpack_type(as), device_type,
                                           device_number));
}

nb::object export_to_numpy(const Tensor& tensor, DType as) {
    const Tensor on_host = is_on_host(tensor) ? tensor : copy_of(tensor, "cpu");
    return export_to<nb::numpy>(on_host, on_host.data(), as);
}

/// Any tensor can be written to, so memory that must not be is never shared.
Tensor writable_copy(const Tensor& tensor) { return copy_of(tensor, tensor.device()); }

}  // namespace

bool is_on_host(const Tensor& tensor) { return tensor.device().key() == "cpu"; }

Tensor as_tensor(nb::handle value) {
    if (nb::isinstance<Tensor>(value)) return nb::cast<const Tensor&>(value);
    if (Array array; nb::try_cast(with_handshake(value), array, false) && array.is_valid()) {
        return view_of(array, element_type(array, value));
    }
    if (const std::optional<InterfaceView> view = view_through_interface(value)) return view->tensor;
    return view_through_numpy(value);
}

Tensor from_dlpack(nb::handle value) {
    if (nb::isinstance<Tensor>(value)) return nb::cast<const Tensor&>(value);
    if (!nb::hasattr(value, "__dlpack__") && !nb::isinstance<nb::capsule>(value)) {
        const std::optional<InterfaceView> view = view_through_interface(value);
        if (!view) wrong_type("from_dlpack's argument", "an array with __dlpack__", value);
        return view->is_read_only ? writable_copy(view->tensor) : view->tensor;
    }
    const nb::object source = with_handshake(value);
    if (nb::ndarray<> writable; nb::try_cast(source, writable, false)) {
        const Array array(writable);
        return view_of(array, element_type(array, value));
    }
    if (Array array; nb::isinstance<nb::capsule>(source)) {
        if (!nb::try_cast(source, array, false)) {
            throw Error(ErrorCode::invalid_argument, "the capsule holds no DLPack tensor, or has been used already");
        }
        return writable_copy(view_of(array, element_type(array, value)));
    }
    return writable_copy(as_tensor(value));
}

Tensor copy_of(const Tensor& tensor, const Device& device) {
    const Unlocked guard;
    if (tensor.device() != device) return tensor.to(device);
    if (!is_on_host(tensor)) return tensor.clone();
    const Tensor copy = Tensor::empty(tensor.dtype(), tensor.shape(), device);
    tensor.read({static_cast<std::byte*>(copy.data()), copy.nbytes()});
    return copy;
}

nb::object to_numpy(const Tensor& tensor) {
    if (tensor.dtype() != DType::bf16) return export_to_numpy(tensor, tensor.dtype());
    const nb::object ml_dtypes = nb::steal(PyImport_ImportModule("ml_dtypes"));
    if (!ml_dtypes.is_valid()) {
        PyErr_Clear();
        throw Error(ErrorCode::unsupported, "NumPy has no bfloat16: convert with .to('float32'), or install ml_dtypes");
    }
    return export_to_numpy(tensor, DType::u16).attr("view")(ml_dtypes.attr("bfloat16"));
}

nb::object to_dlpack_producer(const Tensor& tensor, nb::handle stream) {
    return export_to<nb::array_api>(tensor, is_on_host(tensor) ? tensor.data() : hand_over(tensor, stream),
                                    tensor.dtype());
}

}  // namespace muster::python
