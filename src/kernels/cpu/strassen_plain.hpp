#pragma once

#include <span>

#include "kernels/cpu/simd/strassen.hpp"
#include "kernels/cpu/strassen_weights.hpp"

namespace muster::cpu {

/// The plain product, of the rows and weights as they came, for those that do not suit Strassen's algorithm.
class PlainRows {
public:
    PlainRows(const Layer& layer, const Gemm<float>& gemm, int64_t most_columns)
        : layer_(layer), gemm_(gemm), format_(layer, gemm), most_columns_(most_columns) {}

    int64_t scratch_elements() const {
        return block_depth * format_.width + most_rows * (most_columns_ + layer_.depth);
    }

    /// Writes some columns of these rows, which ascend. The columns start at a panel's first.
    void run(Arguments arguments, const Epilogue<float>& epilogue, std::span<const int64_t> rows, Range columns,
             float* memory) const;

private:
    /// At a time: enough to pay for restoring the weights, of which a block stays in the first-level cache.
    static constexpr int64_t most_rows = 16 * tile_rows;
    static constexpr int64_t block_depth = 256;

    /// `block` has all but the weights and the depth.
    void multiply_by_panel(GemmBlock<float> block, const float* weights, int64_t panel, float* restored) const;

    Layer layer_;
    Gemm<float> gemm_;
    StrassenKernels kernels_ = strassen_kernels();
    StrassenFormat format_;
    int64_t most_columns_;
};

}  // namespace muster::cpu
