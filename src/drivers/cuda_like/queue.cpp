#include "drivers/cuda_like/queue.hpp"
#include <cmath>
#include <thread>
#include <utility>
#include "base/error.hpp"
#include "drivers/cuda_like/blas.hpp"
#include "drivers/cuda_like/device.hpp"
#include "drivers/cuda_like/function.hpp"
#include "drivers/cuda_like/graphs/instance.hpp"

namespace muster::cuda_like {
namespace {

StreamHandle new_stream(Context& context) {
    const Context::Current current(context);
    return context.create_stream();
}

std::shared_ptr<std::byte> pin(const Context& context, size_t bytes) {
    const auto& allocate = context.api().allocate_pinned;
    void* memory = nullptr;
    const Result result = allocate(&memory, bytes, 0);
    context.dismiss(result, allocate.name);
    if (result != 0) return nullptr;
    return {static_cast<std::byte*>(memory),
            [&context](void* pinned) { context.clean_up([&] { context.call(context.api().free_pinned, pinned); }); }};
}

auto copy_from_device(const Context& context, StreamHandle stream, hal::Address source) {
    return [&context, stream, source](std::span<std::byte> piece, size_t offset) {
        context.call(context.api().copy_to_host, piece.data(), pointer_to(source) + offset, piece.size(), stream);
    };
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

Event::Event(std::shared_ptr<Context> context, StreamHandle stream) : context_(std::move(context)) {
    const Api& api = context_->api();
    const Context::Current current(*context_);
    context_->call(api.create_event, &handle_, blocking_event);
    const Result result = api.record_event(handle_, stream);
    if (result != 0) api.destroy_event(handle_);
    context_->check(result, api.record_event.name);
}

Event::~Event() {
    context_->clean_up([&] { context_->call(context_->api().destroy_event, handle_); });
}

bool Event::is_reached() const {
    if (is_reached_) return true;
    const Context::Current current(*context_);
    const auto& query = context_->api().query_event;
    const Result result = query(handle_);
    if (result == results::not_ready) {
        context_->dismiss(result, query.name);
        return false;
    }
    context_->check(result, query.name);
    is_reached_ = true;
    return true;
}

void Event::wait() const {
    // Waking a thread takes tens of microseconds, which a short run would notice. A long one leaves the core to others.
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
    while (std::chrono::steady_clock::now() < patience) {
        if (is_reached()) return;
        std::this_thread::yield();
    }
    const Context::Current current(*context_);
    context_->call(context_->api().synchronize_event, handle_);
    is_reached_ = true;
}

std::chrono::nanoseconds Event::elapsed_since(const hal::Event& earlier) const {
    const auto* start = dynamic_cast<const Event*>(&earlier);
    require(start != nullptr && start->context_->device().key == context_->device().key,
            "{} cannot tell the time since an event of another device", context_->device().key);
    const Context::Current current(*context_);
    float milliseconds = 0;
    context_->call(context_->api().elapsed_milliseconds, &milliseconds, start->handle_, handle_);
    return std::chrono::nanoseconds(std::llround(1e6 * milliseconds));
}

Queue::Queue(std::shared_ptr<Context> context)
    : context_(std::move(context)),
      stream_(new_stream(*context_)),
      staging_(
          *this, [this](size_t bytes) { return pin(*context_, bytes); },
          [this] { context_->call(context_->api().synchronize_stream, stream_); }) {}

Queue::~Queue() {
    const Api& api = context_->api();
    context_->clean_up([&] { context_->call(api.synchronize_stream, stream_); });
    context_->clean_up([&] { context_->destroy_stream(stream_); });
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
    const auto* gemm = dynamic_cast<const BlasKernel*>(command.kernel.get());
    require(gemm != nullptr && &gemm->context() == context_.get(), "{} cannot run {}, which is another device's kernel",
            context_->device().key, command.name);
    const auto at = [&](int i) {
        const hal::Binding& binding = command.bindings[i];
        return binding.slot == hal::Binding::absent ? nullptr : pointer_to(slots[binding.slot]) + binding.offset;
    };
    gemm->enqueue({at(0), at(1), at(2), at(3), at(4), at(5)}, stream);
}

void Queue::upload(std::span<const std::byte> source, hal::Address destination) {
    const Context::Current current(*context_);
    staging_.upload(source, [&](std::span<const std::byte> piece, size_t offset) {
        context_->call(context_->api().copy_to_device, pointer_to(destination) + offset, piece.data(), piece.size(),
                       stream_);
    });
}

void Queue::download(hal::Address source, std::span<std::byte> destination) {
    const Context::Current current(*context_);
    staging_.download(destination, copy_from_device(*context_, stream_, source));
}

void Queue::start_download(hal::Address source, std::span<std::byte> destination) {
    const auto& launch_on_host = context_->api().launch_on_host;
    if (!launch_on_host) return download(source, destination);
    const Context::Current current(*context_);
    staging_.start_download(
        destination, copy_from_device(*context_, stream_, source),
        [&](void (*function)(void*), void* argument) { context_->call(launch_on_host, stream_, function, argument); });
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

std::unique_ptr<hal::NativeGraph> Queue::instantiate(std::span<const hal::Command> commands,
                                                     std::span<const std::vector<int>> predecessors,
                                                     std::span<const hal::Address> slots) {
    return instantiate_graph(*this, commands, predecessors, slots);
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

void Queue::wait_for_stream(void* stream) {
    const Context::Current current(*context_);
    context_->call(context_->api().stream_wait, stream_, Event(context_, static_cast<StreamHandle>(stream)).handle(),
                   0U);
}

void Queue::hold_back_stream(void* stream) {
    const Context::Current current(*context_);
    context_->call(context_->api().stream_wait, static_cast<StreamHandle>(stream), Event(context_, stream_).handle(),
                   0U);
}

}  // namespace muster::cuda_like
