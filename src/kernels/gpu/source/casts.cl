// Between floats and integers, as `convert` does in base/elements.hpp. Real is replaced by f32 or f64.

HELPER Real Real_of_integer(i64 x, int dtype) { return dtype == dtype_u64 ? (Real)(u64)x : (Real)x; }

HELPER i64 integer_of_Real(Real x, int dtype) {
    const Real limit = 9223372036854775808.0f;  // 2^63
    if (dtype == dtype_bool) return x != 0;
    if (x > -limit && x < limit) return wrapped((u64)(i64)x, dtype);
    if (dtype == dtype_u64 && x > 0 && x < 2 * limit) return (i64)(u64)x;
    const u64 lowest = is_signed(dtype) ? (u64)1 << (width_of(dtype) - 1) : 0;
    return x > 0 ? wrapped(~lowest, dtype) : x < 0 ? wrapped(lowest, dtype) : 0;
}
