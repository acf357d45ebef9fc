#pragma once

#include <string>
#include <string_view>

namespace muster::trace {

/// A drawing in the making, in pixels from its top left. Styles are presentation attributes, such as `fill="red"`.
class Svg {
public:
    struct Box {
        double x = 0;
        double y = 0;
        double width = 0;
        double height = 0;
    };

    /// `tooltip` and `text` are UTF-8 from anywhere, and stay text.
    void rectangle(const Box& box, std::string_view style, std::string_view tooltip = {});
    void text(double x, double y, std::string_view text, std::string_view style = {});

    void path(std::string_view outline, std::string_view style);

    /// The text, cut with an ellipsis to fit a width; empty if too little would be left.
    static std::string fitted(std::string_view text, double width);

    std::string finish(double width, double height) const;

private:
    std::string body_;
};

}  // namespace muster::trace
