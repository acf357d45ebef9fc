#include "trace/analysis.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string_view>

namespace muster::trace {
namespace {

std::vector<TraceSummary::Total> totals_by(const TraceFile& trace, std::string TraceFile::Span::* field) {
    std::map<std::string_view, size_t> positions;
    std::vector<TraceSummary::Total> totals;
    for (const TraceFile::Span& span : trace.spans) {
        if (!span.is_work) continue;
        const auto [entry, is_new] = positions.try_emplace(span.*field, totals.size());
        if (is_new) totals.push_back({span.*field});
        ++totals[entry->second].count;
        totals[entry->second].time += span.duration;
        totals[entry->second].flops += span.flops;
    }
    std::ranges::stable_sort(totals, std::greater(), &TraceSummary::Total::time);
    return totals;
}

std::vector<TraceSummary::DeviceTime> device_times(const TraceFile& trace) {
    struct Use {
        double busy = 0;
        double until = std::numeric_limits<double>::lowest();
    };
    std::map<std::string, Use> uses;
    std::optional<double> begin;
    double end = std::numeric_limits<double>::lowest();
    for (const TraceFile::Span& span : trace.spans) {
        if (!span.is_work) continue;
        // Streams that work at once count once.
        Use& use = uses[trace.tracks[span.track].process];
        use.busy += std::max(span.end() - std::max(span.begin, use.until), 0.0);
        use.until = std::max(use.until, span.end());
        begin = begin.value_or(span.begin);
        end = std::max(end, span.end());
    }
    std::vector<TraceSummary::DeviceTime> times;
    times.reserve(uses.size());
    for (const auto& [key, use] : uses) times.push_back({key, use.busy, std::max(end - *begin - use.busy, 0.0)});
    return times;
}

}  // namespace

Analysis::Analysis(const TraceFile& trace)
    : TraceSummary{.ops = totals_by(trace, &TraceFile::Span::op),
                   .nodes = totals_by(trace, &TraceFile::Span::name),
                   .devices = device_times(trace),
                   .dropped = trace.dropped,
                   .notes = trace.notes} {
    struct Chain {
        double time_before = 0;
        std::optional<size_t> previous;
    };
    std::vector<Chain> chains(trace.spans.size());
    const auto time_through = [&](size_t span) { return chains[span].time_before + trace.spans[span].duration; };
    // Dependencies are sorted by their sources and run forwards, so each source's chain is settled when it is reached.
    for (const auto& [from, to] : trace.dependencies) {
        if (!chains[to].previous || time_through(from) > chains[to].time_before)
            chains[to] = {time_through(from), from};
    }

    // One long copy or eager call beside a graph says nothing about the graph, so a chain is preferred to a lone span.
    std::optional<size_t> last;
    for (size_t span = 0; span < chains.size(); ++span) {
        const bool qualifies =
            trace.dependencies.empty() ? trace.spans[span].is_work : chains[span].previous.has_value();
        if (qualifies && (!last || time_through(span) >= time_through(*last))) last = span;
    }
    if (!last) return;
    // But a node of the same replay that depends on nothing, and leads to nothing, may still set its time.
    const std::uint64_t replay = trace.spans[*last].correlation;
    for (size_t span = 0; span < chains.size() && replay != 0; ++span) {
        const bool is_rival = trace.spans[span].is_work && trace.spans[span].correlation == replay;
        if (is_rival && time_through(span) > time_through(*last)) last = span;
    }
    critical_time = time_through(*last);
    for (; last; last = chains[*last].previous) critical_spans.push_back(*last);
    std::ranges::reverse(critical_spans);
    for (const size_t span : critical_spans)
        critical_path.push_back({trace.spans[span].name, 1, trace.spans[span].duration});
}

}  // namespace muster::trace
