#include "trace/chrome_json.hpp"
#include <fmt/core.h>
#include <algorithm>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include "trace/format.hpp"
#include "trace/timeline.hpp"

namespace muster::trace {
namespace {

/// Viewers take each id to mean one process or thread, and 0 to mean none, so both are numbered from one count.
struct Row {
    int process = 0;
    int thread = 0;
};

/// Exact, as a double need not be.
std::string microseconds(std::int64_t nanoseconds) {
    nanoseconds = std::max<std::int64_t>(nanoseconds, 0);
    return fmt::format("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

template <class Items, class Text>
std::string list_of(const Items& items, const Text& text_of) {
    std::string list;
    for (const auto& item : items) list.append(list.empty() ? "" : ",").append(text_of(item));
    return '[' + list + ']';
}

std::string arguments_of(const Label& label, const std::vector<std::int64_t>& kernel_times) {
    return fmt::format(R"(,"op":{},"nodes":{},"inputs":{},"output":{},"kernels":{},"kernel us":{},"flops":{:.0f})",
                       json_string(label.op), list_of(label.origins, json_string), list_of(label.inputs, json_string),
                       json_string(label.output), list_of(label.kernels, json_string),
                       list_of(kernel_times, microseconds), label.flops);
}

std::string arguments_of(const GraphNode& node) {
    if (node.kind == GraphNode::Kind::event_record) return fmt::format(R"(,"event":"{:#x}")", node.event);
    if (node.kind != GraphNode::Kind::host_function) return {};
    return fmt::format(R"(,"function":{},"address":"{:#x}")", node.name.empty() ? "null" : json_string(node.name),
                       node.function);
}

std::string name_of(const Timeline::Slice& slice, std::string_view category) {
    if (slice.label != nullptr) return slice.label->name;
    if (!slice.span->name.empty()) return slice.span->name;
    return slice.node != nullptr && !slice.node->name.empty() ? slice.node->name : std::string(category);
}

class Writer {
public:
    Writer(const Recording& recording, FunctionRef<void(std::string_view)> write)
        : recording_(recording), timeline_(recording), write_(write) {}

    ProfileSummary write() && {
        ProfileSummary summary{recording_.size() - timeline_.orphans, recording_.dropped + timeline_.orphans,
                               recording_.notes};
        text_ = fmt::format(R"({{"otherData":{{"producer":"muster","format_version":{},"dropped_events":{},)"
                            R"("notes":{}}},"displayTimeUnit":"ms","traceEvents":[)",
                            trace_format_version, summary.dropped, list_of(summary.notes, json_string));
        name_rows();
        for (const HostSpan& span : recording_.host_spans) add(span);
        for (const Timeline::Slice& slice : timeline_.slices) add(slice);
        for (const Sample& sample : recording_.samples) {
            const int process = process_of(sample.device);
            event(R"("ph":"C","name":{},"pid":{},"ts":{},"args":{{"value":{}}})", json_string(sample.counter), process,
                  time_of(sample.time), sample.value);
        }
        add_arrows();
        write_(text_ + "\n]}\n");
        return summary;
    }

private:
    template <class... Fields>
    void event(fmt::format_string<const Fields&...> format, const Fields&... fields) {
        constexpr size_t piece = 256 << 10;
        text_ += std::exchange(is_first_, false) ? "\n{" : ",\n{";
        fmt::vformat_to(std::back_inserter(text_), format, fmt::make_format_args(fields...));
        text_ += '}';
        if (text_.size() < piece) return;
        write_(text_);
        text_.clear();
    }

    std::string time_of(std::int64_t time) const { return microseconds(time - recording_.begin); }

    int process_of(const std::string& name) {
        const auto [entry, is_new] = processes_.try_emplace(name, last_row_id_ + 1);
        if (is_new) {
            event(R"("ph":"M","name":"process_name","pid":{},"args":{{"name":{}}})", ++last_row_id_, json_string(name));
        }
        return entry->second;
    }

    Row add_row(const std::string& process, const std::string& thread) {
        const Row row{process_of(process), ++last_row_id_};
        event(R"("ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}})", row.process, row.thread,
              json_string(thread));
        return row;
    }

    std::string thread_name(std::int64_t thread) const {
        const auto found = recording_.thread_names.find(thread);
        return fmt::format("{} {}", found != recording_.thread_names.end() ? found->second : "thread", thread);
    }

    void name_rows() {
        process_of("host");
        for (const HostSpan& span : recording_.host_spans) {
            if (!threads_.contains(span.thread)) threads_[span.thread] = add_row("host", thread_name(span.thread));
        }
        for (const auto& [device, stream, lane] : timeline_.tracks) {
            // The CPU's streams are the threads that call it.
            const std::string name = device == "cpu" ? thread_name(stream) : fmt::format("stream {}", stream);
            tracks_.push_back(add_row(device, lane == 0 ? name : fmt::format("{} ({})", name, lane + 1)));
        }
    }

    void add_span(Row row, std::string_view category, const std::string& name, std::int64_t begin, std::int64_t end,
                  std::string_view arguments) {
        event(R"("ph":"X","cat":"{}","name":{},"pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}})", category,
              json_string(name), row.process, row.thread, time_of(begin), microseconds(end - begin), arguments);
    }

    void add(const HostSpan& span) {
        std::string arguments;
        if (span.correlation != 0) arguments = fmt::format(R"("correlation":{})", span.correlation);
        for (const auto& [name, value] : span.arguments) {
            const auto* number = std::get_if<std::int64_t>(&value);
            arguments += fmt::format("{}{}:{}", arguments.empty() ? "" : ",", json_string(name),
                                     number != nullptr ? std::to_string(*number) : json_string(std::get<1>(value)));
        }
        add_span(threads_.at(span.thread), span.category, span.name, span.begin, span.end, arguments);
        last_flow_id_ = std::max(last_flow_id_, span.correlation);
    }

    void add(const Timeline::Slice& slice) {
        const DeviceSpan& span = *slice.span;
        std::string arguments = fmt::format(
            R"("device":{},"stream":{},"correlation":{},"graph id":{},"graph node id":{})", json_string(span.device),
            span.stream, span.correlation, graph_of(slice.node_id), static_cast<std::uint32_t>(slice.node_id));
        if (slice.label != nullptr) arguments += arguments_of(*slice.label, slice.kernel_times);
        if (slice.node != nullptr) arguments += arguments_of(*slice.node);
        const auto category =
            work_categories.at(static_cast<size_t>(slice.node != nullptr ? slice.node->kind : span.kind));
        add_span(tracks_[slice.track], category, name_of(slice, category), slice.begin, slice.end, arguments);
        last_flow_id_ = std::max(last_flow_id_, span.correlation);
    }

    void add_arrow(const char* category, Row from, std::int64_t time, const Timeline::Slice& to) {
        const Row row = tracks_[to.track];
        ++last_flow_id_;
        event(R"("ph":"s","cat":"{0}","name":"{0}","id":{1},"pid":{2},"tid":{3},"ts":{4})", category, last_flow_id_,
              from.process, from.thread, time_of(std::min(time, to.begin)));
        event(R"("ph":"f","bp":"e","cat":"{0}","name":"{0}","id":{1},"pid":{2},"tid":{3},"ts":{4})", category,
              last_flow_id_, row.process, row.thread, time_of(to.begin));
    }

    /// After the spans, so that their ids can start above every correlation id.
    void add_arrows() {
        for (const auto& [from, to] : timeline_.launch_arrows) {
            add_arrow("launch", threads_.at(from->thread), from->begin, timeline_.slices[to]);
        }
        for (const Timeline::Edge& edge : timeline_.edges) {
            const Timeline::Slice& from = timeline_.slices[edge.from];
            add_arrow(edge.is_memory_reuse ? "memory_reuse" : "dependency", tracks_[from.track], from.end,
                      timeline_.slices[edge.to]);
        }
    }

    const Recording& recording_;
    Timeline timeline_;
    FunctionRef<void(std::string_view)> write_;
    std::string text_;  // yet to be written
    bool is_first_ = true;
    int last_row_id_ = 0;
    std::uint64_t last_flow_id_ = 0;
    std::map<std::string, int> processes_;
    std::map<std::int64_t, Row> threads_;
    std::vector<Row> tracks_;
};

}  // namespace

ProfileSummary write_chrome_json(const Recording& recording, FunctionRef<void(std::string_view)> write) {
    return Writer(recording, write).write();
}

std::string json_string(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace muster::trace
