#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <string>
#include <vector>

#include "muster/muster.h"

namespace muster::testing {

using Sizes = std::vector<int64_t>;
using Floats = std::vector<float>;
using Handle = std::shared_ptr<muster_tensor>;

/// Frees an error, and keeps what it said.
struct Outcome {
    Outcome(muster_error* error) : code(muster_error_code(error)), message(muster_error_message(error)) {
        muster_error_free(error);
    }

    int code;
    std::string message;
};

inline void ok(const Outcome& outcome) { EXPECT_EQ(outcome.code, MUSTER_OK) << outcome.message; }

inline void fails(const Outcome& outcome, const std::string& words, int code = MUSTER_ERROR_INVALID_ARGUMENT) {
    EXPECT_EQ(outcome.code, code) << outcome.message;
    EXPECT_THAT(outcome.message, ::testing::HasSubstr(words));
}

/// The tensor that a function makes from these arguments.
template <class Function, class... Arguments>
Handle made(Function function, Arguments... arguments) {
    muster_tensor* out = nullptr;
    ok(function(arguments..., &out));
    return {out, muster_tensor_free};
}

/// By default 0, 1, 2 and so on.
inline Handle floats(const Sizes& shape, Floats values = {}) {
    size_t count = 1;
    for (const int64_t size : shape) count *= static_cast<size_t>(size);
    while (values.size() < count) values.push_back(static_cast<float>(values.size()));
    return made(muster_tensor_from_host, values.data(), MUSTER_F32, shape.data(), static_cast<int>(shape.size()));
}

inline Floats values_of(const Handle& tensor) {
    size_t bytes = 0;
    ok(muster_tensor_nbytes(tensor.get(), &bytes));
    Floats values(bytes / sizeof(float));
    ok(muster_tensor_read(tensor.get(), values.data(), bytes));
    return values;
}

inline Sizes shape_of(const Handle& tensor) {
    int rank = 0;
    ok(muster_tensor_rank(tensor.get(), &rank));
    Sizes shape(rank);
    ok(muster_tensor_shape(tensor.get(), shape.data(), rank));
    return shape;
}

/// Of a protobuf message.
inline std::string field(int number, const std::string& bytes) {
    std::string head{static_cast<char>(8 * number + 2)};
    size_t length = bytes.size();
    for (; length >= 128; length /= 128) head += static_cast<char>(128 + length % 128);
    return head + static_cast<char>(length) + bytes;
}

/// An ONNX model of y = Relu(x), for x of float32["n", 2]. Its unused input w has an initializer, if `has_default`.
inline std::string relu_model(bool has_default = false) {
    const std::string type = field(2, field(1, "\x08\x01" + field(2, field(1, field(2, "n")) + field(1, "\x08\x02"))));
    const std::string node = field(1, "x") + field(2, "y") + field(4, "Relu");
    std::string graph = field(1, node) + field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
    const std::string matrix = "\x08\x01\x08\x02\x10\x01" + field(8, "w") + field(9, std::string(8, '\0'));
    if (has_default) graph += field(5, matrix) + field(11, field(1, "w") + type);
    return "\x08\x08" + field(7, graph) + field(8, "\x10\x11") + field(14, field(1, "task") + field(2, "none"));
}

}  // namespace muster::testing
