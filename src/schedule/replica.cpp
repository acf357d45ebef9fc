#include "schedule/replica.hpp"

#include "base/cancellation.hpp"
#include "exec/eager.hpp"
#include "muster/error.hpp"
#include "runtime/registry.hpp"
#include "tensor/strided_tensor.hpp"
#include "trace/span.hpp"

namespace muster::schedule {
namespace {

using runtime::QueueRole;

size_t bytes_of(const StridedTensor& tensor) { return op::Type{tensor.dtype, tensor.shape()}.bytes(); }

StridedTensor upload(const StridedTensor& tensor, runtime::Device& device) {
    const StridedTensor source = exec::contiguous(exec::moved_to(tensor, runtime::host_device()));
    const size_t bytes = bytes_of(source);
    trace::Span span("transfer", "upload");
    span.with("device", device.info().key).with("bytes", static_cast<int64_t>(bytes));
    // A block of the compute queue could still be in use by the chunk before this one.
    hal::Queue& queue = device.queue(QueueRole::upload);
    StridedTensor copy{std::make_shared<Storage>(device, bytes, queue), source.dtype,
                       Layout::contiguous(source.shape())};
    if (bytes > 0) queue.upload({source.host_data(), bytes}, copy.address());
    return copy;
}

}  // namespace

bool is_the_host(const runtime::Device& device) { return &device == &runtime::host_device(); }

void download(const StridedTensor& source, std::span<std::byte> destination) {
    if (destination.empty()) return;
    source.storage->before_reading();
    trace::Span span("transfer", "download");
    span.with("device", source.device().info().key).with("bytes", std::ssize(destination));
    source.device().queue(QueueRole::download).download(source.address(), destination);
}

Tensors Replica::run(Tensors inputs, const exec::Bindings& bindings) {
    const bool is_host = is_the_host(device_);
    for (StridedTensor& input : inputs) {
        if (&input.device() != &device_) input = is_host ? exec::moved_to(input, device_) : upload(input, device_);
    }
    return is_host ? executable_.run(std::move(inputs), bindings) : compute(inputs, bindings);
}

Tensors Replica::compute(const Tensors& inputs, const exec::Bindings& bindings) {
    hal::Queue& queue = device_.queue();
    try {
        const auto uploaded = device_.queue(QueueRole::upload).record();
        // Chunks whose kernels took turns would both end late, and each would need an arena.
        auto lock = lock_unless_cancelled(submitting_);
        queue.wait_for(*uploaded);
        Tensors outputs = executable_.run(inputs, bindings);
        const auto computed = queue.record();
        lock.unlock();
        try {
            exec::wait_unless_cancelled(*computed);
        } catch (const Error& error) {
            device_.note_failure(error);
            throw;
        }
        return outputs;
    } catch (...) {
        // Kernels that were submitted may yet read the inputs.
        for (const StridedTensor& input : inputs) input.storage->note_use_on(queue);
        throw;
    }
}

void Replica::prepare(std::span<const op::Type> inputs) {
    Tensors tensors;
    for (const op::Type& type : inputs) tensors.push_back(StridedTensor::empty(device_, type.dtype, type.shape));
    executable_.plan(tensors);
}

}  // namespace muster::schedule
