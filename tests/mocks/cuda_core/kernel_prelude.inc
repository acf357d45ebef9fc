// What NVRTC and hiprtc predefine, for the host's compiler. Standard headers would take longer than most kernels do.

#include "kernel_abi.hpp"

#define __global__ __attribute__((visibility("hidden")))
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static __attribute__((section("mock_shared")))

extern "C" {
extern char __start_mock_shared[] __attribute__((visibility("hidden")));
extern char __stop_mock_shared[] __attribute__((visibility("hidden")));
__attribute__((used, section("mock_shared"))) static char mock_section_is_never_empty[1];
__attribute__((visibility("protected"))) mock::Grid mock_grid = {
    {}, {}, {}, {}, nullptr, nullptr, __start_mock_shared, __stop_mock_shared};
}

#define threadIdx mock_grid.thread
#define blockIdx mock_grid.block
#define blockDim mock_grid.block_size
#define gridDim mock_grid.size

using size_t = decltype(sizeof 0);

inline void __syncthreads() { mock_grid.barrier(); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned>(1ULL * a * b >> 32); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }

// Threads take turns, so nothing can come between a read and a write.
template <class T>
T atomicCAS(T* at, decltype(+*at) expected, decltype(+*at) value) {
    const T old = *at;
    if (old == expected) *at = value;
    return old;
}

template <class T>
T atomicAdd(T* at, decltype(+*at) value) {
    const T old = *at;
    *at = old + value;
    return old;
}

#define MOCK_UNARY(name)                                          \
    inline float name(float x) { return __builtin_##name##f(x); } \
    inline double name(double x) { return __builtin_##name(x); }
#define MOCK_BINARY(name)                                                     \
    inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
    inline double name(double x, double y) { return __builtin_##name(x, y); }

// clang-format off
MOCK_UNARY(sqrt) MOCK_UNARY(exp) MOCK_UNARY(exp2) MOCK_UNARY(expm1) MOCK_UNARY(log)
MOCK_UNARY(log2) MOCK_UNARY(log1p) MOCK_UNARY(sin) MOCK_UNARY(cos) MOCK_UNARY(tan)
MOCK_UNARY(asin) MOCK_UNARY(acos) MOCK_UNARY(atan) MOCK_UNARY(sinh) MOCK_UNARY(cosh)
MOCK_UNARY(tanh) MOCK_UNARY(asinh) MOCK_UNARY(acosh) MOCK_UNARY(atanh) MOCK_UNARY(erf)
MOCK_UNARY(erfc) MOCK_UNARY(floor) MOCK_UNARY(ceil) MOCK_UNARY(trunc) MOCK_UNARY(rint)
MOCK_UNARY(fabs) MOCK_BINARY(fmax) MOCK_BINARY(fmin) MOCK_BINARY(fmod) MOCK_BINARY(pow)
MOCK_BINARY(atan2) MOCK_BINARY(copysign)
    // clang-format on

    inline float rsqrt(float x) {
    return 1 / sqrt(x);
}
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }

namespace mock {

template <class T>
constexpr bool is_pointer = false;
template <class T>
constexpr bool is_pointer<T*> = true;

template <class... Rest>
struct Caller {
    template <class Kernel, class... Done>
    static void call(Kernel kernel, void* const*, const Done&... done) {
        kernel(done...);
    }
};

template <class First, class... Rest>
struct Caller<First, Rest...> {
    template <class Kernel, class... Done>
    static void call(Kernel kernel, void* const* arguments, const Done&... done) {
        Caller<Rest...>::call(kernel, arguments + 1, done..., *static_cast<const First*>(*arguments));
    }
};

template <class... Types>
struct Signature {
    static constexpr Parameter parameters[] = {{sizeof(Types), alignof(Types), is_pointer<Types>}..., {}};

    template <void (*Kernel)(Types...)>
    static void call(void* const* arguments) {
        void (*volatile kernel)(Types...) = Kernel;  // inlining it would compile it twice
        Caller<Types...>::call(kernel, arguments);
    }

    template <void (*Kernel)(Types...)>
    static constexpr Entry entry(int max_group_size, int = 0) {
        return {call<Kernel>, parameters, sizeof...(Types), max_group_size};
    }
};

template <class... Types>
Signature<Types...> signature_of(void (*)(Types...));

}  // namespace mock

#define MOCK_ENTRY(name, bounds)                                                            \
    extern "C" __attribute__((visibility("default"))) const mock::Entry mock_entry_##name = \
        decltype(mock::signature_of(name))::entry<name> bounds;
