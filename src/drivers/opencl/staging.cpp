#include "drivers/opencl/staging.hpp"

#include <algorithm>
#include <utility>

namespace muster::opencl {

Staging::~Staging() {
    const Api& cl = device_.cl;
    for (const Buffer& buffer : ring_) {
        if (buffer.last_write != nullptr) cl.ReleaseEvent(buffer.last_write);
        if (buffer.memory == nullptr) continue;
        cl.EnqueueUnmapMemObject(queue_, buffer.memory, buffer.mapped, 0, nullptr, nullptr);
        cl.Finish(queue_);
        cl.ReleaseMemObject(buffer.memory);
    }
}

void Staging::advance() {
    const Api& cl = device_.cl;
    const size_t next = (current_ + 1) % ring_.size();
    Buffer& buffer = ring_[next];
    if (buffer.last_write != nullptr) device_.check_outcome(cl.WaitForEvents(1, &buffer.last_write), "clWaitForEvents");
    if (buffer.memory == nullptr) {
        // OpenCL cannot ask for pinned memory by name, but this is what every vendor gives it for.
        Status status = SUCCESS;
        Owned<Memory> memory(
            cl.CreateBuffer(device_.context(), MEM_READ_WRITE | MEM_ALLOC_HOST_PTR, buffer_bytes, nullptr, &status),
            cl.ReleaseMemObject);
        device_.check(status, "clCreateBuffer");
        void* mapped = cl.EnqueueMapBuffer(device_.housekeeping_queue(), memory.get(), true, MAP_WRITE, 0, buffer_bytes,
                                           0, nullptr, nullptr, &status);
        device_.check(status, "clEnqueueMapBuffer");
        buffer = {memory.release(), static_cast<std::byte*>(mapped)};
    }
    current_ = next;
    used_ = 0;
}

void Staging::upload(std::span<const std::byte> source, hal::Address destination) {
    const Api& cl = device_.cl;
    const std::scoped_lock lock(mutex_);
    while (!source.empty()) {
        if (used_ >= buffer_bytes) advance();
        Buffer& buffer = ring_[current_];
        const size_t bytes = std::min(source.size(), buffer_bytes - used_);
        std::copy_n(source.data(), bytes, buffer.mapped + used_);

        EventId written = nullptr;
        device_.check(cl.EnqueueWriteBuffer(queue_, static_cast<Memory>(destination.buffer), false, destination.offset,
                                            bytes, buffer.mapped + used_, 0, nullptr, &written),
                      "clEnqueueWriteBuffer");
        if (const EventId earlier = std::exchange(buffer.last_write, written)) cl.ReleaseEvent(earlier);
        used_ += round_up(bytes, 64);
        device_.check(cl.Flush(queue_), "clFlush");
        source = source.subspan(bytes);
        destination.offset += static_cast<int64_t>(bytes);
    }
}

}  // namespace muster::opencl
