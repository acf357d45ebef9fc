#pragma once

// One level of Strassen's algorithm: seven products of half the size in every direction, where the plain way has eight.
//
// The halves are a pair of neighbouring rows, the two ends of the depth, and a pair of neighbouring panels. The sums of
// the panels' quarters are made at run time, so that the weights stay whole for the rows that need the plain product.
//
// The algorithm adds up numbers that a plain product keeps apart, which is accurate only if they are of a like size. So
// each row of B is scaled to a like size, and its column of A inversely; then each row of A and each column of B, by
// its root mean square, so that a sparse row is no smaller than its dense neighbour. All scales are powers of two,
// which round nothing. Rows that are not finite or have outliers get the plain product.
//
// Operands of a like size suit the crossed products of simd/gemm.hpp too. Their biases are made here. The scales of B's
// rows have random signs, or the biases of data that has a single sign would be far larger than the results.

#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// Rows of A on their way to being operands of the products.
struct RowsToSplit {
    const float* rows[2];  ///< the second may be null
    int64_t depth;
    const float* factors;    ///< what each column of A is multiplied by; readable a vector past the padded depth
    const float* zeros;      ///< as many
    float* operands;         ///< with room to round each up to whole vectors
    int64_t operand_stride;  ///< from one operand to the next
    float* scales;  ///< gets what each row of the result is to be multiplied by; NaN if it needs the plain product
    float* biases;  ///< null, or gets each operand's bias for a crossed product
    int64_t bias_stride;
};

/// Products on their way to being rows of the result.
struct RowsToJoin {
    const float* products;
    int64_t product_stride;  ///< from one product to the next
    int64_t line_stride;     ///< from one row of a product to the next
    const float* row_scales;
    const float* column_scales;
    float* result;
    int64_t result_stride;
    int64_t rows;
    int64_t columns;
};

struct StrassenKernels {
    /// Divides a panel's rows by their factors, and then its columns by scales that it finds. Returns false, and
    /// leaves the panel, if a column has outliers, or so many zeros or tiny weights that its sum could miss the whole
    /// bulk of a row.
    bool (*scale_panel)(float* panel, int64_t depth, const float* factors, float* column_scales);

    /// The reverse, for some rows of a panel.
    void (*restore_panel)(const float* panel, int64_t depth, const float* factors, const float* column_scales,
                          float* restored);

    /// The biases of the columns of x + sign * y, which are panels, for a crossed product.
    void (*find_biases)(const float* x, float sign, const float* y, int64_t depth, float* biases);

    /// The seven operands of two rows, in the order of Strassen's M1 to M7; and the rows from those seven products.
    void (*split_two)(const RowsToSplit& rows);
    void (*join_two)(const RowsToJoin& rows, const Epilogue<float>& epilogue);

    /// A row by itself is only scaled, and multiplied by each panel.
    void (*split_one)(const RowsToSplit& row);
    void (*join_one)(const RowsToJoin& row, const Epilogue<float>& epilogue);
};

StrassenKernels strassen_kernels();

}  // namespace muster::cpu
