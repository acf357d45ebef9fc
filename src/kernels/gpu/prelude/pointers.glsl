// A pointer is a device address. So no limit on the number or the range of a shader's storage buffers applies.

#define Pointer Word
#define NO_POINTER word(0)
#define MOVED(pointer, count, size_bits) plus(pointer, shifted_up(word(count), size_bits))

#define REFERENCE(Name, Type, bytes) \
    layout(buffer_reference, std430, buffer_reference_align = bytes) buffer Name { Type element; }

REFERENCE(F32Reference, f32, 4);
REFERENCE(U32Reference, u32, 4);
REFERENCE(WordReference, Word, 8);
#ifdef USES_F64
REFERENCE(F64Reference, f64, 8);
#endif

#define F32_AT(pointer, at) F32Reference(MOVED(pointer, at, 2)).element
#define F64_AT(pointer, at) F64Reference(MOVED(pointer, at, 3)).element
#define U32_AT(pointer, at) U32Reference(MOVED(pointer, at, 2)).element
#define WORD_AT(pointer, at) WordReference(MOVED(pointer, at, 3)).element

#ifdef HAS_SMALL_STORAGE

REFERENCE(U8Reference, uint8_t, 1);
REFERENCE(U16Reference, uint16_t, 2);

u32 load_u8(Pointer data, Index at) { return u32(U8Reference(MOVED(data, at, 0)).element); }
u32 load_u16(Pointer data, Index at) { return u32(U16Reference(MOVED(data, at, 1)).element); }
void store_u8(Pointer data, Index at, u32 bits) { U8Reference(MOVED(data, at, 0)).element = uint8_t(bits); }
void store_u16(Pointer data, Index at, u32 bits) { U16Reference(MOVED(data, at, 1)).element = uint16_t(bits); }

#else

u32 load_part(Pointer address, u32 mask) {
    return U32Reference(address & ~word(3)).element >> (u32(address) & 3u) * 8 & mask;
}

// Other items may be writing the rest of the four bytes, so this flips only those of its own bits that differ.
void store_part(Pointer address, u32 mask, u32 bits) {
    const u32 differences = (load_part(address, mask) ^ bits) & mask;
    atomicXor(U32Reference(address & ~word(3)).element, differences << (u32(address) & 3u) * 8);
}

u32 load_u8(Pointer data, Index at) { return load_part(MOVED(data, at, 0), 0xffu); }
u32 load_u16(Pointer data, Index at) { return load_part(MOVED(data, at, 1), 0xffffu); }
void store_u8(Pointer data, Index at, u32 bits) { store_part(MOVED(data, at, 0), 0xffu, bits); }
void store_u16(Pointer data, Index at, u32 bits) { store_part(MOVED(data, at, 1), 0xffffu, bits); }

#endif
