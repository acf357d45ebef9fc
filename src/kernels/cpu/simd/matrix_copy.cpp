#include "kernels/cpu/simd/matrix_copy.hpp"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/matrix_copy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Runs are short enough for a call to memcpy to show. They go in the largest pieces that fit, of which the last may
/// overlap the one before.
template <class T, int64_t Piece = 32 / sizeof(T)>
HWY_INLINE void copy_runs(const T* from, int64_t source_step, T* to, int64_t target_step, int64_t rows, int64_t count) {
    if (count < Piece) {
        if constexpr (Piece > 1) copy_runs<T, Piece / 2>(from, source_step, to, target_step, rows, count);
        return;
    }
    for (int64_t row = 0; row < rows; ++row) {
        const T* run = from + row * source_step;
        T* copy = to + row * target_step;
        if constexpr (Piece * sizeof(T) == 32) {
            for (int64_t i = 0; i < count - Piece; i += Piece) std::memcpy(copy + i, run + i, 32);
        } else {
            std::memcpy(copy, run, Piece * sizeof(T));
        }
        std::memcpy(copy + count - Piece, run + count - Piece, Piece * sizeof(T));
    }
}

template <class T>
void copy_each(const T* from, Steps source, T* to, Steps target, int64_t rows, int64_t columns) {
    if (rows > columns) {
        return copy_each(from, {source.column, source.row}, to, {target.column, target.row}, columns, rows);
    }
    for (int64_t row = 0; row < rows; ++row) {
        const T* line = from + row * source.row;
        T* result = to + row * target.row;
        for (int64_t i = 0; i < columns; ++i) result[i * target.column] = line[i * source.column];
    }
}

/// With the step known, the compiler reads whole vectors and keeps their even lanes.
template <class T>
void copy_every_other(const T* HWY_RESTRICT from, T* HWY_RESTRICT to, int64_t count) {
    for (int64_t i = 0; i < count; ++i) to[i] = from[2 * i];
}

#if HWY_TARGET != HWY_SCALAR
/// As many 4 x 4 blocks, one below the other in the target, as a vector has groups of four lanes.
template <class T>
HWY_INLINE void transpose_blocks(const T* from, int64_t source_step, T* to, int64_t target_step) {
    const hn::CappedTag<T, 8> d;
    const auto line = [&](int i) HWY_ATTR { return hn::LoadU(d, from + i * source_step); };
    const auto write = [&](int i, hn::Vec<decltype(d)> rows) HWY_ATTR {
        if constexpr (hn::MaxLanes(decltype(d)()) == 8) {
            const hn::Half<decltype(d)> half;
            hn::StoreU(hn::LowerHalf(half, rows), half, to + i * target_step);
            hn::StoreU(hn::UpperHalf(half, rows), half, to + (i + 4) * target_step);
        } else {
            hn::StoreU(rows, d, to + i * target_step);
        }
    };
    const auto even_low = hn::InterleaveLower(d, line(0), line(2));
    const auto even_high = hn::InterleaveUpper(d, line(0), line(2));
    const auto odd_low = hn::InterleaveLower(d, line(1), line(3));
    const auto odd_high = hn::InterleaveUpper(d, line(1), line(3));
    write(0, hn::InterleaveLower(d, even_low, odd_low));
    write(1, hn::InterleaveUpper(d, even_low, odd_low));
    write(2, hn::InterleaveLower(d, even_high, odd_high));
    write(3, hn::InterleaveUpper(d, even_high, odd_high));
}
#endif

/// For a source whose columns are contiguous, and a target whose rows are.
template <class T>
void transpose(const T* from, int64_t source_step, T* to, int64_t target_step, int64_t rows, int64_t columns) {
    int64_t whole_rows = 0;
    int64_t whole_columns = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (sizeof(T) == 4) {
        constexpr int64_t height = std::min<int64_t>(lanes<T>, 8);
        whole_rows = rows / height * height;
        whole_columns = columns / 4 * 4;
        const auto block = [&](int64_t row, int64_t column) HWY_ATTR {
            transpose_blocks(from + column * source_step + row, source_step, to + row * target_step + column,
                             target_step);
        };
        // The side whose lines lie further apart is gone through in a few streams, which the prefetcher can follow.
        if (std::abs(target_step) > std::abs(source_step)) {
            for (int64_t row = 0; row < whole_rows; row += height) {
                for (int64_t column = 0; column < whole_columns; column += 4) block(row, column);
            }
        } else {
            for (int64_t column = 0; column < whole_columns; column += 8) {
                for (int64_t row = 0; row < whole_rows; row += height) {
                    block(row, column);
                    if (column + 4 < whole_columns) block(row, column + 4);
                }
            }
        }
    }
#endif
    const Steps source{1, source_step};
    const Steps target{target_step, 1};
    if (whole_rows < rows)
        copy_each(from + whole_rows, source, to + whole_rows * target_step, target, rows - whole_rows, columns);
    if (whole_columns < columns) {
        copy_each(from + whole_columns * source_step, source, to + whole_columns, target, whole_rows,
                  columns - whole_columns);
    }
}

template <class T>
void copy_matrix(const void* source_data, Steps source, void* target_data, Steps target, int64_t rows,
                 int64_t columns) {
    const auto* from = static_cast<const T*>(source_data);
    auto* to = static_cast<T*>(target_data);
    if (target.column == 1 && source.column == 1) {
        copy_runs(from, source.row, to, target.row, rows, columns);
    } else if (target.column == 1 && source.column == 0) {
        for (int64_t row = 0; row < rows; ++row) std::fill_n(to + row * target.row, columns, T{from[row * source.row]});
    } else if (target.column == 1 && source.row == 1) {
        transpose(from, source.column, to, target.row, rows, columns);
    } else if (target.column == 1 && source.column == 2 && columns >= 16) {
        for (int64_t row = 0; row < rows; ++row)
            copy_every_other(from + row * source.row, to + row * target.row, columns);
    } else {
        copy_each(from, source, to, target, rows, columns);
    }
}

}  // namespace

MatrixCopy find_copy(size_t element_size) {
    switch (element_size) {
        case 1: return copy_matrix<std::uint8_t>;
        case 2: return copy_matrix<std::uint16_t>;
        case 4: return copy_matrix<std::uint32_t>;
        default: return copy_matrix<std::uint64_t>;
    }
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_copy);

MatrixCopy matrix_copy(size_t element_size) { return HWY_DYNAMIC_DISPATCH(find_copy)(element_size); }

}  // namespace muster::cpu
#endif
