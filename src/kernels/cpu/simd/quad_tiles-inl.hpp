// The kernels of integer_gemm.hpp that add four products of bytes at once. Included once per SIMD target.

#if defined(MUSTER_SIMD_QUAD_TILES) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_QUAD_TILES
#undef MUSTER_SIMD_QUAD_TILES
#else
#define MUSTER_SIMD_QUAD_TILES
#endif

#include "kernels/cpu/simd/bytes-inl.hpp"
#include "kernels/cpu/simd/integer_gemm.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

inline constexpr int quad_rows = 6;

template <bool HasInstruction, int Rows, int Vectors>
HWY_NOINLINE void multiply_quad_tiles(const IntegerBlock& given, int64_t first_row, Range panels) {
    const IntegerBlock block = given;  // which the stores then cannot change
    const int64_t panel_bytes = block.panel_bytes;
    const int64_t stride = block.plain_stride;
    const std::uint8_t* strip = block.plain_rows + first_row * stride;
    for (int64_t panel = panels.begin; panel < panels.end; panel += Vectors) {
        Words sums[Rows][Vectors];
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) sums[row][i] = broadcast(block.rows.terms + first_row + row);
        }
        const std::byte* b = block.panels + panel * panel_bytes + vector_bytes;
#pragma GCC unroll 1
        for (const std::uint8_t* a = strip; a < strip + block.depth; a += 4, b += vector_bytes) {
            Words weights[Vectors];
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) weights[i] = read<Words>(b + i * panel_bytes);
#pragma GCC unroll 6
            for (int row = 0; row < Rows; ++row) {
                const Words x = broadcast(a + row * stride);
#pragma GCC unroll 4
                for (int i = 0; i < Vectors; ++i) add_quad_products<HasInstruction>(sums[row][i], x, weights[i]);
            }
        }
        std::int32_t* corner = block.sums + first_row * block.sums_stride + panel * quads;
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row, corner += block.sums_stride) {
#pragma GCC unroll 4
            for (int i = 0; i < Vectors; ++i) write(sums[row][i], corner + i * quads);
        }
    }
}

/// The widest tiles that the panels fill, and then narrower ones.
template <bool HasInstruction, int Rows, int Vectors = tile_vectors>
HWY_INLINE void multiply_quad_panels(const IntegerBlock& block, int64_t first_row, int64_t first_panel) {
    const int64_t end = block.panel_count - (block.panel_count - first_panel) % Vectors;
    if (end > first_panel) multiply_quad_tiles<HasInstruction, Rows, Vectors>(block, first_row, {first_panel, end});
    if constexpr (Vectors > 1) multiply_quad_panels<HasInstruction, Rows, Vectors / 2>(block, first_row, end);
}

template <bool HasInstruction, int Rows = quad_rows>
HWY_INLINE void multiply_quad_strip(const IntegerBlock& block, int64_t first_row) {
    if constexpr (Rows > 1) {
        if (block.row_count - first_row < Rows) return multiply_quad_strip<HasInstruction, Rows - 1>(block, first_row);
    }
    multiply_quad_panels<HasInstruction, Rows>(block, first_row, 0);
}

template <bool HasInstruction>
void multiply_quads(const IntegerBlock& block) {
    for (int64_t row = 0; row < block.row_count; row += quad_rows) multiply_quad_strip<HasInstruction>(block, row);
}

/// Within each block of 16 bytes, the lower or upper half of the elements of x and y by turns.
template <bool IsUpper, class V>
HWY_INLINE V interleave(V x, V y) {
    using Lane = std::remove_reference_t<decltype(x[0])>;
#if HWY_TARGET == HWY_SCALAR
    constexpr int count = sizeof(V) / sizeof(Lane);
    V result{};
    for (int i = 0; i < count; ++i) result[i] = (i % 2 == 0 ? x : y)[(IsUpper ? count + i : i) / 2];
    return result;
#else
    const auto first = read<Vec<Lane> >(&x), second = read<Vec<Lane> >(&y);
    const auto result =
        IsUpper ? hn::InterleaveUpper(Tag<Lane>(), first, second) : hn::InterleaveLower(Tag<Lane>(), first, second);
    return read<V>(&result);
#endif
}

/// Their channels are dealt so that, once interleaved block by block, each vector of sums has neighbouring ones.
inline void stage_pixels(const ByteRows& given, std::byte* staged) {
    const ByteRows pixels = given;
    for (int64_t pixel = 0; pixel < pixels.count; ++pixel) {
        const std::uint8_t* from = pixels.first + pixel * pixels.stride;
        for (int64_t channel = 0; channel < pixels.depth; channel += vector_bytes, staged += vector_bytes)
            write(deal_quads(read_first(from + channel, pixels.depth - channel, pixels.end) ^ pixels.flip), staged);
    }
}

template <bool HasInstruction>
void sum_taps(const TapBlock& given) {
    const TapBlock block = given;
    for (int64_t pixel = 0; pixel < block.pixels; ++pixel) {
        const int64_t at = block.offset + pixel * block.pixel_stride;
        const std::byte* weights = block.weights;
        Words sums[4] = {};
        for (size_t tap = 0; tap < block.taps.size(); tap += 4) {
            const auto x0 = read<Bytes>(block.taps[tap] + at), x1 = read<Bytes>(block.taps[tap + 1] + at);
            const auto x2 = read<Bytes>(block.taps[tap + 2] + at), x3 = read<Bytes>(block.taps[tap + 3] + at);
            const auto low01 = (Shorts)interleave<false>(x0, x1), high01 = (Shorts)interleave<true>(x0, x1);
            const auto low23 = (Shorts)interleave<false>(x2, x3), high23 = (Shorts)interleave<true>(x2, x3);
            const Shorts inputs[] = {interleave<false>(low01, low23), interleave<true>(low01, low23),
                                     interleave<false>(high01, high23), interleave<true>(high01, high23)};
#pragma GCC unroll 4
            for (int i = 0; i < 4; ++i, weights += vector_bytes)
                add_quad_products<HasInstruction>(sums[i], (Words)inputs[i], read<Words>(weights));
        }
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) write(sums[i], block.sums + (4 * pixel + i) * quads);
    }
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
