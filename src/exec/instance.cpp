#include "exec/instance.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "exec/timed_launch.hpp"
#include "trace/recorder.hpp"
#include "trace/span.hpp"

namespace muster::exec {
namespace {

using plan::CommandGroup;

const ir::Callback* callback_at(const Program& program, int64_t command) {
    return dynamic_cast<const ir::Callback*>(program.commands[command].kernel.get());
}

GraphRecord record_of(const Program& program, std::span<const CommandGroup> groups) {
    GraphRecord record{trace::new_graph_id()};
    record.nodes.reserve(groups.size());
    const auto id_of = [&](size_t position) { return node_id(record.id, static_cast<std::uint32_t>(position)); };
    for (const CommandGroup& group : groups) {
        GraphNode node{.id = id_of(record.nodes.size()), .name = title_of(program, group.commands.begin)};
        for (const int other : group.predecessors) node.predecessors.push_back(id_of(other));
        for (const int other : group.reuses_memory_of) node.reuses_memory_of.push_back(id_of(other));
        if (const ir::Callback* callback = callback_at(program, group.commands.begin)) {
            node.kind = callback->kind;
            node.name = callback->name;
            (callback->kind == GraphNode::Kind::event_record ? node.event : node.function) = callback->handle;
        }
        record.nodes.push_back(std::move(node));
    }
    return record;
}

std::span<const hal::Command> commands_in(const Program& program, Range range) {
    return std::span(program.commands).subspan(range.begin, range.size());
}

/// Native graphs bypass the queue, which is what tells a device of its other failures.
template <class Work>
auto noting_failure(runtime::Device& device, const Work& work) {
    try {
        return work();
    } catch (const Error& error) {
        device.note_failure(error);
        throw;
    }
}

}  // namespace

Instance::Instance(const Program& program)
    : program_(program), groups_(plan::find_dependencies(program.commands, program.barriers)) {
    for (const CommandGroup& group : groups_) {
        const ir::Callback* callback = callback_at(program, group.commands.begin);
        if (callback != nullptr || stretches_.empty() || stretches_.back().callback != nullptr) {
            stretches_.push_back({group.commands, callback});
        }
        stretches_.back().commands.end = group.commands.end;
    }
    record_ = trace::publish(record_of(program, groups_));
    if (!record_) throw std::bad_alloc();  // it is well formed by construction
}

Instance::~Instance() { trace::retract(record_->id); }

void Instance::launch(hal::Queue& queue, std::span<const hal::Address> slots) {
    const bool is_traced = trace::is_on() && !stretches_.empty();
    const bool is_native = prepare_native(queue, slots, is_traced);
    std::optional<TimedLaunch> timed;
    if (is_traced) timed.emplace(*program_.device, queue, "replay", legend());

    for (const Stretch& stretch : stretches_) {
        const auto first = static_cast<std::uint32_t>(stretch.commands.begin);
        hal::NativeGraph* native = is_native ? stretch.native.get() : nullptr;
        if (stretch.callback != nullptr) {
            if (stretch.callback->kind == GraphNode::Kind::host_function) wait_unless_cancelled(*queue.record());
            timed ? timed->run(*stretch.callback, first) : stretch.callback->run(queue);
            continue;
        }
        const auto launch_natively = [&] {
            if (timed) return native->launch_timed(slots, {timed->correlation(), first});
            native->launch(slots);
            return true;
        };
        if (native != nullptr && noting_failure(*program_.device, launch_natively)) continue;
        const std::span commands = commands_in(program_, stretch.commands);
        timed ? timed->submit(commands, first, slots) : queue.submit(commands, slots);
    }
}

// Instantiating costs many launches' worth, and many plans run only once. A trace should show what later replays will
// do.
bool Instance::prepare_native(hal::Queue& queue, std::span<const hal::Address> slots, bool is_traced) {
    if (program_.device->is_host() || &queue != &program_.device->queue()) return false;
    hal::NativeGraphs* graphs = queue.native_graphs();
    if (graphs == nullptr) return false;
    if (is_instantiated_) return true;
    if (!was_launched_.exchange(true) && !is_traced) return false;

    const std::scoped_lock lock(preparing_);
    if (is_instantiated_) return true;
    const trace::Span span("plan", "instantiate");
    for (Stretch& stretch : stretches_) {
        if (stretch.callback != nullptr) continue;
        stretch.native = noting_failure(*program_.device, [&] {
            return graphs->instantiate(commands_in(program_, stretch.commands),
                                       plan::command_predecessors(groups_, stretch.commands), slots);
        });
    }
    is_instantiated_ = true;
    return true;
}

std::shared_ptr<const trace::Legend> Instance::legend() {
    const std::scoped_lock lock(preparing_);
    if (!legend_) {
        trace::Legend made{record_};
        for (const CommandGroup& group : groups_) made.labels.push_back(label_of(program_, group.commands));
        legend_ = std::make_shared<const trace::Legend>(std::move(made));
    }
    return legend_;
}

}  // namespace muster::exec
