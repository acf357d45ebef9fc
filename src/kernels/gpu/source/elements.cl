// The type T that a kernel computes in, and access to elements of the dtypes that it stands for.

#ifdef REAL

typedef REAL T;

HELPER T scalar(u64 bits) { return SCALAR_OF_BITS(bits); }
HELPER T load(GLOBAL const u8* data, Index at, int dtype) { return ((GLOBAL const T*)data)[at]; }
HELPER void store(GLOBAL u8* data, Index at, int dtype, T value) { ((GLOBAL T*)data)[at] = value; }

#else

typedef u64 T;  // unsigned, so that sums and products wrap

HELPER T scalar(u64 bits) { return bits; }
HELPER T load(GLOBAL const u8* data, Index at, int dtype) { return (T)wrapped(load_bits(data, at, dtype), dtype); }
HELPER void store(GLOBAL u8* data, Index at, int dtype, T value) { store_bits(data, at, dtype, value); }

#endif
