// The type T that a kernel computes in, and access to elements of the dtypes that it stands for. For integers it is a
// Word, or a u32 in tiles, whose sums and products wrap; a text that serves those too uses the functions here in place
// of operators.

HELPER Pointer moved(Pointer pointer, Index elements) { return MOVED(pointer, elements, SIZE_BITS); }

#if defined(REAL) || SIZE_BITS == 2

#define ZERO T(0)
#define ONE T(1)

#ifdef REAL
HELPER T scalar(Word bits) { return SCALAR_OF_BITS(bits); }
#endif
HELPER T load(Pointer data, Index at, int dtype) { return AT(data, at); }
HELPER void store(Pointer data, Index at, int dtype, T value) { AT(data, at) = value; }
HELPER T add(T x, T y) { return x + y; }
HELPER T multiply(T x, T y) { return x * y; }
HELPER T multiply_add(T x, T y, T sum) { return sum + x * y; }

#else

#define ZERO word(0)
#define ONE word(1)

HELPER T scalar(Word bits) { return bits; }
HELPER T load(Pointer data, Index at, int dtype) { return wrapped(load_bits(data, at, dtype), dtype); }
HELPER void store(Pointer data, Index at, int dtype, T value) { store_bits(data, at, dtype, value); }
HELPER T add(T x, T y) { return plus(x, y); }
HELPER T multiply(T x, T y) { return times(x, y); }
HELPER T multiply_add(T x, T y, T sum) { return plus(sum, times(x, y)); }

#endif
