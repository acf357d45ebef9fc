// The CPU's kernels for convolutions that do not fill a matmul's tiles, and for those that end in a concatenation.

#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "kernels/cpu/simd/grouped.hpp"
#include "kernels/cpu/simd/target.hpp"
#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;

/// On every target. Those with so many lanes must launch `command` that often.
void check_narrow(const OpCase& op_case, const char* command, Range lanes = {1, 17}, int times = 1) {
    SCOPED_TRACE(op_case.name);
    const CaseRunner runner(op_case);
    for (const int64_t target : cpu::simd_targets()) {
        SCOPED_TRACE(cpu::simd_target_name(target));
        cpu::force_simd_target(target);
        if (const int64_t own = cpu::grouped_kernels<float>().lanes; own >= lanes.begin && own < lanes.end) {
            EXPECT_THAT(runner.command_names({}), Contains(command).Times(times));
        }
        for (const int threads : {1, 3}) EXPECT_TRUE(runner.check_replayed(guarded_device(), {threads})) << threads;
    }
    cpu::force_simd_target(0);
}

Shape with_taps(Shape shape, const op::Window& window) {
    for (const op::WindowAxis& axis : window) shape.push_back(axis.size);
    return shape;
}

const op::Window same_size(2, {3, 1, 1, 1, 1});

OpCase grouped(const Shape& image, int64_t outputs, int64_t groups, const op::Window& window = same_size,
               DType dtype = DType::f32) {
    const Shape kernel = with_taps({outputs, image[1] / groups}, window);
    Shape result = op::window_positions(window, image);
    result[1] = outputs;
    const op::Function activation = outputs % 3 == 0 ? op::Function::leaky_relu : op::Function::clamp;
    return {fmt::format("{}{} by {}", dtype, image, kernel),
            {{image, dtype}, weight(kernel, dtype), weight({outputs}, dtype), {result, dtype}},
            [=](CaseInputs in) {
                return op::unary(activation, op::conv(in[0], in[1], in[2], window, groups) + in[3], -1, 2);
            }};
}

TEST(NarrowLayers, FewOutputsAreDotProducts) {
    for (int64_t outputs = 1; outputs <= 8; ++outputs) {
        const Range lanes{2 * outputs, 17};
        check_narrow(grouped({2, 16 + outputs, 5, 7}, outputs, 1), "conv_by_dots", lanes);
        check_narrow(grouped({1, 32, 3, 9}, outputs, 1, op::Window(2)), "conv_by_dots", lanes);
    }
    check_narrow(grouped({1, 3 * 19, 61}, 3 * 2, 3, {{7, 2, 3, 9, 4}}), "conv_by_dots", {4, 17});
    check_narrow(grouped({1, 17, 3, 4, 5}, 1, 1, op::Window(3, {2, 1, 1, 1, 0}), DType::f64), "conv_by_dots", {4, 17});
}

TEST(NarrowLayers, SmallGroupsShareAVector) {
    for (const int64_t width : {2, 4, 8}) {
        for (const int64_t groups : {2, 3, 11})
            check_narrow(grouped({2, width * groups, 5, 7}, width * groups, groups), "rotated_conv", {width, 17});
        check_narrow(grouped({1, 5 * width, 40}, 5 * width, 5, {{5, 2, 2, 3, 6}}, DType::f64), "rotated_conv",
                     {2 * width, 17});
    }
}

TEST(NarrowLayers, WiderGroupsTakeOneVectorOrTwo) {
    for (const int64_t outputs : {9, 16, 27, 32}) check_narrow(grouped({1, 10, 7, 9}, 2 * outputs, 2), "grouped_conv");
}

TEST(NarrowLayers, AChannelMultiplierIsDepthwise) {
    for (const int64_t times : {2, 3}) check_narrow(grouped({2, 7, 6, 5}, 7 * times, 7), "depthwise", {4, 17});
}

TEST(NarrowLayers, AnInfinityStaysInItsGroup) {
    OpCase op_case = grouped({1, 12, 5, 5}, 12, 3);
    op_case.inputs[0].values.assign(12 * 25, 0.125);
    op_case.inputs[0].values[5 * 25 + 12] = NAN;
    op_case.inputs[0].values[25] = INFINITY;
    check_narrow(op_case, "rotated_conv", {4, 17});
}

TEST(TransposedConv, IsOneCommandWithItsEpilogueForAnyWindow) {
    std::mt19937 random(5);
    const auto up_to = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    for (int round = 0; round < 36; ++round) {
        // Some rows are long enough to be cut into stretches.
        const int64_t outputs = round % 6 == 0 ? 90 + up_to(9) : 11 + up_to(9);
        Shape image{up_to(2), up_to(9)};
        Shape result{image[0], outputs};
        op::Window window;
        for (int left = round % 3; left >= 0; --left) {
            const op::WindowAxis axis{up_to(left == 0 ? 7 : 3), up_to(left == 0 ? 4 : 2), 1 + up_to(4) / 4,
                                      up_to(4) - 1};
            window.push_back(axis);
            image.push_back(left > 0 ? up_to(3) : 23 + up_to(round % 3 == 0 ? 120 : 9));
            result.push_back(std::max<int64_t>((image[-1] - 1) * axis.stride + axis.span() + up_to(7) - 6, 1));
        }
        Shape scales = Shape::filled(image.rank() - 1, 1);
        scales[0] = outputs;
        const Shape kernel = with_taps({image[1], outputs}, window);
        const OpCase op_case{fmt::format("{} by {} to {}", image, kernel, result),
                             {{image}, weight(kernel), weight({outputs}), weight(scales), {result}},
                             [=](CaseInputs in) {
                                 const op::Value plain =
                                     op::conv_transpose(in[0], in[1], round % 4 == 0 ? op::Value{} : in[2], window,
                                                        result.sub(2, result.rank()));
                                 if (round % 5 == 0) return plain;
                                 if (round % 5 == 1) return op::unary(op::Function::tanh, plain * in[3]);
                                 return round % 5 == 2 ? op::relu(plain) : op::relu(plain * in[3] + in[4]);
                             }};
        check_narrow(op_case, "transposed_conv");
        EXPECT_THAT(CaseRunner(op_case).command_names({}), Each(::testing::AnyOf("transposed_conv", "copy")));
    }
}

/// The copies are those of the image to channels-last, of the result back, and of the parts that are not in place.
void check_concat(const char* name, int copies, const std::function<op::Values(op::Value x, CaseInputs in)>& parts) {
    check_narrow({name,
                  {{{2, 32, 6, 24}},
                   weight({32, 32, 1, 1}),
                   weight({21, 32, 3, 3}),
                   weight({32, 1, 3, 3}),
                   weight({32, 4, 3, 3}),
                   weight({1, 32, 3, 3})},
                  [=](CaseInputs in) { return op::concat(parts(op::conv(in[0], in[1], {}, op::Window(2)), in), 1); }},
                 "copy", {4, 17}, 2 + copies);
}

TEST(Concat, ConvolutionsWriteStraightIntoIt) {
    check_concat("every kernel that can", 0, [](op::Value x, CaseInputs in) {
        return op::Values{op::relu(op::conv(x, in[2], {}, same_size)),
                          op::unary(op::Function::tanh, op::conv(x, in[1], {}, op::Window(2))),
                          op::unary(op::Function::tanh, op::conv(x, in[4], {}, same_size, 8)),
                          op::conv(x, in[5], {}, same_size),
                          op::relu(op::conv_transpose(x, op::transpose(in[2], 0, 1), {}, same_size, {6, 24}))};
    });
}

TEST(Concat, OtherPartsAreCopiedBesideThem) {
    check_concat("used twice", 2,
                 [](op::Value x, CaseInputs in) { return op::Values{x, op::conv(x, in[2], {}, same_size), x}; });
    check_concat("with a residual", 1, [](op::Value x, CaseInputs in) {
        return op::Values{op::conv(x, in[1], {}, op::Window(2)) + x, op::conv(x, in[2], {}, same_size)};
    });
}

TEST(Concat, PartsThatAlternateInMemoryAreCopiedTogether) {
    const auto reflected = [](CaseInputs in) {
        return op::pad(in[0], {0, 0, 1, 2}, {0, 0, 2, 1}, op::Padding::reflect);
    };
    const auto joined = [](CaseInputs in) {
        return op::concat({in[0], op::transpose(in[1]), op::expand(in[2], {2701, 3})}, 1);
    };
    for (const OpCase& op_case :
         {OpCase{"padding", {{{7, 31, 33, 32}, DType::f64}}, reflected},
          OpCase{"columns", {{{2701, 90}, DType::f64}, {{9, 2701}, DType::f64}, {{3}, DType::f64}}, joined}}) {
        const CaseRunner runner(op_case);
        EXPECT_THAT(runner.command_names({}), ::testing::ElementsAre("interleave")) << op_case.name;
        EXPECT_TRUE(runner.check_replayed(guarded_device(), {3})) << op_case.name;
    }
}

TEST(Concat, TakesOnlyTheLastStageOfASeparableConvolution) {
    // So few rows go stage by stage on many threads.
    const auto body = [](CaseInputs in) {
        const op::Value wide = op::relu(op::conv(in[0], in[1], {}, op::Window(2)));
        const op::Value last = op::conv(op::conv(wide, in[2], {}, same_size, 8), in[1], {}, op::Window(2));
        return op::concat(op::Values{in[0], last}, 1);
    };
    const CaseRunner runner({"", {{{1, 8, 3, 3}}, weight({8, 8, 1, 1}), weight({8, 1, 3, 3})}, body});
    EXPECT_THAT(runner.command_names({.threads = 40}), Contains("depthwise"));
    EXPECT_TRUE(runner.check_replayed(guarded_device(), {40}));
}

}  // namespace
}  // namespace muster::testing
