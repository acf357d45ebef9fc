// The PTX instructions that Muster's kernels have inline, for the host's compiler, as NVIDIA's "Parallel Thread
// Execution ISA" defines them. compiler.cpp turns each asm statement into a call of the function with its opcode's
// name.

namespace mock::ptx {

using Bits = unsigned;

inline unsigned lane() { return threadIdx.x % 32; }

/// Gives each lane what all 32 brought. Two tables take turns, since the first lane may be at the next instruction
/// before the last has read this one's.
template <class T>
const T* from_all_lanes(const T& own) {
    static T tables[2][32];
    static unsigned char turns[32];
    T* const table = tables[turns[lane()] ^= 1];
    table[lane()] = own;
    mock_grid.warp_barrier();
    return table;
}

inline char* in_shared(unsigned address) {
    if (address % 16 != 0 || address + 16 > __stop_mock_shared - __start_mock_shared) __builtin_trap();
    return __start_mock_shared + address;
}

// Conversions.

inline float of_bf16(Bits bits) { return __uint_as_float(bits << 16); }

inline float of_f16(Bits bits) {
    const Bits magnitude = (bits & 0x7fff) << 13;
    const float value =
        magnitude >= 0x0f800000 ? __uint_as_float(magnitude | 0x7f800000) : __uint_as_float(magnitude) * 0x1p112f;
    return bits & 0x8000 ? -value : value;
}

inline Bits to_bf16(float value) {
    const Bits bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline Bits to_f16(float value) {
    if (value != value) return 0x7fff;
    const Bits sign = __float_as_uint(value) >> 16 & 0x8000;
    if (fabs(value) >= 65520) return sign | 0x7c00;
    const int exponent = fabs(value) < 0x1p-14f ? -14 : __builtin_ilogbf(value);
    return sign | (((exponent + 14) << 10) + static_cast<Bits>(rint(__builtin_ldexpf(fabs(value), 10 - exponent))));
}

inline void cvt_f32_f16(float& to, unsigned short from) { to = of_f16(from); }
inline void cvt_rn_f16_f32(unsigned short& to, float from) { to = to_f16(from); }
inline void cvt_rn_f16x2_f32(Bits& to, float high, float low) { to = to_f16(high) << 16 | to_f16(low); }
inline void cvt_rn_bf16x2_f32(Bits& to, float high, float low) { to = to_bf16(high) << 16 | to_bf16(low); }

inline void cvt_rna_tf32_f32(Bits& to, float from) {
    to = from != from ? 0x7fffe000 : (__float_as_uint(from) + 0x1000) & ~0x1fffu;
}

// An asynchronous copy spoils its destination at once and fills it as late as it may, so that a missing wait or barrier
// gives NaN.

struct Copies {
    struct {
        char* to;
        const unsigned char* from;
        int bytes;
        unsigned group;
    } pending[32];
    unsigned started, done, committed;
};
inline Copies copies[128];

inline void cp_async_cg_shared_global(unsigned to, const unsigned char* from, int size, int bytes) {
    Copies& own = copies[threadIdx.x];
    if (size != 16 || bytes < 0 || bytes > 16 || reinterpret_cast<size_t>(from) % 16 != 0 ||
        own.started - own.done == 32)
        __builtin_trap();
    __builtin_memset(in_shared(to), 0xff, 16);
    own.pending[own.started++ % 32] = {in_shared(to), from, bytes, own.committed};
}

inline void cp_async_commit_group() { ++copies[threadIdx.x].committed; }

inline void cp_async_wait_group(unsigned newest) {
    Copies& own = copies[threadIdx.x];
    for (; own.done != own.started && own.committed - own.pending[own.done % 32].group > newest; ++own.done) {
        const auto& copy = own.pending[own.done % 32];
        for (int i = 0; i < 16; ++i) copy.to[i] = i < copy.bytes ? copy.from[i] : 0;
    }
}

// Each eight lanes give the rows of one 8 x 8 matrix. A lane gets two neighbours from row lane / 4, or from that
// column.

inline void load_matrices(Bits* const (&words)[4], unsigned address, bool transposes) {
    const auto* rows = from_all_lanes(reinterpret_cast<const unsigned short*>(in_shared(address)));
    for (int matrix = 0; matrix < 4; ++matrix) {
        const auto element = [&](unsigned across) -> Bits {
            return transposes ? rows[8 * matrix + across][lane() / 4] : rows[8 * matrix + lane() / 4][across];
        };
        *words[matrix] = element(lane() % 4 * 2) | element(lane() % 4 * 2 + 1) << 16;
    }
}

inline void ldmatrix_sync_aligned_m8n8_x4_shared_b16(Bits& a, Bits& b, Bits& c, Bits& d, unsigned address) {
    load_matrices({&a, &b, &c, &d}, address, false);
}

inline void ldmatrix_sync_aligned_m8n8_x4_trans_shared_b16(Bits& a, Bits& b, Bits& c, Bits& d, unsigned address) {
    load_matrices({&a, &b, &c, &d}, address, true);
}

// With g = lane / 4 and t = lane % 4, and the depth counted in words: the left registers hold (g, t), (g + 8, t), (g, t
// + 4) and (g + 8, t + 4); the right ones (t, g) and (t + 4, g); the sums (g, 2t), (g, 2t + 1), and those of row g + 8.

struct Registers {
    float values[6][2];
};

inline void multiply(float* const (&sums)[4], const float (&before)[4], const Bits (&words)[6], float (*half)(Bits)) {
    Registers own;
    for (int i = 0; i < 6; ++i) {
        own.values[i][0] = half != nullptr ? half(words[i] & 0xffff) : __uint_as_float(words[i] & ~0x1fffu);
        own.values[i][1] = half != nullptr ? half(words[i] >> 16) : 0;
    }
    const Registers* all = from_all_lanes(own);
    for (int i = 0; i < 4; ++i) {
        const Registers* row = all + lane() / 4 * 4;
        const Registers* column = all + (lane() % 4 * 2 + i % 2) * 4;
        float sum = before[i];
        for (int word = 0; word < 8; ++word) {
            const float* left = row[word % 4].values[word / 4 * 2 + i / 2];
            const float* right = column[word % 4].values[4 + word / 4];
            sum += left[0] * right[0] + left[1] * right[1];
        }
        *sums[i] = sum;
    }
}

#define MOCK_MMA(shape, type, half)                                                                                 \
    inline void mma_sync_aligned_##shape##_row_col_f32_##type##_##type##_f32(                                       \
        float& d0, float& d1, float& d2, float& d3, Bits a0, Bits a1, Bits a2, Bits a3, Bits b0, Bits b1, float c0, \
        float c1, float c2, float c3) {                                                                             \
        multiply({&d0, &d1, &d2, &d3}, {c0, c1, c2, c3}, {a0, a1, a2, a3, b0, b1}, half);                           \
    }
MOCK_MMA(m16n8k16, f16, of_f16)
MOCK_MMA(m16n8k16, bf16, of_bf16)
MOCK_MMA(m16n8k8, tf32, nullptr)

}  // namespace mock::ptx

inline size_t __cvta_generic_to_shared(const void* place) {
    return static_cast<const char*>(place) - __start_mock_shared;
}

inline float __shfl_xor_sync(unsigned, float value, int other) {
    return mock::ptx::from_all_lanes(value)[mock::ptx::lane() ^ other];
}

inline float __expf(float x) { return exp(x); }
