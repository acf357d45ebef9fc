#include "tensor/transfer.hpp"

#include "runtime/registry.hpp"
#include "trace/span.hpp"

namespace muster {
namespace {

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
