#pragma once

#include <tuple>

#include "ops/array.hpp"
#include "ops/function.hpp"
#include "ops/rows.hpp"

namespace muster::op {

/// Where MatMul and Conv take their inputs. Both give activation(product + bias + residual); the last two inputs are
/// optional, and usually come from fusion. An activation of Function::cast is none.
enum MatMulInput : std::uint8_t { matmul_data, matmul_weight, matmul_bias, matmul_residual };

/// (a [..., M, K], b [..., K, N], bias [N]?, residual [..., M, N]?). The leading axes broadcast.
struct MatMul {
    static constexpr auto name = "matmul";
    Formula activation;

    auto fields() const { return std::tie(activation.function, activation.alpha, activation.beta); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split);
    static double flops(Types inputs, const Shape& output);
};

/// Only the first three are needed.
enum AttentionInput : std::uint8_t {
    attention_query,    ///< [..., Lq, E]
    attention_key,      ///< [..., Lk, E]
    attention_value,    ///< [..., Lk, Ev]
    attention_mask,     ///< is added to the scores
    attention_seed,     ///< int64, for dropout
    attention_visible,  ///< where it is false, the score is the mask alone, whatever the key holds

    /// int64 [..., Lq, 1]: a query sees only so many keys. Nothing is read past the greatest length in a matrix, so a
    /// cache costs what it holds, and the rest of it may be uninitialised.
    attention_lengths,
    attention_inputs,
};

/// Gives [..., Lq, Ev]. The leading axes broadcast.
struct Attention {
    static constexpr auto name = "attention";

    /// A softmax is NaN for a query whose scores are all minus infinity, and for one with a score of NaN or infinity.
    enum class Undefined : std::uint8_t {
        zero_if_masked,  ///< the first kind gives zeros
        nan,             ///< both stay NaN
        zero_weights,    ///< both get weights of zero
    };

    double scale;
    bool causal = false;  ///< query i sees keys 0 to i
    double dropout = 0;
    Undefined undefined = Undefined::zero_if_masked;

    auto fields() const { return std::tie(scale, causal, dropout, undefined); }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    static double flops(Types inputs, const Shape& output);

    /// The part of the scale that kernels apply before the product, so that a product overflows only if its score
    /// would. It is a power of two, which rounds nothing.
    double prescale() const;

    /// Whether dropout keeps a score, by its row-major position. A hash, so any tiling drops the same ones.
    bool keeps(int64_t seed, int64_t position) const {
        auto bits = static_cast<std::uint64_t>(seed) + static_cast<std::uint64_t>(position) * 0x9e3779b97f4a7c15U;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;  // SplitMix64's finaliser
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
        return static_cast<double>(bits >> 11) * 0x1p-53 >= dropout;
    }
};

/// Checks the bias and residual of a product whose output channels lie along `channel_axis`.
void check_epilogue(Types inputs, const Shape& output, int channel_axis);

/// The reference for what follows a product.
void apply_epilogue(Arrays inputs, const Formula& activation, int channel_axis, Array& output);

}  // namespace muster::op
