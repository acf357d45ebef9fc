#include "kernels/cpu/strassen.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/cpu/simd/strassen.hpp"
#include "kernels/cpu/strassen_cut.hpp"
#include "kernels/cpu/strassen_plain.hpp"

namespace muster::cpu {
namespace {

class StrassenLayer {
public:
    StrassenLayer(const Layer& layer, const Gemm<float>& gemm, int threads)
        : layer_(layer),
          gemm_(gemm),
          format_(layer, gemm),
          cut_(layer, format_, threads),
          threads_(threads),
          is_crossed_(format_.has_biases && cut_.part_lines() >= least_crossed_lines),
          block_width_(ceil_div(format_.pairs, cut_.blocks) * format_.width),
          block_depth_(
              round_up(ceil_div(format_.half_depth, ceil_div(format_.half_depth, deepest)), cache_line_floats)),
          line_stride_(round_up((is_paired() ? 1 : 2) * format_.half_depth, cache_line_floats)),
          operand_stride_(in_odd_lines(cut_.part_lines() * line_stride_)),
          product_stride_(in_odd_lines(cut_.part_lines() * block_width_)),
          plain_(layer, gemm, 2 * block_width_),
          epilogue_(epilogue_for<float>(layer.activation)) {}

    int64_t tasks() const { return cut_.parts * cut_.blocks; }

    /// The operands of a part of the rows, their scales, and their biases.
    int64_t part_elements() const { return round_up(biases_offset(7), cache_line_floats); }
    int64_t parts_at_once() const { return cut_.is_private ? std::min<int64_t>(threads_, tasks()) : cut_.parts; }

    /// The products and a sum of weights. Gathered rows take less than the plain product does.
    int64_t lane_elements() const {
        const int64_t sums = (block_width_ / format_.width - 1) * pair_stride() + block_depth_ * format_.width;
        return std::max(7 * product_stride_ + sums, plain_.scratch_elements());
    }

    void run(Arguments arguments, int64_t lane_stride) const {
        const auto part_memory = [&](int64_t index) {
            return arguments.at<float>(matmul_scratch + 1) + index * part_elements();
        };
        const auto lane_memory = [&](int lane) { return arguments.at<float>(matmul_scratch) + lane * lane_stride; };
        if (!cut_.is_private) {
            const int64_t pieces = std::min(ceil_div(threads_, cut_.parts), ceil_div(cut_.part_lines(), tile_rows));
            const auto lanes = static_cast<int>(std::min<int64_t>(threads_, tasks()));
            parallel::compute_pool().for_each(cut_.parts * pieces, lanes, [&](int64_t task, int lane) {
                const Range part = cut_.part(task / pieces);
                const Range piece = part_of(part.size(), pieces, task % pieces);
                split(arguments, part, piece, part_memory(task / pieces), lane_memory(lane));
            });
        }
        // A lane's next task mostly has the same rows, which it need not split again.
        std::vector<int64_t> split_parts(static_cast<size_t>(threads_), -1);
        parallel::compute_pool().for_each(tasks(), threads_, [&](int64_t task, int lane) {
            const int64_t index = task / cut_.blocks;
            const Range part = cut_.part(index);
            const Range pairs = part_of(format_.pairs, cut_.blocks, task % cut_.blocks);
            const auto* weights = arguments.at<const float>(op::matmul_weight);
            const float* flags = weights + format_.plain_flags();
            const auto multiply_all_plainly = [&] {
                multiply_plainly(arguments, part, pairs, lane_memory(lane), [](int64_t) { return true; });
            };
            if (std::find(flags + 2 * pairs.begin, flags + 2 * pairs.end, 1.F) != flags + 2 * pairs.end)
                return multiply_all_plainly();

            float* operands = part_memory(cut_.is_private ? lane : index);
            if (cut_.is_private && std::exchange(split_parts[lane], index) != index) {
                split(arguments, part, {0, part.size()}, operands, lane_memory(lane));
            }
            const float* scales = operands + scales_offset();
            const auto is_plain = [&](int64_t row) { return std::isnan(scales[is_paired() ? row : 2 * row]); };
            // Such rows are multiplied twice. Past a sixth of them, that costs more than the others save.
            const int64_t rows = std::min(part.end * cut_.line_rows, layer_.rows) - part.begin * cut_.line_rows;
            int64_t plain_rows = 0;
            for (int64_t row = 0; row < rows; ++row) plain_rows += is_plain(row) ? 1 : 0;
            if (6 * plain_rows > rows) return multiply_all_plainly();

            const Block block{operands,
                              part.size(),
                              weights + pairs.begin * pair_stride(),
                              weights + pairs.begin * format_.width,
                              pairs.size(),
                              weights + pairs.end % format_.pairs * pair_stride(),
                              lane_memory(lane)};
            is_paired() ? multiply_sevenfold(block) : multiply_twofold(block);
            join(arguments, part, pairs, block);
            multiply_plainly(arguments, part, pairs, lane_memory(lane), is_plain);
        });
    }

private:
    static constexpr int64_t gathered_rows = 8;

    /// Six rows of this length and a panel's worth of weights share the first-level cache.
    static constexpr int64_t deepest = 384;

    /// Fewer rows wait for the weights, however they are multiplied.
    static constexpr int64_t least_crossed_lines = 2 * tile_rows;

    /// What a task works on.
    struct Block {
        const float* operands;
        int64_t lines;
        const float* weights;
        const float* biases;  ///< to which the format's offsets are added
        int64_t pairs;
        const float* next_weights;
        float* products;
    };

    bool is_paired() const { return cut_.line_rows == 2; }
    int64_t pair_stride() const { return 4 * format_.quarter(); }
    int64_t scales_offset() const { return is_paired() ? 7 * operand_stride_ : cut_.part_lines() * line_stride_; }
    int64_t biases_offset(int64_t operand) const { return scales_offset() + (2 + operand) * cut_.part_lines(); }

    /// `lines` count from the start of the part.
    void split(Arguments arguments, Range part, Range lines, float* operands, float* gathered) const {
        const auto* data = arguments.at<const float>(op::matmul_data);
        const auto* weights = arguments.at<const float>(op::matmul_weight);
        const int64_t stride = layer_.gather ? layer_.depth : layer_.data_stride;
        const int64_t end = std::min((part.begin + lines.end) * cut_.line_rows, layer_.rows);
        for (int64_t line = lines.begin; line < lines.end; ++line) {
            const int64_t row = (part.begin + line) * cut_.line_rows;
            const int64_t place = (line - lines.begin) * cut_.line_rows % gathered_rows;
            if (layer_.gather && place == 0)
                layer_.gather(data, {row, std::min(row + gathered_rows, end)}, gathered, stride);
            const float* first = layer_.gather ? gathered + place * stride : data + row * stride;
            (is_paired() ? kernels_.split_two
                         : kernels_.split_one)({{first, row + 1 < end ? first + stride : nullptr},
                                                layer_.depth,
                                                weights + format_.factors(),
                                                weights + format_.zeros(),
                                                operands + line * line_stride_,
                                                operand_stride_,
                                                operands + scales_offset() + 2 * line,
                                                is_crossed_ ? operands + biases_offset(0) + line : nullptr,
                                                cut_.part_lines()});
        }
    }

    GemmBlock<float> product(const Block& block, int index, int64_t first, int64_t depth) const {
        return {.rows = block.lines,
                .columns = block.pairs * format_.width,
                .depth = depth,
                .a_stride = line_stride_,
                .panel_stride = pair_stride(),
                .c = block.products + index * product_stride_,
                .c_stride = block_width_,
                .accumulates = first > 0};
    }

    /// The operands are numbered as their biases are.
    void multiply(GemmBlock<float> step, const Block& block, int left, int right) const {
        if (!is_crossed_) return gemm_.multiply(step);
        const Epilogue<float> biased{.bias = block.biases + format_.biases(right)};
        if (!step.accumulates) {
            step.row_bias = block.operands + biases_offset(left);
            step.epilogue = &biased;
        }
        gemm_.multiply_crossed(step);
    }

    void multiply_twofold(const Block& block) const {
        const int64_t whole = layer_.depth;
        for (int side = 0; side < 2; ++side) {
            const float* panel = block.weights + side * 2 * format_.quarter();
            for (int64_t first = 0; first < whole; first += block_depth_) {
                GemmBlock<float> step = product(block, side, first, std::min(block_depth_, whole - first));
                step.a = block.operands + first;
                step.b = panel + first * format_.width;
                const bool is_last = side == 1 && first + step.depth == whole;
                step.next_b = reinterpret_cast<std::uintptr_t>(is_last ? block.next_weights
                                                                       : step.b + step.depth * format_.width);
                multiply(step, block, 0, 7 + side);
            }
        }
    }

    void multiply_sevenfold(const Block& block) const {
        float* sums = block.products + 7 * product_stride_;
        for (int64_t first = 0; first < format_.half_depth; first += block_depth_) {
            const int64_t depth = std::min(block_depth_, format_.half_depth - first);
            const auto quarter = [&](int index) {
                return block.weights + first * format_.width + index * format_.quarter();
            };
            const auto make = [&](int m, const float* next) {
                const auto [x, sign, y] = quarter_sums[m - 1];
                const PanelSum<float> sum{{quarter(x), quarter(y)}, sign < 0, sums};
                GemmBlock<float> step = product(block, m - 1, first, depth);
                step.a = block.operands + (m - 1) * operand_stride_ + first;
                step.b = sign != 0 ? sums : quarter(x);
                step.sum = sign != 0 ? &sum : nullptr;
                step.next_b = reinterpret_cast<std::uintptr_t>(next);
                multiply(step, block, m - 1, m - 1);
            };
            // Each quarter is fetched during a product before its first, and summed while it is in the cache.
            make(2, quarter(QuarterSum::b22));
            make(5, nullptr);
            make(1, quarter(QuarterSum::b12));
            make(3, nullptr);
            make(6, quarter(QuarterSum::b21));
            make(4, nullptr);
            make(7, first + depth < format_.half_depth ? quarter(QuarterSum::b11) + depth * format_.width
                                                       : block.next_weights);
        }
    }

    /// For those of a part's rows that `is_plain` picks, by their place in it.
    void multiply_plainly(Arguments arguments, Range part, Range pairs, float* memory,
                          FunctionRef<bool(int64_t)> is_plain) const {
        std::vector<int64_t> rows;
        const int64_t first = part.begin * cut_.line_rows;
        for (int64_t row = first; row < std::min(part.end * cut_.line_rows, layer_.rows); ++row) {
            if (is_plain(row - first)) rows.push_back(row);
        }
        const Range columns{pairs.begin * 2 * format_.width, std::min(pairs.end * 2 * format_.width, layer_.columns)};
        plain_.run(arguments, with_operands(epilogue_, arguments), rows, columns, memory);
    }

    void join(Arguments arguments, Range part, Range pairs, const Block& block) const {
        const int64_t column = pairs.begin * 2 * format_.width;
        const int64_t row = part.begin * cut_.line_rows;
        const int64_t corner = row * layer_.columns + column;
        (is_paired() ? kernels_.join_two : kernels_.join_one)(
            {.products = block.products,
             .product_stride = product_stride_,
             .line_stride = block_width_,
             .row_scales = block.operands + scales_offset(),
             .column_scales = arguments.at<const float>(op::matmul_weight) + format_.column_scales() + column,
             .result = arguments.at<float>(matmul_result) + corner,
             .result_stride = layer_.columns,
             .rows = std::min(part.size() * cut_.line_rows, layer_.rows - row),
             .columns = std::min(pairs.size() * 2 * format_.width, layer_.columns - column)},
            with_operands(epilogue_, arguments).shifted(column, corner));
    }

    Layer layer_;
    Gemm<float> gemm_;
    StrassenKernels kernels_ = strassen_kernels();
    StrassenFormat format_;
    StrassenCut cut_;
    int threads_;
    bool is_crossed_;
    int64_t block_width_;  // of each product
    int64_t block_depth_;
    int64_t line_stride_;
    int64_t operand_stride_;
    int64_t product_stride_;
    PlainRows plain_;
    Epilogue<float> epilogue_;
};

}  // namespace

bool suits_strassen(const Planner& planner, const Operand& weight, int64_t rows, int64_t depth, int64_t columns) {
    if (weight.dtype != DType::f32 || planner.options().precision == Precision::strict) return false;
    // Other weights are scaled and checked in every run, which takes so many rows to pay for.
    if (!planner.is_constant(weight) && rows < 1024) return false;
    // Splitting a row costs as much as some 10 columns, and joining a result as some 20 steps of the depth. An eighth
    // of the work must pay for those, and for padding the columns to whole pairs of panels.
    // Crossed products save more, so they pay at less depth, but their biases would add too much to smaller weights.
    const Gemm<float> gemm(depth);
    const int64_t padding = round_up(columns, 2 * gemm.panel_width()) - columns;
    return depth >= (gemm.can_cross() ? 256 : 384) && columns >= 256 && depth * columns >= 384 * 256 &&
           padding <= columns / 32;
}

void plan_strassen(Planner& planner, const Layer& layer) {
    const Gemm<float> gemm(layer.depth);
    const Operand weights = prepare_strassen_weights(planner, layer, gemm);
    const StrassenLayer strassen(layer, gemm, planner.options().threads);
    const Scratch lanes(planner, DType::f32, strassen.lane_elements(), strassen.tasks());
    const Operand parts =
        planner.allocate(DType::f32, Layout::contiguous({strassen.parts_at_once(), strassen.part_elements()}));
    launch(planner, "strassen", {layer.data, weights, layer.bias, layer.residual}, {layer.result, lanes.operand, parts},
           [strassen, stride = lanes.stride](Arguments arguments) { strassen.run(arguments, stride); });
}

}  // namespace muster::cpu
