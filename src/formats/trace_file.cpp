#include "formats/trace_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "formats/file_kind.hpp"
#include "formats/json.hpp"
#include "trace/format.hpp"

namespace muster::formats {
namespace {

using trace::TraceFile;

const Json& field_of(const Json& object, const char* key) {
    static const Json absent;
    const auto found = object.find(key);
    return found != object.end() ? *found : absent;
}

/// Ids may be numbers or strings.
std::string id_text(const Json& value) {
    return value.is_string() ? shortened(value.get_ref<const std::string&>()) : value.is_null() ? "" : value.dump();
}

std::uint64_t counter_of(const Json& value) { return value.is_number_unsigned() ? value.get<std::uint64_t>() : 0; }

/// Thirty thousand years: sums of such times stay finite.
std::optional<double> time_of(const Json& value) {
    if (!value.is_number() || std::abs(value.get<double>()) > 1e18) return std::nullopt;
    return value.get<double>();
}

/// The keys that are read, of events, their arguments and the header.
bool is_known_key(const Json& key) {
    static constexpr auto keys = std::to_array<std::string_view>({"ph", "pid", "tid", "name", "cat", "ts", "dur", "id",
                                                                  "args", "op", "correlation", "flops", "producer",
                                                                  "format_version", "dropped_events", "notes"});
    return std::ranges::find(keys, key.get_ref<const std::string&>()) != keys.end();
}

class TraceReader {
public:
    TraceFile read(std::string_view text) && {
        try {
            const Json rest = Json::parse(
                text, [&](int depth, Json::parse_event_t at, Json& value) { return visit(depth, at, value); });
            expect(rest.is_array() || field_of(rest, "traceEvents").is_array(),
                   "is JSON, but not a trace: it has no list of traceEvents");
        } catch (const Json::parse_error& error) {
            expect(error.byte <= text.size(), "is truncated: its JSON ends after {} events", events_);
            fail(ErrorCode::invalid_file, "is not a trace, or is damaged: its JSON goes wrong at byte {}", error.byte);
        } catch (const Json::out_of_range&) {
            fail(ErrorCode::invalid_file, "is damaged: it has a number that is too large");
        }
        expect(events_ == 0 || malformed_ < events_, "is JSON, but not a trace: none of its items is an event");
        if (malformed_ > 0) file_.notes.push_back(fmt::format("{} malformed events were ignored", malformed_));
        name_tracks();
        std::ranges::stable_sort(file_.spans, {}, &TraceFile::Span::begin);
        bind_arrows();
        if (std::ranges::none_of(file_.spans, &TraceFile::Span::is_work)) {
            for (TraceFile::Span& span : file_.spans) span.is_work = true;
        }
        return std::move(file_);
    }

private:
    struct Point {
        size_t track;
        double time;
    };

    struct Arrow {
        std::optional<Point> start;
        std::optional<Point> finish;
    };

    /// Returns whether the parser is to keep the value.
    bool visit(int depth, Json::parse_event_t at, const Json& value) {
        using At = Json::parse_event_t;
        constexpr size_t most_header_items = 1000;
        expect(depth <= max_json_depth, "has JSON nested beyond the limit of {} levels", max_json_depth);
        if (depth == 0 && at == At::array_start) event_depth_ = 1;
        if (depth == 1 && at == At::key) {
            section_ = value.get<std::string>();
            event_depth_ = section_ == "traceEvents" ? 2 : -1;
            return section_ == "traceEvents" || section_ == "otherData";
        }
        if (depth == 1 && at == At::object_end && section_ == "otherData") add_header(value);
        // Nothing that is kept may grow long: the parser searches a container each time that an object in it ends.
        if (at == At::key) return is_known_key(value);
        if (section_ == "otherData") return depth < 3 || ++header_items_ <= most_header_items;
        if (at == At::array_start && depth > event_depth_) return false;
        if (depth != event_depth_ || (at != At::object_end && at != At::array_end && at != At::value)) return true;
        ++events_;
        if (!add_event(value)) ++malformed_;
        return false;
    }

    void add_header(const Json& header) {
        if (field_of(header, "producer") != "muster") return;
        if (const Json& version = field_of(header, "format_version"); version != trace_format_version) {
            fail(ErrorCode::unsupported, "has the trace format version {:.20}, and this Muster reads {}",
                 version.dump(), trace_format_version);
        }
        file_.dropped = counter_of(field_of(header, "dropped_events"));
        for (const Json& note : field_of(header, "notes")) file_.notes.push_back(id_text(note));
    }

    bool add_event(const Json& event) {
        const Json& phase = field_of(event, "ph");
        if (!phase.is_string()) return false;
        const std::pair ids(id_text(field_of(event, "pid")), id_text(field_of(event, "tid")));
        const std::string name = id_text(field_of(event, "name"));
        const std::string category = id_text(field_of(event, "cat"));
        const Json& arguments = field_of(event, "args");
        if (phase == "M") {
            if (name == "process_name") process_names_[ids.first] = id_text(field_of(arguments, "name"));
            if (name == "thread_name") thread_names_[ids] = id_text(field_of(arguments, "name"));
            return true;
        }
        const bool is_arrow = (phase == "s" || phase == "f") && category == "dependency";
        if (!is_arrow && phase != "X" && phase != "B" && phase != "E") return true;
        const std::optional<double> time = time_of(field_of(event, "ts"));
        if (!time) return false;
        const size_t track = tracks_.try_emplace(ids, tracks_.size()).first->second;
        if (is_arrow) {
            Arrow& arrow = arrows_[id_text(field_of(event, "id"))];
            (phase == "s" ? arrow.start : arrow.finish) = Point{track, *time};
            return true;
        }
        if (phase == "E") return end_span(track, *time);

        const std::optional<double> duration = phase == "X" ? time_of(field_of(event, "dur")) : 0;
        if (!duration || *duration < 0) return false;
        const Json& op = field_of(arguments, "op");
        (phase == "X" ? file_.spans : begun_[track])
            .push_back({name, op.is_string() ? id_text(op) : name, track, *time, *duration,
                        counter_of(field_of(arguments, "correlation")),
                        std::ranges::find(work_categories, category) != work_categories.end(),
                        static_cast<double>(counter_of(field_of(arguments, "flops")))});
        return true;
    }

    bool end_span(size_t track, double time) {
        std::vector<TraceFile::Span>& open = begun_[track];
        if (open.empty() || time < open.back().begin) return false;
        open.back().duration = time - open.back().begin;
        file_.spans.push_back(std::move(open.back()));
        open.pop_back();
        return true;
    }

    void name_tracks() {
        file_.tracks.resize(tracks_.size());
        for (const auto& [ids, track] : tracks_) {
            file_.tracks[track] = {process_names_.try_emplace(ids.first, "process " + ids.first).first->second,
                                   thread_names_.try_emplace(ids, "thread " + ids.second).first->second};
        }
    }

    /// The innermost span at a point. Where one ends as the next begins, an arrow leaves the first and enters the
    /// second.
    std::optional<size_t> span_at(const std::vector<size_t>& track, double time, bool is_start) const {
        constexpr int most_tries = 256;  // beyond any real nesting, and keeps a hostile file from taking long
        const double slack = std::max(4e-4, std::abs(time) * 4e-16);
        auto after = std::ranges::upper_bound(track, time + slack, {}, [&](size_t i) { return file_.spans[i].begin; });
        std::optional<size_t> beginning_here;
        for (int tries = 0; after != track.begin() && tries < most_tries; ++tries) {
            const TraceFile::Span& span = file_.spans[*--after];
            if (span.end() < time - slack) continue;
            if (beginning_here) return span.end() <= time + slack ? *after : beginning_here;
            if (!is_start || span.begin < time - slack) return *after;
            beginning_here = *after;
        }
        return beginning_here;
    }

    void bind_arrows() {
        std::vector<std::vector<size_t>> by_track(tracks_.size());
        for (size_t i = 0; i < file_.spans.size(); ++i) by_track[file_.spans[i].track].push_back(i);
        for (const auto& [id, arrow] : arrows_) {
            if (!arrow.start || !arrow.finish) continue;
            const auto from = span_at(by_track[arrow.start->track], arrow.start->time, true);
            const auto to = span_at(by_track[arrow.finish->track], arrow.finish->time, false);
            // Arrows that run backwards are left out, and with them any cycle.
            if (!from || !to || *from >= *to) continue;
            file_.dependencies.push_back({*from, *to});
            file_.spans[*from].is_work = file_.spans[*to].is_work = true;
        }
        std::sort(file_.dependencies.begin(), file_.dependencies.end());
    }

    TraceFile file_;
    std::string section_;
    int event_depth_ = -1;
    size_t header_items_ = 0;
    size_t events_ = 0;
    size_t malformed_ = 0;
    std::map<std::pair<std::string, std::string>, size_t> tracks_;
    std::map<std::string, std::string> process_names_;
    std::map<std::pair<std::string, std::string>, std::string> thread_names_;
    std::map<size_t, std::vector<TraceFile::Span>> begun_;
    std::map<std::string, Arrow> arrows_;
};

}  // namespace

TraceFile parse_trace(Bytes bytes) {
    const std::string_view text = as_text(bytes);
    expect(!text.starts_with("\x1f\x8b"), "is compressed; unpack it with gunzip first");
    const size_t start = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");  // the last three are a byte-order mark
    if (start == std::string_view::npos || (text[start] != '{' && text[start] != '[')) {
        fail_as_other_than("a trace in Chrome's JSON format", identify(bytes));
    }
    return TraceReader().read(text);
}

}  // namespace muster::formats
