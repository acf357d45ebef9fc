#include "muster/tensor.hpp"

#include "api/access.hpp"
#include "api/call.hpp"
#include "base/error.hpp"
#include "exec/eager.hpp"
#include "ops/elementwise.hpp"
#include "runtime/registry.hpp"
#include "tensor/strided_tensor.hpp"

namespace muster {
namespace {

Layout checked_layout(const Shape& shape, const Strides& strides) {
    const bool is_empty = shape.numel() == 0;
    require(strides.empty() || strides.rank() == shape.rank(), "strides {} do not suit shape {}", strides, shape);
    Layout layout = Layout::contiguous(shape);
    for (int axis = 0; axis < strides.rank() && !is_empty; ++axis) {
        if (shape[axis] == 1) continue;
        const int64_t largest = max_elements / shape[axis];
        require(strides[axis] >= -largest && strides[axis] <= largest, "strides {} are too large for shape {}", strides,
                shape);
        layout.strides[axis] = strides[axis];
    }
    return layout;
}

const Layout& layout_of(const Tensor& tensor) {
    if (exec::Capture::is_any_open()) note_size_read(tensor);
    return Access::view(tensor).layout;
}

}  // namespace

Tensor Tensor::empty(DType dtype, const Shape& shape, const Device& device) try {
    return note_new(Access::handle(StridedTensor::empty(Access::state(device), dtype, shape)));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::empty");
}

Tensor Tensor::from_host(std::span<const std::byte> data, DType dtype, const Shape& shape, const Device& device) try {
    return note_new(Access::handle(StridedTensor::from_host(Access::state(device), dtype, shape, data)));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::from_host");
}

Tensor Tensor::wrap(void* data, DType dtype, const Shape& shape, const Strides& strides,
                    std::function<void()> release) try {
    check_dtype(dtype);
    const Layout layout = checked_layout(shape, strides);
    require(data != nullptr || shape.numel() == 0, "cannot wrap a null pointer as a tensor of shape {}", shape);
    require(reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0 || shape.numel() == 0,
            "{} data must be aligned to {} bytes", dtype, size_of(dtype));
    // The storage is made last, so that nothing can fail once it has taken on the duty to release.
    auto view = std::make_shared<StridedTensor>(StridedTensor{nullptr, dtype, layout});
    view->storage = std::make_shared<Storage>(runtime::host_device(), data, std::move(release));
    Tensor tensor;
    tensor.view_ = std::move(view);
    try {
        note_new(tensor, false);
    } catch (const std::bad_alloc&) {
        // The capture then only refuses to let it be read on the host.
    }
    return tensor;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::wrap");
}

DType Tensor::dtype() const { return Access::view(*this).dtype; }
const Shape& Tensor::shape() const { return layout_of(*this).shape; }
const Strides& Tensor::strides() const { return layout_of(*this).strides; }
Device Tensor::device() const { return Access::handle(Access::view(*this).device()); }
bool Tensor::is_contiguous() const { return Access::view(*this).layout.is_contiguous(); }

void* Tensor::data() const {
    check_host_access(*this);
    const StridedTensor& view = Access::view(*this);
    view.storage->before_reading();
    const auto [buffer, offset] = view.address();
    require(offset == 0 || view.device().info().has_addresses,
            "this view starts {} bytes into its buffer, and memory on {} has no addresses; ask for its native buffer",
            offset, view.device().info().key);
    return static_cast<std::byte*>(buffer) + offset;
}

void Tensor::read(std::span<std::byte> destination) const try {
    check_host_access(*this);
    require(destination.size() == nbytes(), "a {} tensor of shape {} takes {} bytes, not {}", dtype(), shape(),
            nbytes(), destination.size());
    const StridedTensor dense = exec::contiguous(Access::view(*this));
    dense.storage->before_reading();
    dense.device().queue().download(dense.address(), destination);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::read");
}

void Tensor::fail_to_make_vector() { fail_out_of_memory("Tensor::to_vector"); }

Tensor Tensor::to(DType dtype) const try {
    check_dtype(dtype);
    return dtype == this->dtype() ? *this : call(exec::cast_op, {this, 1}, {{"dtype", static_cast<int64_t>(dtype)}})[0];
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::to");
}

Tensor Tensor::to(const Device& device, bool non_blocking) const try {
    if (device == this->device()) return *this;
    check_host_access(*this);
    const StridedTensor dense = exec::contiguous(Access::view(*this));
    return note_new(Access::handle(transfer(dense, Access::state(device), !non_blocking)));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::to");
}

Tensor Tensor::contiguous() const try {
    return is_contiguous() ? *this : copy_of(*this);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::contiguous");
}

Tensor Tensor::clone() const try { return copy_of(*this); } catch (const std::bad_alloc&) {
    fail_out_of_memory("Tensor::clone");
}

}  // namespace muster
