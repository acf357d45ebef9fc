#pragma once

#include <array>
#include <cstdint>

#include "kernels/cpu/simd/epilogue.hpp"

namespace muster::cpu {

/// The micro-kernel reads A where it lies, one register per row address, which is what limits the rows.
inline constexpr int64_t tile_rows = 6;

/// Two matrices in panels, and where their sum or difference goes. All three have the block's panel stride.
template <class T>
struct PanelSum {
    std::array<const T*, 2> terms;
    bool subtracts;
    T* result;
};

/// C = A * B for a piece of B that fits the second-level cache. A and C are row-major. B is in panels: each holds
/// `panel_width` columns, row after row, and the last is padded with zeros.
template <class T>
struct GemmBlock {
    int64_t rows;
    int64_t columns;
    int64_t depth;
    const T* a;
    int64_t a_stride;
    const T* b;
    int64_t panel_stride;
    T* c;
    int64_t c_stride;
    bool accumulates = false;               ///< adds to C
    const Epilogue<T>* epilogue = nullptr;  ///< for the last block along the depth

    bool fetches_c = false;  ///< it is not likely to be in the cache

    /// The address of the piece of B to come, which is fetched meanwhile; or 0. It need not be valid.
    std::uintptr_t next_b = 0;
    int64_t next_b_spread = 1;  ///< over how many blocks like this the fetching of one such piece is spread

    /// If set, B is yet to be made, which costs less on the way. That takes whole panels, and the rows of a tile at
    /// least.
    const PanelSum<T>* sum = nullptr;

    /// If not 0, B is a single panel of this width, which is whole vectors and less than the kernel's.
    int64_t narrow_width = 0;

    const T* row_bias = nullptr;  ///< only for `multiply_crossed`
};

template <class T>
struct GemmKernel {
    int64_t panel_width;
    int64_t lanes;
    void (*multiply)(const GemmBlock<T>& block);

    /// Winograd's inner product (1968), for whole panels: the last two of every four steps along the depth are taken as
    /// (a2 + b3)(a3 + b2). That moves a quarter of the multipliers' work to the adders, but adds a2 a3 and b2 b3, whose
    /// sums the biases of the rows and of the columns must take away. It is null where it would be slower.
    void (*multiply_crossed)(const GemmBlock<T>& block) = nullptr;
};

/// For float and double.
template <class T>
GemmKernel<T> gemm_kernel();

}  // namespace muster::cpu
