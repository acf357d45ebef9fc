#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

using enum op::Function;
using op::unary;
using op::Value;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Not;

/// Checks that the passes leave the result as the references give it, and returns the commands that are left.
std::vector<std::string> commands(std::vector<CaseInput> inputs, decltype(OpCase::build) build,
                                  const op::PlanOptions& options = {}) {
    const OpCase op_case{"", std::move(inputs), std::move(build)};
    const CaseRunner runner(op_case);
    EXPECT_TRUE(runner.check_replayed(guarded_device(), options));
    return runner.command_names(options);
}

/// For a layer followed by `activation`.
std::vector<std::string> layer_commands(Value (*activation)(Value)) {
    return commands({{{7, 12}}, weight({12, 20}), weight({20})},
                    [=](CaseInputs in) { return activation(op::matmul(in[0], in[1]) + in[2]); });
}

const op::Window three_by_three(2, {3, 1, 1, 1, 1});

TEST(Passes, SpelledOutActivationsJoinTheirLayer) {
    using std::numbers::sqrt2;
    const auto fused = ElementsAre("matmul");
    EXPECT_THAT(layer_commands([](Value x) { return x * (unary(erf, x / sqrt2) + 1) * 0.5; }), fused);
    EXPECT_THAT(layer_commands([](Value x) { return x * ((unary(erf, x * (1 / sqrt2)) + 1) * 0.5); }), fused);
    EXPECT_THAT(layer_commands([](Value x) { return x * unary(sigmoid, x); }), fused);
    EXPECT_THAT(layer_commands([](Value x) { return unary(sigmoid, x * 1.702) * x; }), fused);
    EXPECT_THAT(layer_commands([](Value x) { return x * unary(hard_sigmoid, x, 1.0 / 6, 0.5); }), fused);
    EXPECT_THAT(layer_commands([](Value x) { return x * op::clamp(x + 3, 0, 6) / 6; }), fused);
    EXPECT_THAT(layer_commands([](Value x) {
                    const Value cube = op::binary(pow, x, op::scalar_like(x, 3));
                    return x * 0.5 * (unary(tanh, (x + cube * 0.044715) * 0.7978845608) + 1);
                }),
                fused);
}

TEST(Passes, LookalikesOfActivationsAreLeftAlone) {
    const auto apart = ElementsAre("matmul", "map");
    EXPECT_THAT(layer_commands([](Value x) { return x * (unary(erf, x / 1.4) + 1) * 0.5; }), apart);
    EXPECT_THAT(layer_commands([](Value x) { return x * (unary(erf, x / std::numbers::sqrt2) + 2) * 0.5; }), apart);
    EXPECT_THAT(layer_commands([](Value x) { return x * unary(sigmoid, x + 1); }), apart);
}

TEST(Passes, NothingIsFusedPastAnActivationOrIntoASharedResult) {
    EXPECT_THAT(layer_commands([](Value x) { return op::relu(x) + 1; }), ElementsAre("matmul", "map"));
    EXPECT_THAT(layer_commands([](Value x) { return op::relu(x) + x; }), ElementsAre("matmul", "map"));
    EXPECT_THAT(layer_commands([](Value x) { return x + x; }), ElementsAre("matmul", "map"));
}

TEST(Passes, AResidualBlockIsItsConvolutions) {
    const auto block = [](CaseInputs in) {
        const auto normalized = [&](Value x) {
            return op::batch_norm(op::conv(x, in[1], {}, three_by_three), in[2], in[3], in[4], in[2], 1e-5);
        };
        const Value x = op::relu(normalized(in[0]));
        return op::mean(op::relu(normalized(x) + x), {2, 3}, false);
    };
    const std::vector<CaseInput> inputs{
        {{1, 32, 12, 12}}, weight({32, 32, 3, 3}), weight({32}), weight({32}, DType::f32, 1, 2), weight({32})};
    EXPECT_THAT(commands(inputs, block), ElementsAre("copy", "winograd", "winograd", "reduce"));
    EXPECT_THAT(commands(inputs, block, {.precision = Precision::strict}),
                ElementsAre("copy", "conv", "conv", "reduce"));
}

TEST(Passes, AnInvertedResidualBlockIsOneCommandWhereThreadsHaveRowsEnough) {
    const auto block = [](CaseInputs in) {
        const Value wide = op::clamp(op::conv(in[0], in[1], {}, op::Window(2)), 0, 6);
        const Value x =
            op::conv(op::clamp(op::conv(wide, in[2], {}, three_by_three, 12), 0, 6), in[3], {}, op::Window(2));
        return op::permute(x + in[0], {0, 2, 3, 1});
    };
    const std::vector<CaseInput> inputs{
        {{1, 4, 28, 9}}, weight({12, 4, 1, 1}), weight({12, 1, 3, 3}), weight({4, 12, 1, 1})};
    EXPECT_THAT(commands(inputs, block, {.threads = 2}), ElementsAre("copy", "copy", "separable_conv"));
    EXPECT_THAT(commands(inputs, block, {.threads = 16}),
                ElementsAre("copy", "conv", "depthwise", "copy", ::testing::StartsWith("conv")));
}

TEST(Passes, PermutingToChannelsLastAndBackCopiesNothing) {
    const auto block = [](CaseInputs in) {
        const Value x = op::conv(in[0], in[1], {}, three_by_three, 8);
        const Value mixed =
            op::matmul(op::layer_norm(op::permute(x, {0, 2, 3, 1}), -1, in[3], in[3], 1e-6), in[2]) * in[3];
        return op::permute(op::permute(mixed, {0, 3, 1, 2}) + x, {0, 2, 3, 1});
    };
    EXPECT_THAT(commands({{{2, 8, 5, 5}}, weight({8, 1, 3, 3}), weight({8, 8}), weight({8})}, block),
                ElementsAre("copy", "depthwise", "layer_norm", "matmul"));
}

/// The bytes that the commands of that name write, which shows how much they compute.
int64_t bytes_written(std::vector<CaseInput> inputs, decltype(OpCase::build) build, std::string_view name) {
    const OpCase op_case{"", std::move(inputs), std::move(build)};
    const CaseRunner runner(op_case);
    EXPECT_TRUE(runner.check_replayed(guarded_device(), {}));
    int64_t bytes = 0;
    for (const hal::Command& command : runner.commands()) {
        if (command.name == name) bytes += command.bindings.at(4).touched.size();
    }
    return bytes;
}

/// An encoder's layer over 3 sentences of 10 tokens with 8 features, in two heads.
Value encoder_layer(CaseInputs in, const op::Attention& options, bool flattens) {
    const auto linear = [&](Value x, size_t index) {
        return flattens ? op::reshape(op::matmul(op::reshape(x, {30, 8}), in[index]), {3, 10, 8})
                        : op::matmul(x, in[index]);
    };
    const auto heads = [&](size_t index) {
        return op::transpose(op::reshape(linear(in[0], index), {3, 10, 2, 4}), 1, 2);
    };
    const Value mixed = op::attention(options, heads(1), heads(2), heads(3), in[6]);
    const Value x = in[0] + linear(op::reshape(op::transpose(mixed, 1, 2), {3, 10, 8}), 4);
    return x + unary(gelu, linear(op::layer_norm(x, -1, {}, {}, 1e-5), 5));
}

TEST(Passes, OnlyTheTokensThatAreUsedAreComputed) {
    std::vector<CaseInput> inputs(7, weight({8, 8}));
    inputs.front() = {{3, 10, 8}};
    inputs.back() = {{3, 1, 10, 10}};
    constexpr int64_t token = sizeof(float) * 3 * 8;
    for (const bool flattens : {false, true}) {
        const auto products = [&](const op::Attention& options, Value (*use)(Value)) {
            return bytes_written(
                       inputs, [=](CaseInputs in) { return use(encoder_layer(in, options, flattens)); }, "matmul") /
                   token;
        };
        // Keys and values are needed for all ten tokens; the other three products for those that are used.
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 1, 0, 1); }), 20 + 3);
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 1, 6, 3); }), 20 + 9);
        EXPECT_EQ(products({0.5, true}, [](Value x) { return op::slice(x, 1, 9, 1); }), 30 + 2);
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 1, 0, 1) + x; }), 50);
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 1, 0, 1) + op::slice(x, 1, 1, 1); }), 50);
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 1, 1, 3, 2); }), 50);
        EXPECT_EQ(products({0.5}, [](Value x) { return op::slice(x, 2, 1, 3); }), 50);
    }
}

TEST(Passes, SpelledOutNormalisationIsOneCommand) {
    const std::vector<CaseInput> inputs{{{3, 5, 24}}, weight({24}), weight({24})};
    const auto root_mean_square = [](Value x) {
        return unary(sqrt, op::mean(op::binary(pow, x, op::scalar_like(x, 2)), {-1}) + 1e-5);
    };
    EXPECT_THAT(commands(inputs,
                         [&](CaseInputs in) {
                             const Value centred = in[0] - op::mean(in[0], {-1});
                             return centred / root_mean_square(centred) * in[1] + in[2];
                         }),
                ElementsAre("layer_norm"));
    EXPECT_THAT(commands(inputs,
                         [&](CaseInputs in) {
                             return in[1] * (in[0] * (op::scalar_like(in[0], 1) / root_mean_square(in[0])));
                         }),
                ElementsAre("layer_norm"));
    EXPECT_THAT(
        commands(inputs, [&](CaseInputs in) { return (in[0] - op::mean(in[0], {-1})) / root_mean_square(in[0]); }),
        Not(Contains("layer_norm")));
}

/// Self-attention with two heads; `weights` makes their weights from queries and transposed keys.
std::vector<std::string> attention_commands(Value (*weights)(Value query, Value keys, Value mask),
                                            const CaseInput& mask) {
    return commands({{{2, 6, 8}}, mask}, [=](CaseInputs in) {
        const Value heads = op::permute(op::reshape(in[0], {2, 6, 2, 4}), {0, 2, 1, 3});
        const Value keys = op::reshape(op::transpose(op::reshape(heads, {4, 6, 4})), {2, 2, 4, 6});
        return op::reshape(op::permute(op::matmul(weights(heads, keys, in[1]), heads), {0, 2, 1, 3}), {2, 6, 8});
    });
}

TEST(Passes, SpelledOutAttentionIsOneCommand) {
    const CaseInput second_all_masked{.shape = {2, 1, 1, 6},
                                      .values = {0, 0, 0, -1, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY,
                                                 -INFINITY, -INFINITY, -INFINITY}};
    EXPECT_THAT(
        attention_commands([](Value q, Value k, Value mask) { return op::softmax(op::matmul(q, k) / 2 + mask, -1); },
                           second_all_masked),
        ElementsAre("attention"));
    EXPECT_THAT(attention_commands(
                    [](Value q, Value k, Value mask) {
                        const Value weights = op::softmax(mask + op::matmul(q * 0.7, k * 0.7), -1);
                        return op::where(op::is_nan(weights), op::scalar_like(q, 0), weights);
                    },
                    second_all_masked),
                ElementsAre("attention"));
    EXPECT_THAT(attention_commands(
                    [](Value q, Value k, Value mask) {
                        return op::softmax(op::where(mask, op::matmul(q, k), op::scalar_like(q, -3e38)), -1);
                    },
                    {{2, 1, 6, 6}, DType::boolean, 0.5, 2}),
                ElementsAre("map", "attention"));
    EXPECT_THAT(attention_commands(
                    [](Value q, Value k, Value mask) {
                        return op::softmax(op::where(mask, op::scalar_like(q, -2), op::matmul(q, k)), -1);
                    },
                    {{6}, DType::boolean, 0, 2}),
                ElementsAre("map", "map", "attention"));
}

TEST(Passes, AttentionIsFoundWhereHeadsArePartedForTheMask) {
    for (const Shape& mask : {Shape{2, 1, 5, 7}, Shape{1, 1, 1, 7}, Shape{3, 5, 7}}) {
        const auto attention = [](CaseInputs in) {
            const Value scores = op::reshape(op::matmul(in[0], op::transpose(in[1])), {2, 3, 5, 7}) + in[2];
            return op::matmul(op::softmax(op::reshape(scores, {6, 5, 7}), -1), in[1]);
        };
        EXPECT_THAT(commands({{{6, 5, 4}}, {{6, 7, 4}}, {mask}}, attention), Not(Contains("softmax")));
    }
}

TEST(Passes, AFillInAttentionReplacesTheMaskUnderIt) {
    // Every score of the second sentence is filled, so its weights are even.
    const CaseInput mask{
        .shape = {2, 1, 1, 6},
        .values = {0, 1, 0, 2, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    const auto weights = [](Value q, Value k, Value added) {
        const Value is_padding = op::binary(less, added, op::scalar_like(added, -1));
        return op::softmax(op::where(is_padding, op::scalar_like(q, -3e38), op::matmul(q, k) + added), -1);
    };
    EXPECT_THAT(attention_commands(weights, mask), Contains("attention"));
}

TEST(Passes, LookalikesOfAttentionAreLeftAlone) {
    EXPECT_THAT(attention_commands([](Value q, Value k, Value) { return op::softmax(op::matmul(q, k), -2); }, {}),
                Not(Contains("attention")));
    EXPECT_THAT(attention_commands(
                    [](Value q, Value k, Value mask) { return op::softmax((op::matmul(q, k) + mask) * 3, -1); }, {{6}}),
                Not(Contains("attention")));
    EXPECT_THAT(attention_commands([](Value q, Value k, Value) { return op::softmax(op::matmul(q * 0, k), -1); }, {}),
                Not(Contains("attention")));
}

TEST(Passes, ConstantsFoldHoweverLongTheirChain) {
    EXPECT_THAT(commands({{{100}}, weight({100})},
                         [](CaseInputs in) {
                             Value constant = in[1];
                             for (int step = 0; step < 300; ++step) constant = (constant + constant) / 2;
                             return in[0] - constant;
                         }),
                ElementsAre("map"));
}

}  // namespace
}  // namespace muster::testing
