#include "kernels/cpu/simd/gemm.hpp"

#include <algorithm>

#include "kernels/cpu/simd/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

constexpr int unroll = 4;
constexpr int cache_line = 64;

/// Hides where an address came from. Otherwise the compiler works out all of a tile's addresses ahead and spills them,
/// which takes as long as a short product.
template <class T>
HWY_INLINE T* opaque(T* address) {
    asm volatile("" : "+r"(address));
    return address;
}

/// Strips of equally many rows, one below the other. A tile is a strip's part of one panel, and is summed in registers.
struct Strips {
    int64_t first_row;
    int64_t count;
    std::uintptr_t prefetch;
    int64_t prefetch_step;  ///< for each pass of the unrolled loop
};

/// Two addresses and a stride reach six rows with x86's addressing modes alone.
template <class T>
struct StripRows {
    const T* upper;
    const T* lower;
    int64_t stride;

    HWY_INLINE const T& at(int row, int step) const {
        // Named, because GCC 12's sanitizer miscompiles an index into a conditional expression.
        const T* three = row < 3 ? upper : lower;
        return three[row % 3 * stride + step];
    }

    HWY_INLINE void skip(int64_t steps) {
        upper += steps;
        lower += steps;
    }
};

/// Whether a tile takes crossed products, and if so, whence the additions take the numbers of A.
enum class Crossing { none, from_registers, from_memory };

/// `number` is in memory, and `broadcast` holds it too. In assembly, so that GCC neither picks the other one nor
/// reorders the additions until it spills the sums.
template <Crossing crossing>
HWY_INLINE Vec<float> plus(Vec<float> vector, [[maybe_unused]] const float& number, Vec<float> broadcast) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 && HWY_COMPILER_GCC_ACTUAL
    Vec<float> sum;
    if constexpr (crossing == Crossing::from_memory) {
        asm volatile("vaddps %2%{1to16%}, %1, %0" : "=v"(sum.raw) : "v"(vector.raw), "m"(number));
    } else {
        asm volatile("vaddps %2, %1, %0" : "=v"(sum.raw) : "v"(vector.raw), "v"(broadcast.raw));
    }
    return sum;
#else
    return vector + broadcast;
#endif
}

template <class T>
HWY_INLINE int64_t width_of_panels(const GemmBlock<T>& block) {
    return block.narrow_width != 0 ? block.narrow_width : panel_width<T>;
}

/// Of which a tile reads so many vectors.
template <class T, int Vectors>
class StoredPanel {
public:
    HWY_INLINE StoredPanel(const GemmBlock<T>& block, int64_t panel)
        : row_(block.b + panel * block.panel_stride),
          width_(Vectors == tile_vectors ? panel_width<T> : width_of_panels(block)) {}

    HWY_INLINE Vec<T> read(int row, int vector) const { return load(row_ + row * width_ + vector * lanes<T>); }
    HWY_INLINE void skip(int64_t rows) { row_ += rows * width_; }

private:
    const T* row_;
    int64_t width_;
};

/// Is summed and stored as it is read.
template <class T, bool Subtracts>
class SummedPanel {
public:
    HWY_INLINE SummedPanel(const GemmBlock<T>& block, int64_t panel)
        : x_(block.sum->terms[0] + panel * block.panel_stride),
          y_(block.sum->terms[1] + panel * block.panel_stride),
          sums_(block.sum->result + panel * block.panel_stride) {}

    HWY_INLINE Vec<T> read(int row, int vector) const {
        const int64_t at = row * panel_width<T> + vector * lanes<T>;
        const Vec<T> sum = Subtracts ? load(x_ + at) - load(y_ + at) : load(x_ + at) + load(y_ + at);
        store(sum, sums_ + at);
        return sum;
    }

    HWY_INLINE void skip(int64_t rows) {
        x_ += rows * panel_width<T>;
        y_ += rows * panel_width<T>;
        sums_ += rows * panel_width<T>;
    }

private:
    const T* x_;
    const T* y_;
    T* sums_;
};

/// `Partial` tiles end within their last vector, after `last_count` elements.
template <class T, int Rows, int Vectors, bool Partial>
class Tile {
public:
    /// `bias` may be null.
    HWY_INLINE Tile(int64_t last_count, const T* bias) : last_count_(last_count) {
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) {
            const Vec<T> start = bias != nullptr ? load(bias + vector * lanes<T>, count_in(vector)) : splat(T{0});
            for (auto& row : sums_) row[vector] = start;
        }
    }

    template <class Panel>
    HWY_INLINE void add_products(const StripRows<T>& a, const Panel& b, int step) {
        Vec<T> columns[Vectors];
#pragma GCC unroll 4
        for (int vector = 0; vector < Vectors; ++vector) columns[vector] = b.read(step, vector);
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
            const Vec<T> factor = splat(a.at(row, step));
#pragma GCC unroll 4
            for (int vector = 0; vector < Vectors; ++vector) {
                add_product<T>(sums_[row][vector], factor, columns[vector]);
            }
        }
    }

    /// Steps 2 and 3 at once, for the two vectors from `first` on. The registers have no room for more.
    template <Crossing crossing, class Panel>
    HWY_INLINE void add_crossed_products(const StripRows<T>& a, const Panel& b, int first) {
        const Vec<T> b2[] = {b.read(2, first), b.read(2, first + 1)};
        const Vec<T> b3[] = {b.read(3, first), b.read(3, first + 1)};
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
            const Vec<T> a2 = splat(a.at(row, 2));
            const Vec<T> a3 = splat(a.at(row, 3));
#pragma GCC unroll 2
            for (int i = 0; i < 2; ++i) {
                add_product<T>(sums_[row][first + i], plus<crossing>(b3[i], a.at(row, 2), a2),
                               plus<crossing>(b2[i], a.at(row, 3), a3));
            }
        }
    }

    HWY_INLINE void add_to_rows(const T* bias) {
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row) {
            for (Vec<T>& sum : sums_[row]) sum = sum + splat(bias[row]);
        }
    }

    HWY_INLINE void add(const T* from, int64_t stride) {
        for_each(from, stride, [](Vec<T>& sum, const T* at, int64_t count) HWY_ATTR { sum = sum + load(at, count); });
    }

    HWY_INLINE void clamp_to(T low, T high) {
        for (auto& row : sums_) {
            for (Vec<T>& sum : row) sum = clamp(sum, splat(low), splat(high));
        }
    }

    HWY_INLINE void write(T* to, int64_t stride) {
        for_each(to, stride, [](Vec<T>& sum, T* at, int64_t count) HWY_ATTR { store(sum, at, count); });
    }

private:
    HWY_INLINE int64_t count_in(int vector) const { return Partial && vector == Vectors - 1 ? last_count_ : lanes<T>; }

    template <class Pointer, class Visit>
    HWY_INLINE void for_each(Pointer corner, int64_t stride, const Visit& visit) {
#pragma GCC unroll 6
        for (int row = 0; row < Rows; ++row, corner += stride) {
            corner = opaque(corner);
#pragma GCC unroll 4
            for (int vector = 0; vector < Vectors; ++vector) {
                visit(sums_[row][vector], corner + vector * lanes<T>, count_in(vector));
            }
        }
    }

    Vec<T> sums_[Rows][Vectors];
    int64_t last_count_;
};

template <class T, int Rows, int Vectors>
HWY_INLINE void prefetch_tile(const T* corner, int64_t stride) {
    for (int row = 0; row < Rows; ++row, corner += stride) {
        corner = opaque(corner);
        for (int64_t column = 0; column < Vectors * lanes<T>; column += cache_line / sizeof(T)) {
            __builtin_prefetch(corner + column);
        }
    }
}

/// A few rows of A stay in the first-level cache while all panels pass by.
template <class T, int Rows, int Vectors, bool Partial, Crossing crossing = Crossing::none,
          class Panel = StoredPanel<T, Vectors>>
HWY_NOINLINE void multiply_tiles(const GemmBlock<T>& block, Strips strips, Range panels) {
    const int64_t a_stride = block.a_stride;
    const int64_t c_stride = block.c_stride;
    const int64_t passes = block.depth / unroll;
    const Epilogue<T>* epilogue = block.epilogue;
    const T* bias = epilogue != nullptr ? epilogue->bias : nullptr;
    const T* residual = epilogue != nullptr ? epilogue->residual : nullptr;
    const bool clamps = epilogue != nullptr && epilogue->clamps();

    for (int64_t row = strips.first_row; strips.count > 0; --strips.count, row += Rows) {
        const T* first_a = block.a + row * a_stride;
        for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
            const int64_t corner = row * c_stride + panel * panel_width<T>;
            if (block.fetches_c) prefetch_tile<T, Rows, Vectors>(block.c + corner, c_stride);
            if (residual != nullptr) prefetch_tile<T, Rows, Vectors>(residual + corner, c_stride);

            Tile<T, Rows, Vectors, Partial> tile(block.columns % lanes<T>,
                                                 bias != nullptr ? bias + panel * panel_width<T> : nullptr);
            if (crossing != Crossing::none && block.row_bias != nullptr) tile.add_to_rows(block.row_bias + row);
            StripRows<T> a{first_a, Rows > 3 ? first_a + 3 * a_stride : first_a, a_stride};
            Panel b(block, panel);
            std::uintptr_t prefetch = strips.prefetch + panel * block.panel_stride * sizeof(T);
            for (const T* end = first_a + passes * unroll; a.upper != end; a.skip(unroll), b.skip(unroll)) {
                for (size_t line = 0; line < Vectors * sizeof(Vec<T>); line += cache_line) {
                    __builtin_prefetch(reinterpret_cast<const void*>(prefetch + line), 0, 2);
                }
                prefetch += strips.prefetch_step;
                if constexpr (crossing != Crossing::none) {
                    // By turns, so that the processor always sees work for both the adders and the multipliers.
                    tile.add_products(a, b, 0);
                    tile.template add_crossed_products<crossing>(a, b, 0);
                    a = {opaque(a.upper), opaque(a.lower), a_stride};  // or GCC spills them
                    tile.add_products(a, b, 1);
                    if constexpr (Vectors == 4) tile.template add_crossed_products<crossing>(a, b, 2);
                } else {
#pragma GCC unroll 4
                    for (int step = 0; step < unroll; ++step) tile.add_products(a, b, step);
                }
            }
#pragma GCC unroll 1
            for (int64_t left = block.depth & (unroll - 1); left > 0; --left, a.skip(1), b.skip(1))
                tile.add_products(a, b, 0);

            if (block.accumulates) tile.add(block.c + corner, c_stride);
            if (residual != nullptr) tile.add(residual + corner, c_stride);
            if (clamps) tile.clamp_to(epilogue->low, epilogue->high);
            tile.write(block.c + corner, c_stride);
        }
        strips.prefetch += passes * strips.prefetch_step;
    }
}

/// The tiles for the columns that do not fill the last panel.
template <class T, int Rows, int Vectors = tile_vectors>
HWY_INLINE void multiply_narrow_tiles(const GemmBlock<T>& block, const Strips& strips, Range panel) {
    const int64_t columns = block.columns % panel_width<T>;
    if constexpr (Vectors > 1) {
        if (columns <= (Vectors - 1) * lanes<T>)
            return multiply_narrow_tiles<T, Rows, Vectors - 1>(block, strips, panel);
    }
    if (columns % lanes<T> == 0) return multiply_tiles<T, Rows, Vectors, false>(block, strips, panel);
    if constexpr (lanes<T> > 1) multiply_tiles<T, Rows, Vectors, true>(block, strips, panel);
}

template <class T, Crossing crossing, int Rows = tile_rows>
HWY_INLINE void multiply_strips(const GemmBlock<T>& block, int64_t rows, const Strips& strips) {
    if constexpr (Rows > 1) {
        if (rows < Rows) return multiply_strips<T, crossing, Rows - 1>(block, rows, strips);
    }
    const int64_t whole = block.columns / panel_width<T>;
    if (whole > 0) multiply_tiles<T, Rows, tile_vectors, false, crossing>(block, strips, {0, whole});
    if (block.columns % panel_width<T> != 0) multiply_narrow_tiles<T, Rows>(block, strips, {whole, whole + 1});
}

/// Weights mostly come from main memory, so each strip fetches its share of the next block, a row per pass at most.
template <class T>
int64_t prefetch_step(const GemmBlock<T>& block, int64_t strips) {
    const int64_t row_bytes = width_of_panels(block) * int64_t{sizeof(T)};
    if (block.next_b == 0) return 0;
    const int64_t spread = strips * block.next_b_spread;
    return spread <= unroll ? row_bytes : ceil_div(unroll * row_bytes, spread);
}

template <class T, Crossing crossing = Crossing::none>
void multiply(const GemmBlock<T>& block) {
    int64_t strips_left = ceil_div(block.rows, tile_rows);
    Strips strips{0, 0, block.next_b == 0 ? reinterpret_cast<std::uintptr_t>(block.b) : block.next_b,
                  prefetch_step(block, strips_left)};
    // Work that is not done in the same pass over the rows follows while they are still in the cache.
    const bool activates = block.epilogue != nullptr && block.epilogue->activation != nullptr;
    const int64_t most_strips = activates || block.columns % panel_width<T> != 0 ? 4 : strips_left;
    while (strips_left > 0) {
        // Fewer than four rows cannot keep the multipliers busy, so the last strips share a short remainder.
        const int64_t left = block.rows - strips.first_row;
        const bool sums = strips.first_row == 0 && block.sum != nullptr;
        const int64_t rows = strips_left > 3 || sums ? tile_rows : ceil_div(left, strips_left);
        const int64_t alike =
            strips_left > 3 && left != rows * strips_left ? strips_left - 3 : left - (rows - 1) * strips_left;
        strips.count = sums ? 1 : std::min(alike, most_strips);
        if (sums) {
            const auto first_strip =
                block.sum->subtracts
                    ? multiply_tiles<T, tile_rows, tile_vectors, false, crossing, SummedPanel<T, true>>
                    : multiply_tiles<T, tile_rows, tile_vectors, false, crossing, SummedPanel<T, false>>;
            first_strip(block, strips, {0, block.columns / panel_width<T>});
        } else {
            multiply_strips<T, crossing>(block, rows, strips);
        }
        if (activates)
            block.epilogue->activate(block.c + strips.first_row * block.c_stride, rows * strips.count, block.c_stride,
                                     block.columns);
        strips.first_row += rows * strips.count;
        strips.prefetch += strips.count * strips.prefetch_step * (block.depth / unroll);
        strips_left -= strips.count;
    }
}

}  // namespace

GemmKernel<float> gemm_kernel_f32() {
    GemmKernel<float> kernel{panel_width<float>, lanes<float>, multiply<float>};
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // AMD's adders are apart from its multipliers. Intel's share their ports, and with 16 registers a tile has no room.
    // Zen 5, the first with VP2INTERSECT, runs short of loads, whereas Zen 4 is slowed by separate broadcasts.
    if (__builtin_cpu_is("amd")) {
        kernel.multiply_crossed = __builtin_cpu_supports("avx512vp2intersect")
                                      ? multiply<float, Crossing::from_registers>
                                      : multiply<float, Crossing::from_memory>;
    }
#elif HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // It costs the same here, and so every x86 processor can test it.
    kernel.multiply_crossed = multiply<float, Crossing::from_registers>;
#endif
    return kernel;
}

GemmKernel<double> gemm_kernel_f64() { return {panel_width<double>, lanes<double>, multiply<double>}; }

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {
MUSTER_DISPATCH_FLOATS(GemmKernel, gemm_kernel)
}  // namespace muster::cpu
#endif
