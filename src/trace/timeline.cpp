#include "trace/timeline.hpp"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "trace/topology.hpp"

namespace muster::trace {
namespace {

using Slice = Timeline::Slice;

/// All that one correlation id covers.
struct Launch {
    const HostSpan* call = nullptr;
    std::vector<const CollectedSpan*> spans;
};

std::map<std::uint64_t, Launch> by_correlation(const Recording& recording) {
    std::map<std::uint64_t, Launch> launches;
    for (const CollectedSpan& each : recording.device_spans) launches[each.span.correlation].spans.push_back(&each);
    for (const HostSpan& call : recording.host_spans) {
        const auto found = launches.find(call.correlation);
        if (call.correlation != 0 && found != launches.end()) found->second.call = &call;
    }
    return launches;
}

/// The spans of a node's commands make one slice.
std::vector<Slice> own_slices(const Launch& launch) {
    const Legend& legend = *launch.call->legend;
    std::vector<Slice> slices(legend.labels.size());
    for (const CollectedSpan* collected : launch.spans) {
        const DeviceSpan& span = collected->span;
        const auto position =
            std::ranges::upper_bound(legend.labels, span.node, {}, &Label::first_command) - legend.labels.begin() - 1;
        const Label& label = legend.labels[position];
        if (span.node - label.first_command >= label.kernels.size()) continue;
        Slice& slice = slices[position];
        if (slice.span == nullptr) {
            const GraphNode* node = legend.graph ? &legend.graph->nodes[position] : nullptr;
            slice = {&span, span.begin, span.end, node != nullptr ? node->id : 0, node, &label};
            slice.kernel_times.resize(label.kernels.size());
        }
        slice.begin = std::min(slice.begin, span.begin);
        slice.end = std::max(slice.end, span.end);
        slice.kernel_times[span.node - label.first_command] += span.end - span.begin;
    }
    std::erase_if(slices, [](const Slice& slice) { return slice.span == nullptr; });
    return slices;
}

std::vector<Slice> foreign_slices(const Launch& launch) {
    std::vector<Slice> slices;
    slices.reserve(launch.spans.size());
    for (const CollectedSpan* each : launch.spans) {
        slices.push_back({&each->span, each->span.begin, each->span.end, each->span.node});
    }
    return slices;
}

const GraphRecord* graph_launched_by(const Launch& launch) {
    if (launch.call != nullptr && launch.call->legend) return launch.call->legend->graph.get();
    for (const CollectedSpan* each : launch.spans) {
        if (each->foreign_graph) return each->foreign_graph.get();
    }
    return nullptr;
}

/// A host function is timed by the host's clock and its neighbours by the device's, which are only roughly aligned. One
/// of Muster's nodes that seems to start before its predecessor has ended is therefore moved.
void follow(const Slice& predecessor, Slice& slice) {
    const std::int64_t skew = slice.label != nullptr ? std::max<std::int64_t>(predecessor.end - slice.begin, 0) : 0;
    slice.begin += skew;
    slice.end += skew;
}

class Joiner {
public:
    explicit Joiner(Timeline& timeline) : timeline_(timeline) {}

    void add(const Launch& launch, std::vector<Slice> slices) {
        if (slices.empty()) return;
        std::ranges::stable_sort(slices, {}, &Slice::begin);
        // Work that seems to start before its launch shows how far the device's clock is behind.
        const std::int64_t lag =
            launch.call != nullptr ? std::max<std::int64_t>(launch.call->begin - slices.front().begin, 0) : 0;
        const size_t first = timeline_.slices.size();
        for (Slice& slice : slices) {
            slice.begin += lag;
            slice.end = std::max(slice.end + lag, slice.begin + 1);
            timeline_.slices.push_back(std::move(slice));
        }

        std::vector<size_t> roots;
        if (const GraphRecord* graph = graph_launched_by(launch)) roots = connect(*graph, first);
        for (size_t i = first; i < timeline_.slices.size(); ++i) {
            // Of a graph whose topology is unknown, only the earliest node is sure to be a root.
            const Slice& slice = timeline_.slices[i];
            if (slice.node == nullptr && (graph_of(slice.node_id) == 0 || i == first)) roots.push_back(i);
        }
        if (launch.call == nullptr) return;
        for (const size_t root : roots) timeline_.launch_arrows.push_back({launch.call, root});
    }

private:
    /// Adds the edges among the slices from `first` on, and gives those that follow no other.
    std::vector<size_t> connect(const GraphRecord& graph, size_t first) {
        const Topology& topology = topologies_.try_emplace(&graph, graph).first->second;
        // For a node with a slice, that slice; for one without, the slices of its nearest visible ancestors.
        std::vector<std::vector<size_t>> visible(graph.nodes.size());
        for (size_t i = first; i < timeline_.slices.size(); ++i) {
            const int position = topology.position_of(timeline_.slices[i].node_id);
            if (position < 0) continue;
            timeline_.slices[i].node = &graph.nodes[position];
            if (visible[position].empty()) visible[position] = {i};
        }

        const auto slices_of = [&](const std::vector<int>& nodes) {
            std::vector<size_t> found;
            for (const int node : nodes) found.insert(found.end(), visible[node].begin(), visible[node].end());
            std::ranges::sort(found);
            found.erase(std::unique(found.begin(), found.end()), found.end());
            return found;
        };
        std::vector<size_t> roots;
        for (const int node : topology.order) {
            std::vector<size_t> ancestors = slices_of(topology.predecessors[node]);
            if (visible[node].empty()) {
                visible[node] = std::move(ancestors);
                continue;
            }
            const size_t slice = visible[node].front();
            if (ancestors.empty()) roots.push_back(slice);
            for (const size_t from : ancestors) follow(timeline_.slices[from], timeline_.slices[slice]);
            for (const size_t from : ancestors) timeline_.edges.push_back({from, slice, false});
            for (const size_t from : slices_of(topology.reuses_memory_of[node])) {
                if (!std::ranges::binary_search(ancestors, from)) timeline_.edges.push_back({from, slice, true});
            }
        }
        return roots;
    }

    Timeline& timeline_;
    std::map<const GraphRecord*, Topology> topologies_;
};

/// Viewers take the slices of a track to nest, and bind an arrow to whichever is open at its time. So neighbours may
/// not even touch: one that does, within what device clocks resolve, starts a nanosecond after the other.
void assign_tracks(Timeline& timeline) {
    constexpr std::int64_t resolution = 100;
    std::vector<Slice*> by_time;
    by_time.reserve(timeline.slices.size());
    for (Slice& slice : timeline.slices) by_time.push_back(&slice);
    std::ranges::stable_sort(by_time, {}, &Slice::begin);

    std::map<std::pair<std::string_view, std::int64_t>, std::vector<int>> lanes_of;
    std::vector<std::int64_t> ends;  // by track
    for (Slice* slice : by_time) {
        std::vector<int>& lanes = lanes_of[{slice->span->device, slice->span->stream}];
        auto lane = std::ranges::find_if(lanes, [&](int track) { return ends[track] < slice->begin + resolution; });
        if (lane == lanes.end()) {
            timeline.tracks.push_back({slice->span->device, slice->span->stream, static_cast<int>(lanes.size())});
            lane = lanes.insert(lane, static_cast<int>(ends.size()));
            ends.push_back(slice->begin - 1);
        }
        slice->track = *lane;
        slice->begin = std::max(slice->begin, ends[*lane] + 1);
        slice->end = ends[*lane] = std::max(slice->end, slice->begin + 1);
    }
}

}  // namespace

Timeline::Timeline(const Recording& recording) {
    Joiner joiner(*this);
    for (const auto& [correlation, launch] : by_correlation(recording)) {
        if (correlation < first_own_correlation) {
            joiner.add(launch, foreign_slices(launch));
        } else if (launch.call != nullptr) {
            joiner.add(launch, own_slices(launch));
        } else {
            orphans += launch.spans.size();
        }
    }
    assign_tracks(*this);
    // No point of such a predecessor is early enough for an arrow to run forwards.
    std::erase_if(edges, [&](const Edge& edge) { return slices[edge.to].begin < slices[edge.from].begin; });
}

}  // namespace muster::trace
