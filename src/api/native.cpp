#include "muster/native.hpp"

#include "api/access.hpp"
#include "api/call.hpp"

namespace muster {

NativeDevice native_device(const Device& device) {
    const auto [context, queue] = Access::state(device).queue().native();
    return {context, queue};
}

NativeBuffer native_buffer(const Tensor& tensor) {
    check_host_access(tensor);
    const auto [buffer, offset] = Access::view(tensor).address();
    return {buffer, offset};
}

Tensor wrap_native(const Device& device, NativeBuffer memory, DType dtype, const Shape& shape, const Strides& strides,
                   std::function<void()> release) {
    runtime::Device& owner = Access::state(device);
    owner.queue().native();  // which throws if the device shares nothing
    // The rules for type, shape and strides are the host's, and nothing reads through this view.
    const Tensor tensor = Tensor::wrap(memory.buffer, dtype, shape, strides);
    auto& view = const_cast<StridedTensor&>(Access::view(tensor));
    const auto element = static_cast<int64_t>(size_of(dtype));
    require(
        memory.offset_bytes >= 0 && memory.offset_bytes % element == 0 && memory.offset_bytes / element < max_elements,
        "{} data cannot start {} bytes into a buffer", dtype, memory.offset_bytes);
    view.layout.offset = memory.offset_bytes / element;
    require(owner.info().has_addresses || view.layout.extent().begin >= 0,
            "strides {} reach before the start of the buffer", strides);
    // The storage is made last, so that nothing can fail once it has taken on the duty to release.
    view.storage = std::make_shared<Storage>(owner, memory.buffer, std::move(release));
    return tensor;
}

}  // namespace muster
