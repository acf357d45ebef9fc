#include "selftest/op_table.hpp"

#include <gmock/gmock.h>

#include "kernels/cpu/simd/target.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

void check_on_every_target(void (*add_cases)(OpCases&)) {
    OpCases cases;
    add_cases(cases);
    ASSERT_FALSE(cases.empty());
    const std::vector<int64_t> targets = cpu::simd_targets();
    for (const OpCase& op_case : cases) {
        SCOPED_TRACE(op_case.name);
        const CaseRunner runner(op_case);
        for (const int64_t target : targets) {
            SCOPED_TRACE(cpu::simd_target_name(target));
            cpu::force_simd_target(target);
            ASSERT_EQ(cpu::simd_target_id(), target);
            EXPECT_TRUE(runner.check_eager(guarded_device(), CaseRunner::Inputs::contiguous));
            EXPECT_TRUE(runner.check_eager(guarded_device(), CaseRunner::Inputs::strided));
            EXPECT_TRUE(runner.check_replayed(guarded_device(), {.threads = 1}));
            // More threads than most test machines have, for the way that the work is then cut.
            EXPECT_TRUE(runner.check_replayed(guarded_device(), {.threads = 7, .precision = Precision::strict}));
            EXPECT_TRUE(runner.check_replayed(guarded_device(), {.threads = 3}));
        }
        cpu::force_simd_target(0);
    }
}

#ifdef __x86_64__
TEST(SimdTargets, IncludeAvx512WhereTheBuildAndTheProcessorHaveIt) {
    EXPECT_EQ(cpu::simd_target_name(cpu::simd_targets().front()).starts_with("AVX3"),
              BUILT_FOR_AVX512 && __builtin_cpu_supports("avx512bw") != 0);
}
#endif

TEST(OpTable, Elementwise) { check_on_every_target(add_elementwise_cases); }
TEST(OpTable, Movement) { check_on_every_target(add_movement_cases); }
TEST(OpTable, Reductions) { check_on_every_target(add_reduction_cases); }
TEST(OpTable, MatMuls) { check_on_every_target(add_matmul_cases); }
TEST(OpTable, Spatial) { check_on_every_target(add_spatial_cases); }
TEST(OpTable, Quantized) { check_on_every_target(add_quantized_cases); }

// Four vectors of sums make one of bytes, in an order that depends on the target.
TEST(Requantizing, KeepsTheOrderOfManyChannels) {
    check_on_every_target([](OpCases& cases) {
        for (const DType dtype : {DType::u8, DType::i8}) {
            const double low = dtype == DType::u8 ? 0 : -128;
            const auto layer = [=](CaseInputs in) {
                const op::Value real =
                    op::matmul(op::cast(in[0], DType::f32) * 0.25, op::cast(in[1], DType::f32) * 0x1p-6);
                return op::cast(op::clamp(op::unary(op::Function::round, real / 2) + 21, low, low + 255), dtype);
            };
            const OpCase op_case{fmt::format("{}", dtype),
                                 {{{7, 12}, dtype, low, low + 256}, weight({12, 150}, DType::i8, -128, 128)},
                                 layer};
            EXPECT_THAT(CaseRunner(op_case).command_names({}), ::testing::ElementsAre("quantized_matmul"));
            cases.push_back(op_case);
        }
    });
}

// The CPU has loops of its own for these, whose results must round, overflow and vanish as the casts' do.
TEST(HalfFloats, ArithmeticHoldsForEveryKindOfValue) {
    check_on_every_target([](OpCases& cases) {
        for (const DType dtype : {DType::f16, DType::bf16}) {
            const std::vector<CaseInput> inputs{
                {.shape = {4, 1}, .dtype = dtype, .values = {0, 3, 6e4, -INFINITY}},
                {.shape = {83},
                 .dtype = dtype,
                 .values = {0, -0.0, 1, -7, 0.1, 6e-8, 3e-5, 65504, INFINITY, -INFINITY, NAN}}};
            for (const auto function : {op::Function::add, op::Function::sub, op::Function::mul, op::Function::div}) {
                cases.push_back({fmt::format("function {} of {}", static_cast<int>(function), dtype), inputs,
                                 [=](CaseInputs in) { return op::binary(function, in[0], in[1]); }, true});
            }
        }
    });
}

}  // namespace
}  // namespace muster::testing
