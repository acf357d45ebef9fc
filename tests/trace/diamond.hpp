#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "muster/graph.hpp"
#include "muster/ops.hpp"
#include "trace/exported.hpp"
#include "trace/window.hpp"

namespace muster::testing {

/// No pass can fuse any two of its four nodes.
inline std::vector<Tensor> diamond(const std::vector<Tensor>& inputs) {
    const Tensor top = ops::relu(inputs[0]);
    const Tensor slow = ops::matmul(top, top);
    return {ops::cat({slow, ops::tanh(ops::narrow(top, 0, 0, 1))})};
}

/// Captures the diamond before any window, and replays it three times in each of two. Gives the last one's notes.
inline std::vector<std::string> expect_traced_diamond(const Device& device, std::int64_t size = 96) {
    const Tensor x = tensor(std::vector<float>(size * size, 0.5F), {size, size}, device);
    const Graph graph = capture(diamond, {x});
    std::vector<std::string> expected;
    for (int replay = 0; replay < 3; ++replay) {
        expected.insert(expected.end(), {"relu #1>matmul #2", "relu #1>tanh #4", "matmul #2>cat #5", "tanh #4>cat #5"});
    }
    std::map<std::string, std::vector<double>> times;
    std::vector<std::string> notes;
    for (int round = 0; round < 2; ++round) {
        trace::Window window(10'000);
        Tensor result;
        for (int replay = 0; replay < 3; ++replay) result = graph({x})[0];
        const Exported exported(window.close());
        EXPECT_EQ(result.to_vector<float>().front(), 0.25F * static_cast<float>(size));
        EXPECT_THAT(exported.arrows(), ::testing::UnorderedElementsAreArray(expected));
        EXPECT_EQ(exported.arrows("launch"), std::vector<std::string>(3, "replay>relu #1"));
        for (const auto& span : exported.events("X", "kernel")) times[span["name"]].push_back(span["dur"]);
        notes = window.close().notes;
    }
    // The best times, because a busy machine may interrupt any one span.
    EXPECT_GT(std::ranges::min(times.at("matmul #2")), std::ranges::min(times.at("tanh #4")));
    return notes;
}

}  // namespace muster::testing
