#include "kernels/cpu/gemm.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/key.hpp"
#include "kernels/cpu/planning.hpp"

namespace muster::cpu {

template <class T>
Gemm<T>::Gemm(int64_t depth, int64_t most_columns)
    : kernel_(gemm_kernel<T>()),
      copy_(matrix_copy(sizeof(T))),
      depth_(depth),
      panel_width_(round_up(std::clamp<int64_t>(most_columns, 1, kernel_.panel_width), kernel_.lanes)) {
    // Six rows of this length fit the first-level cache, and a longer one would save little more on C.
    constexpr int64_t deepest = 2048 / sizeof(T);
    block_depth_ = std::max<int64_t>(round_up(ceil_div(depth, std::max<int64_t>(ceil_div(depth, deepest), 1)), 16), 16);
    // The second-level cache holds this block of B, the next as it arrives, and the rows of A and C that pass through.
    const int64_t fitting = second_level_cache_bytes() / 3 / static_cast<int64_t>(sizeof(T)) / block_depth_;
    block_columns_ = std::max<int64_t>(fitting / panel_width(), 1) * panel_width();
}

template <class T>
void Gemm<T>::pack(const T* matrix, Steps steps, int64_t depth, int64_t columns, T* panels) const {
    const int64_t width = panel_width();
    if (columns % width != 0) std::fill_n(panels + columns / width * depth * width, depth * width, T{0});
    // Contiguous rows are read a few at a time across all panels, which the prefetcher can follow.
    const int64_t stretch = steps.column == 1 && columns > 2 * width ? 16 : depth;
    for (int64_t row = 0; row < depth; row += stretch) {
        for (int64_t column = 0; column < columns; column += width) {
            copy_(matrix + row * steps.row + column * steps.column, steps, panels + column * depth + row * width,
                  {width, 1}, std::min(stretch, depth - row), std::min(width, columns - column));
        }
    }
}

template <class T>
void Gemm<T>::multiply(const GemmOperands<T>& operands) const {
    constexpr int64_t multiply_adds_between_checks = 4 << 20;  // some hundred microseconds
    const int64_t width = panel_width();
    const int64_t column_blocks = ceil_div(operands.columns, block_columns_);
    for (int64_t column_block = 0; column_block < column_blocks; ++column_block) {
        const Range columns = part_of(operands.columns, column_blocks, column_block, width);
        const Epilogue<T> epilogue = operands.epilogue.shifted(columns.begin, columns.begin);
        int64_t first = 0;
        do {  // once even for a depth of 0, which leaves the epilogue
            const int64_t depth = std::min(block_depth_, depth_ - first);
            const bool is_last = first + depth == depth_;
            GemmBlock<T> block{.rows = operands.rows,
                               .columns = columns.size(),
                               .depth = depth,
                               .a = operands.a + first,
                               .a_stride = operands.a_stride,
                               .b = operands.panels,
                               .panel_stride = depth * width,
                               .c = operands.c + columns.begin,
                               .c_stride = operands.c_stride,
                               .accumulates = first > 0,
                               .epilogue = is_last ? &epilogue : nullptr,
                               .fetches_c = true};
            if (operands.packer != nullptr) {
                (*operands.packer)({first, first + depth}, columns, operands.panels);
            } else if (operands.panels != nullptr) {
                const T* corner = operands.b + first * operands.b_steps.row + columns.begin * operands.b_steps.column;
                pack(corner, operands.b_steps, depth, columns.size(), operands.panels);
            } else {
                block.b = operands.b + packed_elements(columns.begin) + first * width;
                block.panel_stride = depth_ * width;
                const T* next_columns =
                    columns.end < operands.columns ? operands.b + packed_elements(columns.end) : operands.next_b;
                const T* next = is_last ? next_columns : block.b + depth * width;
                block.next_b = next == block.b ? 0 : reinterpret_cast<std::uintptr_t>(next);
            }
            multiply(block);
            if (block.rows * block.columns * depth > multiply_adds_between_checks) check_cancelled();
            first += depth;
        } while (first < depth_);
    }
}

template class Gemm<float>;
template class Gemm<double>;

template <class T>
Operand pack_matrices(Planner& planner, const Gemm<T>& gemm, const Operand& b) {
    const int64_t depth = b.shape()[-2];
    const int64_t columns = b.shape()[-1];
    Shape packed = b.shape();
    packed[-2] = 1;
    packed[-1] = gemm.packed_elements(columns);
    return planner.prepare("pack_matrix", b, Layout::contiguous(packed), Key() << gemm.panel_width(), [&] {
        const Layout matrices = batch_layout(b.layout, batch_shape(packed));
        const Steps steps{b.layout.strides[-2], b.layout.strides[-1]};
        const int64_t width = gemm.panel_width();
        const int64_t panels = ceil_div(columns, width);
        const Split split(matrices.shape.numel() * panels, depth * width, planner.options().threads);
        return std::make_shared<HostKernel>([=](Arguments arguments) {
            split.run([&](Range range, int) {
                for (int64_t panel = range.begin; panel < range.end; ++panel) {
                    const int64_t column = panel % panels * width;
                    gemm.pack(arguments.at<const T>(0) + matrices.offset_of(panel / panels) + column * steps.column,
                              steps, depth, std::min(width, columns - column),
                              arguments.at<T>(1) + panel * depth * width);
                }
            });
        });
    });
}

template Operand pack_matrices(Planner&, const Gemm<float>&, const Operand&);
template Operand pack_matrices(Planner&, const Gemm<double>&, const Operand&);

GemmTasks::GemmTasks(const Problem& problem, int threads) : problem_(problem), threads_(threads) {
    // About four microseconds. A few rows cost as much as a whole strip, since the weights must be fetched anyway.
    constexpr double least_work = 200e3;
    const double work = static_cast<double>(problem.batches * std::max(problem.rows, tile_rows)) *
                        static_cast<double>(problem.columns) * static_cast<double>(problem.depth + 8);
    const auto worthwhile = static_cast<int64_t>(std::min(work / least_work, 1e9));

    // Reading what another core wrote is slow, so where there are enough rows, each thread keeps the same share of
    // them from layer to layer, at the price of fetching all the weights.
    const int64_t least_share = (problem.decodes ? 32 : 6) * tile_rows;
    if (problem.batches == 1 && worthwhile >= threads && problem.rows >= least_share * threads) shares_ = threads;
    const int64_t rows = ceil_div(problem.rows, shares_);
    row_parts_ = ceil_div(rows, round_up(problem.most_rows, problem.strip_rows));

    // Where the weights stay in the second-level cache, small tasks cost nothing, and the threads end closer together.
    const bool is_light = problem.columns * problem.depth * 4 <= second_level_cache_bytes() / 2;
    const int64_t per_thread = is_light ? 2 * tasks_per_thread : tasks_per_thread;
    const int64_t strips = ceil_div(problem.rows / shares_, problem.strip_rows);
    const int64_t panels = ceil_div(problem.columns, problem.panel_width);
    while (threads > 1 && count() < std::min(worthwhile, 2 * per_thread * threads)) {
        // Cutting rows reads B once more, cutting columns A: cut whichever repeats less.
        const int64_t row_weight = problem.gathers ? 3 : 1;
        const bool prefers_rows =
            !problem.decodes && (is_light || row_weight * rows * column_parts_ >= problem.columns * row_parts_);
        const bool cuts_rows = row_parts_ < strips && (prefers_rows || column_parts_ == panels);
        const bool repeats_work = problem.gathers && !cuts_rows;
        const bool is_even = count() % threads == 0;
        if (is_even && (repeats_work || count() >= per_thread * threads)) break;
        if (!cuts_rows && column_parts_ == panels) break;
        ++(cuts_rows ? row_parts_ : column_parts_);
    }
}

GemmTasks::Task GemmTasks::operator[](int64_t index) const {
    const int64_t strip = index / column_parts_;
    const Range share = part_of(problem_.rows, shares_, strip / row_parts_ % shares_);
    const Range rows = part_of(share.size(), row_parts_, strip % row_parts_, problem_.strip_rows);
    return {strip / row_parts_ / shares_,
            {share.begin + rows.begin, share.begin + rows.end},
            part_of(problem_.columns, column_parts_, index % column_parts_, problem_.panel_width)};
}

int64_t GemmTasks::most_rows() const {
    const int64_t rows = ceil_div(problem_.rows, shares_);
    return std::min(rows, round_up(ceil_div(rows, row_parts_), problem_.strip_rows));
}

template <class T>
Epilogue<T> epilogue_for(const op::Formula& activation) {
    if (activation.function == op::Function::cast) return {};
    if (activation.function == op::Function::clamp) {
        return {.low = static_cast<T>(activation.alpha), .high = static_cast<T>(activation.beta)};
    }
    return {.activation = find_loop(activation.function, dtype_of<T>(), dtype_of<T>()), .formula = activation};
}

template Epilogue<float> epilogue_for(const op::Formula&);
template Epilogue<double> epilogue_for(const op::Formula&);

}  // namespace muster::cpu
