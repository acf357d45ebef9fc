#pragma once

// The kernels of matmuls whose weights stay narrower than floats.

#include <cstddef>
#include <cstdint>

#include "base/integers.hpp"
#include "muster/dtype.hpp"

namespace muster::cpu {

/// Panels of `panel_width` columns. Along the depth, each has vectors with four bytes of codes for each column: four
/// codes of 8 bits, or eight of 4, of which the first four are the low halves. It has a vector of scales for each
/// block, and as many bytes of zeros.
///
/// Half floats are codes of 16 bits in blocks of 2, with neither. In bf16 a column's two share its four bytes, so that
/// a shift and a mask widen them. In f16 each has half of the vector, as the instruction for that wants. Scales that
/// are half floats lie in pairs in the same way.
struct CodedPanels {
    const std::byte* codes;
    const std::byte* scales;
    const std::uint8_t* zeros;  ///< or null
    int64_t bits;
    int64_t block;
    int64_t blocks;
    DType halves;  ///< of codes of 16 bits, or else of the scales, which may also be f32
};

/// Rows of data in 8 bits, each run of which has a scale of its own.
struct RoundedRun {
    float scale;
    float sum;  ///< of the codes
    std::int8_t codes[32];
};

/// Each row has a sum in floats and one in integers, which leaves AVX2 registers for the codes and the constants.
inline constexpr int block_rows = 4;
inline constexpr int most_block_rows = 8;

struct CodedKernels {
    int64_t panel_width;

    /// Part of one panel as floats, whose rows are `stride` apart. The range starts at a multiple of 8, and may be
    /// written up to the next.
    void (*decode)(const CodedPanels& weights, int64_t panel, Range depths, float* to, int64_t stride);

    /// The sums of up to `block_rows` rows with some panels, `stride` apart. The rows are padded to whole blocks.
    void (*multiply)(const CodedPanels& weights, Range panels, const float* data, int64_t rows, float* sums,
                     int64_t stride);

    // Only for half floats.

    bool (*are_exact)(const float* values, int64_t count, DType halves);

    /// So many pairs of rows of a panel's width.
    void (*narrow)(const float* rows, int64_t stride, int64_t pairs, DType halves, void* codes);

    // Only for 4 bits. A run is a block, or 32 of it.

    /// `count` numbers, and zeros up to so many runs.
    void (*round)(const float* data, int64_t count, int64_t run, int64_t runs, RoundedRun* rounded);
    void (*multiply_rounded)(const CodedPanels& weights, Range panels, const RoundedRun* data, int64_t rows,
                             float* sums, int64_t stride);
    int64_t rounded_rows = block_rows;  ///< the most that it takes
};

CodedKernels coded_kernels();

}  // namespace muster::cpu
