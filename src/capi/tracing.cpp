#include "muster/c/tracing.h"

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "capi/boundary.hpp"
#include "muster/profile.hpp"
#include "muster/recorder.hpp"
#include "muster/trace.hpp"

using namespace muster;
using namespace muster::capi;

namespace {

static_assert(MUSTER_NODE_HOST_FUNCTION == static_cast<int>(GraphNode::Kind::host_function));
static_assert(MUSTER_NODE_OTHER == static_cast<int>(GraphNode::Kind::other));

class Notes {
public:
    explicit Notes(std::vector<std::string> texts) : texts_(std::move(texts)) {
        for (const std::string& text : texts_) pointers_.push_back(text.c_str());
    }

    Notes(const Notes&) = delete;
    Notes& operator=(const Notes&) = delete;

    muster_notes view() const { return {pointers_.data(), static_cast<int>(pointers_.size())}; }

private:
    std::vector<std::string> texts_;
    std::vector<const char*> pointers_;
};

void show(const GraphRecord& graph, muster_graph_visitor visit, void* context) {
    std::vector<muster_graph_node> nodes;
    std::vector<const muster_graph_node*> pointers;
    nodes.reserve(graph.nodes.size());
    for (const GraphNode& node : graph.nodes) {
        nodes.push_back({sizeof(muster_graph_node), node.id, static_cast<muster_node_kind>(node.kind),
                         node.predecessors.data(), static_cast<int>(node.predecessors.size()),
                         node.reuses_memory_of.data(), static_cast<int>(node.reuses_memory_of.size()),
                         node.name.c_str(), node.event, node.function});
        pointers.push_back(&nodes.back());
    }
    const muster_graph_record record{sizeof record, graph.id, graph.is_foreign ? 1 : 0, pointers.data(),
                                     static_cast<int>(pointers.size())};
    visit(context, &record);
}

}  // namespace

struct muster_profile {
    Profile profile;
    std::once_flag noted = {};
    std::optional<Notes> notes = {};
};

struct muster_graph_hooks {
    GraphHooks hooks;
};

muster_error* muster_profile_start(const char* path, const muster_profile_options* options, muster_profile** out) {
    return give(__func__, out, [&] {
        ProfileOptions chosen;
        if (options != nullptr && sized(options, "options").max_events != 0) chosen.max_events = options->max_events;
        return new muster_profile{Profile(not_null(path, "path"), chosen)};
    });
}

muster_error* muster_profile_stop(muster_profile* profile, muster_profile_summary* summary) {
    return guard(__func__, [&] {
        if (summary != nullptr) sized(summary, "the summary");
        const ProfileSummary result = not_null(profile, "the profile")->profile.stop();
        if (summary == nullptr) return;
        std::call_once(profile->noted, [&] { profile->notes.emplace(result.notes); });
        *summary = {summary->size, result.events, result.dropped, profile->notes->view()};
    });
}

void muster_profile_free(muster_profile* profile) { delete profile; }

muster_error* muster_recorded_graphs(muster_graph_visitor visit, void* context) {
    return guard(__func__, [&] {
        not_null(visit, "the visitor");
        for (const GraphRecord& graph : recorded_graphs()) show(graph, visit, context);
    });
}

muster_error* muster_arm_recorder(muster_notes* refusals) {
    return guard(__func__, [&] {
        thread_local std::optional<Notes> latest;
        latest.emplace(arm_recorder());
        if (refusals != nullptr) *refusals = latest->view();
    });
}

muster_error* muster_disarm_recorder(void) {
    return guard(__func__, [] { disarm_recorder(); });
}

muster_error* muster_is_recorder_armed(int* out) {
    return give(__func__, out, [] { return is_recorder_armed() ? 1 : 0; });
}

muster_error* muster_graph_hooks_add(muster_graph_visitor instantiated, void (*destroyed)(void*, uint32_t),
                                     void* context, muster_graph_hooks** out) {
    const auto on_instantiated = [=](const GraphRecord& graph) {
        if (instantiated != nullptr) show(graph, instantiated, context);
    };
    const auto on_destroyed = [=](std::uint32_t id) {
        if (destroyed != nullptr) destroyed(context, id);
    };
    return give(__func__, out, [&] { return new muster_graph_hooks{GraphHooks(on_instantiated, on_destroyed)}; });
}

void muster_graph_hooks_free(muster_graph_hooks* hooks) { delete hooks; }

struct muster_trace {
    Trace trace;
    std::string svg;
    std::array<std::vector<muster_trace_row>, 4> tables;
};

muster_error* muster_trace_read(const char* path, muster_trace** out) {
    return give(__func__, out, [&] {
        auto read = std::make_unique<muster_trace>(muster_trace{Trace(not_null(path, "path"))});
        read->svg = read->trace.svg();
        const TraceSummary& summary = read->trace.summary();
        auto* table = read->tables.data();
        for (const auto* totals : {&summary.ops, &summary.nodes, &summary.critical_path}) {
            for (const auto& [name, count, time, flops] : *totals)
                table->push_back({sizeof(muster_trace_row), name.c_str(), count, time, 0});
            ++table;
        }
        for (const auto& [key, busy, idle] : summary.devices)
            table->push_back({sizeof(muster_trace_row), key.c_str(), 0, busy, idle});
        return read.release();
    });
}

muster_error* muster_trace_row_count(const muster_trace* trace, muster_trace_table table, int* out) {
    return give(__func__, out,
                [&] { return static_cast<int>(choice(not_null(trace, "trace")->tables, table, "table").size()); });
}

muster_error* muster_trace_row_at(const muster_trace* trace, muster_trace_table table, int index,
                                  muster_trace_row* out) {
    return give(__func__, out, [&] {
        sized(out, "the output");
        return choice(choice(not_null(trace, "trace")->tables, table, "table"), index, "index");
    });
}

muster_error* muster_trace_svg(const muster_trace* trace, const char** out) {
    return give(__func__, out, [&] { return not_null(trace, "trace")->svg.c_str(); });
}

void muster_trace_free(muster_trace* trace) { delete trace; }
