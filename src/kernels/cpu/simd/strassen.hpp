#pragma once

// One level of Strassen's algorithm: seven products of half the size in every direction, where the plain way has eight.
//
// The halves are a pair of neighbouring rows, the two ends of the depth, and a pair of neighbouring panels. In place of
// their quarters B11, B21, B12 and B22, the panels hold B11, B21 - B11, B12 - B22 and B22. That takes no more room, and
// leaves only three of the seven operands to be summed at run time.
//
// The algorithm adds up numbers that a plain product keeps apart, which is accurate only if they are of a like size. So
// each row of B is scaled to a like size, and its column of A inversely; then each row of A and each column of B. All
// scales are powers of two, which round nothing.

#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// Pairs of panels. Each panel has twice `half_depth` rows.
struct PanelPairs {
    float* first;
    int64_t count;
    int64_t half_depth;
    int64_t width;

    int64_t panel_elements() const { return 2 * half_depth * width; }
};

/// Rows of A on their way to being operands of the products.
struct RowsToSplit {
    const float* rows[2];  ///< the second may be null
    int64_t depth;
    const float* factors;    ///< what each column of A is multiplied by; readable a vector past the padded depth
    const float* zeros;      ///< as many
    float* operands;         ///< with room to round each up to whole vectors
    int64_t operand_stride;  ///< from one operand to the next
    float* scales;           ///< gets what each row of the result is to be multiplied by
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
    /// Finds the rough sizes of one panel's columns, in their places among those of all.
    void (*measure_columns)(const PanelPairs& panels, int64_t panel, float* sizes);

    /// Finds the factors for a range of the depth: the rows' mean sizes, with every column counting alike.
    void (*measure_rows)(const PanelPairs& panels, const float* column_sizes, Range rows, float* factors);

    /// Scales one pair of panels and takes its differences.
    void (*prepare_pair)(const PanelPairs& panels, int64_t pair, const float* factors, float* column_scales);

    /// The seven operands of two rows, in the order of Strassen's M1 to M7; and the rows from those seven products.
    void (*split_two)(const RowsToSplit& rows);
    void (*join_two)(const RowsToJoin& rows, const Epilogue<float>& epilogue);

    /// A row [A1, A2] by itself has the operands A1, A1 + A2 and A2. Without sums of B, the last two times the first
    /// panel and the first two times the second are the two products that make its result.
    void (*split_one)(const RowsToSplit& row);
    void (*join_one)(const RowsToJoin& row, const Epilogue<float>& epilogue);
};

StrassenKernels strassen_kernels();

}  // namespace muster::cpu
