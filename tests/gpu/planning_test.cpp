// What the planners ask of a device, which is only recorded.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "exec/eager.hpp"
#include "gpu/recorder.hpp"
#include "kernels/gpu/strided_iterator.hpp"
#include "selftest/op_table.hpp"
#include "support/errors.hpp"

namespace muster::testing {
namespace {

using enum DType;
using op::Function;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Card large_card{"large card", 132, {1024, 48 << 10}};

/// Of inputs of these shapes, with absent ones up to `arity`.
std::vector<Launched> launches_of(const Recorder& recorder, const op::Primitive& primitive,
                                  const std::vector<Shape>& shapes, size_t arity = 0, DType dtype = f32,
                                  const op::PlanOptions& options = {}) {
    std::vector<op::Type> types;
    for (const Shape& shape : shapes) types.push_back({dtype, shape});
    std::vector<const op::Type*> pointers(std::max(arity, shapes.size()));
    std::vector<StridedTensor> inputs(pointers.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
        pointers[i] = &types[i];
        inputs[i] = StridedTensor::empty(recorder.device(), dtype, shapes[i]);
    }
    const op::Type type = primitive.infer(pointers);
    exec::run_primitive(primitive, inputs, StridedTensor::empty(recorder.device(), type.dtype, type.shape), options);
    return recorder.take();
}

std::vector<std::string> entries_of(const std::vector<Launched>& launches) {
    std::vector<std::string> entries;
    for (const Launched& launch : launches) entries.push_back(launch.entry);
    return entries;
}

TEST(GpuPlanning, TheTableNeedsFewTextsAndKeepsWithinEveryLimit) {
    // A function may allow less than its device, and not a power of two.
    const Recorder roomy(one_unit);
    const Recorder cramped(one_unit, 96);
    std::set<std::string> sources;
    for (const selftest::OpCase& op_case : selftest::all_cases()) {
        SCOPED_TRACE(op_case.name);
        const selftest::CaseRunner runner(op_case);
        for (const Way way : all_ways) run_case(runner, way, roomy.device());
        for (const Launched& launch : roomy.take()) {
            sources.insert(launch.source);
            ASSERT_GE(launch.groups, 1);
            ASSERT_LE(16 * launch.bindings + launch.parameters.size(), 1024U) << "OpenCL's least limit";
        }
        run_case(runner, Way::eager, cramped.device());
        for (const Launched& launch : cramped.take()) ASSERT_EQ(launch.group_size, 64) << launch.entry;
    }
    EXPECT_LE(sources.size(), 96U);
}

TEST(GpuPlanning, NewShapesAndAttributesStopBringingNewTexts) {
    const Recorder recorder(large_card);
    std::mt19937 random(11);
    const auto size = [&](int bits) { return static_cast<int64_t>(1 + random() % (2U << random() % bits)); };
    std::set<std::string> sources;
    const auto plan_rounds = [&](int rounds) {
        for (int round = 0; round < rounds; ++round) {
            const int64_t batch = size(5), rows = size(11), columns = size(11), depth = size(8);
            const op::Formula activation{round % 2 == 0 ? Function::clamp : Function::silu, 0.1 * round, 6};
            const op::Window window(2, {size(2), size(1), 1, 2, 2});
            const int64_t taps = window[0].size;
            const Shape image{batch, depth, size(6), size(6)};
            const Shape lines{batch, rows, columns};
            for (const auto& launches :
                 {launches_of(recorder, op::MatMul{activation}, {{batch, rows, depth}, {depth, columns}}, 4),
                  launches_of(recorder, op::Conv{window, 1, activation}, {image, {size(9), depth, taps, taps}}, 4),
                  launches_of(recorder, op::Conv{window, depth}, {image, {depth, 1, taps, taps}}, 4),
                  launches_of(recorder, op::Attention{0.1 * round},
                              {{batch, rows, depth}, {columns, depth}, {columns, depth}}, op::attention_inputs),
                  launches_of(recorder, op::Softmax{round % 3}, {lines}),
                  launches_of(recorder, op::Reduce{Function::add, {round % 3}, true}, {lines}),
                  launches_of(recorder, op::Map{{{activation, f32, {}}}}, {lines})}) {
                for (const Launched& launch : launches) sources.insert(launch.source);
            }
        }
        return sources.size();
    };
    const size_t settled = plan_rounds(250);
    EXPECT_LE(settled, 19U);
    EXPECT_EQ(plan_rounds(250), settled);
}

TEST(GpuPlanning, SmallMatMulsAndFewLongRowsAreCutToFillALargeCard) {
    const Recorder recorder(large_card);
    const auto groups = [&](const op::Primitive& primitive, const std::vector<Shape>& shapes, size_t arity) {
        return launches_of(recorder, primitive, shapes, arity).at(0).groups;
    };
    EXPECT_EQ(groups(op::MatMul{}, {{4096, 4096}, {4096, 4096}}, 4), 32 * 32) << "the large tile";
    EXPECT_GE(groups(op::MatMul{}, {{512, 64}, {64, 512}}, 4), 132);
    const Launched deep = launches_of(recorder, op::MatMul{}, {{49, 4608}, {4608, 512}}, 4).at(0);
    EXPECT_GE(deep.groups, 132);
    EXPECT_GE(deep.groups * deep.group_size, 4 * 132 * 64) << "four of the small tile's teams to a unit";
    EXPECT_GE(groups(op::Reduce{Function::add, {0}}, {{1 << 24}}, 1), 132);
    EXPECT_GE(groups(op::LayerNorm{1e-5}, {{8, 1 << 20}}, 3), 132);
    EXPECT_GE(groups(op::CumSum{0}, {{1 << 20, 4}}, 1), 132);
    EXPECT_EQ(launches_of(recorder, op::TopK{0, 50, true}, {{50000}}).size(), 3U);
    EXPECT_EQ(launches_of(recorder, op::TopK{0, 1 << 20, true}, {{1 << 20}}).size(), 11U) << "a sort and ten merges";
}

TEST(GpuPlanning, OnlyHugeOperandsGetWideIndices) {
    const Recorder recorder(large_card);
    const auto text = [&](const op::Primitive& primitive, const std::vector<Shape>& shapes, size_t arity) {
        return launches_of(recorder, primitive, shapes, arity).at(0).source.substr(0, 30);
    };
    const op::Map add{{{{Function::add}, f32, {0, 1, 0}}}};
    EXPECT_THAT(text(add, {{1 << 14, 1}, {1 << 15}}, 2), HasSubstr("INDEX_BITS 32"));
    EXPECT_THAT(text(add, {{1 << 16, 1}, {1 << 15}}, 2), HasSubstr("INDEX_BITS 64"));
    EXPECT_THAT(text(op::MatMul{}, {{1 << 16, 8}, {8, 1 << 15}}, 4), HasSubstr("INDEX_BITS 64"));
    EXPECT_THAT(text(op::Softmax{0}, {{int64_t{1} << 31}}, 1), HasSubstr("INDEX_BITS 64"));
    const Shape sequence{1 << 17, 8};
    EXPECT_THAT(text(op::Attention{1}, {sequence, sequence, sequence}, op::attention_inputs),
                HasSubstr("INDEX_BITS 32"));
    const op::Window far_padding{{2, INT32_MAX, 1, INT32_MAX, INT32_MAX}};
    EXPECT_THAT(text(op::Pool{op::Pooling::max, far_padding}, {{1, 1, 4}}, 1), HasSubstr("INDEX_BITS 64"));
}

TEST(GpuPlanning, ManyShortLinesAndThinTransposesKeepWithinHipsGrid) {
    const Recorder recorder(large_card);
    const auto expect_fit = [](const std::vector<Launched>& launches) {
        EXPECT_FALSE(launches.empty());
        for (const Launched& launch : launches) {
            EXPECT_LT(launch.groups * launch.group_size, int64_t{1} << 32) << launch.entry;
        }
    };
    expect_fit(launches_of(recorder, op::Softmax{1}, {{1 << 29, 5}}));
    expect_fit(launches_of(recorder, op::Reduce{Function::add, {1}}, {{1 << 29, 5}}));

    StridedTensor pixels = StridedTensor::empty(recorder.device(), u8, {1 << 29, 4});
    pixels.layout = pixels.layout.permuted({1, 0});
    exec::contiguous(pixels);
    expect_fit(recorder.take());
}

TEST(GpuPlanning, AProductAndAShiftDivideEveryNumberThatANarrowIndexHolds) {
    std::mt19937 random(5);
    for (int round = 0; round < 100000; ++round) {
        const std::uint64_t value = 1 + (random() >> (1 + round % 31));
        const gpu::Divisor divisor = gpu::divisor_of(static_cast<int64_t>(value));
        const std::uint64_t multiple = (random() >> 1) / value * value;
        for (const std::uint64_t number : {multiple, multiple - (multiple > 0 ? 1 : 0), std::uint64_t{INT32_MAX}}) {
            const auto sum = static_cast<std::uint32_t>((number * divisor.multiplier >> 32) + number);
            ASSERT_EQ(sum >> divisor.shift, number / value) << number << " / " << value;
        }
    }
}

TEST(GpuPlanning, LargeMatMulsGoToTheVendorsLibraryAndHaveAnEpilogueOfTheirOwnOnlyIfTheyAreDeep) {
    Card card = large_card;
    card.has_library = true;
    const Recorder recorder(card);
    const auto entries = [&](const op::Formula& activation, int64_t rows, int64_t depth,
                             Precision precision = Precision::standard) {
        const auto plan = [&] {
            return launches_of(recorder, op::MatMul{activation}, {{4, rows, depth}, {depth, 1024}, {1024}}, 4, f32,
                               {.precision = precision});
        };
        plan();  // with its trial
        return entries_of(plan());
    };
    const op::Formula relu{Function::clamp, 0, INFINITY};
    EXPECT_THAT(entries(relu, 2, 16), ElementsAre("muster_matmul"));
    EXPECT_THAT(entries(relu, 1024, 256), ElementsAre("library"));
    EXPECT_EQ(recorder.last_product()->rows, 4 * 1024);
    EXPECT_TRUE(recorder.last_product()->has_bias && recorder.last_product()->has_relu);
    EXPECT_FALSE(recorder.last_product()->allows_reduced_precision);
    EXPECT_THAT(entries({Function::gelu}, 1024, 256), ElementsAre("muster_matmul"));
    EXPECT_THAT(entries({Function::gelu}, 1024, 1024), ElementsAre("library", "muster_finish_gemm"));
    EXPECT_THAT(entries(relu, 1024, 256, Precision::fast), ElementsAre("library"));
    EXPECT_TRUE(recorder.last_product()->allows_reduced_precision);
}

TEST(GpuPlanning, TheCasesOfFormsReachEveryTileInEveryTypeOnALargeCard) {
    const Recorder recorder(with_mma);
    std::set<std::string> reached;
    for (const selftest::OpCase& op_case : selftest::form_cases(hal::TensorCores::mma, false)) {
        run_case(selftest::CaseRunner(op_case), Way::replayed, recorder.device());
        for (const Launched& launch : recorder.take()) {
            std::string name = launch.entry;
            for (const std::string macro : {"SIDE", "EACH", "TEAMS", "CHUNKS", "DATA_DTYPE"}) {
                const size_t at = launch.source.substr(0, launch.source.find("#ifdef")).find("#define " + macro + ' ');
                name += at == name.npos ? " -"
                                        : ' ' + std::to_string(std::stoi(launch.source.substr(at + 9 + macro.size())));
            }
            reached.insert(name);
        }
    }
    for (const char* entry : {"muster_matmul", "muster_convolution"}) {
        for (const char* tile : {"16 8 1", "16 4 1", "8 4 1", "8 4 4"})
            EXPECT_THAT(reached, ::testing::Contains(fmt::format("{} {} - -", entry, tile)));
        for (const int chunks : {4, 8, 16}) {
            for (const DType dtype : {f32, f16, bf16})
                EXPECT_THAT(reached,
                            ::testing::Contains(fmt::format("{} - - - {} {}", entry, chunks, static_cast<int>(dtype))));
        }
    }
    for (const char* variant : {"4 2", "8 2", "16 2", "4 3", "8 3", "16 3"})
        EXPECT_THAT(reached, ::testing::Contains(fmt::format("muster_mma_attention - - - {}", variant)));
}

TEST(GpuPlanning, WhatADeviceCannotDoIsRefusedByName) {
    const Recorder no_f64({"no f64", 8, {.group_size = 256, .shared_bytes = 32 << 10, .has_f64 = false}});
    EXPECT_THAT([&] { launches_of(no_f64, op::Softmax{0}, {{5}}, 1, f64); },
                fails_with(ErrorCode::unsupported, "recorder:0 cannot compute in float64"));
    EXPECT_EQ(launches_of(no_f64, op::Concat{{5}, {{0}}}, {{5}}, 1, f64).size(), 1U) << "moving them needs no f64";

    const Recorder tiny({"tiny groups", 8, {4, 32 << 10}});
    EXPECT_THAT([&] { launches_of(tiny, op::MatMul{}, {{3, 3}, {3, 3}}, 4); },
                fails_with(ErrorCode::unsupported, "matmul needs groups of 16 items"));
}

}  // namespace
}  // namespace muster::testing
