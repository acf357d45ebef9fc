#include "drivers/cuda_like/graphs/ledger.hpp"

#include <utility>

#include "sys/shared_library.hpp"
#include "trace/collector.hpp"

namespace muster::cuda_like {
namespace {

/// What all kinds of record say.
struct Activity {
    trace::DeviceSpan span;
    std::uint32_t device = 0;
    std::uint32_t graph = 0;
    const char* name = nullptr;
};

template <class Record>
Activity activity_of(const Record& record, GraphNode::Kind kind, const char* name) {
    return {{.stream = record.stream,
             .begin = static_cast<std::int64_t>(record.start),
             .end = static_cast<std::int64_t>(record.end),
             .correlation = record.correlation,
             .node = record.node,
             .kind = kind},
            record.device,
            record.graph,
            name};
}

std::optional<Activity> activity_of(const cupti::Record& record) {
    if (record.kind == cupti::kernel_record) {
        const auto& kernel = reinterpret_cast<const cupti::KernelRecord&>(record);
        return activity_of(kernel, GraphNode::Kind::kernel, kernel.name);
    }
    if (record.kind == cupti::host_record) {
        return activity_of(reinterpret_cast<const cupti::HostRecord&>(record), GraphNode::Kind::host_function, nullptr);
    }
    if (record.kind != cupti::copy_record && record.kind != cupti::fill_record) return std::nullopt;
    const auto& memory = reinterpret_cast<const cupti::MemoryRecord&>(record);
    return record.kind == cupti::copy_record ? activity_of(memory, GraphNode::Kind::copy, "copy")
                                             : activity_of(memory, GraphNode::Kind::fill, "fill");
}

}  // namespace

void Ledger::add_launch(std::uint32_t correlation, const TimedLaunch& launch) {
    const std::scoped_lock lock(mutex_);
    launches_.insert_or_assign(correlation, Outstanding{launch, launch.commands->nodes});
}

void Ledger::add_foreign_graph(ExecutableHandle executable, std::uint32_t id, NodeNumbers nodes) {
    const std::scoped_lock lock(mutex_);
    foreign_nodes_[id] = std::move(nodes);
    foreign_ids_[executable] = id;
}

std::optional<std::uint32_t> Ledger::remove_graph(ExecutableHandle executable, bool expects_records) {
    const std::scoped_lock lock(mutex_);
    const auto entry = foreign_ids_.extract(executable);
    if (!entry) return std::nullopt;
    if (expects_records) {
        destroyed_.push_back(entry.mapped());
    } else {
        foreign_nodes_.erase(entry.mapped());
    }
    return entry.mapped();
}

bool Ledger::is_foreign(ExecutableHandle executable) {
    const std::scoped_lock lock(mutex_);
    return foreign_ids_.contains(executable);
}

void Ledger::report(const cupti::Record& record, std::int64_t clock_offset) {
    std::optional<Activity> activity = activity_of(record);
    if (!activity || activity->span.node == 0) return;
    trace::DeviceSpan& span = activity->span;
    bool is_whole = span.begin != 0 && span.end >= span.begin;  // a forced flush brings unfinished ones too
    {
        const std::scoped_lock lock(mutex_);
        if (const auto own = launches_.find(static_cast<std::uint32_t>(span.correlation)); own != launches_.end()) {
            const TimedLaunch& launch = own->second.launch;
            const auto command = launch.commands->by_id.find(span.node);
            is_whole &= command != launch.commands->by_id.end();
            if (is_whole) span.node = launch.tag.first_command + command->second;
            span.device = launch.device;
            span.correlation = launch.tag.correlation;
            if (--own->second.records == 0) launches_.erase(own);
        } else if (const auto graph = foreign_nodes_.find(activity->graph); graph != foreign_nodes_.end()) {
            // A node of a child graph is not among them, and keeps its id.
            const auto node = graph->second.by_id.find(span.node);
            if (node != graph->second.by_id.end()) span.node = node_id(graph->first, node->second);
            span.device = "cuda:" + std::to_string(activity->device);
            if (activity->name != nullptr) span.name = demangled(activity->name);
        } else {
            return;
        }
    }
    if (!is_whole) return trace::add_dropped(1);
    span.begin += clock_offset;
    span.end += clock_offset;
    trace::add_device_span(std::move(span));
}

void Ledger::forget_launches() {
    const std::scoped_lock lock(mutex_);
    launches_.clear();
    for (const std::uint32_t id : std::exchange(destroyed_, {})) foreign_nodes_.erase(id);
}

void Ledger::forget_foreign_graphs() {
    const std::scoped_lock lock(mutex_);
    foreign_ids_.clear();
    foreign_nodes_.clear();
}

}  // namespace muster::cuda_like
