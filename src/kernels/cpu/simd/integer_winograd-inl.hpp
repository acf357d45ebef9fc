// The transforms of F(2 x 2, 3 x 3) in integers. Included once per SIMD target.

#if defined(MUSTER_SIMD_INTEGER_WINOGRAD) == defined(HWY_TARGET_TOGGLE)
#ifdef MUSTER_SIMD_INTEGER_WINOGRAD
#undef MUSTER_SIMD_INTEGER_WINOGRAD
#else
#define MUSTER_SIMD_INTEGER_WINOGRAD
#endif

#include "kernels/cpu/simd/integer_tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {

/// Of four values that are `step` apart.
HWY_INLINE void transform_inputs(Shorts* d, int step) {
    const Shorts d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
    d[0] = d0 - d2;
    d[step] = d1 + d2;
    d[2 * step] = d2 - d1;
    d[3 * step] = d1 - d3;
}

inline void transform_patch(const BytePatch& patch, int64_t tile, PackedRows first, int64_t bytes_apart,
                            int64_t terms_apart) {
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
    for (int i = 0; i < 16; ++i)
        first.terms[i * terms_apart + tile] = static_cast<std::int32_t>(-sum_of_lanes(products[i]));
}

inline void transform_sums(const std::int32_t* first, int64_t apart, int64_t columns, std::int32_t* pixels) {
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

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
