#include <fstream>
#include <random>

#include "muster/muster.hpp"
#include "support/errors.hpp"

namespace muster {
namespace {

constexpr auto digits = "examples/digits/digits.onnx";

std::vector<char> digits_bytes() {
    std::ifstream file(digits, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

NamedTensors blank_images(std::int64_t count) {
    return {{"image", tensor(std::vector<float>(count * 64), {count, 1, 8, 8})}};
}

TEST(Model, CoercesAnInputAndSaysSo) {
    const Model model(digits);
    EXPECT_EQ(model.report(), std::nullopt);
    const NamedTensors outputs = model.run({{"image", tensor(std::vector<double>(64), {1, 8, 8})}});
    EXPECT_THAT(model.report()->notes,
                ::testing::ElementsAre(::testing::HasSubstr("float64 to float32"), ::testing::HasSubstr("batch axis")));
    EXPECT_EQ(outputs.at("logits").to_vector<float>(), model.run(blank_images(1)).at("logits").to_vector<float>());
}

TEST(Model, NamesAnInputOfTheWrongShape) {
    EXPECT_THAT([] { Model(digits).run({{"image", Tensor::empty(DType::f32, {2, 3, 8, 8})}}); },
                testing::is_refused("input 'image' must be float32[batch, 1, 8, 8], but is float32[2, 3, 8, 8]"));
}

TEST(Model, RunsInChunksWhenMemoryIsShortAndAgainAfterItRanOut) {
    const Model model(digits);
    const NamedTensors many = blank_images(2000);
    set_memory_limit("cpu", memory_stats("cpu").active + (1 << 20));
    EXPECT_EQ(model.run(many).at("logits").shape(), Shape({2000, 10}));
    EXPECT_THAT(model.report()->notes, ::testing::Contains(::testing::HasSubstr("did not fit")));
    set_memory_limit("cpu", memory_stats("cpu").active);
    EXPECT_THAT([&] { model.run(many); }, testing::fails_with(ErrorCode::out_of_memory, "cpu is out of memory"));
    set_memory_limit("cpu", std::nullopt);
    EXPECT_EQ(model.run(blank_images(2)).at("logits").shape(), Shape({2, 10}));
}

// Also here, and not only in Python, so that the loader meets damage under the sanitizers.
TEST(Model, ADamagedFileRunsOrIsRefused) {
    const std::vector<char> sound = digits_bytes();
    std::mt19937 random(1);
    int refusals = 0;
    for (int round = 0; round < 600; ++round) {
        std::vector<char> bytes = sound;
        // The nodes come before the weights, and the declarations after them.
        const std::size_t at = round % 3 == 0 ? bytes.size() - 1 - random() % 150 : random() % 1000;
        bytes.at(at) = static_cast<char>(random());
        if (round % 10 == 0) bytes.resize(at);
        try {
            Model(std::as_bytes(std::span(bytes))).run(blank_images(1));
        } catch (const Error& error) {
            EXPECT_NE(error.code(), ErrorCode::internal) << error.what();
            ++refusals;
        }
    }
    EXPECT_GT(refusals, 300);
}

}  // namespace
}  // namespace muster
