#include "kernels/cpu/simd/coded.hpp"

#include <array>
#include <bit>
#include <cmath>

#include "base/half.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/coded.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/bytes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

/// Far enough ahead for main memory to answer in time.
constexpr int64_t prefetch_bytes = 1024;

HWY_INLINE Reals reals_of(Signed integers) { return __builtin_convertvector(integers, Reals); }

HWY_INLINE Reals multiply_add(Reals x, Reals y, Reals sum) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    return hn::MulAdd(Vec<float>{x}, Vec<float>{y}, Vec<float>{sum}).raw;
#else
    return x * y + sum;
#endif
}

/// `index` counts the blocks of all panels.
HWY_INLINE Signed zeros_of(const CodedPanels& weights, int64_t index) {
    if (weights.zeros == nullptr) return Signed{} + (1 << (weights.bits - 1));
#ifdef MUSTER_X86
    return (Signed)hn::PromoteTo(Tag<std::int32_t>(),
                                 hn::LoadU(hn::Rebind<std::uint8_t, Tag<float>>(), weights.zeros + index * quads))
        .raw;
#else
    Signed zeros;
    for (int64_t i = 0; i < quads; ++i) zeros[i] = weights.zeros[index * quads + i];
    return zeros;
#endif
}

/// One of the two rows in a vector of half floats.
template <bool IsBrain>
HWY_INLINE Reals widened_row(const std::byte* from, int row) {
    if constexpr (IsBrain) return (Reals)(row == 0 ? read<Words>(from) << 16 : read<Words>(from) & 0xffff0000U);
    from += row * vector_bytes / 2;
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
    const hn::Rebind<hwy::float16_t, Tag<float>> halves;
    return (Reals)hn::PromoteTo(Tag<float>(), hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from))).raw;
#else
    Reals reals;
    for (int64_t i = 0; i < quads; ++i) reals[i] = static_cast<float>(read<Float16>(from + 2 * i));
    return reals;
#endif
}

HWY_INLINE const std::byte* scales_of(const CodedPanels& weights, int64_t panel) {
    return weights.scales +
           panel * (weights.halves == DType::f32 ? weights.blocks : ceil_div(weights.blocks, 2)) * vector_bytes;
}

HWY_INLINE Reals scale_at(const std::byte* scales, DType dtype, int64_t block) {
    const std::byte* from = scales + (dtype == DType::f32 ? block : block >> 1) * vector_bytes;
    prefetch(from, prefetch_bytes / 4);
    if (dtype == DType::f32) return read<Reals>(from);
    const auto row = static_cast<int>(block & 1);
    return dtype == DType::bf16 ? widened_row<true>(from, row) : widened_row<false>(from, row);
}

/// Code number k of those in a vector, less its zero.
template <int Bits>
HWY_INLINE Reals centred_code(Words codes, int k, Signed zeros) {
    return reals_of((Signed)(codes >> (8 * (k % 4) + Bits * (k / 4)) & ((1 << Bits) - 1)) - zeros);
}

template <int Bits>
HWY_INLINE const std::byte* codes_at(const CodedPanels& weights, int64_t panel, int64_t depth) {
    return weights.codes + (panel * weights.blocks * weights.block + depth) * Bits / 8 * quads;
}

template <int Bits>
void decode_as(const CodedPanels& weights, int64_t panel, Range depths, float* to, int64_t stride) {
    constexpr int each = 32 / Bits;
    const std::byte* from = codes_at<Bits>(weights, panel, depths.begin);
    for (int64_t depth = depths.begin, block = depth / weights.block; depth < depths.end; ++block) {
        const auto scales = scale_at(scales_of(weights, panel), weights.halves, block);
        const Signed zeros = zeros_of(weights, panel * weights.blocks + block);
        for (const int64_t end = std::min((block + 1) * weights.block, depths.end); depth < end;
             depth += each, from += vector_bytes) {
            prefetch(from, prefetch_bytes);
            const auto codes = read<Words>(from);
#pragma GCC unroll 8
            for (int k = 0; k < each; ++k, to += stride) write(centred_code<Bits>(codes, k, zeros) * scales, to);
        }
    }
}

HWY_INLINE void narrow_to_f16(const float* row, std::byte* to) {
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
    const hn::Rebind<hwy::float16_t, Tag<float>> halves;
    hn::StoreU(hn::DemoteTo(halves, load(row)), halves, reinterpret_cast<hwy::float16_t*>(to));
#else
    for (int64_t i = 0; i < quads; ++i) write(Float16(row[i]), to + 2 * i);
#endif
}

void narrow(const float* rows, int64_t stride, int64_t pairs, DType halves, void* codes) {
    auto* to = static_cast<std::byte*>(codes);
    for (int64_t pair = 0; pair < pairs; ++pair, to += vector_bytes) {
        const float* first = rows + 2 * pair * stride;
        if (halves == DType::bf16) {
            write(read<Words>(first) >> 16 | (read<Words>(first + stride) & 0xffff0000U), to);
        } else {
            narrow_to_f16(first, to);
            narrow_to_f16(first + stride, to + vector_bytes / 2);
        }
    }
}

bool are_exact(const float* values, int64_t count, DType halves) {
    Words lost{};
    const auto add = [&](const float* some) HWY_ATTR {
        std::byte narrowed[vector_bytes / 2];
        if (halves == DType::f16) narrow_to_f16(some, narrowed);
        const auto bits = read<Words>(some);
        lost |= halves == DType::f16 ? bits ^ (Words)widened_row<false>(narrowed, 0) : bits << 16;
    };
    for (int64_t i = 0; i + quads <= count; i += quads) add(values + i);
    float last[quads] = {};
    std::copy_n(values + count / quads * quads, count % quads, last);
    add(last);
    return std::ranges::count(read<std::array<std::uint32_t, quads>>(&lost), 0) == quads;
}

template <bool IsBrain>
void decode_halves(const CodedPanels& weights, int64_t panel, Range depths, float* to, int64_t stride) {
    const std::byte* from = codes_at<16>(weights, panel, depths.begin);
    for (int64_t depth = depths.begin; depth < depths.end; depth += 2, from += vector_bytes, to += 2 * stride) {
        prefetch(from, prefetch_bytes);
        for (int row = 0; row < 2; ++row) write(widened_row<IsBrain>(from, row), to + row * stride);
    }
}

template <bool IsBrain, int Rows = block_rows>
void multiply_halves(const CodedPanels& weights, Range panels, const float* data, int64_t rows, float* sums,
                     int64_t stride) {
    if constexpr (Rows > 1) {
        if (rows < Rows) return multiply_halves<IsBrain, Rows - 1>(weights, panels, data, rows, sums, stride);
    }
    constexpr int chains = Rows == 1 ? 8 : Rows == 2 ? 4 : 2;  // of sums, so that none waits for its last addition
    const int64_t depth = 2 * weights.blocks;
    const std::byte* from = codes_at<16>(weights, panels.begin, 0);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel, sums += quads) {
        Reals parts[Rows][chains] = {};
        const auto add = [&]<int Count>(const float* x) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 8
            for (int k = 0; k < Count; ++k) {
                if (k * vector_bytes / 2 % 64 == 0) prefetch(from, prefetch_bytes + k * vector_bytes / 2);
                const Reals weight = widened_row<IsBrain>(from + k / 2 * vector_bytes, k % 2);
#pragma GCC unroll 4
                for (int row = 0; row < Rows; ++row)
                    parts[row][k % chains] =
                        multiply_add((Reals)broadcast(x + row * depth + k), weight, parts[row][k % chains]);
            }
            from += Count / 2 * vector_bytes;
        };
        int64_t k = 0;
        for (; k + 8 <= depth; k += 8) add.template operator()<8>(data + k);
        for (; k < depth; k += 2) add.template operator()<2>(data + k);
        for (int row = 0; row < Rows; ++row) {
            for (int chain = 1; chain < chains; ++chain) parts[row][0] += parts[row][chain];
            write(parts[row][0], sums + row * stride);
        }
    }
}

void decode(const CodedPanels& weights, int64_t panel, Range depths, float* to, int64_t stride) {
    if (weights.bits == 16)
        return (weights.halves == DType::bf16 ? decode_halves<true> : decode_halves<false>)(weights, panel, depths, to,
                                                                                            stride);
    (weights.bits == 4 ? decode_as<4> : decode_as<8>)(weights, panel, depths, to, stride);
}

template <int Bits, int Rows = block_rows>
void multiply_as(const CodedPanels& weights, Range panels, const float* data, int64_t rows, float* sums,
                 int64_t stride) {
    if constexpr (Rows > 1) {
        if (rows < Rows) return multiply_as<Bits, Rows - 1>(weights, panels, data, rows, sums, stride);
    }
    constexpr int each = 32 / Bits;
    constexpr int chains = Rows == 1 ? 4 : 2;  // of sums, so that none waits for its last addition
    const int64_t depth = weights.blocks * weights.block;
    const std::byte* from = codes_at<Bits>(weights, panels.begin, 0);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel, sums += quads) {
        Reals totals[Rows] = {};
        const float* x = data;
        for (int64_t block = 0; block < weights.blocks; ++block) {
            const Signed zeros = zeros_of(weights, panel * weights.blocks + block);
            Reals parts[Rows][chains] = {};
            for (const float* end = x + weights.block; x < end; x += each, from += vector_bytes) {
                prefetch(from, prefetch_bytes);
                const auto codes = read<Words>(from);
#pragma GCC unroll 8
                for (int k = 0; k < each; ++k) {
                    const Reals weight = centred_code<Bits>(codes, k, zeros);
#pragma GCC unroll 4
                    for (int row = 0; row < Rows; ++row)
                        parts[row][k % chains] =
                            multiply_add((Reals)broadcast(x + row * depth + k), weight, parts[row][k % chains]);
                }
            }
#pragma GCC unroll 4
            for (int row = 0; row < Rows; ++row) {
                for (int chain = 1; chain < chains; ++chain) parts[row][0] += parts[row][chain];
                totals[row] = multiply_add(parts[row][0], scale_at(scales_of(weights, panel), weights.halves, block),
                                           totals[row]);
            }
        }
        for (int row = 0; row < Rows; ++row) write(totals[row], sums + row * stride);
    }
}

void multiply(const CodedPanels& weights, Range panels, const float* data, int64_t rows, float* sums, int64_t stride) {
    if (weights.bits == 16) {
        const auto kernel = weights.halves == DType::bf16 ? multiply_halves<true> : multiply_halves<false>;
        return kernel(weights, panels, data, rows, sums, stride);
    }
    (weights.bits == 4 ? multiply_as<4> : multiply_as<8>)(weights, panels, data, rows, sums, stride);
}

void round_runs(const float* data, int64_t count, int64_t run, int64_t runs, RoundedRun* rounded) {
    const hn::Rebind<std::int8_t, Tag<float>> narrow;
    for (RoundedRun* end = rounded + runs; rounded < end; ++rounded) {
        auto largest = splat(0.F), spoilt = splat(0.F);
        for (int64_t i = 0; i < std::min(run, count); i += lanes<float>) {
            const auto x = load(data + i, count - i);
            largest = hn::Max(largest, hn::Abs(x));
            spoilt = hn::MulAdd(x, splat(0.F), spoilt);  // NaN once any is not finite
        }
        const float most = hn::GetLane(hn::MaxOfLanes(Tag<float>(), largest)) + sum_of(spoilt);
        const auto factor = splat(most > 0x1p-120F ? 127 / most : 0);
        auto sum = splat<std::int32_t>(0);
        for (int64_t i = 0; i < run; i += lanes<float>) {
            const auto codes =
                hn::NearestInt(i < count && most == most ? load(data + i, count - i) * factor : splat(0.F));
            hn::StoreU(hn::DemoteTo(narrow, codes), narrow, rounded->codes + i);
            sum = sum + codes;
        }
        rounded->scale = most / 127;
        rounded->sum = static_cast<float>(sum_of(sum));
        data += std::clamp<int64_t>(count, 0, run);
        count -= run;
    }
}

/// The products of one run with each row's, in integers.
template <bool HasInstruction, int Vectors, int Rows>
HWY_INLINE void multiply_run(const std::byte* from, const RoundedRun* data, int64_t runs, Words (&dots)[Rows]) {
    [[maybe_unused]] Shorts pairs[Rows];
#pragma GCC unroll 8
    for (int quad = 0; quad < 2 * Vectors; ++quad) {
        const Words codes = read<Words>(from + quad / 2 * vector_bytes) >> quad % 2 * 4 & 0x0f0f0f0f;
#pragma GCC unroll 8
        for (int row = 0; row < Rows; ++row) {
            const Words x = broadcast(data[row * runs].codes + 4 * quad);
#ifdef MUSTER_X86
            // Sixteen products of at most 15 by 127 cannot saturate, or overflow 16 bits.
            if constexpr (!HasInstruction) {
                pairs[row] = in_turn(quad == 0 ? byte_products(codes, x) : pairs[row] + byte_products(codes, x));
                if (quad == 2 * Vectors - 1) dots[row] = pair_products(pairs[row], Shorts{} + 1);
                continue;
            }
#endif
            if (quad == 0) dots[row] = Words{};
            add_quad_products<HasInstruction>(dots[row], codes, x);
        }
    }
}

/// Where there are registers for them, eight rows hide the latency of two instructions for quads.
template <bool HasInstruction>
constexpr int rounded_rows = HasInstruction && tile_vectors == 4 ? most_block_rows : block_rows;

template <bool HasInstruction, int Vectors, int Rows = rounded_rows<HasInstruction>>
void multiply_rounded_as(const CodedPanels& given, Range panels, const RoundedRun* data, int64_t rows, float* sums,
                         int64_t stride) {
    if constexpr (Rows > 1) {
        if (rows < Rows)
            return multiply_rounded_as<HasInstruction, Vectors, Rows - 1>(given, panels, data, rows, sums, stride);
    }
    const CodedPanels weights = given;
    const int to_block = std::countr_zero(static_cast<std::uint64_t>(weights.block / (8 * Vectors)));
    const int64_t runs = weights.blocks << to_block;
    const std::byte* from = codes_at<4>(weights, panels.begin, 0);
    for (int64_t panel = panels.begin; panel < panels.end; ++panel, sums += quads) {
        Reals totals[Rows] = {};
        const std::byte* scales = scales_of(weights, panel);
        for (int64_t run = 0; run < runs; ++run, from += Vectors * vector_bytes) {
            for (int64_t line = 0; line < Vectors * vector_bytes; line += 64) prefetch(from, prefetch_bytes + line);
            Words dots[Rows];
            multiply_run<HasInstruction, Vectors>(from, data + run, runs, dots);
            const int64_t block = run >> to_block;
            const Reals scale = scale_at(scales, weights.halves, block);
            const Reals lowered = HWY_LIKELY(weights.zeros == nullptr)
                                      ? Reals{} - 8
                                      : reals_of(-zeros_of(weights, panel * weights.blocks + block));
#pragma GCC unroll 8
            for (int row = 0; row < Rows; ++row) {
                const RoundedRun& x = data[row * runs + run];
                const Reals centred = multiply_add(lowered, (Reals)broadcast(&x.sum), reals_of((Signed)dots[row]));
                totals[row] = multiply_add(centred, scale * x.scale, totals[row]);
            }
        }
        for (int row = 0; row < Rows; ++row) write(totals[row], sums + row * stride);
    }
}

template <bool HasInstruction>
void multiply_rounded(const CodedPanels& weights, Range panels, const RoundedRun* data, int64_t rows, float* sums,
                      int64_t stride) {
    const auto kernel =
        weights.block == 16 ? multiply_rounded_as<HasInstruction, 2> : multiply_rounded_as<HasInstruction, 4>;
    kernel(weights, panels, data, rows, sums, stride);
}

}  // namespace

CodedKernels own_coded_kernels() {
    CodedKernels kernels{quads, decode, multiply, are_exact, narrow, round_runs, multiply_rounded<false>};
    if (has_quad_products()) {
        kernels.multiply_rounded = multiply_rounded<may_have_quad_products>;
        kernels.rounded_rows = rounded_rows<may_have_quad_products>;
    }
    return kernels;
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(own_coded_kernels);

CodedKernels coded_kernels() { return HWY_DYNAMIC_DISPATCH(own_coded_kernels)(); }

}  // namespace muster::cpu
#endif
