// When Muster subscribes to CUPTI and has it make records.

#include "drivers/cuda_like/graphs/profiler.hpp"

#include <utility>

#include "base/error.hpp"
#include "drivers/cuda_like/libraries/stack.hpp"

namespace muster::cuda_like {
namespace {

constexpr int record_kinds[] = {cupti::kernel_record, cupti::copy_record, cupti::fill_record, cupti::host_record};

std::atomic<Profiler*> the_profiler = nullptr;

std::string refused(const char* call, Result result) {
    if (result == cupti::another_subscriber) return "another profiler, such as Nsight or PyTorch's, is using CUPTI";
    return fmt::format("{} failed with CUPTI status {}", call, result);
}

}  // namespace

void Profiler::install(std::shared_ptr<const Vendor> vendor) {
    std::unique_ptr<Profiler> made(new Profiler(std::move(vendor)));
    Profiler* none = nullptr;
    if (the_profiler.compare_exchange_strong(none, made.get())) trace::add_collector(*made.release());
}

Profiler& Profiler::instance() { return *the_profiler; }

std::string Profiler::subscribe() {
    if (subscriber_ != nullptr) return {};
    if (!vendor_->graphs) return "this driver lacks functions for graphs";
    const Stack::Loaded loaded = vendor_->stack->load("cupti");
    if (!loaded.library) {
        return fmt::format("{} (pip install {})", loaded.failure, wheel("cuda-cupti", vendor_->stack->major()));
    }
    Binder binder(loaded.library);
    cupti::visit_symbols(cupti_, binder);
    if (!binder.missing().empty()) return fmt::format("{} lacks {}", loaded.library.path(), binder.missing());

    cupti::Subscriber subscriber = nullptr;
    if (const Result result = cupti_.subscribe(&subscriber, on_event, this))
        return refused(cupti_.subscribe.name, result);
    subscriber_ = subscriber;
    if (const Result result = enable_callbacks()) {
        unsubscribe();
        return refused(cupti_.enable_callback.name, result);
    }
    return {};
}

void Profiler::unsubscribe() {
    if (subscriber_ == nullptr) return;
    if (!finalize()) cupti_.unsubscribe(subscriber_);
    subscriber_ = nullptr;
}

std::string Profiler::start_recording() {
    if (is_recording_) return {};
    if (std::string refusal = subscribe(); !refusal.empty()) return refusal;
    if (const Result result = cupti_.register_buffers(on_buffer_wanted, on_buffer_filled)) {
        return refused(cupti_.register_buffers.name, result);
    }
    for (const int kind : record_kinds) {
        if (const Result result = cupti_.enable_records(kind); result != 0 && kind != cupti::host_record) {
            for (const int each : record_kinds) cupti_.disable_records(each);
            return refused(cupti_.enable_records.name, result);
        }
    }
    std::uint64_t theirs = 0;
    const std::int64_t before = trace::now();
    cupti_.timestamp(&theirs);
    clock_offset_ = before + (trace::now() - before) / 2 - static_cast<std::int64_t>(theirs);
    is_recording_ = true;
    return {};
}

bool Profiler::can_time() {
    if (is_recording_) return true;
    const std::scoped_lock lock(control_);
    if (!is_window_open_) return false;
    if (refusal_.empty()) refusal_ = start_recording();
    if (!refusal_.empty()) trace::add_note("CUDA kernels are timed by events, one after another: " + refusal_);
    return refusal_.empty();
}

void Profiler::start() noexcept try {
    if (vendor_->is_inherited()) return;
    const std::scoped_lock lock(control_);
    is_window_open_ = true;
    if (subscriber_ == nullptr) return;
    refusal_ = start_recording();
    if (!refusal_.empty()) trace::add_note("other libraries' CUDA graphs are not timed: " + refusal_);
} catch (const std::exception& error) {
    trace::add_note(error.what());
}

void Profiler::flush() noexcept {
    if (vendor_->is_inherited() || !is_recording_) return;
    std::unique_lock lock(contexts_mutex_);
    const auto own = std::exchange(own_contexts_, {});
    const auto foreign = std::exchange(foreign_contexts_, {});
    lock.unlock();

    for (const auto& each : own) {
        if (const auto context = each.lock()) context->clean_up([&] { context->finish(); });
    }
    const Api& api = vendor_->api;
    if (ContextHandle previous = nullptr; !foreign.empty() && api.get_context(&previous) == 0) {
        for (ContextHandle context : foreign) {
            if (api.set_context(context) == 0) api.synchronize_all();
        }
        api.set_context(previous);
    }
    // Unforced, it would hold back every buffer in which some later kernel is still running.
    cupti_.flush(cupti::forced_flush);
}

void Profiler::stop() noexcept {
    if (vendor_->is_inherited()) return;
    const std::scoped_lock lock(control_);
    is_window_open_ = false;
    refusal_.clear();
    if (is_recording_.exchange(false)) {
        for (const int kind : record_kinds) cupti_.disable_records(kind);
        cupti_.flush(cupti::forced_flush);
        ledger_.forget_launches();
    }
    if (!is_armed_) unsubscribe();
}

std::string Profiler::arm() noexcept try {
    const std::string prefix = "other libraries' CUDA graphs are not recorded: ";
    if (vendor_->is_inherited()) return prefix + vendor_->forked().reason;
    const std::scoped_lock lock(control_);
    const std::string refusal = is_window_open_ ? start_recording() : subscribe();
    is_armed_ = refusal.empty();
    return is_armed_ ? "" : prefix + refusal;
} catch (const std::exception& error) {
    return error.what();
}

void Profiler::disarm() noexcept {
    if (vendor_->is_inherited()) return;
    const std::scoped_lock lock(control_);
    is_armed_ = false;
    ledger_.forget_foreign_graphs();
    if (!is_recording_) unsubscribe();
}

}  // namespace muster::cuda_like
