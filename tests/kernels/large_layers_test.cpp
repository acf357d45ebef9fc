// The CPU's algorithms for layers that are too large for the op table, which emulated GPUs run too.

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "kernels/cpu/simd/gemm.hpp"
#include "kernels/cpu/simd/target.hpp"
#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

using ::testing::Contains;
using ::testing::Not;

void check(const OpCase& op_case, const char* command, std::initializer_list<int> thread_counts) {
    SCOPED_TRACE(op_case.name);
    const CaseRunner runner(op_case);
    for (const int64_t target : cpu::simd_targets()) {
        SCOPED_TRACE(cpu::simd_target_name(target));
        cpu::force_simd_target(target);
        EXPECT_THAT(runner.command_names({}), Contains(command));
        for (const int threads : thread_counts)
            EXPECT_TRUE(runner.check_replayed(guarded_device(), {threads})) << threads;
    }
    cpu::force_simd_target(0);
    EXPECT_THAT(runner.command_names({.precision = Precision::strict}), Not(Contains(command)));
}

OpCase layer(int64_t rows, int64_t depth, int64_t columns, op::Function activation) {
    return {fmt::format("{} x {} x {}", rows, depth, columns),
            {{{rows, depth}}, weight({depth, columns}), weight({columns}), {{rows, columns}}},
            [=](CaseInputs in) { return op::unary(activation, op::matmul(in[0], in[1]) + in[2] + in[3], -3, 20); }};
}

OpCase convolution(const Shape& image, const Shape& kernel, const op::WindowAxis& axis) {
    const op::Window window(2, axis);
    Shape result = op::window_positions(window, image);
    result[1] = kernel[0];
    return {fmt::format("{} by {}", image, kernel),
            {{image}, weight(kernel), weight({kernel[0]}), {result}},
            [=](CaseInputs in) { return op::relu(op::conv(in[0], in[1], in[2], window) + in[3]); }};
}

TEST(Strassen, RowsGoSinglyWhereTheyAreFew) {
    check(layer(1, 384, 256, op::Function::clamp), "strassen", {1, 3});
    check(layer(13, 901, 381, op::Function::gelu), "strassen", {1, 3, 40});
}

TEST(Strassen, RowsGoInPairsWithEveryWayOfSharingThem) {
    check(layer(131, 385, 381, op::Function::clamp), "strassen", {1, 2, 3, 40});
    check(layer(64, 803, 256, op::Function::gelu), "strassen", {1});  // in several blocks of depth
    check(layer(449, 384, 256, op::Function::leaky_relu), "strassen", {1, 2});
}

// Products are crossed in groups of four steps, of the whole depth for single rows and of its half for pairs.
TEST(Strassen, CrossedProductsTakeEveryRemainderOfTheDepth) {
    for (const int64_t depth : {387, 388, 389, 390})
        check(layer(129, depth, 256, op::Function::clamp), "strassen", {1, 2});
    check(layer(129, 770, 256, op::Function::clamp), "strassen", {1});  // in several blocks of depth
}

TEST(Strassen, TakesShallowerLayersWhereProductsAreCrossed) {
    const CaseRunner runner(layer(29, 256, 512, op::Function::clamp));
    for (const int64_t target : cpu::simd_targets()) {
        SCOPED_TRACE(cpu::simd_target_name(target));
        cpu::force_simd_target(target);
        const bool crosses = cpu::gemm_kernel<float>().multiply_crossed != nullptr;
        EXPECT_THAT(runner.command_names({}), Contains(crosses ? "strassen" : "matmul"));
        EXPECT_TRUE(runner.check_replayed(guarded_device(), {2}));
    }
    cpu::force_simd_target(0);
}

TEST(Strassen, TakesTransposedWeightsAndStridedRows) {
    const auto product = [](CaseInputs in) { return op::matmul(op::slice(in[0], 1, 3, 390), op::transpose(in[1])); };
    check({"", {{{70, 400}}, weight({256, 390})}, product}, "strassen", {1});
}

TEST(Strassen, TakesConvolutions) {
    check(convolution({1, 391, 9, 9}, {256, 391, 1, 1}, {1, 1, 1, 0, 0}), "strassen", {2});
    check(convolution({2, 43, 13, 11}, {256, 43, 3, 3}, {3, 2, 1, 1, 1}), "strassen", {1, 3});
}

TEST(Winograd, TransformsTheWeightsOfWideLayersAsItRuns) {
    const OpCase wide = convolution({1, 350, 16, 19}, {341, 350, 3, 3}, {3, 1, 1, 1, 1});
    check(wide, "winograd_from_taps", {2});
}

}  // namespace
}  // namespace muster::testing
