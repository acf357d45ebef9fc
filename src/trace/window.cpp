#include "trace/window.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <new>

#include "base/fork_safe_mutex.hpp"
#include "sys/threads.hpp"
#include "trace/recorder.hpp"
#include "trace/span.hpp"

namespace muster::trace {
namespace {

constexpr size_t most_notes = 64;

std::atomic<std::uint64_t> next_correlation = first_own_correlation;

struct Tracer {
    ForkSafeMutex control{LockRank::compiling};  // guards the next three
    std::vector<Collector*> collectors;
    bool is_armed = false;
    std::vector<std::string> refusals;  // of arming

    ForkSafeMutex adding{LockRank::leaf};
    std::vector<Recording*> open;  // changed under both
};

/// Never destroyed, because threads may trace until the process ends.
Tracer& tracer() {
    static auto* const instance = new Tracer;
    return *instance;
}

template <class Add>
void add_to_each(const Add& add) noexcept {
    const std::scoped_lock lock(tracer().adding);
    for (Recording* recording : tracer().open) {
        try {
            add(*recording);
        } catch (const std::bad_alloc&) {
            ++recording->dropped;
        }
    }
}

/// Whether there is room for one more span or sample. If not, it is counted as dropped.
bool admit(Recording& recording) {
    if (recording.size() < recording.capacity) return true;
    ++recording.dropped;
    return false;
}

/// What began before a window is no part of it.
template <class Add>
void add_event(std::int64_t begin, const Add& add) noexcept {
    add_to_each([&](Recording& recording) {
        if (begin >= recording.begin && admit(recording)) add(recording);
    });
}

void try_arming(Collector& collector) {
    if (std::string refusal = collector.arm(); !refusal.empty()) tracer().refusals.push_back(std::move(refusal));
}

}  // namespace

std::atomic<int> detail::open_windows = 0;

std::int64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::uint64_t new_correlation() { return next_correlation++; }

void add_host_span(HostSpan span) noexcept {
    span.end = now();
    span.thread = this_thread_id();
    add_event(span.begin, [&](Recording& recording) {
        if (!recording.thread_names.contains(span.thread)) recording.thread_names[span.thread] = this_thread_name();
        recording.host_spans.push_back(span);
    });
}

void add_device_span(DeviceSpan span) noexcept {
    if (span.correlation < first_own_correlation) {
        const auto graph = find_graph(graph_of(span.node));
        return add_event(span.begin, [&](Recording& recording) { recording.device_spans.push_back({span, graph}); });
    }
    // A device's clock may be a little off, so Muster's own spans go where their launch does.
    add_to_each([&](Recording& recording) {
        if (span.correlation >= recording.first_correlation && admit(recording))
            recording.device_spans.push_back({span});
    });
}

void add_foreign_launch(std::string_view name, std::int64_t thread, std::int64_t begin, std::int64_t end,
                        std::uint64_t correlation) noexcept {
    add_event(begin, [&](Recording& recording) {
        recording.host_spans.push_back({"launch", std::string(name), thread, begin, end, {}, correlation});
    });
}

void detail::add_sample(const char* counter, std::string_view device, std::int64_t value) noexcept {
    const std::int64_t time = now();
    add_event(time,
              [&](Recording& recording) { recording.samples.push_back({counter, std::string(device), time, value}); });
}

void add_dropped(std::uint64_t count) noexcept {
    add_to_each([&](Recording& recording) { recording.dropped += count; });
}

void add_note(std::string_view text) noexcept {
    add_to_each([&](Recording& recording) {
        std::vector<std::string>& notes = recording.notes;
        if (notes.size() < most_notes && std::ranges::find(notes, text) == notes.end()) notes.emplace_back(text);
    });
}

void add_collector(Collector& collector) {
    const std::scoped_lock lock(tracer().control);
    tracer().collectors.push_back(&collector);
    if (tracer().is_armed) try_arming(collector);
    if (!tracer().open.empty()) collector.start();
}

void remove_collector(Collector& collector) noexcept {
    const std::scoped_lock lock(tracer().control);
    std::erase(tracer().collectors, &collector);
}

Window::Window(size_t capacity)
    : recording_{.capacity = capacity, .begin = now(), .first_correlation = next_correlation} {
    const std::scoped_lock lock(tracer().control);
    {
        const std::scoped_lock adding(tracer().adding);
        tracer().open.push_back(&recording_);
    }
    is_open_ = true;
    for (const std::string& refusal : tracer().refusals) add_note(refusal);
    if (tracer().open.size() == 1) {
        for (Collector* collector : tracer().collectors) collector->start();
    }
    ++detail::open_windows;
}

const Recording& Window::close() noexcept {
    const std::scoped_lock lock(tracer().control);
    if (!is_open_) return recording_;
    is_open_ = false;
    --detail::open_windows;
    for (Collector* collector : tracer().collectors) collector->flush();
    {
        const std::scoped_lock adding(tracer().adding);
        std::erase(tracer().open, &recording_);
    }
    if (tracer().open.empty()) {
        for (Collector* collector : tracer().collectors) collector->stop();
    }
    return recording_;
}

std::vector<std::string> arm() {
    const std::scoped_lock lock(tracer().control);
    if (!tracer().is_armed) {
        tracer().is_armed = true;
        accept_foreign_graphs(true);
        for (Collector* collector : tracer().collectors) try_arming(*collector);
    }
    return tracer().refusals;
}

void disarm() {
    const std::scoped_lock lock(tracer().control);
    if (!tracer().is_armed) return;
    tracer().is_armed = false;
    tracer().refusals.clear();
    for (Collector* collector : tracer().collectors) collector->disarm();
    accept_foreign_graphs(false);
}

bool is_armed() {
    const std::scoped_lock lock(tracer().control);
    return tracer().is_armed;
}

}  // namespace muster::trace
