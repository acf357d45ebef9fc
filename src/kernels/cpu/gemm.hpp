#pragma once

// Matmuls larger than a block: packing, blocking for the cache, and cutting into tasks.

#include <limits>

#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/simd/gemm.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"

namespace muster::cpu {

inline constexpr int64_t cache_line_floats = 16;  ///< a whole number of vectors on every target

/// Room for so many floats, such that the same place in each of several matrices falls into another cache set.
constexpr int64_t in_odd_lines(int64_t floats) { return (ceil_div(floats, cache_line_floats) | 1) * cache_line_floats; }

/// The operands of one matmul, or of one task's part of it.
template <class T>
struct GemmOperands {
    int64_t rows;
    int64_t columns;
    const T* a;
    int64_t a_stride;
    const T* b;  ///< in panels of the whole depth; or, with `panels`, a strided matrix
    T* c;
    int64_t c_stride;
    Epilogue<T> epilogue;

    /// Room for block_elements(), into which a B that is not packed yet goes block by block.
    T* panels = nullptr;
    Steps b_steps{};

    /// The packed B that this thread will probably want next.
    const T* next_b = nullptr;

    /// In place of `b`, what makes each block of it in `panels`.
    using Packer = FunctionRef<void(Range depths, Range columns, T* panels)>;
    const Packer* packer = nullptr;
};

/// Matmuls of one depth, in float or double.
template <class T>
class Gemm {
public:
    /// Where B has few columns, saying so gives it a narrower panel, with no padding to store and fetch.
    explicit Gemm(int64_t depth, int64_t most_columns = std::numeric_limits<int64_t>::max());

    int64_t panel_width() const { return panel_width_; }
    int64_t block_elements() const { return block_depth_ * block_columns_; }

    /// The elements of a packed B of so many columns. For a multiple of the panel width, also the offset of that
    /// column.
    int64_t packed_elements(int64_t columns) const { return round_up(columns, panel_width()) * depth_; }

    /// Packs a strided matrix into consecutive panels.
    void pack(const T* matrix, Steps steps, int64_t depth, int64_t columns, T* panels) const;

    void multiply(const GemmOperands<T>& operands) const;
    void multiply(GemmBlock<T> block) const {
        if (panel_width_ < kernel_.panel_width) block.narrow_width = panel_width_;
        kernel_.multiply(block);
    }

    bool can_cross() const { return kernel_.multiply_crossed != nullptr; }
    void multiply_crossed(const GemmBlock<T>& block) const { kernel_.multiply_crossed(block); }

private:
    GemmKernel<T> kernel_;
    MatrixCopy copy_;
    int64_t depth_;
    int64_t panel_width_;
    int64_t block_depth_;
    int64_t block_columns_;
};

/// Packs every matrix of B, once if it is constant. The result has its leading axes, and then one row of all the
/// panels.
template <class T>
Operand pack_matrices(Planner& planner, const Gemm<T>& gemm, const Operand& b);

/// Cuts a batch of matmuls into tasks, each a rectangle of one result.
class GemmTasks {
public:
    struct Task {
        int64_t batch;
        Range rows;
        Range columns;
    };

    struct Problem {
        int64_t batches;
        int64_t rows;
        int64_t columns;
        int64_t depth;
        int64_t panel_width;
        int64_t most_rows;     ///< per task
        bool gathers = false;  ///< each task prepares its rows of A, so cutting columns repeats work
        int64_t strip_rows = tile_rows;
        bool decodes = false;  ///< each task prepares its columns of B, so cutting rows repeats work
    };

    GemmTasks(const Problem& problem, int threads);

    int64_t count() const { return problem_.batches * shares_ * row_parts_ * column_parts_; }
    Task operator[](int64_t index) const;

    /// No task has more rows than this.
    int64_t most_rows() const;

    /// Calls body(task, next task, lane) on the compute pool.
    template <class Body>
    void run(const Body& body) const {
        parallel::compute_pool().for_each(count(), threads_, [&](int64_t index, int lane) {
            body((*this)[index], (*this)[(index + 1) % count()], lane);
        });
    }

private:
    Problem problem_;
    int threads_;
    int64_t shares_ = 1;
    int64_t row_parts_;  // of each share
    int64_t column_parts_ = 1;
};

/// An epilogue with its activation; the pointers are filled in at run time.
template <class T>
Epilogue<T> epilogue_for(const op::Formula& activation);

/// A matmul's kernel takes its data, weight, bias and residual, then its result, then any scratch memory.
inline constexpr size_t matmul_result = 4;
inline constexpr size_t matmul_scratch = 5;

template <class T>
Epilogue<T> with_operands(Epilogue<T> epilogue, Arguments arguments) {
    epilogue.bias = arguments.at<const T>(op::matmul_bias);
    epilogue.residual = arguments.at<const T>(op::matmul_residual);
    return epilogue;
}

}  // namespace muster::cpu
