#include "tensor/strided_tensor.hpp"
#include "base/error.hpp"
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

void download_later(hal::Queue& queue, hal::Address source, const StridedTensor& result, size_t bytes) {
    const std::span destination(result.host_data(), bytes);
    queue.start_download(source, destination);
    try {
        result.storage->arrives_with(queue.record());
    } catch (...) {
        // The result is about to be freed. Without an event, only a download that blocks can wait for the first.
        queue.download(source, destination.first(1));
        throw;
    }
}

}  // namespace

Storage::~Storage() {
    try {
        if (arrival_) arrival_->wait();
        if (release_ && !device_.is_host()) device_.queue().record()->wait();
    } catch (const Error&) {
        // A device that has failed no longer touches the memory.
    }
    if (release_) release_();
}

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

StridedTensor transfer(const StridedTensor& source, runtime::Device& device, bool blocking) {
    const size_t bytes = static_cast<size_t>(source.shape().numel()) * size_of(source.dtype);
    StridedTensor result = StridedTensor::empty(device, source.dtype, source.shape());
    if (bytes == 0) return result;
    trace::Span span("transfer", device.is_host() ? "download" : source.device().is_host() ? "upload" : "copy");
    span.with("from", source.device().info().key)
        .with("to", device.info().key)
        .with("bytes", static_cast<int64_t>(bytes));

    if (device.is_host()) {
        hal::Queue& queue = source.device().queue();
        if (blocking) {
            queue.download(source.address(), {result.host_data(), bytes});
        } else {
            download_later(queue, source.address(), result, bytes);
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
