#include "kernels/cpu/simd/integer_gemm.hpp"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

// A form says how a tile takes one step of four along the depth.

template <bool HasInstruction>
struct QuadForm {
    static constexpr int rows = 6;
    static constexpr int vectors = tile_vectors;
    static constexpr int planes = 1;  ///< vectors in a packed row for each one of bytes
    static constexpr int step_bytes = vector_bytes;

    template <int Rows, int Vectors>
    static HWY_INLINE void step(Words (&sums)[Rows][Vectors], const std::byte* a, const std::byte* b, int64_t panel_bytes) {
        Words weights[Vectors];
#pragma GCC unroll 4
        for (int i = 0; i < Vectors; ++i) weights[i] = read<Words>(b + i * panel_bytes);
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
            const Words x = broadcast(a + row * vector_bytes);
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) add_quad_products<HasInstruction>(sums[row][i], x, weights[i]);
        }
    }
};

/// Four rows by two vectors: 8 sums, 4 vectors of weights, 2 broadcasts and 2 factors fill AVX2's 16 registers.
template <bool IsTransformed>
struct PairedForm {
    static constexpr int rows = 4;
    static constexpr int vectors = tile_vectors;
    static constexpr int planes = 2;
    static constexpr int step_bytes = IsTransformed ? 2 * vector_bytes : vector_bytes;

    template <int Rows, int Vectors>
    static HWY_INLINE void step(Words (&sums)[Rows][Vectors], const std::byte* a, const std::byte* b, int64_t panel_bytes) {
        Shorts even[Vectors], odd[Vectors];
#pragma GCC unroll 4
        for (int i = 0; i < Vectors; ++i) {
            const std::byte* at = b + i * panel_bytes;
            odd[i] = IsTransformed ? read<Shorts>(at + vector_bytes) : odd_bytes(read<Bytes>(at));
            even[i] = IsTransformed ? read<Shorts>(at) : read<Shorts>(at) << 8;
#ifdef MUSTER_X86
            asm("" : "+v"(even[i]));  // or the two shifts become a mask, which has no register
#endif
            if (!IsTransformed) even[i] >>= 8;
        }
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row) {
            const auto x_even = (Shorts)broadcast(a + 2 * row * vector_bytes);
            const auto x_odd = (Shorts)broadcast(a + (2 * row + 1) * vector_bytes);
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
                // Left to itself, GCC starts all the products first, and spills the sums.
                Shorts left, right;
                asm volatile("vpaddw %3, %6, %1\n\tvpaddw %4, %5, %2\n\tvpmaddwd %1, %2, %1\n\tvpaddd %1, %0, %0"
                             : "+v"(sums[row][i]), "=&v"(left), "=&v"(right)
                             : "v"(x_even), "v"(x_odd), "v"(even[i]), "v"(odd[i]));
#else
                sums[row][i] += pair_products(x_even + odd[i], x_odd + even[i]);
#endif
            }
        }
    }
};

template <class Form>
HWY_INLINE int64_t strip_bytes(int64_t depth) {
    return Form::rows * Form::planes * round_up(depth, vector_bytes);
}

/// Where a packed row starts. Each further vector of bytes along the depth is `Form::rows` times as far on as the next row.
template <class Form>
HWY_INLINE std::byte* packed_row(std::byte* strips, int64_t depth, int64_t row) {
    return strips + row / Form::rows * strip_bytes<Form>(depth) + row % Form::rows * Form::planes * vector_bytes;
}

template <class Form, int Rows, int Vectors>
HWY_NOINLINE void multiply_tiles(const IntegerBlock& block, int64_t first_row, Range panels) {
    const int64_t panel_bytes = block.panel_bytes;
    const int64_t steps = ceil_div(block.depth, 4);
    const std::byte* strip = packed_row<Form>(block.rows.strips, block.depth, first_row);
    for (int64_t panel = panels.begin; panel < panels.end; panel += Vectors) {
        const std::byte* b = block.panels + panel * panel_bytes;
        Words sums[Rows][Vectors];
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i)
                sums[row][i] = broadcast(block.rows.terms + first_row + row) + read<Words>(b + i * panel_bytes);
        }
        b += vector_bytes;
        const std::byte* a = strip;
#pragma GCC unroll 1
        for (int64_t step = 1; step <= steps; ++step, b += Form::step_bytes) {
            Form::step(sums, a, b, panel_bytes);
            a += step % quads != 0 ? 4 : 4 + (Form::rows * Form::planes - 1) * vector_bytes;
        }
        std::int32_t* corner = block.sums + first_row * block.sums_stride + panel * quads;
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row, corner += block.sums_stride) {
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) write(sums[row][i], corner + i * quads);
        }
    }
}

template <class Form, int Rows = Form::rows>
HWY_INLINE void multiply_strip(const IntegerBlock& block, int64_t first_row) {
    if constexpr (Rows > 1) {
        if (block.row_count - first_row < Rows) return multiply_strip<Form, Rows - 1>(block, first_row);
    }
    const int64_t whole = block.panel_count / Form::vectors * Form::vectors;
    if (whole > 0) multiply_tiles<Form, Rows, Form::vectors>(block, first_row, {0, whole});
    if (whole < block.panel_count) multiply_tiles<Form, Rows, 1>(block, first_row, {whole, block.panel_count});
}

template <class Form>
void multiply(const IntegerBlock& block) {
    for (int64_t row = 0; row < block.row_count; row += Form::rows) multiply_strip<Form>(block, row);
}

template <class Form, bool IsSigned>
void pack_rows(const ByteRows& rows, PackedRows packed, std::int32_t* row_sums) {
    const Bytes flips = Bytes{} + rows.flip;
    const int64_t depth = rows.depth;
    const int64_t last = std::max<int64_t>(depth - 1, 0) / vector_bytes * vector_bytes;
    const auto* flip_bytes = reinterpret_cast<const std::uint8_t*>(&flips);
    const Bytes last_flips = read_first(flip_bytes, depth - last, flip_bytes + vector_bytes);
    for (int64_t row = 0; row < rows.count; ++row) {
        const std::uint8_t* from = rows.first + row * rows.stride;
        std::byte* to = packed_row<Form>(packed.strips, depth, row);
        Words sum{}, products{};
        for (int64_t k = 0; k < depth; k += vector_bytes, to += Form::rows * Form::planes * vector_bytes) {
            const Bytes x = k < last ? read<Bytes>(from + k) ^ flips : read_first(from + k, depth - k, rows.end) ^ last_flips;
            if constexpr (Form::planes == 1) {
                write(x, to);
            } else {
                write(even_bytes(x), to);
                write(odd_bytes(x), to + vector_bytes);
                products += pair_products(even_bytes(x), odd_bytes(x));
            }
            const Bytes raised = IsSigned ? x ^ 0x80 : x;
            sum += pair_products(even_bytes(raised) + odd_bytes(raised), Shorts{} + 1);
        }
        packed.terms[row] = Form::planes == 1 ? 0 : static_cast<std::int32_t>(-sum_of_lanes(products));
        const auto raised_by = static_cast<std::uint32_t>(IsSigned ? 128 * round_up(depth, vector_bytes) : 0);
        row_sums[row] = static_cast<std::int32_t>(sum_of_lanes(sum) - raised_by);
    }
}

/// Of four values that are `step` apart.
HWY_INLINE void transform_inputs(Shorts* d, int step) {
    const Shorts d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
    d[0] = d0 - d2;
    d[step] = d1 + d2;
    d[2 * step] = d2 - d1;
    d[3 * step] = d1 - d3;
}

[[maybe_unused]] void transform_patch(const BytePatch& patch, int64_t tile, PackedRows first, int64_t bytes_apart, int64_t terms_apart) {
    using Form = PairedForm<true>;
    const Bytes flips = Bytes{} + patch.flip;
    const auto* flip_bytes = reinterpret_cast<const std::uint8_t*>(&flips);
    std::byte* to = packed_row<Form>(first.strips, patch.channels, tile);
    Words products[16] = {};
    for (int64_t k = 0; k < patch.channels; k += vector_bytes, to += Form::rows * Form::planes * vector_bytes) {
        const int64_t count = patch.channels - k;
        const Bytes own_flips = read_first(flip_bytes, count, flip_bytes + vector_bytes);
        Shorts even[16], odd[16];
#pragma GCC unroll 4
        for (int row = 0; row < 16; row += 4) {
#pragma GCC unroll 4
            for (int i = row; i < row + 4; ++i) {
                const Bytes x = read_first(patch.pixels[i] + k, count, patch.end) ^ own_flips;
                even[i] = even_bytes(x);
                odd[i] = odd_bytes(x);
            }
            transform_inputs(even + row, 1);
            transform_inputs(odd + row, 1);
        }
#pragma GCC unroll 4
        for (int column = 0; column < 4; ++column) {
            transform_inputs(even + column, 4);
            transform_inputs(odd + column, 4);
#pragma GCC unroll 4
            for (int i = column; i < 16; i += 4) {
                write(even[i], to + i * bytes_apart);
                write(odd[i], to + i * bytes_apart + vector_bytes);
                products[i] += pair_products(even[i], odd[i]);
            }
        }
    }
    for (int i = 0; i < 16; ++i) first.terms[i * terms_apart + tile] = static_cast<std::int32_t>(-sum_of_lanes(products[i]));
}

[[maybe_unused]] void transform_sums(const std::int32_t* first, int64_t apart, int64_t columns, std::int32_t* pixels) {
    for (int64_t column = 0; column < columns; column += quads) {
        Words halves[2][4];
#pragma GCC unroll 4
        for (int row = 0; row < 4; ++row) {
            const std::int32_t* m = first + 4 * row * apart + column;
            const auto m1 = read<Words>(m + apart), m2 = read<Words>(m + 2 * apart);
            halves[0][row] = read<Words>(m) + m1 + m2;
            halves[1][row] = m1 - m2 - read<Words>(m + 3 * apart);
        }
#pragma GCC unroll 2
        for (int x = 0; x < 2; ++x) {
            const Words* m = halves[x];
            write((Signed)(m[0] + m[1] + m[2]) >> 2, pixels + x * columns + column);
            write((Signed)(m[1] - m[2] - m[3]) >> 2, pixels + (2 + x) * columns + column);
        }
    }
}

template <bool HasInstruction>
IntegerKernels quad_kernels() {
    using Form = QuadForm<HasInstruction>;
    constexpr bool is_signed = !(HasInstruction && HWY_ARCH_X86);
    return {quads, Form::rows, false, is_signed, pack_rows<Form, is_signed>, multiply<Form>};
}

}  // namespace

IntegerKernels own_integer_kernels() {
    if constexpr (may_have_quad_products) {
        if (has_quad_products()) return quad_kernels<may_have_quad_products>();
    }
#ifdef MUSTER_X86
    using Form = PairedForm<false>;
    return {quads, Form::rows, true, false, pack_rows<Form, false>, multiply<Form>, transform_patch, multiply<PairedForm<true>>, transform_sums};
#else
    return quad_kernels<false>();
#endif
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(own_integer_kernels);

IntegerKernels integer_kernels() { return HWY_DYNAMIC_DISPATCH(own_integer_kernels)(); }

}  // namespace muster::cpu
#endif
