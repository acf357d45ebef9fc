// The fused operators of com.microsoft that ONNX Runtime's optimisers write. They are taken apart here, and the passes
// fuse them again in the way that suits the device.

#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace microsoft_topic {
namespace {

Value plus(Value x, Value term) { return term ? x + term : x; }

template <Function Gelu>
Value biased(const Call& call) {
    return unary(Gelu, plus(call[0], call[1]));
}

Value quick_gelu(const Call& call) { return unary(Function::silu, call[0], call.real("alpha", 1.702)); }

Value activated(const Call& call, Value x, const op::Attributes& constants) {
    if (!call.attributes.has("activation")) return x;
    const Call plain{call.builder, {}, constants, call.opset, call.wanted};
    return lower_as(call.attributes.text("activation"), plain, {x})[0];
}

Value fused_convolution(const Call& call) {
    const bool is_clip = call.attributes.text("activation", "") == "Clip";
    const std::vector<double> given = call.attributes.reals("activation_params", std::vector<double>());
    op::Attributes constants;
    if (!given.empty()) constants.set(is_clip ? "min" : "alpha", given[0]);
    if (given.size() > 1) constants.set(is_clip ? "max" : "beta", given[1]);
    return activated(call, plus(lower_as("Conv", call, {call[0], call[1], call[2]})[0], call[3]), constants);
}

Value fused_gemm(const Call& call) {
    op::Attributes constants;
    for (const std::string name : {"alpha", "beta", "gamma"}) {
        if (const auto* given = call.attributes.find("activation_" + name)) constants.set(name, *given);
    }
    return activated(call, lower_as("Gemm", call, {call[0], call[1], call[2]})[0], constants);
}

Value fused_matmul(const Call& call) {
    const auto arranged = [&](Value x, const char* turned, const char* batch_turned) {
        if (call.flag(batch_turned) && x.rank() > 2) {  // the first axis becomes the rows
            Shape order = axes_from(1, x.rank());
            order.insert(x.rank() - 2, 0);
            x = permute(x, order);
        }
        return call.flag(turned) && x.rank() > 1 ? transpose(x) : x;
    };
    const Value product =
        matmul(arranged(call[0], "transA", "transBatchA"), arranged(call[1], "transB", "transBatchB"));
    return call.real("alpha", 1) == 1 ? product : product * call.real("alpha");
}

double epsilon_of(const Call& call) { return call.real("epsilon", 1e-12F); }

/// The second and third outputs are the statistics, which only training needs.
template <bool IsCentred>
Values skip_and_normalize(const Call& call) {
    const Value sum = plus(call[0], call[IsCentred ? 4 : 3]) + call[1];
    const op::Attributes attributes{{"epsilon", epsilon_of(call)}};
    const std::vector<bool> wanted{true, call.wants(1) || call.wants(2)};
    const Call plain{call.builder, {}, attributes, call.opset, wanted};
    Values results = lower_as(IsCentred ? "LayerNormalization" : "RMSNormalization", plain, {sum, call[2], call[3]});
    if (!IsCentred && wanted[1])
        results.insert(results.begin() + 1, full(call.builder, results[1].shape(), 0, DType::f32));
    results.resize(3);
    results.push_back(sum);
    return results;
}

Values embed_and_normalize(const Call& call) {
    const Value words = call[0];
    require(words.rank() == 2, "input_ids must have 2 axes, not shape {}", words.shape());
    const auto looked_up = [](Value table, Value ids) {
        return gather(table, checked_counts(ids, table.size(0) - 1), 0);
    };
    const Value positions = call[8] ? looked_up(call[3], call[8]) : slice(call[3], 0, 0, words.size(1));
    const Value sum = plus(looked_up(call[2], words) + positions, call[1] ? looked_up(call[4], call[1]) : Value{});
    const Value mask = call[7] ? call[7] : full(call.builder, words.shape(), 0, DType::i32);
    const Value counted = cast(binary(Function::equal, mask, scalar_like(mask, 1)), DType::i32);
    return {layer_norm(sum, -1, call[5], call[6], epsilon_of(call)), reduce(Function::add, counted, {1}, false), sum};
}

constexpr Operator rows[] = {
    {"BiasGelu", {2}, biased<Function::gelu>},
    {"EmbedLayerNormalization", {1, 9, 3}, embed_and_normalize, "epsilon mask_index_type"},
    {"FastGelu", {1, 2}, biased<Function::gelu_tanh>},
    {"FusedConv",
     {2, 4},
     fused_convolution,
     "activation=Relu|LeakyRelu|Tanh|Sigmoid|HardSigmoid|HardSwish|Clip activation_params "
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides"},
    {"FusedGemm",
     {2, 3},
     fused_gemm,
     "activation=Relu|LeakyRelu|Tanh|Sigmoid|HardSigmoid|Elu|Selu|Softplus|Softsign|ThresholdedRelu activation_alpha "
     "activation_beta activation_gamma alpha beta transA transB"},
    {"FusedMatMul", {2}, fused_matmul, "alpha transA transB transBatchA transBatchB"},
    {"Gelu", {}, biased<Function::gelu>},
    {"QuickGelu", {}, quick_gelu, "alpha"},
    {"SkipLayerNormalization", {3, 5, 4}, skip_and_normalize<true>, "epsilon"},
    {"SkipSimplifiedLayerNormalization", {3, 4, 4}, skip_and_normalize<false>, "epsilon"},
};

}  // namespace
}  // namespace microsoft_topic

Operators microsoft_operators() { return microsoft_topic::rows; }

}  // namespace muster::onnx
