#include "drivers/opencl/device.hpp"

#include "hal/staging.hpp"

namespace muster::opencl {
namespace {

Memory memory_of(hal::Address address) { return static_cast<Memory>(address.buffer); }

class Event final : public hal::Event {
public:
    Event(const Device& device, EventId id) : device_(device), id_(id, device.cl.ReleaseEvent) {}

    bool is_reached() const override {
        Status state = COMPLETE;
        device_.check(device_.cl.GetEventInfo(id(), EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr),
                      "clGetEventInfo");
        if (state < 0) device_.check_outcome(state, "a queued command");
        return state == COMPLETE;
    }

    void wait() const override {
        const EventId event = id();
        device_.check_outcome(device_.cl.WaitForEvents(1, &event), "clWaitForEvents");
    }

    std::chrono::nanoseconds elapsed_since(const hal::Event& earlier) const override {
        return time() - static_cast<const Event&>(earlier).time();
    }

    const Device& device() const { return device_; }
    EventId id() const { return id_.get(); }

private:
    std::chrono::nanoseconds time() const {
        std::int64_t end = 0;
        device_.check(device_.cl.GetEventProfilingInfo(id(), PROFILING_COMMAND_END, sizeof end, &end, nullptr),
                      "clGetEventProfilingInfo");
        return std::chrono::nanoseconds(end);
    }

    const Device& device_;
    Owned<EventId> id_;
};

class Queue final : public hal::Queue {
public:
    explicit Queue(const Device& device) : device_(device), cl_(device.cl), queue_(device.make_command_queue()) {}

    ~Queue() override { cl_.Finish(queue_.get()); }

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        for (const hal::Command& command : commands) launch(command, slots);
        flush();
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        staging_.upload(source, [&](std::span<const std::byte> piece, size_t offset) {
            device_.check(
                cl_.EnqueueWriteBuffer(queue_.get(), memory_of(destination), false, destination.offset + offset,
                                       piece.size(), piece.data(), 0, nullptr, nullptr),
                "clEnqueueWriteBuffer");
        });
    }

    void download(hal::Address source, std::span<std::byte> destination) override {
        device_.check_outcome(read(source, destination, true), "clEnqueueReadBuffer");
    }

    void start_download(hal::Address source, std::span<std::byte> destination) override {
        device_.check(read(source, destination, false), "clEnqueueReadBuffer");
    }

    bool copy_from(hal::Device& owner, hal::Address source, hal::Address destination, size_t bytes) override {
        if (&owner != &device_) return false;  // contexts share no buffers
        if (bytes == 0) return true;
        device_.check(cl_.EnqueueCopyBuffer(queue_.get(), memory_of(source), memory_of(destination), source.offset,
                                            destination.offset, bytes, 0, nullptr, nullptr),
                      "clEnqueueCopyBuffer");
        return true;
    }

    std::shared_ptr<hal::Event> record() override {
        EventId id = nullptr;
        device_.check(cl_.EnqueueMarkerWithWaitList(queue_.get(), 0, nullptr, &id), "clEnqueueMarkerWithWaitList");
        auto event = std::make_shared<Event>(device_, id);
        flush();  // or whoever polls the event might wait for ever
        return event;
    }

    void wait_for(const hal::Event& event) override {
        const auto* ours = dynamic_cast<const Event*>(&event);
        if (ours == nullptr || &ours->device() != &device_) return event.wait();
        const EventId id = ours->id();
        device_.check(cl_.EnqueueBarrierWithWaitList(queue_.get(), 1, &id, nullptr), "clEnqueueBarrierWithWaitList");
    }

    hal::NativeHandles native() override { return {device_.context(), queue_.get()}; }

    size_t pinned_bytes() override { return staging_.bytes(); }
    void trim() override { staging_.trim(); }

private:
    void flush() { device_.check(cl_.Flush(queue_.get()), "clFlush"); }

    /// OpenCL cannot ask for pinned memory by name, but this is what every vendor gives it for.
    std::shared_ptr<std::byte> pin(size_t bytes) {
        Status status = SUCCESS;
        Owned<Memory> memory(
            cl_.CreateBuffer(device_.context(), MEM_READ_WRITE | MEM_ALLOC_HOST_PTR, bytes, nullptr, &status),
            cl_.ReleaseMemObject);
        if (status != SUCCESS) return nullptr;
        void* mapped = cl_.EnqueueMapBuffer(device_.housekeeping_queue(), memory.get(), true, MAP_WRITE, 0, bytes, 0,
                                            nullptr, nullptr, &status);
        if (status != SUCCESS) return nullptr;
        return {static_cast<std::byte*>(mapped), [this, buffer = memory.release()](std::byte* data) {
                    cl_.EnqueueUnmapMemObject(queue_.get(), buffer, data, 0, nullptr, nullptr);
                    cl_.Finish(queue_.get());
                    cl_.ReleaseMemObject(buffer);
                }};
    }

    Status read(hal::Address source, std::span<std::byte> destination, bool blocking) {
        if (destination.empty()) return SUCCESS;
        return cl_.EnqueueReadBuffer(queue_.get(), memory_of(source), blocking, source.offset, destination.size(),
                                     destination.data(), 0, nullptr, nullptr);
    }

    void launch(const hal::Command& command, std::span<const hal::Address> slots) {
        const auto& launch = static_cast<const hal::Launch&>(*command.kernel);
        const auto& function = static_cast<const Function&>(*launch.function);
        const std::scoped_lock lock(function.arguments);
        Uint position = 0;
        const auto pass = [&](const void* value, size_t bytes) {
            device_.check(cl_.SetKernelArg(function.kernel.get(), position++, bytes, value), "clSetKernelArg");
        };
        for (const hal::Binding& binding : command.bindings) {
            hal::Address address = binding.slot == hal::Binding::absent ? hal::Address{} : slots[binding.slot];
            address.offset += binding.offset;
            pass(&address.buffer, sizeof address.buffer);
            pass(&address.offset, sizeof address.offset);
        }
        pass(launch.parameters.data(), launch.parameters.size());

        const auto group = static_cast<size_t>(launch.group_size);
        const size_t all = static_cast<size_t>(launch.groups) * group;
        device_.check(cl_.EnqueueNDRangeKernel(queue_.get(), function.kernel.get(), 1, nullptr, &all, &group, 0,
                                               nullptr, nullptr),
                      "clEnqueueNDRangeKernel");
    }

    const Device& device_;
    const Api& cl_;
    Owned<CommandQueue> queue_;
    hal::StagingPool staging_{*this, [this](size_t bytes) { return pin(bytes); },
                              [this] { device_.check_outcome(cl_.Finish(queue_.get()), "clFinish"); }};
};

}  // namespace

std::unique_ptr<hal::Queue> make_queue(const Device& device) { return std::make_unique<Queue>(device); }

}  // namespace muster::opencl
