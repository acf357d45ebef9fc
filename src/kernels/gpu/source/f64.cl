#ifdef __OPENCL_C_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef double f64;

HELPER f64 scalar_f64(u64 bits) { return F64_OF_BITS((i64)bits); }
