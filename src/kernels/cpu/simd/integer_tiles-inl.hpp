// The micro-kernel of integer_gemm.hpp without the instruction for quads, in each of its forms. Included once per SIMD
// target.

#if defined(MUSTER_SIMD_INTEGER_TILES) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_INTEGER_TILES
#undef MUSTER_SIMD_INTEGER_TILES
#else
#define MUSTER_SIMD_INTEGER_TILES
#endif

#include "kernels/cpu/simd/bytes-inl.hpp"
#include "kernels/cpu/simd/integer_gemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

// A form says how a tile takes one step along the depth.

/// Four rows by two vectors: 8 sums, 4 vectors of weights, 2 broadcasts and 2 factors fill AVX2's 16 registers.
template <bool IsTransformed>
struct PairedForm {
    static constexpr int rows = 4;
    static constexpr int vectors = tile_vectors;
    static constexpr int planes = 2;
    static constexpr int step_quads = 1;
    static constexpr int step_bytes = IsTransformed ? 2 * vector_bytes : vector_bytes;
    static constexpr bool has_column_terms = true;

    template <int Rows, int Vectors>
    static HWY_INLINE void step(Words (&sums)[Rows][Vectors], const std::byte* a, const std::byte* b,
                                int64_t panel_bytes) {
        // The mask is read in each step, because it has no register of its own.
        static const volatile Shorts low_bytes = Shorts{} + 0xff;
        const Shorts mask = IsTransformed ? Shorts{} : low_bytes;
        Shorts even[Vectors], odd[Vectors];
#pragma GCC unroll 4
        for (int i = 0; i < Vectors; ++i) {
            const std::byte* at = b + i * panel_bytes;
            even[i] = IsTransformed ? read<Shorts>(at) : read<Shorts>(at) & mask;
            odd[i] = IsTransformed ? read<Shorts>(at + vector_bytes) : read<Shorts>(at + 1) & mask;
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

#ifdef MUSTER_X86
/// Adds the products of `Quads` quads in 16 bits before it widens them, so the data must be small. x86 multiplies
/// unsigned bytes by signed ones: unsigned data meets the weights less 128. Eight sums, four vectors of weights, ones,
/// a broadcast and a partial sum leave AVX2 a register to spare.
template <int Quads, bool IsSigned>
struct SmallForm {
    static constexpr int rows = 8;
    static constexpr int vectors = tile_vectors / 2;
    static constexpr int planes = 1;
    static constexpr int step_quads = Quads;
    static constexpr int step_bytes = Quads * vector_bytes;
    static constexpr bool has_column_terms = false;

    template <int Rows, int Vectors>
    static HWY_INLINE void step(Words (&sums)[Rows][Vectors], const std::byte* a, const std::byte* b,
                                int64_t panel_bytes) {
        constexpr std::uint8_t flip = IsSigned ? 0 : 0x80;
        Bytes weights[Vectors][Quads];
#pragma GCC unroll 8
        for (int i = 0; i < Vectors * Quads; ++i)
            weights[i / Quads][i % Quads] = read<Bytes>(b + i / Quads * panel_bytes + i % Quads * vector_bytes) ^ flip;
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
            Shorts pairs[Vectors];
#pragma GCC unroll 4
            for (int quad = 0; quad < Quads; ++quad) {
                const Words x = broadcast(a + row * vector_bytes + 4 * quad);
#pragma GCC unroll 2
                for (int i = 0; i < Vectors; ++i) {
                    const Shorts products =
                        IsSigned ? byte_products(weights[i][quad], x) : byte_products(x, weights[i][quad]);
                    pairs[i] = in_turn(quad == 0 ? products : pairs[i] + products);
                }
            }
#pragma GCC unroll 2
            for (int i = 0; i < Vectors; ++i)
                sums[row][i] = in_turn(sums[row][i] + pair_products(pairs[i], Shorts{} + 1));
        }
    }
};
#endif

template <class Form>
HWY_INLINE int64_t strip_bytes(int64_t depth) {
    return Form::rows * Form::planes * round_up(depth, vector_bytes);
}

/// Where a packed row starts. Each further vector of bytes along the depth is `Form::rows` times as far on as the next
/// row.
template <class Form>
HWY_INLINE std::byte* packed_row(std::byte* strips, int64_t depth, int64_t row) {
    return strips + row / Form::rows * strip_bytes<Form>(depth) + row % Form::rows * Form::planes * vector_bytes;
}

template <class Form, int Rows, int Vectors>
HWY_NOINLINE void multiply_tiles(const IntegerBlock& given, int64_t first_row, Range panels) {
    const IntegerBlock block = given;  // which the stores then cannot change
    const int64_t panel_bytes = block.panel_bytes;
    const int64_t steps = ceil_div(block.depth, 4 * Form::step_quads);
    const std::byte* strip = packed_row<Form>(block.rows.strips, block.depth, first_row);
    for (int64_t panel = panels.begin; panel < panels.end; panel += Vectors) {
        const std::byte* b = block.panels + panel * panel_bytes;
        Words sums[Rows][Vectors];
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i)
                sums[row][i] = broadcast(block.rows.terms + first_row + row) +
                               (Form::has_column_terms ? read<Words>(b + i * panel_bytes) : Words{});
        }
        b += vector_bytes;
        const std::byte* a = strip;
        // In two nested loops, GCC would keep the sums in memory.
#pragma GCC unroll 1
        for (int64_t step = 1; step <= steps; ++step, b += Form::step_bytes) {
            Form::step(sums, a, b, panel_bytes);
            a += 4 * Form::step_quads + static_cast<int64_t>(step % (quads / Form::step_quads) == 0) *
                                            (Form::rows * Form::planes - 1) * vector_bytes;
        }
        std::int32_t* corner = block.sums + first_row * block.sums_stride + panel * quads;
#pragma GCC unroll 8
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

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
