#include "drivers/cuda_like/event.hpp"

#include <cmath>
#include <utility>

#include "base/error.hpp"

namespace muster::cuda_like {

Event::Event(std::shared_ptr<Context> context, StreamHandle stream) : context_(std::move(context)) {
    const Api& api = context_->api();
    const Context::Current current(*context_);
    context_->call(api.create_event, &handle_, 0U);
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
    if (is_reached_) return;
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

}  // namespace muster::cuda_like
