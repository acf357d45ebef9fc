#pragma once

// Exact products of bytes.
//
// x86 before VNNI multiplies bytes only into pairs of 16 bits, which saturate. But most data lies near its zero point,
// since a tensor's range is set by its extremes. So each strip of rows is looked at as it is packed:
//
// - Where the data is small enough, even several such pairs can be added in 16 bits, and widened together. The few
//   quads that are too large are left out, and added apart.
// - Otherwise it is widened first, and half of the multiplications are saved by Winograd's inner product of 1968:
//   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1, whose last two terms belong to a row and a column alone.

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/integers.hpp"

namespace muster::cpu {

/// Rows of bytes that are to be multiplied.
struct ByteRows {
    const std::uint8_t* first;
    int64_t stride;
    int64_t count;
    int64_t depth;
    const std::uint8_t* end;  ///< of the memory that may be read
    std::uint8_t flip;        ///< 0x80 where their signedness is not the kernel's
    std::uint8_t zero;        ///< as it is stored
    int64_t columns;          ///< that they will meet
};

/// Rows in a kernel's own form: strips of a few, each a run of vectors along the depth. For quads they are plain rows,
/// `row_bytes` apart.
struct PackedRows {
    std::byte* strips;
    std::int32_t* terms;  ///< for each row, what its sums start from
};

/// A panel of weights is a vector of what each column's sums start from, and then for each step of four along the depth
/// a vector with a quad of bytes for each column. Transformed weights have 16 bits, and two vectors for each step: the
/// even numbers of each quad, and the odd. Up to four vectors after the last panel are read.
struct IntegerBlock {
    PackedRows rows;
    int64_t row_count;
    int64_t depth;
    const std::byte* panels;
    int64_t panel_bytes;
    int64_t panel_count;
    std::int32_t* sums;  ///< whole panels of them are written
    int64_t sums_stride;

    /// For quads, in place of the strips: rows that may lie anywhere, and are read up to a whole quad.
    const std::uint8_t* plain_rows = nullptr;
    int64_t plain_stride = 0;
};

/// The sums of a depthwise layer, for some pixels of a row and as many channels as a vector has bytes.
struct TapBlock {
    std::span<const std::byte* const> taps;  ///< whole quads of them: the staged pixel that each meets first
    int64_t offset;                          ///< from there
    int64_t pixel_stride;
    int64_t pixels;
    const std::byte* weights;  ///< for each quad of taps, those of each channel
    std::int32_t* sums;
};

/// The 4 x 4 pixels around one 2 x 2 tile of outputs, row by row.
struct BytePatch {
    const std::uint8_t* pixels[16];
    int64_t channels;
    const std::uint8_t* end;  ///< as in ByteRows. The padding has a vector's room after it
    std::uint8_t flip;
};

struct IntegerKernels {
    int64_t panel_width;
    int64_t tile_rows;  ///< of transformed products

    /// The instruction for quads takes signed weights, and the data as it is. Without it the weights are unsigned, and
    /// the data has its zero point taken off.
    bool takes_quads;
    bool has_signed_data;

    /// Rows are packed and multiplied from a multiple of this on, which is whole strips of every form.
    static constexpr int64_t batch_rows = 24;
    static constexpr int64_t header_bytes = 8;

    /// Of one packed row.
    int64_t row_bytes(int64_t depth) const {
        return takes_quads ? round_up(depth, 4 * panel_width) : header_bytes + 2 * round_up(depth, 4 * panel_width);
    }

    /// Also gives the sum of each row less its zero point.
    void (*pack_rows)(const ByteRows& rows, PackedRows packed, std::int32_t* row_sums);
    void (*multiply)(const IntegerBlock& block);

    // Winograd's convolution F(2 x 2, 3 x 3), which is exact in integers if the weights are taken four times over. Not
    // where it `takes_quads`.

    /// Makes row `tile` of each of the 16 matrices, which are so many bytes and terms apart.
    void (*transform_patch)(const BytePatch& patch, int64_t tile, PackedRows first, int64_t bytes_apart,
                            int64_t terms_apart);
    void (*multiply_transformed)(const IntegerBlock& block);

    /// From one row of each of the 16 products, to the sums of the four pixels, `columns` apart.
    void (*transform_sums)(const std::int32_t* first, int64_t apart, int64_t columns, std::int32_t* pixels);

    // Depthwise layers, where `sum_taps` is not null.

    /// Each row is a pixel. It is flipped, padded to whole vectors, and put in the order that `sum_taps` wants.
    void (*stage_pixels)(const ByteRows& pixels, std::byte* staged);
    void (*sum_taps)(const TapBlock& block);
};

IntegerKernels integer_kernels();

}  // namespace muster::cpu
