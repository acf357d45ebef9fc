// Operands that may lie in memory as half floats, though the kernel computes in f32. If any does, the planner defines
// DATA_DTYPE, BIAS_DTYPE, RESIDUAL_DTYPE and RESULT_DTYPE, of which f32's is zero.

#ifdef DATA_DTYPE

HELPER T load_as(Pointer data, Index at, int dtype) {
    return dtype != 0 ? f32_of_half(load_u16(data, at), dtype) : AT(data, at);
}

HELPER void store_as(Pointer data, Index at, int dtype, T value) {
    if (dtype != 0) store_u16(data, at, half_of_f32(value, dtype));
    if (dtype == 0) AT(data, at) = value;
}

HELPER Pointer moved_as(Pointer data, Index elements, int dtype) {
    return dtype != 0 ? MOVED(data, elements, 1) : moved(data, elements);
}

#else

#define load_as(data, at, dtype) AT(data, at)
#define store_as(data, at, dtype, value) AT(data, at) = value
#define moved_as(data, elements, dtype) moved(data, elements)

#endif
