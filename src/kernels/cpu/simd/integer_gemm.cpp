#include "kernels/cpu/simd/integer_gemm.hpp"

#include <array>
#include <numeric>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/integer_gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/integer_winograd-inl.hpp"
#include "kernels/cpu/simd/quad_tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Reads rows a vector at a time, flipped, and with `padding` beyond their ends.
class RowReader {
public:
    HWY_INLINE RowReader(const ByteRows& rows, std::uint8_t padding) : rows_(rows), flips_(Bytes{} + rows.flip) {
        const Bytes changes = flips_ ^ padding;
        const auto* bytes = reinterpret_cast<const std::uint8_t*>(&changes);
        last_flips_ = read_first(bytes, rows.depth % vector_bytes, bytes + vector_bytes) ^ padding;
    }

    HWY_INLINE Bytes at(int64_t row, int64_t k) const {
        const std::uint8_t* from = rows_.first + row * rows_.stride + k;
        if (HWY_LIKELY(k + vector_bytes <= rows_.depth)) return read<Bytes>(from) ^ flips_;
        return read_first(from, rows_.depth - k, rows_.end) ^ last_flips_;
    }

private:
    const ByteRows rows_;
    Bytes flips_;
    Bytes last_flips_;
};

template <bool HasInstruction, bool IsSigned>
void pack_quads(const ByteRows& rows, PackedRows packed, std::int32_t* row_sums) {
    const RowReader reader(rows, 0);
    const int64_t depth = rows.depth;
    const std::int32_t zero = IsSigned ? static_cast<std::int8_t>(rows.zero ^ rows.flip) : rows.zero ^ rows.flip;
    for (int64_t row = 0; row < rows.count; ++row) {
        Words sum{};
        for (int64_t k = 0; k < depth; k += vector_bytes) {
            const Bytes x = reader.at(row, k);
            write(x, packed.strips + row * round_up(depth, vector_bytes) + k);
            add_quad_products<HasInstruction>(sum, (Words)x, Words{} + 0x01010101);
        }
        packed.terms[row] = 0;
        row_sums[row] = static_cast<std::int32_t>(sum_of_lanes(sum) - depth * zero);
    }
}

template <bool HasInstruction>
IntegerKernels quad_kernels() {
    constexpr bool is_signed = !(HasInstruction && HWY_ARCH_X86);
    constexpr bool sums_taps = HasInstruction || lanes<float> == 1;  // so that every x86 processor can test it
    return {.panel_width = quads,
            .takes_quads = true,
            .has_signed_data = is_signed,
            .pack_rows = pack_quads<HasInstruction, is_signed>,
            .multiply = multiply_quads<HasInstruction>,
            .stage_pixels = stage_pixels,
            .sum_taps = sums_taps ? sum_taps<HasInstruction> : nullptr};
}

#ifdef MUSTER_X86

constexpr int64_t strip_rows = SmallForm<4, false>::rows;

/// A quad that is too large for its place in a small form, less the zero point.
struct Outlier {
    std::uint32_t even, odd;  ///< two 16-bit numbers each
    std::int32_t row;
    std::int32_t quad;
};

/// Each strip starts with the form that suits its data. After the rows of a small form come its outliers.
struct alignas(64) Strip {
    int small_quads;  ///< 0 for the paired form
    bool is_signed;
    int outliers;

    std::byte* rows() { return reinterpret_cast<std::byte*>(this + 1); }
    Outlier* first_outlier(int64_t depth) {
        return reinterpret_cast<Outlier*>(rows() + strip_bytes<SmallForm<4, false>>(depth));
    }
};

static_assert(sizeof(Strip) == strip_rows * IntegerKernels::header_bytes);

Strip& strip_at(std::byte* strips, int64_t depth, int64_t row) {
    return *reinterpret_cast<Strip*>(strips + row * (IntegerKernels::header_bytes + 2 * round_up(depth, vector_bytes)));
}

/// Weights of up to 255, or 128 in size, by data of so much in all stay below 2^15.
constexpr int small_limit(bool is_signed) { return is_signed ? 127 : 255; }

/// How far the data lies above and below its zero point, summed over what shares 16 bits in a small form.
template <bool IsSigned>
struct Loads {
    HWY_INLINE Loads(Bytes x, Bytes zeros)
        : above(byte_products(IsSigned ? (Bytes)MUSTER_X86(subs_epu8, x, zeros) : x, Bytes{} + 1)),
          below(IsSigned ? byte_products(MUSTER_X86(subs_epu8, zeros, x), Bytes{} + 1) : Shorts{}) {}

    /// From one quad to two, or from two to four.
    template <int Quads>
    HWY_INLINE void widen_to() {
        above = with_neighbours<Quads>(above);
        if (IsSigned) below = with_neighbours<Quads>(below);
    }

    /// All ones in each lane of a group if either of its two sums is too large.
    HWY_INLINE Words beyond() const {
        const Shorts most = IsSigned ? (Shorts)MUSTER_X86(max_epi16, above, below) : above;
        return (Words)((Signed)(most >> (IsSigned ? 7 : 8)) > 0);
    }

    template <int Quads>
    static HWY_INLINE Shorts with_neighbours(Shorts sums) {
        const auto words = read<Vec<std::uint32_t>>(&sums);
        return sums + (Shorts)(Quads == 2 ? hn::Shuffle2301(words) : hn::Shuffle1032(words)).raw;
    }

    Shorts above, below;
};

HWY_INLINE bool has_any(Words lanes) {
    return !hn::AllTrue(Tag<std::uint32_t>(), read<Vec<std::uint32_t>>(&lanes) == splat(0U));
}

/// Takes quads out of a group until the rest is small, and returns their sum.
std::int32_t take_outliers(const std::uint8_t* x, int zero, std::byte* group, Outlier place, int64_t depth,
                           Strip& strip) {
    int above[2] = {}, below[2] = {};
    std::int32_t taken = 0;
    for (int quad = 0; quad < strip.small_quads; ++quad, x += 4, ++place.quad) {
        const int d[4] = {x[0] - zero, x[1] - zero, x[2] - zero, x[3] - zero};
        int up[2], down[2];
        for (int i = 0; i < 2; ++i) {
            up[i] = above[i] + std::max(d[2 * i], 0) + std::max(d[2 * i + 1], 0);
            down[i] = below[i] - std::min(d[2 * i], 0) - std::min(d[2 * i + 1], 0);
        }
        if (std::max({up[0], up[1], down[0], down[1]}) <= small_limit(strip.is_signed)) {
            std::copy_n(up, 2, above);
            std::copy_n(down, 2, below);
            continue;
        }
        place.even = (d[0] & 0xffff) | static_cast<std::uint32_t>(d[2]) << 16;
        place.odd = (d[1] & 0xffff) | static_cast<std::uint32_t>(d[3]) << 16;
        strip.first_outlier(depth)[strip.outliers++] = place;
        std::memset(group + 4 * quad, 0, 4);
        taken += d[0] + d[1] + d[2] + d[3];
    }
    return taken;
}

template <bool IsSigned>
void move_outliers(const ByteRows& rows, int64_t row, Strip& strip, std::int32_t& term) {
    const std::uint8_t zero = rows.zero ^ rows.flip;
    const RowReader reader(rows, zero);
    std::byte* to = strip.rows() + row * vector_bytes;
    for (int64_t k = 0; k < rows.depth; k += vector_bytes, to += strip_rows * vector_bytes) {
        const Bytes x = reader.at(row, k);
        Loads<IsSigned> loads(x, Bytes{} + zero);
        loads.template widen_to<2>();
        if (strip.small_quads == 4) loads.template widen_to<4>();
        const Words beyond = loads.beyond();
        if (!has_any(beyond)) continue;
        for (int quad = 0; quad < quads; quad += strip.small_quads) {
            if (beyond[quad] == 0) continue;
            const Outlier place{0, 0, static_cast<std::int32_t>(row), static_cast<std::int32_t>(k / 4 + quad)};
            const std::int32_t taken = take_outliers(reinterpret_cast<const std::uint8_t*>(&x) + 4 * quad, zero,
                                                     to + 4 * quad, place, rows.depth, strip);
            if (!IsSigned) term = static_cast<std::int32_t>(term - int64_t{128} * taken);
        }
    }
}

void pack_paired(const ByteRows& rows, PackedRows packed) {
    using Form = PairedForm<false>;
    const std::uint8_t zero = rows.zero ^ rows.flip;
    const RowReader reader(rows, zero);
    for (int64_t row = 0; row < rows.count; ++row) {
        std::byte* to = packed_row<Form>(packed.strips, rows.depth, row);
        Words products{};
        for (int64_t k = 0; k < rows.depth; k += vector_bytes, to += Form::rows * Form::planes * vector_bytes) {
            const Bytes x = reader.at(row, k);
            const Shorts even = even_bytes(x) - zero, odd = odd_bytes(x) - zero;
            write(even, to);
            write(odd, to + vector_bytes);
            products += pair_products(even, odd);
        }
        packed.terms[row] = static_cast<std::int32_t>(-sum_of_lanes(products));
    }
}

/// The quickest form for a strip in which so many groups of two and of four quads are too large.
int choose_form(const ByteRows& rows, int64_t large_twos, int64_t large_fours) {
    // In tenths of a cycle on Zen 1, by microbenchmark: a quad by a vector of weights in each form, and an outlier.
    const int64_t products = rows.count * ceil_div(rows.columns, quads);
    const int64_t outlier = 700 + 60 * ceil_div(rows.columns, quads);
    const int64_t fours = 26 * products * round_up(rows.depth, 16) / 4 + large_fours * outlier;
    const int64_t twos = 31 * products * round_up(rows.depth, 8) / 4 + large_twos * outlier;
    const int64_t paired = (36 * products + 10 * rows.count) * round_up(rows.depth, 4) / 4;
    const int64_t room = strip_rows * round_up(rows.depth, vector_bytes) / static_cast<int64_t>(sizeof(Outlier));
    if (fours <= std::min(twos, paired) && 4 * large_fours <= room) return 4;
    return twos <= paired && 2 * large_twos <= room ? 2 : 0;
}

template <bool IsSigned>
void pack_strip(const ByteRows& rows, Strip& strip, std::int32_t* terms, std::int32_t* row_sums) {
    const std::uint8_t zero = IsSigned ? rows.zero ^ rows.flip : 0;
    const RowReader reader(rows, zero);
    const int64_t depth = rows.depth, count = rows.count;
    Words twos[strip_rows], fours[strip_rows];  // less the groups that are too large
    Words all_twos{}, all_fours{};
    for (int64_t row = 0; row < count; ++row) {
        std::byte* to = strip.rows() + row * vector_bytes;
        Words sum{}, own_twos{}, own_fours{};
        for (int64_t k = 0; k < depth; k += vector_bytes, to += strip_rows * vector_bytes) {
            const Bytes x = reader.at(row, k);
            write(x - zero, to);
            Loads<IsSigned> loads(x, Bytes{} + zero);
            sum += pair_products(loads.above - loads.below, Shorts{} + 1);
            loads.template widen_to<2>();
            own_twos += loads.beyond();
            loads.template widen_to<4>();
            own_fours += loads.beyond();
        }
        const std::uint32_t total = sum_of_lanes(sum);
        row_sums[row] = static_cast<std::int32_t>(total);
        terms[row] = static_cast<std::int32_t>(IsSigned ? 0 : 128 * total);
        all_twos -= twos[row] = own_twos;
        all_fours -= fours[row] = own_fours;
    }
    strip = {choose_form(rows, sum_of_lanes(all_twos) / 2, sum_of_lanes(all_fours) / 4), IsSigned, 0};
    if (strip.small_quads == 0) return pack_paired(rows, {strip.rows(), terms});
    for (int64_t row = 0; row < count; ++row) {
        if (has_any(strip.small_quads == 4 ? fours[row] : twos[row]))
            move_outliers<IsSigned>(rows, row, strip, terms[row]);
    }
}

void pack_strips(const ByteRows& rows, PackedRows packed, std::int32_t* row_sums) {
    for (int64_t row = 0; row < rows.count; row += strip_rows) {
        ByteRows own = rows;
        own.first += row * rows.stride;
        own.count = std::min(strip_rows, rows.count - row);
        (rows.zero == rows.flip ? pack_strip<false> : pack_strip<true>)(own, strip_at(packed.strips, rows.depth, row),
                                                                        packed.terms + row, row_sums + row);
    }
}

void add_outliers(const IntegerBlock& given, std::span<const Outlier> outliers) {
    const IntegerBlock block = given;
    for (const Outlier& outlier : outliers) {
        const auto even = (Shorts)broadcast(&outlier.even), odd = (Shorts)broadcast(&outlier.odd);
        const std::byte* weights = block.panels + (1 + outlier.quad) * vector_bytes;
        std::int32_t* sums = block.sums + outlier.row * block.sums_stride;
        for (const std::int32_t* end = sums + block.panel_count * quads; sums < end;
             sums += quads, weights += block.panel_bytes) {
            const auto codes = read<Bytes>(weights);
            write(read<Words>(sums) + pair_products(even, even_bytes(codes)) + pair_products(odd, odd_bytes(codes)),
                  sums);
        }
    }
}

void multiply_strips(const IntegerBlock& block) {
    for (int64_t row = 0; row < block.row_count; row += strip_rows) {
        Strip& strip = strip_at(block.rows.strips, block.depth, row);
        IntegerBlock own = block;
        own.rows = {strip.rows(), block.rows.terms + row};
        own.row_count = std::min(strip_rows, block.row_count - row);
        own.sums += row * block.sums_stride;
        const auto kernel = strip.small_quads == 0 ? multiply<PairedForm<false>>
                            : strip.small_quads == 2
                                ? (strip.is_signed ? multiply<SmallForm<2, true>> : multiply<SmallForm<2, false>>)
                            : strip.is_signed ? multiply<SmallForm<4, true>>
                                              : multiply<SmallForm<4, false>>;
        kernel(own);
        add_outliers(own, {strip.first_outlier(block.depth), static_cast<size_t>(strip.outliers)});
    }
}

#endif

}  // namespace

IntegerKernels own_integer_kernels() {
    if constexpr (may_have_quad_products) {
        if (has_quad_products()) return quad_kernels<may_have_quad_products>();
    }
#ifdef MUSTER_X86
    return {quads,           PairedForm<true>::rows,     false,         false, pack_strips, multiply_strips,
            transform_patch, multiply<PairedForm<true>>, transform_sums};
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
