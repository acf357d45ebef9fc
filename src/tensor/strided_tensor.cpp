#include "tensor/strided_tensor.hpp"
#include "base/error.hpp"
#include "hal/launch.hpp"
#include "muster/error.hpp"
#include "runtime/registry.hpp"
#include "tensor/storage.hpp"
#include "trace/span.hpp"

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

/// Between two accelerators, if their driver can do without the host.
bool copy_directly(const StridedTensor& source, const StridedTensor& destination, size_t bytes) {
    runtime::Device& from = source.device();
    if (&from.driver() != &destination.device().driver()) return false;
    hal::Queue& queue = destination.device().queue();
    queue.wait_for(*from.queue().record());
    if (!queue.copy_from(from.backend(), source.address(), destination.address(), bytes)) return false;
    // Whatever reuses the source's memory comes later on its own queue.
    from.queue().wait_for(*queue.record());
    return true;
}

/// On the download queue if the device can take a snapshot, so that later ops neither wait for the transfer nor change
/// what it reads.
void download_later(const StridedTensor& source, const StridedTensor& result, size_t bytes) {
    runtime::Device& device = source.device();
    StridedTensor from = source;
    hal::Queue* queue = &device.queue();
    try {
        StridedTensor snapshot = StridedTensor::empty(device, source.dtype, source.shape());
        if (queue->copy_from(device.backend(), source.address(), snapshot.address(), bytes)) {
            from = std::move(snapshot);
            queue = &device.queue(runtime::QueueRole::download);
            queue->wait_for(*device.queue().record());
            from.storage->note_use_on(*queue);
        }
    } catch (const Error& error) {
        if (error.code() != ErrorCode::out_of_memory) throw;
    }
    const std::span destination(result.host_data(), bytes);
    queue->start_download(from.address(), destination);
    try {
        result.storage->arrives_with(queue->record());
    } catch (...) {
        // The result is about to be freed. Without an event, only a download that blocks can wait for the first.
        queue->download(from.address(), destination.first(1));
        throw;
    }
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

bool StridedTensor::is_aligned() const {
    if (device().is_host()) return true;
    const auto [buffer, offset] = address();
    return ((device().info().has_addresses ? reinterpret_cast<std::intptr_t>(buffer) : 0) + offset) %
               hal::vector_bytes ==
           0;
}

bool StridedTensor::may_overlap(const StridedTensor& other) const {
    if (&device() != &other.device()) return false;
    if (!device().info().has_addresses && storage->buffer() != other.storage->buffer()) return false;
    const Range mine = address_range(*this);
    const Range theirs = address_range(other);
    return mine.begin < theirs.end && theirs.begin < mine.end;
}

StridedTensor transfer(const StridedTensor& source, runtime::Device& device, bool blocking) {
    const size_t bytes = static_cast<size_t>(source.shape().numel()) * size_of(source.dtype);
    StridedTensor result = StridedTensor::empty(device, source.dtype, source.shape());
    source.storage->before_reading();
    if (bytes == 0) return result;
    trace::Span span("transfer", device.is_host() ? "download" : source.device().is_host() ? "upload" : "copy");
    span.with("from", source.device().info().key)
        .with("to", device.info().key)
        .with("bytes", static_cast<int64_t>(bytes));

    if (device.is_host()) {
        if (blocking) {
            source.device().queue().download(source.address(), {result.host_data(), bytes});
        } else {
            download_later(source, result, bytes);
        }
        return result;
    }
    if (source.device().is_host()) {
        device.queue().upload({source.host_data(), bytes}, result.address());
    } else if (!copy_directly(source, result, bytes)) {
        const StridedTensor staged = transfer(source, runtime::host_device(), true);
        device.queue().upload({staged.host_data(), bytes}, result.address());
    }
    if (blocking) device.queue().record()->wait();
    return result;
}

}  // namespace muster
