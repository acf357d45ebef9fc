#include <algorithm>
#include <cstring>

#include "base/elements.hpp"
#include "base/key.hpp"
#include "kernels/cpu/coded_matmul.hpp"
#include "kernels/cpu/simd/coded.hpp"
#include "kernels/cpu/simd/matrix_copy.hpp"

namespace muster::cpu {
namespace {

/// Interleaves the rows of a matrix `width` at a time, a T of each in turn, with `change` applied.
template <class T, class Change>
Operand in_panels(Planner& planner, const char* name, const Operand& matrix, int64_t width, Change change) {
    const int64_t rows = matrix.shape()[0];
    const auto element = static_cast<int64_t>(size_of(matrix.dtype));
    const int64_t each = static_cast<int64_t>(sizeof(T)) / element;
    const int64_t count = matrix.shape()[1] / each;
    const Operand source = each == 1 ? matrix : with_contiguous_rows(planner, matrix);
    const int64_t row_bytes = source.layout.strides[0] * element, step = source.layout.strides[1] * each * element;
    const Layout packed = Layout::contiguous({round_up(rows, width), matrix.shape()[1]});
    return planner.prepare(name, source, packed, Key() << width, [&] {
        const Split split(ceil_div(rows, width), count * width, planner.options().threads);
        return std::make_shared<HostKernel>([=](Arguments arguments) {
            split.run([&](Range panels, int) {
                for (int64_t row = panels.begin * width; row < panels.end * width; ++row) {
                    T* to = arguments.at<T>(1) + row / width * width * count + row % width;
                    const std::byte* from = arguments.at(0) + std::min(row, rows - 1) * row_bytes;
                    for (int64_t i = 0; i < count; ++i) {
                        T value;
                        std::memcpy(&value, from + i * step, sizeof(T));
                        to[i * width] = change(value);
                    }
                }
            });
        });
    });
}

/// From eight codes in a row to the first four in the bytes' low halves, and the rest in their high ones.
std::uint32_t split_in_halves(std::uint32_t codes) {
    const auto spread = [](std::uint32_t four) {
        four = (four | four << 8) & 0x00ff00ffU;
        return (four | four << 4) & 0x0f0f0f0fU;
    };
    return spread(codes & 0xffffU) | spread(codes >> 16) << 4;
}

bool are_all_exact(const float* values, int64_t count, DType kept, int threads) {
    const auto are_exact = coded_kernels().are_exact;
    // Weights that were trained as floats show it at once.
    if (!are_exact(values, std::min<int64_t>(count, 1024), kept)) return false;
    std::atomic<bool> are_all = true;
    Split(count, 1, threads).run([&](Range range, int) {
        if (are_all && !are_exact(values + range.begin, range.size(), kept)) are_all = false;
    });
    return are_all;
}

}  // namespace

DType narrowest_dtype(Planner& planner, const Operand& matrix) {
    if (matrix.dtype != DType::f32 || !planner.is_constant(matrix)) return matrix.dtype;
    if (is_half_float(planner.stored_dtype(matrix))) return planner.stored_dtype(matrix);
    // With many rows, floats that Strassen's algorithm can use are quicker.
    const Range extent = matrix.layout.extent();
    if (!planner.options().decodes || extent.size() != matrix.shape().numel() || extent.size() == 0) return DType::f32;
    return static_cast<DType>(planner.inspect("narrowest_dtype", matrix, [&](const std::byte* first) {
        const float* lowest = reinterpret_cast<const float*>(first) + (extent.begin - matrix.layout.offset);
        for (const DType kept : {DType::bf16, DType::f16}) {
            if (are_all_exact(lowest, extent.size(), kept, planner.options().threads))
                return static_cast<int64_t>(kept);
        }
        return static_cast<int64_t>(DType::f32);
    }));
}

Operand pack_blocks(Planner& planner, const Operand& matrix, int64_t bits) {
    if (!matrix) return matrix;
    const int64_t width = coded_kernels().panel_width;
    if (bits == 4) {
        return in_panels<std::uint32_t>(planner, "pack_nibbles", matrix, width,
                                        [](std::uint32_t codes) { return split_in_halves(codes); });
    }
    if (bits == 0 && matrix.dtype == DType::u8)
        return in_panels<std::uint8_t>(planner, "pack_bytes", matrix, width, std::identity());
    return in_panels<std::uint32_t>(planner, "pack_words", matrix, width, std::identity());
}

Operand pack_halves(Planner& planner, const Operand& matrix, DType kept) {
    const CodedKernels kernels = coded_kernels();
    const int64_t width = kernels.panel_width;
    const int64_t depth = matrix.shape()[0];
    const int64_t columns = matrix.shape()[1];
    const int64_t pairs = ceil_div(depth, 2);
    const Layout packed = Layout::contiguous({round_up(columns, width), pairs});
    return planner.prepare("pack_halves", matrix, packed, Key() << width << kept, [&] {
        // A tile has whole cache lines of the matrix, whichever way that lies, and fits the first-level cache.
        constexpr int64_t tile_depth = 8, tile_columns = 256;
        const Split split(ceil_div(columns, tile_columns), depth * tile_columns, planner.options().threads);
        return std::make_shared<HostKernel>([=, steps = Steps{matrix.layout.strides[0], matrix.layout.strides[1]},
                                             copy = matrix_copy(sizeof(float))](Arguments arguments) {
            split.run([&](Range tiles, int) {
                float tile[tile_depth][tile_columns];
                for (int64_t first = tiles.begin * tile_columns; first < tiles.end * tile_columns;
                     first += tile_columns) {
                    const int64_t count = std::min(tile_columns, columns - first);
                    for (int64_t row = 0; row < depth; row += tile_depth) {
                        const int64_t rows = std::min(tile_depth, depth - row);
                        const float* from = arguments.at<const float>(0) + row * steps.row + first * steps.column;
                        const bool is_whole = rows % 2 == 0 && count % width == 0;
                        const bool is_direct = is_whole && steps.column == 1;
                        if (!is_whole) std::memset(tile, 0, sizeof tile);
                        if (!is_direct) copy(from, steps, tile, {tile_columns, 1}, rows, count);
                        for (int64_t column = 0; column < count; column += width) {
                            kernels.narrow((is_direct ? from : tile[0]) + column, is_direct ? steps.row : tile_columns,
                                           ceil_div(rows, 2), kept,
                                           arguments.at<std::uint32_t>(1) + (first + column) * pairs + row / 2 * width);
                        }
                    }
                }
            });
        });
    });
}

}  // namespace muster::cpu
