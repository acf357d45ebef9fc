#pragma once

// Exact products of bytes.
//
// x86 before VNNI multiplies bytes only with an instruction that saturates. There they are widened to 16 bits, and half
// of the multiplications are saved by Winograd's inner product of 1968:
//
//     x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
//
// whose last two terms belong to a row and a column alone.

#include <cstddef>
#include <cstdint>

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
};

/// Rows in a kernel's own form: strips of its `tile_rows`, each a run of vectors along the depth.
struct PackedRows {
    std::byte* strips;
    std::int32_t* terms;  ///< for each row, what its sums start from
};

/// A panel of weights is a vector of what each column's sums start from, and then for each step of four along the depth
/// a vector with a quad of bytes for each column. Transformed weights have 16 bits, and two vectors for each step: the
/// even numbers of each quad, and the odd.
struct IntegerBlock {
    PackedRows rows;
    int64_t row_count;
    int64_t depth;
    const std::byte* panels;
    int64_t panel_bytes;
    int64_t panel_count;
    std::int32_t* sums;  ///< whole panels of them are written
    int64_t sums_stride;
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
    int64_t tile_rows;
    bool is_paired;  ///< uses the inner product above, of unsigned bytes; otherwise the weights are signed
    bool has_signed_data;

    /// Of one packed row.
    int64_t row_bytes(int64_t depth) const { return round_up(depth, 4 * panel_width) * (is_paired ? 2 : 1); }

    /// Also gives the sum of each row.
    void (*pack_rows)(const ByteRows& rows, PackedRows packed, std::int32_t* row_sums);
    void (*multiply)(const IntegerBlock& block);

    // Winograd's convolution F(2 x 2, 3 x 3), which is exact in integers if the weights are taken four times over. Only
    // where `is_paired`.

    /// Makes row `tile` of each of the 16 matrices, which are so many bytes and terms apart.
    void (*transform_patch)(const BytePatch& patch, int64_t tile, PackedRows first, int64_t bytes_apart, int64_t terms_apart);
    void (*multiply_transformed)(const IntegerBlock& block);

    /// From one row of each of the 16 products, to the sums of the four pixels, `columns` apart.
    void (*transform_sums)(const std::int32_t* first, int64_t apart, int64_t columns, std::int32_t* pixels);
};

IntegerKernels integer_kernels();

}  // namespace muster::cpu
