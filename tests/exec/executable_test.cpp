#include "exec/executable.hpp"

#include <set>
#include <thread>

#include "exec/eager.hpp"
#include "runtime/registry.hpp"
#include "selftest/op_table.hpp"
#include "support/errors.hpp"
#include "sys/input_file.hpp"

namespace muster::exec {
namespace {

using op::Values;
using selftest::CaseInputs;
using ::testing::Each;
using ::testing::ElementsAre;

StridedTensor floats(const std::vector<float>& values, const Shape& shape) {
    return StridedTensor::from_host(runtime::host_device(), DType::f32, shape, std::as_bytes(std::span(values)));
}

std::vector<float> values_of(const StridedTensor& tensor) {
    const StridedTensor dense = contiguous(tensor);
    const auto* first = reinterpret_cast<const float*>(dense.host_data());
    return {first, first + tensor.shape().numel()};
}

constexpr int64_t side = 256;
constexpr int64_t weight_bytes = side * side * 4;

/// relu(x * (W * scale)), where W is all ones and the scales are all 2.
class Layer : public ::testing::Test {
protected:
    ir::Function function() {
        const std::vector<float> ones(side * side, 1);
        const auto bytes = std::as_bytes(std::span(ones));
        const auto file = std::make_shared<const InputFile>(std::vector(bytes.begin(), bytes.end()));
        const auto weight = std::make_shared<const op::Weight>(op::Weight{{DType::f32, {side, side}}, file});
        const auto layer = [this, weight](op::Builder& builder, CaseInputs in) {
            ++plans;
            return Values{op::matmul(in[0], builder.weight(weight)) * op::full(builder, {side}, 2, DType::f32)};
        };
        const auto activation = [](op::Builder&, CaseInputs in) { return Values{op::relu(in[0])}; };
        return {3, {0}, {2}, {{"matmul", {0}, {1}, ir::Op{layer}}, {"activation", {1}, {2}, ir::Op{activation}}}};
    }

    static StridedTensor rows(int64_t count) { return floats(std::vector<float>(count * side, 1), {count, side}); }
    static int64_t active() { return static_cast<int64_t>(runtime::host_device().memory_stats().active); }

    int plans = 0;
};

TEST_F(Layer, PlansOncePerShapeAndKeepsOneCopyOfItsWeights) {
    const int64_t before = active();
    {
        Executable executable(function(), runtime::host_device(), {.threads = 2});
        for (const int64_t count : {1, 9, 1, 200, 9})
            EXPECT_THAT(values_of(executable.run({rows(count)})[0]), Each(2 * side));
        EXPECT_EQ(plans, 3);
        EXPECT_GE(active() - before, weight_bytes);
        EXPECT_LT(active() - before, weight_bytes + 4096);
    }
    EXPECT_EQ(active(), before);
}

TEST_F(Layer, ForgetsOldPlansButNotItsWeights) {
    Executable executable(function(), runtime::host_device(), {});
    const std::weak_ptr<const Plan> first = executable.plan({rows(1)});
    const Storage* packed = first.lock()->segment.program.residents.at(0).get();
    for (int64_t count = 2; count < 200; ++count)
        ASSERT_EQ(executable.plan({rows(count)})->segment.program.residents.at(0).get(), packed);
    EXPECT_TRUE(first.expired());
}

TEST_F(Layer, ATrimLeavesTheLatestPlanAndSoTheWeights) {
    Executable executable(function(), runtime::host_device(), {});
    const std::weak_ptr<const Plan> first = executable.plan({rows(1)});
    executable.run({rows(2)});
    const int64_t with_weights = active();
    trim_caches();
    EXPECT_TRUE(first.expired());
    EXPECT_GT(active(), with_weights - weight_bytes / 2);
    executable.run({rows(2)});
    EXPECT_EQ(plans, 2);
}

TEST_F(Layer, AFusedCommandNamesAllItsNodes) {
    Executable executable(function(), runtime::host_device(), {});
    const auto plan = executable.plan({rows(4)});
    ASSERT_EQ(plan->segment.program.commands.size(), 1U);
    EXPECT_THAT(plan->segment.program.commands[0].origins, ElementsAre("matmul", "activation"));
}

TEST_F(Layer, AnErrorNamesItsNode) {
    Executable executable(function(), runtime::host_device(), {});
    EXPECT_THAT([&] { executable.run({floats({1, 2}, {1, 2})}); },
                testing::is_refused("[matmul] cannot multiply [1, 2] by"));
}

TEST_F(Layer, ManyThreadsRunItAtOnce) {
    Executable executable(function(), runtime::host_device(), {.threads = 4});
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 8; ++thread) {
        threads.emplace_back([&, thread] {
            for (int run = 0; run < 10; ++run) {
                const std::vector<float> result = values_of(executable.run({rows(1 + (thread + run) % 5 * 9)})[0]);
                EXPECT_EQ(std::ranges::count(result, 2 * side), std::ssize(result));
            }
        });
    }
}

TEST(Executable, AShapeThatDependsOnDataEndsASegment) {
    int first_plans = 0;
    int second_plans = 0;
    const auto double_and_count = [&](op::Builder&, CaseInputs in) {
        ++first_plans;
        return Values{in[0] * 2, op::reduce(op::Function::max, in[0], {0})};
    };
    const auto take = [&](op::Builder&, CaseInputs in) {
        const int64_t count = (in[1] - 1).read_integer();
        ++second_plans;
        return Values{op::slice(in[0], 0, 0, count)};
    };
    Executable executable(
        ir::Function{
            4, {0}, {3, 0}, {{"first", {0}, {1, 2}, ir::Op{double_and_count}}, {"take", {1, 2}, {3}, ir::Op{take}}}},
        runtime::host_device(), {});

    EXPECT_THAT(values_of(executable.run({floats({1, 3, 2}, {3})})[0]), ElementsAre(2, 6));
    EXPECT_THAT(values_of(executable.run({floats({3, 0, 1}, {3})})[0]), ElementsAre(6, 0));
    const StridedTensor input = floats({2, 1, 0}, {3});
    const auto outputs = executable.run({input});
    EXPECT_THAT(values_of(outputs[0]), ElementsAre(4));
    EXPECT_THAT(values_of(outputs[1]), ElementsAre(2, 1, 0));
    EXPECT_FALSE(outputs[1].may_overlap(input));
    EXPECT_EQ(first_plans, 1);
    EXPECT_EQ(second_plans, 2);
}

/// (buffer, row, offset) gives the buffer with the row put there, and with `reads_after` the old buffer's sum too.
ir::Function::Node update_node(int first_input, std::vector<int> outputs, bool reads_after = false) {
    const auto lower = [=](op::Builder&, CaseInputs in) {
        const op::Value updated = op::update_slice(in[0], in[1], 0, in[2]);
        return Values{updated, reads_after ? updated + op::reduce(op::Function::add, in[0], {0}) : updated};
    };
    return {"update", {first_input, first_input + 1, first_input + 2}, std::move(outputs), ir::Op{lower}};
}

StridedTensor integer(int64_t value) {
    return StridedTensor::from_host(runtime::host_device(), DType::i64, {}, std::as_bytes(std::span(&value, 1)));
}

TEST(InPlace, ACallersInputIsNeverChanged) {
    Executable executable(ir::Function{4, {0, 1, 2}, {3}, {update_node(0, {3})}}, runtime::host_device(), {});
    const StridedTensor buffer = floats({1, 2, 3}, {3});
    EXPECT_THAT(values_of(executable.run({buffer, floats({9}, {1}), integer(1)})[0]), ElementsAre(1, 9, 3));
    EXPECT_THAT(values_of(buffer), ElementsAre(1, 2, 3));
    for (const int64_t offset : {-1, 2}) {
        EXPECT_THAT([&] { executable.run({buffer, floats({9, 9}, {2}), integer(offset)}); },
                    testing::is_refused("is out of range for an axis of size 3"));
    }
}

TEST(InPlace, AnIntermediateIsCopiedOnlyIfItIsReadAfterwards) {
    for (const bool reads_after : {false, true}) {
        const auto negate = [](op::Builder&, CaseInputs in) { return Values{-in[0]}; };
        const ir::Function function{
            5, {0, 2, 3}, {4}, {{"negate", {0}, {1}, ir::Op{negate}}, update_node(1, {ir::absent, 4}, reads_after)}};
        Executable executable(function, runtime::host_device(), {});
        const std::vector inputs{floats({1, 2, 3}, {3}), floats({9}, {1}), integer(2)};
        EXPECT_EQ(values_of(executable.run(inputs)[0]),
                  (reads_after ? std::vector<float>{-7, -8, 3} : std::vector<float>{-1, -2, 9}));
        const auto is_copy = [](const hal::Command& command) { return command.name == std::string_view("copy"); };
        EXPECT_EQ(std::ranges::count_if(executable.plan(inputs)->segment.program.commands, is_copy),
                  reads_after ? 1 : 0);
    }
}

TEST(InPlace, ALoopFillsItsCarriedBufferWithOnePlanAndOneCopy) {
    int plans = 0;
    std::set<const void*> addresses;
    const auto fill = [&](op::Builder&, CaseInputs in) {
        ++plans;
        return Values{op::update_slice(in[0], op::reshape(op::cast(in[1], DType::f32), {1}), 0, in[1])};
    };
    const auto watch = [&](ir::Objects objects, runtime::Device&) {
        addresses.insert(std::get<StridedTensor>(objects[0]).host_data());
        return objects;
    };
    const auto body = std::make_shared<const ir::Function>(
        ir::Function{4,
                     {0, ir::absent, 1},
                     {ir::absent, 3},
                     {{"fill", {1, 0}, {2}, ir::Op{fill}}, {"watch", {2}, {3}, ir::HostOp{watch}}}});
    Executable executable(ir::Function{3, {0, 1}, {2}, {{"loop", {0, ir::absent, 1}, {2}, ir::Loop{body, 1}}}},
                          runtime::host_device(), {});
    const StridedTensor given = floats({7, 7, 7, 7, 7}, {5});
    EXPECT_THAT(values_of(executable.run({integer(4), given})[0]), ElementsAre(0, 1, 2, 3, 7));
    EXPECT_THAT(values_of(given), Each(7));
    EXPECT_EQ(plans, 1);
    EXPECT_EQ(addresses.size(), 1U);
}

constexpr op::NamedOp matmul_op{
    "matmul", [](op::Builder&, CaseInputs in, const op::Attributes&) { return Values{op::matmul(in[0], in[1])}; }};
constexpr op::NamedOp flipped{
    "flipped", [](op::Builder&, CaseInputs in, const op::Attributes&) { return Values{op::flip(in[0], 0)}; }};

TEST(Eager, AViewSharesItsInputsMemory) {
    const StridedTensor input = floats({1, 2, 3}, {3});
    const StridedTensor view = call(flipped, std::array{&input}, {})[0];
    EXPECT_EQ(view.storage, input.storage);
    EXPECT_THAT(values_of(view), ElementsAre(3, 2, 1));
    EXPECT_THAT(values_of(call(flipped, std::array{&view}, {})[0]), ElementsAre(1, 2, 3));
    copy_into(input, view);
    EXPECT_THAT(values_of(input), ElementsAre(3, 2, 1));
}

TEST(Eager, ADestinationMayBeAnInput) {
    const StridedTensor matrix = floats({1, 2, 3, 4}, {2, 2});
    call_into(matrix, matmul_op, std::array{&matrix, &matrix}, {});
    EXPECT_THAT(values_of(matrix), ElementsAre(7, 10, 15, 22));
    EXPECT_THAT([&] { call_into(floats({1}, {1}), matmul_op, std::array{&matrix, &matrix}, {}); },
                testing::is_refused("[matmul] cannot write float32[2, 2] into float32[1]"));
}

}  // namespace
}  // namespace muster::exec
