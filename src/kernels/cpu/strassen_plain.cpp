#include "kernels/cpu/strassen_plain.hpp"

#include <algorithm>

namespace muster::cpu {

void PlainRows::run(Arguments arguments, const Epilogue<float>& epilogue, std::span<const int64_t> rows, Range columns,
                    float* memory) const {
    const auto* data = arguments.at<const float>(op::matmul_data);
    float* sums = memory + block_depth * format_.width;
    float* gathered = sums + most_rows * most_columns_;
    while (!rows.empty()) {
        const int64_t count = std::min<int64_t>(most_rows, std::ssize(rows));
        const bool is_in_place = !layer_.gather && rows[count - 1] - rows[0] == count - 1;
        for (int64_t i = 0; i < count && !is_in_place; ++i) {
            if (layer_.gather) {
                layer_.gather(data, {rows[i], rows[i] + 1}, gathered + i * layer_.depth, layer_.depth);
            } else {
                std::copy_n(data + rows[i] * layer_.data_stride, layer_.depth, gathered + i * layer_.depth);
            }
        }
        for (int64_t column = columns.begin; column < columns.end; column += format_.width) {
            multiply_by_panel({.rows = count,
                               .columns = std::min(format_.width, columns.end - column),
                               .a = is_in_place ? data + rows[0] * layer_.data_stride : gathered,
                               .a_stride = is_in_place ? layer_.data_stride : layer_.depth,
                               .c = sums + (column - columns.begin),
                               .c_stride = most_columns_},
                              arguments.at<const float>(op::matmul_weight), column / format_.width, memory);
        }
        for (int64_t i = 0; i < count; ++i) {
            const int64_t at = rows[i] * layer_.columns + columns.begin;
            epilogue.shifted(columns.begin, at)
                .finish(sums + i * most_columns_, arguments.at<float>(matmul_result) + at, columns.size());
        }
        rows = rows.subspan(count);
    }
}

void PlainRows::multiply_by_panel(GemmBlock<float> block, const float* weights, int64_t panel, float* restored) const {
    for (int64_t first = 0; first < layer_.depth; first += block_depth) {
        block.depth = std::min(block_depth, layer_.depth - first);
        block.b = weights + panel * 2 * format_.quarter() + first * format_.width;
        if (weights[format_.plain_flags() + panel] == 0) {
            kernels_.restore_panel(block.b, block.depth, weights + format_.factors() + first,
                                   weights + format_.column_scales() + panel * format_.width, restored);
            block.b = restored;
        }
        gemm_.multiply(block);
        block.a += block.depth;
        block.accumulates = true;
    }
}

}  // namespace muster::cpu
