#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "kernels/cpu/simd/target.hpp"
#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

/// On every target, and with no command but its own.
void check_alone(const OpCase& op_case) {
    SCOPED_TRACE(op_case.name);
    const CaseRunner runner(op_case);
    EXPECT_THAT(runner.command_names({}), ::testing::ElementsAre("group_norm"));
    for (const int64_t target : cpu::simd_targets()) {
        SCOPED_TRACE(cpu::simd_target_name(target));
        cpu::force_simd_target(target);
        for (const int threads : {1, 3}) EXPECT_TRUE(runner.check_replayed(guarded_device(), {threads})) << threads;
    }
    cpu::force_simd_target(0);
}

TEST(GroupNorm, IsOneCommandWithItsEpilogueInEitherLayout) {
    std::mt19937 random(3);
    const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    for (int round = 0; round < 24; ++round) {
        const bool is_planar = round % 2 == 0;
        const int64_t groups = up_to(5);
        const int64_t channels = groups * (is_planar ? up_to(4) : 15 + up_to(4));
        // Some images are cut into pieces.
        const int64_t batch = up_to(2), height = 3 + up_to(3), width = round < 6 ? 1030 : 3 + up_to(70);
        const Shape stored = is_planar ? Shape{batch, channels, height, width} : Shape{batch, height, width, channels};
        const op::Function activation = round % 3 == 0 ? op::Function::silu : op::Function::clamp;
        check_alone({fmt::format("{} in {} groups", stored, groups),
                     {{stored}, {{channels}}, weight({channels}), {stored}},
                     [=](CaseInputs in) {
                         const auto image = [=](op::Value x) { return is_planar ? x : op::permute(x, {0, 3, 1, 2}); };
                         const op::Value sum = op::group_norm(image(in[0]), groups, in[1], in[2], 1e-5) + image(in[3]);
                         const op::Value result = op::unary(activation, sum, -1, 2);
                         return is_planar ? result : op::permute(result, {0, 2, 3, 1});
                     }});
    }
}

TEST(GroupNorm, IsFoundAsExportersSpellIt) {
    check_alone({"an instance norm between reshapes",
                 {{{2, 6, 5, 7}}, weight({3}), weight({3}), weight({6, 1, 1}), weight({6, 1, 1})},
                 [](CaseInputs in) {
                     const op::Value groups = op::group_norm(op::reshape(in[0], {2, 3, -1}), 3, in[1], in[2], 1e-5);
                     return op::reshape(groups, in[0].shape()) * in[3] + in[4];
                 }});
    check_alone({"an instance norm of a signal", {{{2, 6, 35}}, weight({6}), weight({6})}, [](CaseInputs in) {
                     return op::group_norm(in[0], 6, in[1], in[2], 1e-5);
                 }});
}

}  // namespace
}  // namespace muster::testing
