#include "mocks/cuda_core/streams.hpp"

#include <algorithm>
#include <ctime>

namespace mock {

struct Event {
    struct Mark {
        std::shared_ptr<Stream> stream;
        long ticket = 0;
        Clock::time_point time{};
    };
    std::shared_ptr<Mark> mark;  // of its last recording
    bool spins = true;           // while a thread waits for it
};

namespace {

constexpr int global_mode = 0;
constexpr int relaxed_mode = 2;
thread_local int capture_mode = global_mode;

std::vector<Stream*>& all_streams() {
    static auto* const streams = new std::vector<Stream*>;
    return *streams;
}

void serve_stream(const std::shared_ptr<Stream>& stream) {
    lock();
    for (;;) {
        wait_until([&] { return stream->done < stream->released || stream->is_closed; });
        if (stream->tasks.empty()) break;
        {
            const std::function<void()> task = std::move(stream->tasks.front());
            stream->tasks.pop_front();
            const bool is_lost = stream->card->lost_by != 0;
            unlock();
            if (!is_lost) task();
        }
        lock();
        ++stream->done;
        announce();
    }
    unlock();
}

void release_through(Stream& stream, long ticket) {
    stream.released = std::max(stream.released, ticket);
    announce();
}

void wait_through(Stream& stream, long ticket) {
    release_through(stream, ticket);
    wait_until([&] { return stream.done >= ticket; });
}

void ruin_if(bool is_forbidden, Stream& stream) {
    stream.capture.is_invalidated |= is_forbidden;
    need(!is_forbidden, capture_unsupported);
}

double processor_seconds() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

std::shared_ptr<Stream> new_stream() {
    static std::uint32_t last_id = 6;
    auto stream = std::make_shared<Stream>();
    stream->card = &current();
    stream->id = ++last_id;
    std::thread(serve_stream, stream).detach();
    all_streams().push_back(stream.get());
    return stream;
}

/// Of an event that may be of any card.
std::shared_ptr<Event::Mark> mark_of(Event* event) {
    const int lost_by = object_of(event, "events").card->lost_by;
    need(lost_by == 0, lost_by);
    return event->mark;
}

}  // namespace

Node* Graph::add(Work work, std::vector<Node*> dependencies) {
    for (const Node* each : dependencies)
        need(each->graph == this && std::ranges::count(dependencies, each) == 1, invalid_value);
    return &nodes.emplace_back(
        Node{this, std::uint64_t{id} << 32 | nodes.size(), std::move(work), std::move(dependencies)});
}

Stream& stream_of(Stream* handle) {
    if (reinterpret_cast<std::uintptr_t>(handle) <= 2) {
        static auto* const defaults = new std::map<const Card*, std::shared_ptr<Stream>>;
        std::shared_ptr<Stream>& stream = (*defaults)[&current()];
        if (!stream) stream = new_stream();
        ++counter("default_stream_calls");
        return *stream;
    }
    need(&current() == object_of(handle, "streams").card, invalid_context);
    return *handle;
}

void enqueue_task(Stream& stream, std::function<void()> task) {
    static const bool is_lazy = *setting("MOCK_LAZY") != '\0';
    ruin_if(stream.capture.graph != nullptr, stream);
    stream.tasks.push_back(std::move(task));
    ++stream.queued;
    if (!is_lazy) release_through(stream, stream.queued);
}

void enqueue(Stream& stream, Work work) {
    Stream::Capture& capture = stream.capture;
    if (!capture.graph) return enqueue_task(stream, std::move(work.run));
    need(!capture.is_invalidated, capture_invalidated);
    capture.tails = {capture.graph->add(std::move(work), capture.tails)};
}

void finish(Stream& stream) { wait_through(stream, stream.queued); }

void finish(Card& card) {
    std::vector<std::shared_ptr<Stream>> streams;
    for (Stream* stream : all_streams()) {
        if (stream->card == &card) streams.push_back(stream->shared_from_this());
    }
    for (const auto& stream : streams) finish(*stream);
}

void refuse_if_capturing() {
    if (capture_mode == relaxed_mode) return;
    for (Stream* stream : all_streams()) {
        const Stream::Capture& capture = stream->capture;
        if (!capture.graph || capture.mode == relaxed_mode) continue;
        ruin_if(capture.thread == std::this_thread::get_id() ||
                    (capture.mode == global_mode && capture_mode == global_mode),
                *stream);
    }
}

void spend(Clock::time_point start, double seconds) {
    if (seconds > 0) std::this_thread::sleep_until(start + std::chrono::duration<double>(seconds));
}

Work computation(Card& card, std::string name, std::function<void()> compute, double flops) {
    const auto run = [&card, flops, count_name = "ran:" + name, compute = std::move(compute)] {
        lock();
        ++counter(count_name);
        const auto count = static_cast<double>(++card.launches);
        const double factor = count > card.number("slow_after") ? card.number("slow_by") : 1;
        const double slowdown = card.number("slowdown"), latency = 1e-6 * card.number("launch_us");
        const double rate = 1e9 * card.number("gflops");
        if (card.number("lost_after") > 0 && count > card.number("lost_after")) card.lost_by = illegal_address;
        const bool is_lost = card.lost_by != 0;
        unlock();
        if (is_lost) return;
        const auto start = Clock::now();
        if (rate > 0) return spend(start, factor * (latency + flops / rate));
        // Processor time, unlike the clock's, hardly depends on what else the machine is doing.
        const double before = processor_seconds();
        compute();
        spend(start, factor * (latency + slowdown * (processor_seconds() - before)));
    };
    return {Work::kernel, run, std::move(name)};
}

void create_stream(Stream** handle, unsigned flags) {
    need(flags <= 1, invalid_value);
    const std::shared_ptr<Stream> stream = new_stream();
    counter("blocking_streams") += flags == 0;
    // However the object goes, by a call or with a lost context, the stream is closed.
    const auto close = [stream](Stream*) {
        std::erase(all_streams(), stream.get());
        stream->is_closed = true;
        release_through(*stream, stream->queued);
    };
    objects()[stream.get()] = {"streams", stream->card, std::shared_ptr<Stream>(stream.get(), close)};
    *handle = stream.get();
}

void destroy_stream(Stream* stream) { objects().erase(&stream_of(stream)); }

void synchronize_stream(Stream* handle) {
    Stream& stream = stream_of(handle);
    ruin_if(stream.capture.graph != nullptr, stream);
    refuse_if_capturing();
    finish(stream);
    current();
}

void synchronize_all() {
    refuse_if_capturing();
    finish(current());
    current();
}

void stream_wait(Stream* stream, Event* event, unsigned flags) {
    need(flags == 0, invalid_value);
    const auto mark = mark_of(event);
    enqueue_task(stream_of(stream), [mark] {
        lock();
        if (mark) wait_through(*mark->stream, mark->ticket);
        unlock();
    });
}

void launch_on_host(Stream* stream, void (*function)(void*), void* argument) {
    ++counter("host_functions:" + std::to_string(reinterpret_cast<std::uintptr_t>(stream)));
    enqueue(
        stream_of(stream),
        {.type = Work::host, .run = [=] { function(argument); }, .host_function = function, .host_argument = argument});
}

void exchange_capture_mode(int* mode) { std::swap(*mode, capture_mode); }

void create_event(Event** event, unsigned flags) {
    *event = adopt("events", &current(), std::make_shared<Event>(Event{nullptr, (flags & 1) == 0}));
}

void destroy_event(Event* event) {
    mark_of(event);
    objects().erase(event);
}

void record_event(Event* event, Stream* handle) {
    Stream& stream = stream_of(handle);
    need(object_of(event, "events").card == stream.card, invalid_handle);
    const auto mark = std::make_shared<Event::Mark>(Event::Mark{stream.shared_from_this(), stream.queued + 1});
    enqueue_task(stream, [mark] { mark->time = Clock::now(); });
    event->mark = mark;
}

void query_event(Event* event) {
    const auto mark = mark_of(event);
    refuse_if_capturing();
    if (!mark) return;
    release_through(*mark->stream, mark->ticket);
    need(mark->stream->done >= mark->ticket, not_ready);
}

void synchronize_event(Event* event) {
    const auto mark = mark_of(event);
    refuse_if_capturing();
    counter("spinning_waits") += event->spins;
    if (mark) wait_through(*mark->stream, mark->ticket);
    mark_of(event);
}

void elapsed_milliseconds(float* milliseconds, Event* start, Event* end) {
    const auto first = mark_of(start), last = mark_of(end);
    need(first && last && first->stream->card == last->stream->card, invalid_handle);
    need(first->stream->done >= first->ticket && last->stream->done >= last->ticket, not_ready);
    *milliseconds = std::chrono::duration<float, std::milli>(last->time - first->time).count();
}

}  // namespace mock
