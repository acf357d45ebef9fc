// A few rows are multiplied as the codes are read. For many, each piece of the weights is decoded to floats on its way
// into the cache, unless the data may be rounded.

#include "kernels/cpu/coded_matmul.hpp"

#include <algorithm>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/simd/coded.hpp"

namespace muster::cpu {
namespace {

constexpr size_t block_result = op::block_zeros + 1;
constexpr size_t block_scratch = block_result + 1;

class CodedProduct {
public:
    /// The weights are packed.
    CodedProduct(Planner& planner, const op::BlockMatMul& options, DType halves,
                 const std::array<Operand, block_result>& inputs, const Operand& result)
        : planner_(planner), result_(result), inputs_(inputs) {
        for (const size_t input : {op::matmul_data, op::matmul_bias, op::matmul_residual})
            inputs_[input] = contiguous(planner_, inputs[input]);
        sizes_.options = options;
        sizes_.halves = halves;
        sizes_.depth = inputs[op::matmul_data].shape()[-1];
        sizes_.columns = result_.shape()[-1];
        sizes_.rows = result_.shape().numel() / sizes_.columns;
        sizes_.epilogue = epilogue_for<float>(options.activation);
    }

    Operand plan() {
        const op::BlockMatMul& options = sizes_.options;
        // Decoding a weight costs about as much as three rows' products with it.
        constexpr int64_t most_direct_rows = 8;
        if (options.bits == 4 && options.may_round_data && planner_.options().precision != Precision::strict) {
            plan_rounded();
        } else if (sizes_.rows <= most_direct_rows) {
            plan_direct();
        } else {
            plan_decoded();
        }
        return result_;
    }

private:
    struct Sizes {
        CodedKernels kernels = coded_kernels();
        op::BlockMatMul options;
        DType halves = DType::f32;
        int64_t rows = 0, depth = 0, columns = 0;
        Epilogue<float> epilogue;

        int64_t blocks() const { return ceil_div(depth, options.block); }

        CodedPanels weights(Arguments arguments) const {
            return {arguments.at(op::matmul_weight),
                    arguments.at(op::block_scales),
                    arguments.at<const std::uint8_t>(op::block_zeros),
                    options.bits,
                    options.block,
                    blocks(),
                    halves};
        }
    };

    void launch(const Operand& scratch, HostFunction function) const {
        planner_.launch(sizes_.options.bits == 16 ? op::MatMul::name : op::BlockMatMul::name,
                        std::make_shared<HostKernel>(std::move(function)), inputs_, std::array{result_, scratch});
    }

    /// The data has been replaced by rows of `row_length` T each, of which `multiply` takes `most_rows`.
    template <class T, class Multiply>
    void launch_in_tiles(int64_t row_length, Multiply multiply, int64_t most_rows) const {
        constexpr int64_t block_columns = 64;  // whose weights stay in the cache while all rows pass by
        const GemmTasks tasks({1, sizes_.rows, sizes_.columns, sizes_.depth, sizes_.kernels.panel_width, 96},
                              planner_.options().threads);
        launch({}, [=, sizes = sizes_](Arguments arguments) {
            const CodedPanels weights = sizes.weights(arguments);
            const Epilogue<float> epilogue = with_operands(sizes.epilogue, arguments);
            Epilogue<float> unactivated = epilogue;
            unactivated.activation = nullptr;  // which is quicker on longer runs than a block has
            auto* result = arguments.at<float>(block_result);
            const int64_t width = sizes.kernels.panel_width;
            tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& /*next*/, int /*lane*/) {
                float sums[most_block_rows][block_columns];
                for (int64_t column = task.columns.begin; column < task.columns.end; column += block_columns) {
                    const int64_t count = std::min(block_columns, task.columns.end - column);
                    for (int64_t row = task.rows.begin; row < task.rows.end; row += most_rows) {
                        const int64_t rows = std::min(most_rows, task.rows.end - row);
                        multiply(weights, {column / width, ceil_div(column + count, width)},
                                 arguments.at<const T>(op::matmul_data) + row * row_length, rows, sums[0],
                                 block_columns);
                        for (int64_t i = 0; i < rows; ++i) {
                            const int64_t at = (row + i) * sizes.columns + column;
                            unactivated.shifted(column, at).finish(sums[i], result + at, count);
                        }
                    }
                }
                epilogue.activate(result + task.rows.begin * sizes.columns + task.columns.begin, task.rows.size(),
                                  sizes.columns, task.columns.size());
            });
        });
    }

    /// Replaces the data by rows of `row_length` T each, which `change(row, to)` makes.
    template <class T, class Change>
    void change_rows(const char* name, int64_t row_length, Change change) {
        const Operand changed = planner_.allocate(
            DType::u8, Layout::contiguous({sizes_.rows, row_length * static_cast<int64_t>(sizeof(T))}));
        const Split split(sizes_.rows, 2 * sizes_.depth, planner_.options().threads);
        cpu::launch(
            planner_, name, {inputs_[op::matmul_data]}, {changed}, [=, depth = sizes_.depth](Arguments arguments) {
                split.run([&](Range rows, int) {
                    for (int64_t row = rows.begin; row < rows.end; ++row)
                        change(arguments.at<const float>(0) + row * depth, arguments.at<T>(1) + row * row_length);
                });
            });
        inputs_[op::matmul_data] = changed;
    }

    void plan_rounded() {
        const int64_t run = std::min<int64_t>(sizes_.options.block, 32);
        const int64_t runs = sizes_.blocks() * sizes_.options.block / run;
        change_rows<RoundedRun>("round_rows", runs, [=, sizes = sizes_](const float* row, RoundedRun* to) {
            sizes.kernels.round(row, sizes.depth, run, runs, to);
        });
        launch_in_tiles<RoundedRun>(runs, sizes_.kernels.multiply_rounded, sizes_.kernels.rounded_rows);
    }

    void plan_direct() {
        const int64_t padded = sizes_.blocks() * sizes_.options.block;
        if (padded != sizes_.depth) {
            change_rows<float>("pad_rows", padded, [padded, depth = sizes_.depth](const float* row, float* to) {
                std::fill(std::copy_n(row, depth, to), to + padded, 0.F);
            });
        }
        launch_in_tiles<float>(padded, sizes_.kernels.multiply, block_rows);
    }

    void plan_decoded() {
        const Gemm<float> gemm(sizes_.depth);
        const GemmTasks tasks(
            {1, sizes_.rows, sizes_.columns, sizes_.depth, gemm.panel_width(), 768, false, tile_rows, true},
            planner_.options().threads);
        const Scratch scratch(planner_, DType::f32, gemm.block_elements() + 8 * gemm.panel_width(), tasks.count());
        launch(scratch.operand, [=, sizes = sizes_, lane_stride = scratch.stride](Arguments arguments) {
            const CodedPanels weights = sizes.weights(arguments);
            tasks.run([&](const GemmTasks::Task& task, const GemmTasks::Task& /*next*/, int lane) {
                // A panel's last rows may spill into the next, which is written later.
                const auto decode = [&](Range depths, Range columns, float* panels) {
                    const int64_t width = gemm.panel_width();
                    for (int64_t column = 0; column < columns.size(); column += sizes.kernels.panel_width) {
                        sizes.kernels.decode(
                            weights, (task.columns.begin + columns.begin + column) / sizes.kernels.panel_width, depths,
                            panels + column / width * width * depths.size() + column % width, width);
                    }
                };
                const GemmOperands<float>::Packer packer = decode;
                const int64_t corner = task.rows.begin * sizes.columns + task.columns.begin;
                gemm.multiply(GemmOperands<float>{
                    .rows = task.rows.size(),
                    .columns = task.columns.size(),
                    .a = arguments.at<const float>(op::matmul_data) + task.rows.begin * sizes.depth,
                    .a_stride = sizes.depth,
                    .c = arguments.at<float>(block_result) + corner,
                    .c_stride = sizes.columns,
                    .epilogue = with_operands(sizes.epilogue, arguments).shifted(task.columns.begin, corner),
                    .panels = arguments.at<float>(block_scratch) + lane * lane_stride,
                    .packer = &packer});
            });
        });
    }

    Planner& planner_;
    Operand result_;
    std::array<Operand, block_result> inputs_;
    Sizes sizes_;
};

}  // namespace

Operand plan(const Request& request, const op::BlockMatMul& options) {
    std::array<Operand, block_result> inputs;
    std::ranges::copy(request.inputs, inputs.begin());
    Planner& planner = request.planner;
    inputs[op::matmul_weight] = pack_blocks(planner, inputs[op::matmul_weight], options.bits);
    inputs[op::block_zeros] = pack_blocks(planner, inputs[op::block_zeros]);
    Operand& scales = inputs[op::block_scales];
    const Operand by_block = scales.viewed_as(scales.layout.permuted({1, 0}));
    const DType kept = narrowest_dtype(planner, by_block);
    scales = kept == DType::f32 ? pack_blocks(planner, scales) : pack_halves(planner, by_block, kept);
    return CodedProduct(planner, options, kept, inputs, request.allocate_result()).plan();
}

void plan_with_half_weights(Planner& planner, const op::Formula& activation, std::array<Operand, 4> inputs, DType kept,
                            const Operand& result) {
    const Operand packed = pack_halves(planner, inputs[op::matmul_weight], kept);
    CodedProduct(planner, {.bits = 16, .block = 2, .activation = activation}, kept,
                 {inputs[op::matmul_data], packed, inputs[op::matmul_bias], inputs[op::matmul_residual]}, result)
        .plan();
}

}  // namespace muster::cpu
