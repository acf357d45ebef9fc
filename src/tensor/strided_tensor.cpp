#include "tensor/strided_tensor.hpp"

#include "base/error.hpp"

namespace muster {
namespace {

size_t byte_count(DType dtype, const Shape& shape) {
    check_dtype(dtype);
    return static_cast<size_t>(shape.numel()) * size_of(dtype);
}

Range address_range(const StridedTensor& tensor) {
    const auto base =
        tensor.device().info().has_addresses ? reinterpret_cast<std::intptr_t>(tensor.storage->buffer()) : 0;
    const auto element = static_cast<int64_t>(size_of(tensor.dtype));
    const Range extent = tensor.layout.extent();
    return {base + extent.begin * element, base + extent.end * element};
}

}  // namespace

void check_dtype(DType dtype) { require(dtype <= DType::boolean, "{} is not a dtype", static_cast<int>(dtype)); }

StridedTensor StridedTensor::empty(runtime::Device& device, DType dtype, const Shape& shape,
                                   runtime::Lifetime lifetime) {
    return {std::make_shared<Storage>(device, byte_count(dtype, shape), lifetime), dtype, Layout::contiguous(shape)};
}

StridedTensor StridedTensor::from_host(runtime::Device& device, DType dtype, const Shape& shape,
                                       std::span<const std::byte> bytes) {
    require(bytes.size() == byte_count(dtype, shape), "a {} tensor of shape {} takes {} bytes, not {}", dtype, shape,
            byte_count(dtype, shape), bytes.size());
    StridedTensor tensor = empty(device, dtype, shape);
    device.queue().upload(bytes, tensor.address());
    return tensor;
}

bool StridedTensor::may_overlap(const StridedTensor& other) const {
    if (&device() != &other.device()) return false;
    if (!device().info().has_addresses && storage->buffer() != other.storage->buffer()) return false;
    const Range mine = address_range(*this);
    const Range theirs = address_range(other);
    return mine.begin < theirs.end && theirs.begin < mine.end;
}

}  // namespace muster
