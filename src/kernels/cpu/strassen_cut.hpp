#pragma once

#include <algorithm>

#include "kernels/cpu/strassen_weights.hpp"

namespace muster::cpu {

/// How a layer is cut into tasks: parts of the rows, times blocks of the columns. A line is a pair of rows where there
/// are enough of them to pay for the sums of weights, and otherwise one row.
struct StrassenCut {
    /// With fewer pairs of rows, summing the weights and the extra passes take all that the eighth product would.
    static constexpr int64_t least_lines = 32;

    /// A task's products, and the weights that pass by, should stay in the second-level cache.
    static constexpr int64_t most_lines = 18 * tile_rows;
    static constexpr int64_t block_width = 32;

    StrassenCut(const Layer& layer, const StrassenFormat& format, int threads) {
        const int64_t half_rows = ceil_div(layer.rows, 2);
        is_private = threads == 1 || half_rows >= threads * least_lines;
        blocks = ceil_div(format.pairs, std::max<int64_t>(block_width / format.width, 1));
        if (!is_private)
            blocks = std::min(round_up(std::max(blocks, tasks_per_thread * threads), threads), format.pairs);
        const int64_t least_parts = is_private ? threads : ceil_div(threads, blocks);
        // Crossed products leave no adder idle to sum the weights on the way.
        line_rows = half_rows / least_parts >= (format.has_biases ? 2 : 1) * least_lines ? 2 : 1;
        lines = ceil_div(layer.rows, line_rows);
        parts = std::min(round_up(ceil_div(lines, most_lines), least_parts), ceil_div(lines, tile_rows));
        // Where the parts are few, even shares matter more than whole tiles.
        unit = parts > 2 * int64_t{threads} ? tile_rows : 1;
    }

    Range part(int64_t index) const { return part_of(lines, parts, index, unit); }
    int64_t part_lines() const { return ceil_div(ceil_div(lines, unit), parts) * unit; }

    /// Whether each thread has rows enough to split its own. If not, all are split first, and read by every thread.
    bool is_private;
    int64_t line_rows;
    int64_t lines;
    int64_t parts;
    int64_t blocks;
    int64_t unit;
};

}  // namespace muster::cpu
