#pragma once

// What the ways of computing an op::QuantizedLayer share.

#include <vector>

#include "kernels/cpu/gemm.hpp"
#include "kernels/cpu/geometry.hpp"
#include "kernels/cpu/simd/integer_gemm.hpp"
#include "kernels/cpu/simd/requantize.hpp"

namespace muster::cpu {

/// Its data, residual and result are dense and channels-last, and a matmul's rows are the pixels of one image. The
/// weight is [output channels, input channels, taps], with any strides.
struct QuantizedConvolution {
    Planner& planner;
    const op::QuantizedLayer& layer;
    Geometry geometry;
    std::array<Operand, op::quantized_inputs> inputs;
    Operand result;

    const Operand& data() const { return inputs[op::matmul_data]; }
    const Operand& weight() const { return inputs[op::matmul_weight]; }
    int64_t output_channels() const { return weight().shape()[0]; }
    int threads() const { return planner.options().threads; }

    /// Its kernel gets the inputs with `packed` for the weight, the result, and the scratch memory.
    void launch(const char* name, const Operand& packed, const Scratch& scratch, HostFunction function) const;
};

inline constexpr size_t quantized_result = op::quantized_inputs;
inline constexpr size_t quantized_scratch = quantized_result + 1;

/// A byte as a number, once it is flipped to be signed or not.
class Signedness {
public:
    Signedness(DType stored, bool is_signed)
        : flip((stored == DType::i8) == is_signed ? 0 : 0x80), is_signed_(is_signed) {}

    std::int32_t operator()(std::uint8_t byte) const {
        return is_signed_ ? static_cast<std::int8_t>(byte ^ flip) : byte ^ flip;
    }

    std::uint8_t flip;

private:
    bool is_signed_;
};

/// Element `index` of a zero point, as it is stored.
inline std::uint8_t zero_point(Arguments arguments, size_t input, int64_t index = 0) {
    const auto* zeros = arguments.at<const std::uint8_t>(input);
    return zeros != nullptr ? zeros[index] : 0;
}

/// Takes one run's sums to the result.
class Requantizer {
public:
    /// What does not change from run to run.
    struct Plan {
        explicit Plan(const QuantizedConvolution& conv);

        Requantization how{};
        RequantizeKernels kernels = requantize_kernels();
        int64_t channels;
    };

    /// `weight_sums`, if given, are each channel's, of which the sums still have `data_zero` times too much.
    Requantizer(const Plan& plan, Arguments arguments, const std::int32_t* weight_sums = nullptr,
                std::int32_t data_zero = 0);
    Requantizer(const Requantizer&) = delete;

    /// For int32 or whole floats.
    template <class Sum>
    void finish(const Sum* sums, int64_t stride, Range pixels, Range channels) const {
        const int64_t at = (pixels.begin * plan_.channels + channels.begin) * static_cast<int64_t>(size_of(how_.dtype));
        const auto kernel = std::is_same_v<Sum, float> ? plan_.kernels.of_floats : plan_.kernels.of_integers;
        kernel(how_, {sums, stride, pixels.size(), channels.begin, channels.size(), result_ + at,
                      residual_ != nullptr ? residual_ + at : nullptr, plan_.channels});
    }

private:
    const Plan& plan_;
    Requantization how_;
    std::byte* result_;
    const std::byte* residual_;
    std::vector<std::int32_t> biases_;
    std::vector<float> scales_;
    std::vector<float> offsets_;
};

/// Packed weights start with the sum of each output channel's, which takes so many bytes.
inline int64_t weight_sums_bytes(int64_t channels) { return round_up(4 * channels, 64); }

/// Each of these plans the layer if it suits.
bool plan_quantized_depthwise(const QuantizedConvolution& conv);
bool plan_quantized_winograd(const QuantizedConvolution& conv);
bool plan_depthwise_by_quads(const QuantizedConvolution& conv);  ///< given a depthwise one

void plan_quantized_direct(const QuantizedConvolution& conv);

}  // namespace muster::cpu
