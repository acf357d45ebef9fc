#include "drivers/cuda_like/context.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"

namespace muster::cuda_like {
namespace {

thread_local int entered = 0;

constexpr const char* lost_advice = "Only a new process can use it again.";

}  // namespace

Context::Context(std::shared_ptr<Vendor> vendor, hal::DeviceInfo device)
    : vendor_(std::move(vendor)), device_(std::move(device)) {
    if (api().retain_context) call(api().retain_context, &handle_, device_.ordinal);
    ++vendor_->open_contexts[device_.ordinal];
}

Context::~Context() {
    --vendor_->open_contexts[device_.ordinal];
    if (handle_ != nullptr && !vendor_->is_inherited()) api().release_context(device_.ordinal);
}

Context::Current::Current(const Context& context) : context_(context) {
    const Api& api = context.api();
    const std::string& key = context.device_.key;
    if (context.vendor_->is_inherited()) {
        const Unusable forked = context.vendor_->forked();
        fail(ErrorCode::device_unavailable, "cannot use {}: {}. {}", key, forked.reason, forked.advice);
    }
    if (const Result cause = context.lost_by_.load(std::memory_order_relaxed)) {
        fail(ErrorCode::device_lost, "{} is lost: {}. {}", key, describe(cause), lost_advice);
    }
    if (context.handle_ != nullptr) {
        context.call(api.get_context, &previous_context_);
        has_switched_ = previous_context_ != context.handle_;
        if (has_switched_) context.call(api.set_context, context.handle_);
    } else {
        context.call(api.get_device, &previous_device_);
        has_switched_ = previous_device_ != context.device_.ordinal;
        if (has_switched_) context.call(api.set_device, context.device_.ordinal);
    }
    // While another library captures a graph in the global mode, allocating or waiting on any thread in the default
    // mode fails, and ruins that capture. Muster's streams are no part of it.
    if (api.exchange_capture_mode) api.exchange_capture_mode(&previous_capture_mode_);
    ++entered;
}

Context::Current::~Current() {
    const Api& api = context_.api();
    --entered;
    if (previous_capture_mode_ != relaxed_capture) api.exchange_capture_mode(&previous_capture_mode_);
    if (!has_switched_) return;
    context_.handle_ != nullptr ? api.set_context(previous_context_) : api.set_device(previous_device_);
}

bool Context::Current::is_active() { return entered > 0; }

void Context::dismiss(Result result, const char* call) const {
    if (is_fatal(result)) throw_for(result, call);
    if (result != 0 && api().take_last_error) api().take_last_error();
}

void Context::throw_for(Result result, const char* call) const {
    if (api().take_last_error) api().take_last_error();
    if (is_fatal(result)) {
        lost_by_.store(result, std::memory_order_relaxed);
        fail(ErrorCode::device_lost, "{} is lost: {}, as {} found. {}", device_.key, describe(result), call,
             lost_advice);
    }
    fail(result == results::out_of_memory ? ErrorCode::out_of_memory : ErrorCode::device_error, "{}: {} failed: {}",
         device_.key, call, describe(result));
}

void Context::clean_up(FunctionRef<void()> work) const noexcept {
    if (vendor_->is_inherited() || lost_by_.load(std::memory_order_relaxed) != 0) return;
    try {
        const Current current(*this);
        work();
    } catch (const std::exception& error) {
        log(LogLevel::debug, error.what());
    }
}

StreamHandle Context::create_stream() {
    const std::scoped_lock lock(mutex_);
    streams_.reserve(streams_.size() + 1);
    StreamHandle stream = nullptr;
    call(api().create_stream, &stream, non_blocking_stream);
    streams_.push_back(stream);
    return stream;
}

void Context::destroy_stream(StreamHandle stream) {
    const std::scoped_lock lock(mutex_);
    std::erase(streams_, stream);
    call(api().destroy_stream, stream);
}

Context::OwnedStream Context::create_private_stream() const {
    StreamHandle stream = nullptr;
    call(api().create_stream, &stream, non_blocking_stream);
    return {stream, api().destroy_stream.pointer};
}

void Context::finish() const {
    const std::scoped_lock lock(mutex_);
    for (StreamHandle stream : streams_) call(api().synchronize_stream, stream);
}

void Context::enable_access_to(const Context& peer) {
    const int other = peer.device_.ordinal;
    const std::scoped_lock lock(mutex_);
    if (std::find(peers_.begin(), peers_.end(), other) != peers_.end()) return;
    peers_.push_back(other);

    // If this fails, or another library has done it already, copies work all the same.
    const Api& api = vendor_->api;
    int can = 0;
    if (!api.can_access_peer || api.can_access_peer(&can, device_.ordinal, other) != 0 || can == 0) return;
    if (api.enable_peer_context) dismiss(api.enable_peer_context(peer.handle_, 0), api.enable_peer_context.name);
    if (api.enable_peer_device) dismiss(api.enable_peer_device(other, 0), api.enable_peer_device.name);
}

}  // namespace muster::cuda_like
