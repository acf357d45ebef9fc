#include "exec/timed_launch.hpp"
#include <algorithm>
#include <deque>
#include <exception>
#include <map>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>
#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"
#include "parallel/compute_pool.hpp"
#include "sys/threads.hpp"

namespace muster::exec {
namespace {

/// Turns devices' events into spans on the host's clock.
class EventTimer final : public trace::Collector {
public:
    /// An event whose time on the host's clock is known.
    struct Anchor {
        std::shared_ptr<hal::Event> event;
        int64_t time = 0;
    };

    /// Consecutive commands, with an event before and after each.
    struct Stretch {
        trace::DeviceSpan first;
        Anchor anchor;
        std::vector<std::shared_ptr<hal::Event>> events;
    };

    /// Never destroyed, because threads may trace until the process ends.
    static EventTimer& instance() {
        static EventTimer* const timer = [] {
            auto* made = new EventTimer;
            trace::add_collector(*made);
            return made;
        }();
        return *timer;
    }

    /// The first call for a device in a window waits for the queue.
    Anchor anchor_of(const runtime::Device& device, hal::Queue& queue) {
        {
            const std::scoped_lock lock(mutex_);
            if (const auto found = anchors_.find(&device); found != anchors_.end()) return found->second;
        }
        Anchor anchor{queue.record()};
        anchor.event->wait();
        anchor.time = trace::now();
        const std::scoped_lock lock(mutex_);
        return anchors_.try_emplace(&device, std::move(anchor)).first->second;
    }

    /// A device's compute queue is its stream 0, and other queues are numbered as they are met.
    int64_t stream_of(runtime::Device& device, const hal::Queue& queue) {
        if (&queue == &device.queue()) return 0;
        const std::scoped_lock lock(mutex_);
        return streams_.try_emplace(&queue, std::ssize(streams_) + 1).first->second;
    }

    void add(Stretch stretch) {
        constexpr size_t most_pending = 4096;
        const std::scoped_lock lock(mutex_);
        pending_.push_back(std::move(stretch));
        report(most_pending);
    }

    void flush() noexcept override {
        const std::scoped_lock lock(mutex_);
        report(0);
    }

    void stop() noexcept override {
        const std::scoped_lock lock(mutex_);
        anchors_.clear();
        streams_.clear();
    }

private:
    /// Reports the stretches that have ended, and waits for others until only so many are left.
    void report(size_t most_left) noexcept {
        for (; !pending_.empty(); pending_.pop_front()) {
            const auto& [first, anchor, events] = pending_.front();
            try {
                if (pending_.size() <= most_left && !events.back()->is_reached()) return;
                events.back()->wait();
                // Durations come from neighbouring events, because some drivers lose digits over long stretches.
                trace::DeviceSpan span = first;
                span.end = anchor.time + events.front()->elapsed_since(*anchor.event).count();
                for (size_t i = 1; i < events.size(); ++i, ++span.node) {
                    span.begin = span.end;
                    span.end += events[i]->elapsed_since(*events[i - 1]).count();
                    trace::add_device_span(span);
                }
            } catch (const std::exception&) {
                trace::add_dropped(events.size() - 1);  // whoever uses the device next hears what is wrong with it
            }
        }
    }

    ForkSafeMutex mutex_{LockRank::cache};
    std::map<const runtime::Device*, Anchor> anchors_;
    std::map<const hal::Queue*, int64_t> streams_;
    std::deque<Stretch> pending_;
};

/// A long fusion would make an unreadable name. The label lists all its nodes anyway.
constexpr size_t most_in_a_title = 4;

std::string text_of(const op::Type& type) { return fmt::format("{}{}", type.dtype, type.shape); }

// An origin is "Conv 'stem'" in a model, and "conv2d #3" in a captured function.
std::string_view op_in(std::string_view origin) { return origin.substr(0, origin.find(' ')); }

std::string_view name_in(std::string_view origin) {
    const size_t start = origin.find(" '");
    if (start == std::string_view::npos || !origin.ends_with('\'')) return origin;
    return origin.substr(start + 2, origin.size() - start - 3);
}

}  // namespace

TimedLaunch::TimedLaunch(runtime::Device& device, hal::Queue& queue, std::string name,
                         std::shared_ptr<const trace::Legend> legend)
    : device_(device),
      queue_(queue),
      call_{.category = "launch",
            .name = std::move(name),
            .begin = trace::now(),
            .correlation = trace::new_correlation(),
            .legend = std::move(legend)} {}

TimedLaunch::~TimedLaunch() { trace::add_host_span(std::move(call_)); }

trace::DeviceSpan TimedLaunch::span_of(int64_t number) const {
    return {.device = device_.info().key,
            .stream = device_.is_host() ? this_thread_id() : EventTimer::instance().stream_of(device_, queue_),
            .correlation = call_.correlation,
            .node = static_cast<std::uint64_t>(number)};
}

void TimedLaunch::submit(std::span<const hal::Command> commands, int64_t first_number,
                         std::span<const hal::Address> slots) {
    if (device_.is_host()) {
        // Held throughout, so that other callers are not given this one's helpers between commands.
        const parallel::ComputePool::Caller caller(parallel::compute_pool());
        trace::DeviceSpan span = span_of(first_number);
        for (const hal::Command& command : commands) {
            span.begin = trace::now();
            queue_.submit({&command, 1}, slots);
            span.end = trace::now();
            trace::add_device_span(span);
            ++span.node;
        }
        return;
    }
    EventTimer& timer = EventTimer::instance();
    EventTimer::Stretch stretch{span_of(first_number), timer.anchor_of(device_, queue_), {queue_.record()}};
    for (const hal::Command& command : commands) {
        queue_.submit({&command, 1}, slots);
        stretch.events.push_back(queue_.record());
    }
    timer.add(std::move(stretch));
}

void TimedLaunch::run(const ir::Callback& callback, int64_t number) {
    trace::DeviceSpan span = span_of(number);
    // An event does not hold up the host, so its span is where the device reaches it.
    if (callback.kind == GraphNode::Kind::event_record && !device_.is_host()) {
        EventTimer& timer = EventTimer::instance();
        EventTimer::Stretch stretch{std::move(span), timer.anchor_of(device_, queue_), {queue_.record()}};
        callback.run(queue_);
        stretch.events.push_back(queue_.record());
        return timer.add(std::move(stretch));
    }
    span.begin = trace::now();
    callback.run(queue_);
    span.end = trace::now();
    trace::add_device_span(std::move(span));
}

std::string title_of(const Program& program, int64_t command) {
    const std::vector<std::string>& origins = program.commands[command].origins;
    if (origins.empty()) return std::string(program.name.empty() ? program.commands[command].name : program.name);
    const size_t shown = origins.size() <= most_in_a_title ? origins.size() : most_in_a_title - 1;
    std::string title = origins.front();
    for (size_t i = 1; i < shown; ++i) title.append(" + ").append(origins[i]);
    return shown < origins.size() ? fmt::format("{} + {} more", title, origins.size() - shown) : title;
}

trace::Label label_of(const Program& program, Range commands) {
    trace::Label label{.name = title_of(program, commands.begin),
                       .first_command = static_cast<std::uint32_t>(commands.begin)};
    std::vector<std::string_view> ops;
    for (const std::string& origin : program.commands[commands.begin].origins) {
        label.origins.emplace_back(name_in(origin));
        if (std::ranges::find(ops, op_in(origin)) != ops.end()) continue;
        label.op.append(ops.empty() ? "" : "+").append(op_in(origin));
        ops.push_back(op_in(origin));
    }
    if (ops.empty()) label.op = label.name;
    for (int64_t i = commands.begin; i < commands.end; ++i) {
        label.kernels.push_back(program.commands[i].name);
        label.flops += program.commands[i].flops;
    }
    if (program.commands[commands.begin].bindings.empty()) return label;  // a callback has no tensors

    for (const op::Type& input : program.signatures[commands.begin]->inputs) label.inputs.push_back(text_of(input));
    label.output = text_of(program.signatures[commands.end - 1]->output);
    return label;
}

}  // namespace muster::exec
