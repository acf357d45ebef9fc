#include "drivers/cuda_like/queue.hpp"

#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/blas.hpp"
#include "drivers/cuda_like/device.hpp"
#include "drivers/cuda_like/event.hpp"
#include "drivers/cuda_like/function.hpp"
#include "drivers/cuda_like/graphs/baked_graph.hpp"

namespace muster::cuda_like {
namespace {

StreamHandle new_stream(Context& context) {
    const Context::Current current(context);
    return context.create_stream();
}

void launch_on(StreamHandle stream, const Context& context, const hal::Launch& launch, Arguments& arguments) {
    size_t bytes = arguments.bytes();
    void* extra[] = {reinterpret_cast<void*>(hip_buffer_pointer), arguments.block(),
                     reinterpret_cast<void*>(hip_buffer_size), &bytes, reinterpret_cast<void*>(hip_end)};
    const bool is_hip = context.handle() == nullptr;
    context.call(context.api().launch, Function::handle_for(launch, context), static_cast<unsigned>(launch.groups), 1U,
                 1U, static_cast<unsigned>(launch.group_size), 1U, 1U, 0U, stream, is_hip ? nullptr : arguments.each(),
                 is_hip ? extra : nullptr);
}

}  // namespace

Queue::Queue(std::shared_ptr<Context> context)
    : context_(std::move(context)), stream_(new_stream(*context_)), staging_(context_, stream_) {}

Queue::~Queue() {
    const Api& api = context_->api();
    context_->clean_up([&] { context_->call(api.synchronize_stream, stream_); });
    context_->clean_up([&] { context_->destroy_stream(stream_); });
    if (workspace_ != nullptr) context_->clean_up([&] { context_->call(api.free, workspace_); });
}

void Queue::submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) {
    const Context::Current current(*context_);
    Arguments arguments;
    for (const hal::Command& command : commands) enqueue(command, slots, stream_, arguments);
}

void Queue::enqueue(const hal::Command& command, std::span<const hal::Address> slots, StreamHandle stream,
                    Arguments& arguments) {
    if (const auto* launch = dynamic_cast<const hal::Launch*>(command.kernel.get())) {
        arguments.set(command, *launch, slots);
        return launch_on(stream, *context_, *launch, arguments);
    }
    const auto* product = dynamic_cast<const Product*>(command.kernel.get());
    require(product != nullptr && &product->blas->context() == context_.get(),
            "{} cannot run {}, which is another device's kernel", context_->device().key, command.name);
    const auto matrix = [&](int i) { return pointer_to(slots[command.bindings[i].slot]) + command.bindings[i].offset; };
    product->blas->multiply(product->shape, matrix(0), matrix(1), matrix(2), stream, workspace());
}

void* Queue::workspace() {
    const std::scoped_lock lock(mutex_);
    if (workspace_ != nullptr) return workspace_;
    const auto& allocate = context_->api().allocate;
    void* memory = nullptr;
    const Result result = allocate(&memory, Blas::workspace_bytes(context_->device()));
    context_->dismiss(result, allocate.name);
    return workspace_ = result == 0 ? memory : nullptr;
}

void Queue::upload(std::span<const std::byte> source, hal::Address destination) {
    const Context::Current current(*context_);
    staging_.upload(source, pointer_to(destination));
}

void Queue::download(hal::Address source, std::span<std::byte> destination) {
    const Context::Current current(*context_);
    staging_.download(pointer_to(source), destination);
}

void Queue::start_download(hal::Address source, std::span<std::byte> destination) {
    const Context::Current current(*context_);
    staging_.start_download(pointer_to(source), destination);
}

bool Queue::copy_from(hal::Device& owner, hal::Address source, hal::Address destination, size_t bytes) {
    const auto* device = dynamic_cast<const Device*>(&owner);
    if (device == nullptr || &device->context().vendor() != &context_->vendor()) return false;
    const Api& api = context_->api();
    const Context& peer = device->context();
    const int here = context_->device().ordinal, there = peer.device().ordinal;
    if (here != there && !api.copy_between_contexts && !api.copy_between_devices) return false;
    if (bytes == 0) return true;

    const Context::Current current(*context_);
    void* to = pointer_to(destination);
    const void* from = pointer_to(source);
    if (here == there) {
        context_->call(api.copy_on_device, to, from, bytes, stream_);
        return true;
    }
    // Between cards with no direct link the driver stages the copy itself, without holding up this thread.
    context_->enable_access_to(peer);
    if (api.copy_between_contexts) {
        context_->call(api.copy_between_contexts, to, context_->handle(), from, peer.handle(), bytes, stream_);
    } else {
        context_->call(api.copy_between_devices, to, here, from, there, bytes, stream_);
    }
    return true;
}

std::unique_ptr<hal::NativeGraph> Queue::bake(std::span<const hal::Command> commands,
                                              std::span<const std::vector<int>> predecessors,
                                              std::span<const hal::Address> slots) {
    return bake_graph(*this, commands, predecessors, slots);
}

std::shared_ptr<hal::Event> Queue::record() { return std::make_shared<Event>(context_, stream_); }

void Queue::wait_for(const hal::Event& event) {
    const auto* own = dynamic_cast<const Event*>(&event);
    if (own == nullptr || &own->context().vendor() != &context_->vendor()) return event.wait();
    // Asking first also finds that the event's device is lost, without blaming this one.
    if (own->is_reached()) return;
    const Context::Current current(*context_);
    context_->call(context_->api().stream_wait, stream_, own->handle(), 0U);
}

}  // namespace muster::cuda_like
