#include "trace/analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "trace/svg.hpp"

namespace muster::trace {
namespace drawing {
namespace {

constexpr double width = 1000;
constexpr double margin = 16;
constexpr double left = 150;  // of the timelines
constexpr double right = width - margin;
constexpr double row_height = 22;

// Okabe and Ito's colours, which the colour-blind can tell apart, lightened to carry text. Red is the critical path's.
constexpr std::array colours{"#8ccbef", "#f2c261", "#74cbb0", "#dfa8c8", "#f3ec85", "#9aa8e0"};
constexpr auto other_colour = "#c9d1d9";
constexpr auto heading = R"(font-size="13" font-weight="bold")";
constexpr auto faint = R"(fill="#59636e")";

std::string in_words(double microseconds) { return duration_in_words(microseconds / 1e6); }

/// The start of a name says little more than its op does, so a narrow span shows that, or nothing.
std::string caption_of(const TraceFile::Span& span, double room) {
    constexpr double wide = 130;
    const std::string name = Svg::fitted(span.name, room);
    if (name == span.name || room >= wide) return name;
    return Svg::fitted(span.op, room) == span.op ? span.op : "";
}

struct Scale {
    double x_of(double time) const { return left + std::clamp((time - begin) / length(), 0.0, 1.0) * (right - left); }
    double length() const { return std::max(end - begin, 1e-3); }

    double begin = 0;
    double end = 0;
};

class Drawing {
public:
    Drawing(const TraceFile& trace, const Analysis& summary)
        : trace_(trace), summary_(summary), critical_(summary.critical_spans.begin(), summary.critical_spans.end()) {}

    std::string draw() && {
        if (trace_.spans.empty()) {
            add_heading("The trace has no spans");
        } else {
            draw_whole();
            draw_replay();
            draw_longest();
        }
        return svg_.finish(width, y_ + margin);
    }

private:
    void add_heading(const std::string& text) {
        svg_.text(margin, y_ + 14, text, heading);
        y_ += 24;
    }

    std::string fill_of(const TraceFile::Span& span) const {
        const char* colour = span.is_work ? other_colour : "#e6eaef";
        for (size_t i = 0; i < std::min(colours.size(), summary_.ops.size()) && span.is_work; ++i) {
            if (summary_.ops[i].name == span.op) colour = colours.at(i);
        }
        return fmt::format(R"(fill="{}")", colour);
    }

    void draw_axis(const Scale& scale) {
        const double magnitude = std::pow(10, std::floor(std::log10(scale.length() / 4)));
        const double ticks = scale.length() / magnitude;
        const double step = magnitude * (ticks > 20 ? 5 : ticks > 10 ? 2 : 1);
        for (int tick = 0; tick * step <= scale.length(); ++tick) {
            const double x = left + tick * step / scale.length() * (right - left);
            const bool in_ms = step >= 100;
            svg_.path(fmt::format("M{:.1f} {:.1f}v4", x, y_), R"(stroke="#59636e")");
            if (x > right - 24) continue;
            svg_.text(x, y_ + 15, fmt::format("{:g} {}", tick * step / (in_ms ? 1000 : 1), in_ms ? "ms" : "µs"),
                      R"(fill="#59636e" text-anchor="middle")");
        }
        y_ += 28;
    }

    /// Spans that lie within others, or within a pixel that is drawn already, are left out.
    void draw_row(const std::string& title, const std::vector<size_t>& spans, const Scale& scale) {
        svg_.text(margin, y_ + 15, Svg::fitted(title, left - margin - 4), faint);
        double drawn_to = 0;
        double marked_to = 0;
        for (const size_t position : spans) {
            const TraceFile::Span& span = trace_.spans[position];
            const double x = scale.x_of(span.begin);
            const double end = std::max(scale.x_of(span.end()), x + 0.5);
            if (critical_.contains(position) && end >= marked_to + 0.5) {
                svg_.rectangle({x, y_ + row_height, end - x, 3}, R"(class="critical" fill="#cf222e")");
                marked_to = end;
            }
            if (end < drawn_to + 0.5) continue;
            const double from = std::max(x, drawn_to);
            const bool is_wide = end - from >= 3;
            svg_.rectangle({from, y_, end - from - (is_wide ? 0.6 : 0), row_height}, fill_of(span),
                           is_wide ? Svg::fitted(span.name, width) + ": " + in_words(span.duration) : "");
            svg_.text(from + 3, y_ + 15, caption_of(span, end - from - 5));
            drawn_to = end;
        }
        y_ += row_height + 6;
    }

    void draw_whole() {
        constexpr size_t most_rows = 24;
        Scale scale{trace_.spans.front().begin, trace_.spans.front().end()};
        std::vector<std::vector<size_t>> rows(trace_.tracks.size());
        for (size_t i = 0; i < trace_.spans.size(); ++i) {
            rows[trace_.spans[i].track].push_back(i);
            scale.end = std::max(scale.end, trace_.spans[i].end());
        }
        std::erase_if(rows, [](const auto& row) { return row.empty(); });
        std::ranges::stable_partition(rows, [&](const auto& row) { return trace_.spans[row.front()].is_work; });

        add_heading("The whole trace: " + in_words(scale.end - scale.begin));
        for (size_t i = 0; i < std::min(rows.size(), most_rows); ++i) {
            const auto& [process, thread] = trace_.tracks[trace_.spans[rows[i].front()].track];
            draw_row(process + ", " + thread, rows[i], scale);
        }
        if (rows.size() > most_rows) draw_row(fmt::format("and {} more rows", rows.size() - most_rows), {}, scale);
        draw_axis(scale);
    }

    void draw_replay() {
        const std::vector<size_t>& path = summary_.critical_spans;
        const TraceFile::Span& first = trace_.spans[path.front()];
        Scale scale{first.begin, trace_.spans[path.back()].end()};
        std::set<size_t> others;
        for (size_t i = 0; i < trace_.spans.size(); ++i) {
            const TraceFile::Span& span = trace_.spans[i];
            const bool is_beside = first.correlation != 0
                                       ? span.correlation == first.correlation
                                       : span.begin >= first.begin && span.end() <= trace_.spans[path.back()].end();
            if (!span.is_work || !is_beside || critical_.contains(i)) continue;
            others.insert(i);
            scale = {std::min(scale.begin, span.begin), std::max(scale.end, span.end())};
        }
        add_heading(fmt::format("The critical path, marked in red: {} in {} of its replay's {} spans",
                                in_words(summary_.critical_time), path.size(), path.size() + others.size()));
        const double top = y_;
        draw_row("on the path", path, scale);
        if (!others.empty()) {
            y_ += 22;
            const double lower = y_;
            draw_row("beside it", {others.begin(), others.end()}, scale);
            draw_branches(others, scale, top + row_height + 3, lower);
        }
        draw_axis(scale);
        draw_legend();
    }

    /// Joins the two rows wherever a branch leaves the path or comes back to it.
    void draw_branches(const std::set<size_t>& others, const Scale& scale, double upper, double lower) {
        int room = 400;
        for (const auto& [from, to] : trace_.dependencies) {
            const bool leaves = critical_.contains(from) && others.contains(to);
            if (!leaves && !(others.contains(from) && critical_.contains(to))) continue;
            if (--room < 0) return;
            const double start = scale.x_of(trace_.spans[from].end()) - 1;
            const double end = scale.x_of(trace_.spans[to].begin) + 1;
            const double middle = (upper + lower) / 2;
            const double arrival = leaves ? lower : upper;
            const double back = leaves ? -4 : 4;
            svg_.path(fmt::format("M{0:.1f} {1}C{0:.1f} {2} {3:.1f} {2} {3:.1f} {4}m-2.5 {5}l2.5 {6}l2.5 {5}", start,
                                  leaves ? upper : lower, middle, end, arrival, back, -back),
                      R"(fill="none" stroke="#59636e")");
        }
    }

    void draw_legend() {
        constexpr size_t columns = 3;
        constexpr double column_width = (right - left) / columns;
        const size_t count = std::min(colours.size(), summary_.ops.size());
        double total = 0;
        for (const auto& op : summary_.ops) total += op.time;
        svg_.text(margin, y_ + 10, "time by op", faint);
        for (size_t i = 0; i < count; ++i) {
            const auto& [name, calls, time, flops] = summary_.ops[i];
            const double x = left + static_cast<double>(i % columns) * column_width;
            svg_.rectangle({x, y_, 12, 12}, fmt::format(R"(fill="{}")", colours.at(i)));
            svg_.text(
                x + 17, y_ + 10,
                fmt::format("{:.0f}% {}", total > 0 ? 100 * time / total : 0, Svg::fitted(name, column_width - 55)));
            if (i % columns == columns - 1 || i == count - 1) y_ += 18;
        }
        y_ += 10;
    }

    void draw_longest() {
        constexpr size_t most = 8;
        constexpr double longest_bar = 260;
        std::vector<size_t> spans = summary_.critical_spans;
        std::ranges::stable_sort(spans, std::greater(), [&](size_t i) { return trace_.spans[i].duration; });
        spans.resize(std::min(spans.size(), most));
        add_heading("The longest spans on the path");
        const double longest = std::max(trace_.spans[spans.front()].duration, 1e-3);
        for (const size_t position : spans) {
            const TraceFile::Span& span = trace_.spans[position];
            svg_.text(left - 8, y_ + 11, in_words(span.duration), R"(text-anchor="end")");
            svg_.rectangle({left, y_, longest_bar * span.duration / longest, 14}, fill_of(span));
            svg_.text(left + longest_bar + 8, y_ + 11, Svg::fitted(span.name, right - left - longest_bar - 8));
            y_ += 18;
        }
    }

    const TraceFile& trace_;
    const Analysis& summary_;
    std::set<size_t> critical_;
    Svg svg_;
    double y_ = margin / 2;
};

}  // namespace
}  // namespace drawing

std::string draw(const TraceFile& trace, const Analysis& summary) { return drawing::Drawing(trace, summary).draw(); }

}  // namespace muster::trace
