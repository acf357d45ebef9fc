#include "kernels/cpu/quantized.hpp"

#include <algorithm>

#include "kernels/cpu/conv.hpp"

namespace muster::cpu {

void QuantizedConvolution::launch(const char* name, const Operand& packed, const Scratch& scratch,
                                  HostFunction function) const {
    auto reads = inputs;
    reads[op::matmul_weight] = packed;
    planner.launch(name, std::make_shared<HostKernel>(std::move(function)), reads, std::array{result, scratch.operand});
}

Requantizer::Plan::Plan(const QuantizedConvolution& conv) : channels(conv.output_channels()) {
    const op::QuantizedLayer& layer = conv.layer;
    how.dtype = layer.dtype;
    how.epilogue = epilogue_for<float>(layer.activation);
    if (!op::is_byte(layer.dtype)) return;
    how.epilogue.low = static_cast<float>(layer.rounding.low - layer.rounding.zero);
    how.epilogue.high = static_cast<float>(layer.rounding.high - layer.rounding.zero);
    how.zero = static_cast<std::int32_t>(layer.rounding.zero);
    if (!conv.inputs[op::matmul_residual]) return;

    const op::Quantization& sum = layer.sum_rounding;
    const double own_factor = layer.own_term.step / sum.step;
    const double residual_factor = layer.residual_term.step / sum.step;
    how.own_factor = static_cast<float>(own_factor);
    how.residual_factor = static_cast<float>(residual_factor);
    how.sum_offset = static_cast<float>((layer.rounding.zero - layer.own_term.zero) * own_factor -
                                        layer.residual_term.zero * how.residual_factor);
    how.sum_low = static_cast<float>(sum.low - sum.zero);
    how.sum_high = static_cast<float>(sum.high - sum.zero);
    how.zero = static_cast<std::int32_t>(sum.zero);
}

Requantizer::Requantizer(const Plan& plan, Arguments arguments, const std::int32_t* weight_sums, std::int32_t data_zero)
    : plan_(plan),
      how_(plan.how),
      result_(arguments.at(quantized_result)),
      residual_(arguments.at(op::matmul_residual)) {
    const auto copy = [&]<class T>(size_t input, std::vector<T>& values, T otherwise) {
        values.assign(plan.channels + cache_line_floats, otherwise);
        if (const T* given = arguments.at<const T>(input)) std::copy_n(given, plan.channels, values.begin());
        return values.data();
    };
    how_.biases = copy(op::matmul_bias, biases_, 0);
    how_.scales = copy(op::quantized_scale, scales_, 1.F);
    how_.offsets = copy(op::quantized_offset, offsets_, 0.F);
    for (int64_t i = 0; weight_sums != nullptr && i < plan.channels; ++i)
        biases_[i] = static_cast<std::int32_t>(biases_[i] - int64_t{data_zero} * weight_sums[i]);
}

Operand plan(const Request& request, const op::QuantizedLayer& layer) {
    Planner& planner = request.planner;
    const Shape& shape = request.result.shape;
    const bool is_matmul = layer.window.empty();
    const Shape order = is_matmul ? identity_axes(shape.rank()) : channels_last_axes(shape.rank());
    const Shape& data = request.inputs[op::matmul_data].shape();
    const int64_t rows = shape.numel() / shape[-1];
    QuantizedConvolution conv{.planner = planner,
                              .layer = layer,
                              .geometry = is_matmul ? Geometry(op::Window(1), {1, data[-1], rows}, {1, shape[-1], rows})
                                                    : Geometry(layer.window, data, shape),
                              .result = request.allocate_result(order)};
    for (size_t i = 0; i < conv.inputs.size(); ++i) {
        const Operand& input = request.inputs[i];
        conv.inputs[i] = i == op::matmul_weight                             ? with_flat_taps(planner, input)
                         : i == op::matmul_data || i == op::matmul_residual ? in_order(planner, input, order)
                                                                            : contiguous(planner, input);
    }
    if (!plan_quantized_depthwise(conv) && !plan_quantized_winograd(conv)) plan_quantized_direct(conv);
    return conv.result;
}

}  // namespace muster::cpu
