#include <gmock/gmock.h>

#include <cmath>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "muster/model.hpp"

namespace muster {
namespace {

constexpr std::int64_t width = 32;

std::string varint(std::size_t value) {
    std::string bytes;
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    return bytes + static_cast<char>(value);
}

std::string field(int number, const std::string& bytes) {
    return varint(8 * number + 2) + varint(bytes.size()) + bytes;
}
std::string field(int number, std::size_t value) { return varint(8 * number) + varint(value); }

/// An ONNX model of y = softmax(x W xᵀ) x, for x of float32["length", width].
std::string attention_model(const std::vector<float>& weights) {
    const auto node = [](const std::string& op, const std::vector<std::string>& inputs, const std::string& output) {
        std::string bytes;
        for (const std::string& input : inputs) bytes += field(1, input);
        return field(1, bytes + field(2, output) + field(4, op));
    };
    const std::string shape = field(1, field(2, "length")) + field(1, field(1, width));
    const std::string type = field(2, field(1, field(1, 1) + field(2, shape)));
    const std::string raw(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float));
    const std::string graph =
        node("MatMul", {"x", "w"}, "q") + node("Transpose", {"x"}, "k") + node("MatMul", {"q", "k"}, "s") +
        node("Softmax", {"s"}, "p") + node("MatMul", {"p", "x"}, "y") +
        field(5, field(1, width) + field(1, width) + field(2, 1) + field(8, "w") + field(9, raw)) +
        field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
    return field(1, 8) + field(7, graph) + field(8, field(2, 17));
}

std::vector<float> random_values(std::int64_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution<float>(-0.5F, 0.5F)(random);
    return values;
}

/// One row of the result, in f64.
std::vector<double> expected_row(const std::vector<float>& x, const std::vector<float>& weights, std::int64_t row) {
    std::vector<double> query(width), sums(width);
    for (std::int64_t i = 0; i < width * width; ++i)
        query[i % width] += double{x[row * width + i / width]} * weights[i];
    double total = 0;
    for (const float* other = x.data(); other != x.data() + x.size(); other += width) {
        double score = 0;
        for (std::int64_t i = 0; i < width; ++i) score += query[i] * other[i];
        total += std::exp(score);
        for (std::int64_t i = 0; i < width; ++i) sums[i] += std::exp(score) * other[i];
    }
    for (double& sum : sums) sum /= total;
    return sums;
}

TEST(ModelThreads, SixtyFourRunOneModelAtOnceWithMixedLengths) {
    const std::vector<float> weights = random_values(width * width, 0);
    const std::string bytes = attention_model(weights);
    const Model model(std::as_bytes(std::span(bytes)), {.devices = "cpu"});
    std::latch together(64);
    std::vector<std::jthread> threads;
    for (unsigned thread = 0; thread < 64; ++thread) {
        threads.emplace_back([&, thread] {
            together.arrive_and_wait();
            for (unsigned run = 0; run < 5; ++run) {
                // All start on a few shapes, and then ask for more than the model keeps plans for.
                const std::int64_t length = 1 + (run == 0 ? thread % 3 * 40 : (thread * 4 + run) * 7 % 160);
                const std::vector<float> x = random_values(length * width, 1 + thread * 5 + run);
                const auto y = model.run({{"x", tensor(x, {length, width})}}).at("y").to_vector<float>();
                ASSERT_EQ(y.size(), x.size());
                for (const std::int64_t row : {std::int64_t{0}, length / 2, length - 1}) {
                    const std::vector<double> expected = expected_row(x, weights, row);
                    for (std::int64_t i = 0; i < width; ++i) ASSERT_NEAR(y[row * width + i], expected[i], 1e-5);
                }
            }
        });
    }
}

TEST(ModelThreads, SessionsRunBesideEachOtherWhileAnotherThreadCancelsThem) {
    const Model model("examples/digits/digits.onnx", {.devices = "cpu"});
    const NamedTensors inputs{{"image", tensor(std::vector<float>(128, 0.5F), {2, 1, 8, 8})}};
    const std::vector<float> expected = model.run(inputs).at("logits").to_vector<float>();
    const CancelToken token;
    std::atomic<int> runs = 0;
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 3; ++thread) {
        threads.emplace_back([&, session = model.session()] {
            try {
                for (;; ++runs)
                    EXPECT_EQ(session.run(inputs, {.cancel = token}).at("logits").to_vector<float>(), expected);
            } catch (const Error& error) {
                EXPECT_EQ(error.code(), ErrorCode::cancelled);
            }
            EXPECT_EQ(session.run(inputs).at("logits").to_vector<float>(), expected);
        });
    }
    while (runs < 30) std::this_thread::yield();
    token.cancel();
}

}  // namespace
}  // namespace muster
