#pragma once

// Primitives whose weights stay integers.

#include <tuple>

#include "ops/primitives/matmuls.hpp"
#include "ops/window.hpp"

namespace muster::op {

/// The byte q stands for (q - zero) * step.
struct Quantization {
    double step = 1;
    double zero = 0;
    double low = 0;  ///< the least byte that rounding gives
    double high = 0;

    auto fields() const { return std::tie(step, zero, low, high); }
    double round(double real) const;
};

/// The inputs of QuantizedLayer after those of MatMulInput. All but the first have one value for each output channel.
enum QuantizedInput : std::uint8_t {
    quantized_data_zero = matmul_residual + 1,
    quantized_weight_zero,
    quantized_scale,
    quantized_offset,
    quantized_inputs,
};

/// A convolution of int8 or uint8 less their zero points, in exact int32 sums, which wrap. Without a window it is the
/// matmul of data [..., K] and a transposed weight [N, K]. Only those two inputs are needed.
///
/// All that follows the sums comes from fusion, for the CPU alone. The int32 bias is added first. Then by the dtype:
///   f32    activation(sum * scale + offset + residual)
///   bytes  `rounding` of (sum * scale + offset), with a step of 1. With a residual, of that dtype, what the two stand
///          for is added and rounded again
struct QuantizedLayer {
    static constexpr auto name = "quantized_layer";
    Window window;
    int64_t groups = 1;
    DType dtype = DType::i32;
    Formula activation;
    Quantization rounding;
    Quantization own_term, residual_term, sum_rounding;

    int channel_axis(int rank) const { return window.empty() ? rank - 1 : 1; }

    auto fields() const {
        return std::tie(window, groups, dtype, activation.function, activation.alpha, activation.beta, rounding,
                        own_term, residual_term, sum_rounding);
    }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    Places for_one_row(const RowSplit& split) const;
    double flops(Types inputs, const Shape& output) const;
};

enum BlockInput : std::uint8_t { block_scales = matmul_residual + 1, block_zeros };

/// MatMul of f32 data [..., K] and transposed weights of (code - zero) * scale. The codes are uint8
/// [N, blocks * block * bits / 8], low bits first; the f32 scales and uint8 zeros are [N, blocks]. Absent zeros are the
/// middle code.
struct BlockMatMul {
    static constexpr auto name = "block_matmul";
    int64_t bits = 4;             ///< or 8
    int64_t block = 32;           ///< a power of two from 16 on
    bool may_round_data = false;  ///< to 8 bits, by the largest of each run of up to 32
    Formula activation;

    auto fields() const {
        return std::tie(bits, block, may_round_data, activation.function, activation.alpha, activation.beta);
    }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& output) const;
    static Places for_one_row(const RowSplit& split);
    static double flops(Types inputs, const Shape& output) { return MatMul::flops(inputs, output); }
};

constexpr bool is_byte(DType dtype) { return dtype == DType::u8 || dtype == DType::i8; }

}  // namespace muster::op
