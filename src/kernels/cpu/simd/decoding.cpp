#include "kernels/cpu/simd/decoding.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/decoding.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

// Three queries by four keys, or by four vectors of a value: 12 sums, 3 for the queries and 1 load fill 16 registers.
constexpr int most_rows = 3;
constexpr int across = 4;

constexpr int64_t line_floats = 16;

using Four [[gnu::vector_size(16)]] = float;

/// The sums of the lanes of four vectors, at the price of one.
HWY_INLINE void store_totals(const Vec<float> (&vectors)[across], float* to) {
    if constexpr (lanes<float> < 4) {
        for (int i = 0; i < across; ++i) to[i] = sum_of(vectors[i]);
    } else {
        Four folded[across];
        for (int i = 0; i < across; ++i) {
            Four parts[std::max<int64_t>(lanes<float> / 4, 1)];
            std::memcpy(parts, &vectors[i], sizeof vectors[i]);
            folded[i] = parts[0];
            for (int64_t part = 1; part < lanes<float> / 4; ++part) folded[i] += parts[part];
        }
        const auto pairs = [](Four x, Four y) HWY_ATTR {
            return __builtin_shufflevector(x, y, 0, 2, 4, 6) + __builtin_shufflevector(x, y, 1, 3, 5, 7);
        };
        const Four totals = pairs(pairs(folded[0], folded[1]), pairs(folded[2], folded[3]));
        std::memcpy(to, &totals, sizeof totals);
    }
}

/// Of `across` rows, which need not exist.
HWY_INLINE void prefetch_rows(const CacheRows& rows, int64_t first) {
    for (int64_t row = first; row < first + across; ++row) {
        for (int64_t i = 0; i < rows.length; i += line_floats) prefetch(rows.first, row * rows.stride + i);
    }
}

template <int Rows = most_rows>
void score_rows(const CacheRows& queries, const CacheRows& keys, const CacheRows* values, float* scores,
                int64_t stride) {
    if constexpr (Rows > 1) {
        if (queries.count < Rows) return score_rows<Rows - 1>(queries, keys, values, scores, stride);
    }
    for (int64_t first = 0; first < keys.count; first += across) {
        if (values != nullptr) prefetch_rows(*values, first);
        if (values != nullptr) prefetch_rows(keys, first + 2 * across);
        const float* rows[across];
        Vec<float> sums[Rows][across];
        for (int i = 0; i < across; ++i) {
            rows[i] = keys.first + std::min(first + i, keys.count - 1) * keys.stride;
            for (auto& row : sums) row[i] = splat(0.F);
        }
        const auto add = [&](int64_t at, int64_t count) HWY_ATTR __attribute__((always_inline)) {
            Vec<float> query[Rows];
#pragma GCC unroll 3
            for (int row = 0; row < Rows; ++row) query[row] = load(queries.first + row * queries.stride + at, count);
#pragma GCC unroll 4
            for (int i = 0; i < across; ++i) {
                const Vec<float> key = load(rows[i] + at, count);
#pragma GCC unroll 3
                for (int row = 0; row < Rows; ++row) add_product<float>(sums[row][i], query[row], key);
            }
        };
        int64_t at = 0;
        for (; at + lanes<float> <= keys.length; at += lanes<float>) add(at, lanes<float>);
        if (at < keys.length) add(at, keys.length - at);
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) store_totals(sums[row], scores + row * stride + first);
    }
}

void score(const CacheRows& queries, const CacheRows& keys, const CacheRows& values, float* scores, int64_t stride) {
    for (int64_t row = 0; row < queries.count; row += most_rows) {
        score_rows({queries.first + row * queries.stride, queries.count - row, queries.length, queries.stride}, keys,
                   row == 0 ? &values : nullptr, scores + row * stride, stride);
    }
}

/// `count` features of the last vector exist.
template <int Vectors, int Rows = most_rows>
void add_columns(const CacheRows& weights, const CacheRows& values, int64_t count, float* sums, int64_t stride) {
    if constexpr (Rows > 1) {
        if (weights.count < Rows) return add_columns<Vectors, Rows - 1>(weights, values, count, sums, stride);
    }
    if constexpr (Vectors > 1) count = lanes<float>;
    Vec<float> totals[Rows][Vectors];
    for (int row = 0; row < Rows; ++row) {
        for (int i = 0; i < Vectors; ++i) totals[row][i] = load(sums + row * stride + i * lanes<float>, count);
    }
    for (int64_t key = 0; key < values.count; ++key) {
        Vec<float> weight[Rows];
#pragma GCC unroll 3
        for (int row = 0; row < Rows; ++row) weight[row] = splat(weights.first[row * weights.stride + key]);
#pragma GCC unroll 4
        for (int i = 0; i < Vectors; ++i) {
            const Vec<float> value = load(values.first + key * values.stride + i * lanes<float>, count);
#pragma GCC unroll 3
            for (int row = 0; row < Rows; ++row) add_product<float>(totals[row][i], weight[row], value);
        }
    }
    for (int row = 0; row < Rows; ++row) {
        for (int i = 0; i < Vectors; ++i) store(totals[row][i], sums + row * stride + i * lanes<float>, count);
    }
}

void add_weighted(const CacheRows& weights, const CacheRows& values, float* sums, int64_t stride) {
    for (int64_t row = 0; row < weights.count; row += most_rows) {
        const CacheRows some{weights.first + row * weights.stride, weights.count - row, weights.length, weights.stride};
        for (int64_t at = 0; at < values.length;) {
            const int64_t left = values.length - at;
            const bool is_wide = left >= across * lanes<float>;
            (is_wide ? add_columns<across> : add_columns<1>)(some,
                                                             {values.first + at, values.count, left, values.stride},
                                                             left, sums + row * stride + at, stride);
            at += (is_wide ? across : 1) * lanes<float>;
        }
    }
}

}  // namespace

DecodingKernels own_decoding_kernels() { return {score, add_weighted}; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(own_decoding_kernels);

DecodingKernels decoding_kernels() { return HWY_DYNAMIC_DISPATCH(own_decoding_kernels)(); }

}  // namespace muster::cpu
#endif
