#include "kernels/cpu/simd/functions.hpp"

#include "base/elements.hpp"
#include "ops/scalar.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/functions.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/maths-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace muster::cpu::HWY_NAMESPACE {
namespace {

using op::Function;

/// Beyond 2^23 every float is whole, and below it adding that much leaves no fraction.
HWY_INLINE Floats rounded(Floats x) {
    const Floats whole = splat(0x1p23F);
    return hn::IfThenElse(hn::Lt(hn::Abs(x), whole), hn::CopySign(hn::Abs(x) + whole - whole, x), x);
}

template <Function function>
HWY_INLINE Floats apply(Floats x, Floats y, Floats alpha, Floats beta) {
    const Floats zero = splat(0.F);
    switch (function) {
        case Function::sqrt: return hn::Sqrt(x);
        case Function::exp: return exp(x);
        case Function::log: return log(x);
        case Function::tanh: return tanh(x);
        case Function::erf: return erf(x);
        case Function::round: return rounded(x);
        case Function::sigmoid: return sigmoid(x);
        case Function::softplus: return softplus(x);
        case Function::gelu: return gelu(x);
        case Function::gelu_tanh: return gelu_tanh(x);
        case Function::silu: return x * sigmoid(alpha * x);
        case Function::hard_sigmoid: return clamp(hn::MulAdd(alpha, x, beta), zero, splat(1.F));
        case Function::hard_swish: return x * clamp(hn::MulAdd(alpha, x, beta), zero, splat(1.F));
        case Function::leaky_relu: return hn::IfThenElse(hn::Lt(x, zero), alpha * x, x);
        case Function::elu: return hn::IfThenElse(hn::Lt(x, zero), alpha * expm1_of_negative(x), x);
        case Function::clamp: return clamp(x, alpha, beta);
        case Function::add: return x + y;
        case Function::sub: return x - y;
        case Function::mul: return x * y;
        case Function::div: return x / y;
        case Function::min: return min_or_nan(x, y);
        case Function::max: return max_or_nan(x, y);
        default: return x;
    }
}

template <Function function>
void loop(const void* const* arguments, void* result, int64_t count, const op::Formula& formula) {
    constexpr int64_t step = lanes<float>;
    const auto* x = static_cast<const float*>(arguments[0]);
    const auto* y = static_cast<const float*>(arguments[op::arity(function) - 1]);
    auto* out = static_cast<float*>(result);
    const Floats alpha = splat(static_cast<float>(formula.alpha));
    const Floats beta = splat(static_cast<float>(formula.beta));
    int64_t i = 0;
    // As many at a time as the registers allow, because a polynomial is one long chain of dependent steps.
    for (; i + tile_vectors * step <= count; i += tile_vectors * step) {
        Floats results[tile_vectors];
#pragma GCC unroll 4
        for (int k = 0; k < tile_vectors; ++k)
            results[k] = apply<function>(load(x + i + k * step), load(y + i + k * step), alpha, beta);
#pragma GCC unroll 4
        for (int k = 0; k < tile_vectors; ++k) store(results[k], out + i + k * step);
    }
    for (; i < count; i += step) {
        store(apply<function>(load(x + i, count - i), load(y + i, count - i), alpha, beta), out + i, count - i);
    }
}

// Only where the conversions are the processor's own instructions: Highway's emulation mangles infinities.
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
template <class T>
constexpr bool has_vectors = !std::is_same_v<T, BFloat16>;

using Halves = hn::Rebind<hwy::float16_t, Tag<float>>;

HWY_INLINE Floats load_floats(const Float16* from) {
    return hn::PromoteTo(Tag<float>(), hn::LoadU(Halves(), reinterpret_cast<const hwy::float16_t*>(from)));
}

HWY_INLINE void store_floats(Floats vector, Float16* to) {
    hn::StoreU(hn::DemoteTo(Halves(), vector), Halves(), reinterpret_cast<hwy::float16_t*>(to));
}

HWY_INLINE Floats load_floats(const float* from) { return load(from); }
HWY_INLINE void store_floats(Floats vector, float* to) { store(vector, to); }
#else
template <class T>
constexpr bool has_vectors = false;
#endif

template <class From, class To>
void cast(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const auto* x = static_cast<const From*>(arguments[0]);
    auto* out = static_cast<To*>(result);
    int64_t i = 0;
    if constexpr (has_vectors<From> && has_vectors<To>) {
        for (; i + lanes<float> <= count; i += lanes<float>) store_floats(load_floats(x + i), out + i);
    }
    for (; i < count; ++i) out[i] = To(x[i]);
}

/// Computes in f32, and rounds once.
template <Function function, class Half>
void half_loop(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const auto* x = static_cast<const Half*>(arguments[0]);
    const auto* y = static_cast<const Half*>(arguments[1]);
    auto* out = static_cast<Half*>(result);
    int64_t i = 0;
    if constexpr (has_vectors<Half>) {
        const Floats unused = splat(0.F);
        for (; i + lanes<float> <= count; i += lanes<float>)
            store_floats(apply<function>(load_floats(x + i), load_floats(y + i), unused, unused), out + i);
    }
    for (; i < count; ++i) out[i] = Half(op::evaluate<float>(function, float(x[i]), float(y[i]), 0, 0));
}

template <class Byte>
void widen_bytes(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const auto* x = static_cast<const Byte*>(arguments[0]);
    auto* out = static_cast<float*>(result);
    int64_t i = 0;
    for (; i + lanes<float> <= count; i += lanes<float>) {
        const auto whole = hn::PromoteTo(Tag<std::int32_t>(), hn::LoadU(hn::Rebind<Byte, Tag<float>>(), x + i));
        store(hn::ConvertTo(Tag<float>(), whole), out + i);
    }
    for (; i < count; ++i) out[i] = x[i];
}

/// Vectors go as far as the numbers are small.
template <class Byte>
void narrow_to_bytes(const void* const* arguments, void* result, int64_t count, const op::Formula& /*formula*/) {
    const hn::Rebind<std::uint8_t, Tag<float>> bytes;
    const auto* x = static_cast<const float*>(arguments[0]);
    int64_t i = 0;
    for (; i + lanes<float> <= count && hn::AllTrue(Tag<float>(), hn::Lt(hn::Abs(load(x + i)), splat(0x1p30F)));
         i += lanes<float>) {
        const auto whole = hn::BitCast(Tag<std::uint32_t>(), hn::ConvertTo(Tag<std::int32_t>(), load(x + i)));
        hn::StoreU(hn::TruncateTo(bytes, whole), bytes, static_cast<std::uint8_t*>(result) + i);
    }
    for (; i < count; ++i) static_cast<Byte*>(result)[i] = convert<Byte>(x[i]);
}

template <class T, Function function>
constexpr Loop loop_for = half_loop<function, T>;

template <Function function>
constexpr Loop loop_for<float, function> = loop<function>;

template <class T, Function... functions>
Loop find_among(Function function) {
    Loop found = nullptr;
    ((found = function == functions ? loop_for<T, functions> : found), ...);
    return found;
}

}  // namespace

Loop find_cast(DType from, DType to) {
    if (from == DType::f32 && to == DType::f16) return cast<float, Float16>;
    if (from == DType::f32 && to == DType::bf16) return cast<float, BFloat16>;
    if (from == DType::f32 && to == DType::u8) return narrow_to_bytes<std::uint8_t>;
    if (from == DType::f32 && to == DType::i8) return narrow_to_bytes<std::int8_t>;
    if (from == DType::u8 && to == DType::f32) return widen_bytes<std::uint8_t>;
    if (from == DType::i8 && to == DType::f32) return widen_bytes<std::int8_t>;
    if (from == DType::f16 && to == DType::f32) return cast<Float16, float>;
    return from == DType::bf16 && to == DType::f32 ? cast<BFloat16, float> : nullptr;
}

Loop find_loop(Function function, DType dtype) {
    using F = Function;
    if (dtype == DType::f16) return find_among<Float16, F::add, F::sub, F::mul, F::div>(function);
    if (dtype == DType::bf16) return find_among<BFloat16, F::add, F::sub, F::mul, F::div>(function);
    if (dtype != DType::f32) return nullptr;
    return find_among<float, F::sqrt, F::exp, F::log, F::tanh, F::erf, F::round, F::sigmoid, F::softplus, F::gelu,
                      F::gelu_tanh, F::silu, F::hard_sigmoid, F::hard_swish, F::leaky_relu, F::elu, F::clamp, F::add,
                      F::sub, F::mul, F::div, F::min, F::max>(function);
}

}  // namespace muster::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace muster::cpu {

HWY_EXPORT(find_loop);
HWY_EXPORT(find_cast);

Loop vector_cast_loop(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_cast)(from, to); }
Loop vector_loop(op::Function function, DType dtype) { return HWY_DYNAMIC_DISPATCH(find_loop)(function, dtype); }

}  // namespace muster::cpu
#endif
