// NVIDIA's tensor cores from sm_80 on, in inline PTX, so that NVRTC needs no headers. The data is f16, bf16, or f32
// that is rounded to TF32; sums are f32. Everything moves in chunks of 16 bytes, which makes the three types alike.
//
// A warp multiplies a block of 16 rows and two chunks of depth by one of 8 columns. Of the result, a lane has two
// neighbouring columns from 2 * (lane % 4) on, in row lane / 4 and then in the row 8 below.

CONSTANT(chunk_bytes, 16);
CONSTANT(mma_items, 128);  // four warps

#ifdef KERNEL

#define ELEMENT_BYTES (DATA_DTYPE == 0 ? 4 : 2)
#define CHUNK_ELEMENTS (chunk_bytes / ELEMENT_BYTES)
#define LANE int(u32(LOCAL_ID) % 32)
#define WARP int(u32(LOCAL_ID) / 32)

// A panel in shared memory has lines of CHUNKS chunks, and each item copies one chunk of every LINE_GAP-th line.
#define LINE_GAP (mma_items / CHUNKS)
#define ITEM_LINE int(u32(LOCAL_ID) / CHUNKS)
#define ITEM_CHUNK int(u32(LOCAL_ID) % CHUNKS)

HELPER u32 address_of(Shared place) { return u32(__cvta_generic_to_shared(place)); }

// The chunks of each line are permuted, so that the same chunk of eight neighbouring lines lies in all 32 banks.
HELPER u32 chunk_in(u32 panel, int line, int chunk) {
    const u32 twist = CHUNKS < 8 ? u32(line) / 2 % 4 : u32(line) % 8;
    return panel + (u32(line) * CHUNKS + (u32(chunk) ^ twist)) * chunk_bytes;
}

// How much of a chunk there is, where so many elements are left from its start.
HELPER int bytes_of_chunk(Index elements) {
    return elements > 0 ? int(lesser(elements, CHUNK_ELEMENTS)) * ELEMENT_BYTES : 0;
}

// Starts to copy a chunk, with zeros after the first `bytes`.
HELPER void start_copy(u32 to, Pointer data, Index at, int bytes) {
    const Pointer from = moved_as(data, bytes > 0 ? at : 0, DATA_DTYPE);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(to), "l"(from), "r"(bytes) : "memory");
}

// An item waits for its own batches of copies. Other items' take a barrier as well.
HELPER void end_batch() { asm volatile("cp.async.commit_group;" : : : "memory"); }
HELPER void wait_for_all_but_last_batch() { asm volatile("cp.async.wait_group 1;" : : : "memory"); }
HELPER void wait_for_batches() { asm volatile("cp.async.wait_group 0;" : : : "memory"); }

// A lane's part of 16 lines by two chunks: one left block, or two right ones.
STRUCT(Fragment) {
    u32 words[4];
};

HELPER Fragment fragment_at(u32 address) {
    Fragment f;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
                 : "r"(address)
                 : "memory");
#if DATA_DTYPE == 0
    // Tensor cores would cut the last 13 bits off, which biases every product.
    UNROLL for (int i = 0; i < 4; ++i)
        asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(f.words[i]) : "f"(F32_OF_BITS(f.words[i])));
#endif
    return f;
}

HELPER Fragment left_fragment(u32 panel, int line, int chunk) {
    return fragment_at(chunk_in(panel, line + LANE % 16, chunk + LANE / 16));
}

HELPER Fragment right_fragment(u32 panel, int line, int chunk) {
    return fragment_at(chunk_in(panel, line + LANE / 16 * 8 + LANE % 8, chunk + LANE / 8 % 2));
}

// For half floats whose panel has a line for each step along the depth.
HELPER Fragment transposed_right_fragment(u32 panel, int line, int chunk) {
    Fragment f;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.words[0]), "=r"(f.words[1]), "=r"(f.words[2]), "=r"(f.words[3])
                 : "r"(chunk_in(panel, line + LANE % 16, chunk + LANE / 16))
                 : "memory");
    return f;
}

#if DATA_DTYPE == 0
#define MMA "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
#elif DATA_DTYPE == 2
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
#else
#define MMA "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"
#endif

// Adds to the lane's four sums of each of two blocks side by side.
HELPER void multiply_fragments(const Fragment left, const Fragment right, T* sums) {
    UNROLL for (int i = 0; i < 2; ++i) {
        asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(sums[4 * i]), "+f"(sums[4 * i + 1]), "+f"(sums[4 * i + 2]), "+f"(sums[4 * i + 3])
                     : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]),
                       "r"(right.words[2 * i]), "r"(right.words[2 * i + 1]));
    }
}

HELPER u32 packed(T low, T high, int dtype) {
    u32 pair;
    if (dtype == dtype_f16) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    if (dtype != dtype_f16) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

HELPER T unpacked(u32 pair, int which, int dtype) {
    return f32_of_half(which == 0 ? pair & 0xffffu : pair >> 16, dtype);
}

#endif
