// What every kernel has, whatever the language.

// A field that the planner writes in 64 bits, of which the kernel may read only the low half.
#if INDEX_BITS == 32
#define INDEX(name) Index name, name##_high
#else
#define INDEX(name) Index name
#endif

// Deals the numbers below `count` out to the items of the grid, neighbours to neighbours.
#define FOR_EACH(i, count) for (Index i = GROUP_ID * LOCAL_SIZE + LOCAL_ID; i < (count); i += GROUP_COUNT * LOCAL_SIZE)

#define POSITIVE_INFINITY F32_OF_BITS(0x7f800000u)
#define NOT_A_NUMBER F32_OF_BITS(0x7fc00000u)

HELPER Index lesser(Index a, Index b) { return a < b ? a : b; }

// A Word has 64 bits, and the operators & | ^ ~ == and !=. The rest are functions, since it may be a pair of halves.
// Shifts are by 0 to 63.
#ifdef HAS_INT64
HELPER Word word(Index x) { return AS_WORD(i64(x)); }
HELPER Word word_of_halves(u32 high, u32 low) { return AS_WORD(high) << 32 | AS_WORD(low); }
HELPER Word plus(Word x, Word y) { return x + y; }
HELPER Word minus(Word x, Word y) { return x - y; }
HELPER Word times(Word x, Word y) { return x * y; }
HELPER Word over(Word x, Word y) { return x / y; }
HELPER Word shifted_up(Word x, int bits) { return x << bits; }
HELPER Word shifted_down(Word x, int bits) { return x >> bits; }
HELPER Word shifted_down_signed(Word x, int bits) { return AS_WORD(i64(x) >> bits); }
HELPER bool is_less(Word x, Word y) { return x < y; }
HELPER bool is_less_signed(Word x, Word y) { return i64(x) < i64(y); }
#endif

HELPER f32 scalar_f32(Word bits) { return F32_OF_BITS(u32(bits)); }
#ifdef USES_F64
HELPER f64 scalar_f64(Word bits) { return F64_OF_BITS(bits); }
#endif
