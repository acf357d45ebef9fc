#pragma once

// Attention's two products for a few queries, with keys and values that are not packed.

#include <cstdint>

namespace muster::cpu {

struct CacheRows {
    const float* first;
    std::int64_t count;
    std::int64_t length;
    std::int64_t stride;
};

struct DecodingKernels {
    /// Each query's dot products with the keys. Its row of scores must have room for a multiple of four. Meanwhile the
    /// values are fetched.
    void (*score)(const CacheRows& queries, const CacheRows& keys, const CacheRows& values, float* scores,
                  std::int64_t stride);

    /// Adds weights times values to as many rows of sums as there are rows of weights.
    void (*add_weighted)(const CacheRows& weights, const CacheRows& values, float* sums, std::int64_t stride);
};

DecodingKernels decoding_kernels();

}  // namespace muster::cpu
