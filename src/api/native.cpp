#include "muster/native.hpp"

#include "api/access.hpp"
#include "api/call.hpp"
#include "runtime/registry.hpp"

namespace muster {
namespace {

bool has_streams(std::string_view driver) { return driver == "cuda" || driver == "hip"; }

runtime::Device& with_streams(const Device& device) {
    runtime::Device& state = Access::state(device);
    if (!has_streams(state.driver().name()))
        fail(ErrorCode::unsupported, "{} has no streams; only CUDA and HIP devices do", state.info().key);
    return state;
}

}  // namespace

NativeDevice native_device(const Device& device) {
    const auto [context, queue] = Access::state(device).queue().native();
    return {context, queue};
}

NativeBuffer native_buffer(const Tensor& tensor) {
    check_host_access(tensor);
    Access::view(tensor).storage->before_reading();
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

std::optional<Device> device_of(const void* address) {
    for (const auto& probe : runtime::registry().probes()) {
        if (!has_streams(probe->name())) continue;
        for (const auto& device : probe->devices()) {
            if (device->driver().device_of(address) == device->info().ordinal) return Device(device->info().key);
        }
    }
    return std::nullopt;
}

void wait_for_stream(const Device& device, void* stream) { with_streams(device).queue().wait_for_stream(stream); }

Tensor import_native(const Device& device, void* address, DType dtype, const Shape& shape, const Strides& strides,
                     std::function<void()> release) {
    with_streams(device);
    const Tensor tensor = wrap_native(device, {address}, dtype, shape, strides, std::move(release));
    Access::view(tensor).storage->note_imported();
    return tensor;
}

void* export_native(const Tensor& tensor, void* stream) {
    with_streams(tensor.device());
    const auto [buffer, offset] = native_buffer(tensor);
    Access::view(tensor).storage->lend_to(stream);
    return static_cast<std::byte*>(buffer) + offset;
}

}  // namespace muster
