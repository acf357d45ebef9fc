#include "muster/event.hpp"

#include <chrono>
#include <mutex>
#include <utility>

#include "api/access.hpp"
#include "api/call.hpp"
#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"
#include "exec/capture.hpp"
#include "runtime/registry.hpp"
#include "trace/span.hpp"

namespace muster {
namespace {

runtime::Device& chosen(const std::optional<Device>& device) {
    if (device) return Access::state(*device);
    const exec::Capture* capture = exec::Capture::current();
    return capture != nullptr && capture->device() != nullptr ? *capture->device() : runtime::current_device();
}

}  // namespace

void run_callback(std::string label, const std::shared_ptr<const ir::Callback>& callback, runtime::Device& device) {
    const trace::Span span("call", label);
    if (exec::Capture* capture = exec::Capture::current()) capture->add_callback(std::move(label), callback, device);
    const exec::Capture::Pause pause;  // replays run the callback itself, and so whatever it calls
    if (callback->kind == GraphNode::Kind::host_function) device.queue().record()->wait();
    callback->run(device.queue());
}

void call_on_host(HostFunction function, const std::optional<Device>& device) try {
    require(static_cast<bool>(function.call), "the host function is empty");
    const auto callback = std::make_shared<ir::Callback>();
    const auto* plain = function.call.target<void (*)()>();
    callback->handle = function.address != 0 ? function.address
                       : plain != nullptr    ? reinterpret_cast<std::uintptr_t>(*plain)
                                             : reinterpret_cast<std::uintptr_t>(&callback->run);
    callback->name = std::move(function.name);
    callback->run = [call = std::move(function.call)](hal::Queue&) { call(); };
    run_callback(callback->name.empty() ? "host_function" : fmt::format("host_function '{}'", callback->name), callback,
                 chosen(device));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("call_on_host");
}

struct Event::State {
    struct Mark {
        std::shared_ptr<hal::Event> event;
        const runtime::Device* device = nullptr;
    };

    Mark latest() {
        exec::Capture::refuse("look at an event");
        const std::scoped_lock lock(mutex);
        return mark;
    }

    ForkSafeMutex mutex{LockRank::leaf};
    Mark mark;
};

Event::Event() : state_(std::make_shared<State>()) {}

std::uint64_t Event::handle() const { return reinterpret_cast<std::uintptr_t>(state_.get()); }

void Event::record(const std::optional<Device>& device) const try {
    runtime::Device& where = chosen(device);
    const auto callback = std::make_shared<ir::Callback>();
    callback->kind = GraphNode::Kind::event_record;
    callback->handle = handle();
    callback->run = [state = state_, &where](hal::Queue& queue) {
        State::Mark mark{queue.record(), &where};
        const std::scoped_lock lock(state->mutex);
        std::swap(state->mark, mark);  // the old one goes after the lock is released
    };
    run_callback(fmt::format("event_record {:#x}", handle()), callback, where);
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Event::record");
}

bool Event::is_reached() const {
    const State::Mark mark = state_->latest();
    return !mark.event || mark.event->is_reached();
}

void Event::wait() const {
    if (const State::Mark mark = state_->latest(); mark.event) mark.event->wait();
}

double Event::seconds_since(const Event& earlier) const {
    const State::Mark start = earlier.state_->latest();
    const State::Mark end = state_->latest();
    if (!start.event || !end.event) fail(ErrorCode::invalid_state, "both events must have been recorded");
    require(start.device == end.device, "the events were recorded on different devices, {} and {}",
            start.device->info().key, end.device->info().key);
    start.event->wait();
    end.event->wait();
    return std::chrono::duration<double>(end.event->elapsed_since(*start.event)).count();
}

}  // namespace muster
