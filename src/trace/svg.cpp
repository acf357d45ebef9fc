#include "trace/svg.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace muster::trace {
namespace {

/// Of an 11-pixel sans-serif character, on the wide side.
constexpr double character_width = 6.6;

std::string escaped(std::string_view text) {
    const std::string visible = printable(text);  // XML has no way to write a control character
    std::string result;
    for (std::string_view rest = visible; !rest.empty();) {
        const bool is_forbidden = rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF");
        switch (rest.front()) {
            case '&': result += "&amp;"; break;
            case '<': result += "&lt;"; break;
            case '>': result += "&gt;"; break;
            default: result += is_forbidden ? std::string_view("\uFFFD") : rest.substr(0, 1);
        }
        rest.remove_prefix(is_forbidden ? 3 : 1);
    }
    return result;
}

}  // namespace

void Svg::rectangle(const Box& box, std::string_view style, std::string_view tooltip) {
    body_ += fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" {})", box.x, box.y, box.width,
                         box.height, style);
    body_ += tooltip.empty() ? "/>\n" : "><title>" + escaped(tooltip) + "</title></rect>\n";
}

void Svg::text(double x, double y, std::string_view text, std::string_view style) {
    if (text.empty()) return;
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, style, escaped(text));
}

void Svg::path(std::string_view outline, std::string_view style) {
    body_ += fmt::format("<path d=\"{}\" {}/>\n", outline, style);
}

std::string Svg::fitted(std::string_view text, double width) {
    constexpr int fewest_characters = 4;
    const auto room = static_cast<int>(width / character_width);
    int characters = 0;
    size_t cut = 0;
    for (size_t i = 0; i < text.size(); ++i) {
        if ((text[i] & 0xc0) == 0x80) continue;  // inside a character
        if (++characters > room) return room < fewest_characters ? "" : std::string(text.substr(0, cut)) + "…";
        cut = i;
    }
    return std::string(text);
}

std::string Svg::finish(double width, double height) const {
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0:.0f}\" height=\"{1:.0f}\" viewBox=\"0 0 {0:.0f} "
        "{1:.0f}\" "
        "font-family=\"Helvetica, Arial, sans-serif\" font-size=\"11\" fill=\"#1f2328\">\n"
        "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{2}</svg>\n",
        width, height, body_);
}

}  // namespace muster::trace
