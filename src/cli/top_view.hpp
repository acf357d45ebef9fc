#pragma once

#include <climits>
#include <span>
#include <string>

#include "muster/discovery.hpp"

namespace muster::cli {

struct TopStyle {
    int columns = 80;
    int rows = INT_MAX;
    bool has_colour = false;
    bool has_unicode = false;
};

/// Four bars for each entry: on a line each, or side by side if there are too few rows for that.
std::string draw_top(std::span<const MonitorEntry> entries, const TopStyle& style);

}  // namespace muster::cli
