#pragma once

// Written by scripts/declare_ops.cpp from the definitions in src/ops/named. Include muster/ops.hpp.

#include "muster/op.hpp"

namespace muster::ops {

// Arithmetic, comparisons and logic

inline Tensor add(const Operand& input, const Operand& other, const Number& alpha = 1, const Tensor& out = {}) {
    return detail::one("add", {input, other, alpha, out});
}
inline Tensor sub(const Operand& input, const Operand& other, const Number& alpha = 1, const Tensor& out = {}) {
    return detail::one("sub", {input, other, alpha, out});
}
inline Tensor mul(const Operand& input, const Operand& other, const Tensor& out = {}) {
    return detail::one("mul", {input, other, out});
}
inline Tensor div(const Operand& input, const Operand& other, std::optional<std::string_view> rounding_mode = {},
                  const Tensor& out = {}) {
    return detail::one("div", {input, other, rounding_mode, out});
}
inline Tensor floor_divide(const Operand& input, const Operand& other) {
    return detail::one("floor_divide", {input, other});
}
inline Tensor remainder(const Operand& input, const Operand& other) { return detail::one("remainder", {input, other}); }
inline Tensor fmod(const Operand& input, const Operand& other) { return detail::one("fmod", {input, other}); }
inline Tensor pow(const Operand& input, const Operand& exponent) { return detail::one("pow", {input, exponent}); }
inline Tensor minimum(const Operand& input, const Operand& other) { return detail::one("minimum", {input, other}); }
inline Tensor maximum(const Operand& input, const Operand& other) { return detail::one("maximum", {input, other}); }
inline Tensor eq(const Operand& input, const Operand& other) { return detail::one("eq", {input, other}); }
inline Tensor ne(const Operand& input, const Operand& other) { return detail::one("ne", {input, other}); }
inline Tensor lt(const Operand& input, const Operand& other) { return detail::one("lt", {input, other}); }
inline Tensor le(const Operand& input, const Operand& other) { return detail::one("le", {input, other}); }
inline Tensor gt(const Operand& input, const Operand& other) { return detail::one("gt", {input, other}); }
inline Tensor ge(const Operand& input, const Operand& other) { return detail::one("ge", {input, other}); }
inline Tensor bitwise_and(const Operand& input, const Operand& other) {
    return detail::one("bitwise_and", {input, other});
}
inline Tensor bitwise_or(const Operand& input, const Operand& other) {
    return detail::one("bitwise_or", {input, other});
}
inline Tensor bitwise_xor(const Operand& input, const Operand& other) {
    return detail::one("bitwise_xor", {input, other});
}
inline Tensor logical_and(const Tensor& input, const Tensor& other) {
    return detail::one("logical_and", {input, other});
}
inline Tensor logical_or(const Tensor& input, const Tensor& other) { return detail::one("logical_or", {input, other}); }
inline Tensor logical_xor(const Tensor& input, const Tensor& other) {
    return detail::one("logical_xor", {input, other});
}
inline Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
    return detail::one("where", {condition, input, other});
}
inline Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
    return detail::one("masked_fill", {input, mask, value});
}
inline Tensor clamp(const Tensor& input, const Operand& min = {}, const Operand& max = {}) {
    return detail::one("clamp", {input, min, max});
}

// Functions of one tensor

inline Tensor neg(const Tensor& input) { return detail::one("neg", {input}); }
inline Tensor abs(const Tensor& input) { return detail::one("abs", {input}); }
inline Tensor sign(const Tensor& input) { return detail::one("sign", {input}); }
inline Tensor square(const Tensor& input) { return detail::one("square", {input}); }
inline Tensor floor(const Tensor& input) { return detail::one("floor", {input}); }
inline Tensor ceil(const Tensor& input) { return detail::one("ceil", {input}); }
inline Tensor round(const Tensor& input) { return detail::one("round", {input}); }
inline Tensor trunc(const Tensor& input) { return detail::one("trunc", {input}); }
inline Tensor reciprocal(const Tensor& input) { return detail::one("reciprocal", {input}); }
inline Tensor sqrt(const Tensor& input) { return detail::one("sqrt", {input}); }
inline Tensor rsqrt(const Tensor& input) { return detail::one("rsqrt", {input}); }
inline Tensor exp(const Tensor& input) { return detail::one("exp", {input}); }
inline Tensor expm1(const Tensor& input) { return detail::one("expm1", {input}); }
inline Tensor log(const Tensor& input) { return detail::one("log", {input}); }
inline Tensor log2(const Tensor& input) { return detail::one("log2", {input}); }
inline Tensor log10(const Tensor& input) { return detail::one("log10", {input}); }
inline Tensor log1p(const Tensor& input) { return detail::one("log1p", {input}); }
inline Tensor sin(const Tensor& input) { return detail::one("sin", {input}); }
inline Tensor cos(const Tensor& input) { return detail::one("cos", {input}); }
inline Tensor tan(const Tensor& input) { return detail::one("tan", {input}); }
inline Tensor asin(const Tensor& input) { return detail::one("asin", {input}); }
inline Tensor acos(const Tensor& input) { return detail::one("acos", {input}); }
inline Tensor atan(const Tensor& input) { return detail::one("atan", {input}); }
inline Tensor sinh(const Tensor& input) { return detail::one("sinh", {input}); }
inline Tensor cosh(const Tensor& input) { return detail::one("cosh", {input}); }
inline Tensor tanh(const Tensor& input) { return detail::one("tanh", {input}); }
inline Tensor asinh(const Tensor& input) { return detail::one("asinh", {input}); }
inline Tensor acosh(const Tensor& input) { return detail::one("acosh", {input}); }
inline Tensor atanh(const Tensor& input) { return detail::one("atanh", {input}); }
inline Tensor erf(const Tensor& input) { return detail::one("erf", {input}); }
inline Tensor sigmoid(const Tensor& input) { return detail::one("sigmoid", {input}); }
inline Tensor isnan(const Tensor& input) { return detail::one("isnan", {input}); }
inline Tensor isinf(const Tensor& input) { return detail::one("isinf", {input}); }
inline Tensor isfinite(const Tensor& input) { return detail::one("isfinite", {input}); }
inline Tensor all_finite(const Tensor& input) { return detail::one("all_finite", {input}); }
inline Tensor logical_not(const Tensor& input) { return detail::one("logical_not", {input}); }
inline Tensor bitwise_not(const Tensor& input) { return detail::one("bitwise_not", {input}); }

// Activations

inline Tensor relu(const Tensor& input, bool inplace = false) { return detail::one("relu", {input, inplace}); }
inline Tensor relu6(const Tensor& input, bool inplace = false) { return detail::one("relu6", {input, inplace}); }
inline Tensor hardtanh(const Tensor& input, double min_val = -1.0, double max_val = 1.0, bool inplace = false) {
    return detail::one("hardtanh", {input, min_val, max_val, inplace});
}
inline Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01, bool inplace = false) {
    return detail::one("leaky_relu", {input, negative_slope, inplace});
}
inline Tensor prelu(const Tensor& input, const Tensor& weight) { return detail::one("prelu", {input, weight}); }
inline Tensor elu(const Tensor& input, double alpha = 1.0, bool inplace = false) {
    return detail::one("elu", {input, alpha, inplace});
}
inline Tensor selu(const Tensor& input, bool inplace = false) { return detail::one("selu", {input, inplace}); }
inline Tensor celu(const Tensor& input, double alpha = 1.0, bool inplace = false) {
    return detail::one("celu", {input, alpha, inplace});
}
inline Tensor gelu(const Tensor& input, std::string_view approximate = "none") {
    return detail::one("gelu", {input, approximate});
}
inline Tensor silu(const Tensor& input, bool inplace = false) { return detail::one("silu", {input, inplace}); }
inline Tensor mish(const Tensor& input, bool inplace = false) { return detail::one("mish", {input, inplace}); }
inline Tensor hardsigmoid(const Tensor& input, bool inplace = false) {
    return detail::one("hardsigmoid", {input, inplace});
}
inline Tensor hardswish(const Tensor& input, bool inplace = false) {
    return detail::one("hardswish", {input, inplace});
}
inline Tensor softplus(const Tensor& input, double beta = 1.0, double threshold = 20.0) {
    return detail::one("softplus", {input, beta, threshold});
}
inline Tensor logsigmoid(const Tensor& input) { return detail::one("logsigmoid", {input}); }
inline Tensor glu(const Tensor& input, std::int64_t dim = -1) { return detail::one("glu", {input, dim}); }
inline Tensor softmax(const Tensor& input, std::int64_t dim = -1, std::optional<DType> dtype = {}) {
    return detail::one("softmax", {input, dim, dtype});
}
inline Tensor log_softmax(const Tensor& input, std::int64_t dim = -1, std::optional<DType> dtype = {}) {
    return detail::one("log_softmax", {input, dim, dtype});
}
inline Tensor dropout(const Tensor& input, double p = 0.5, bool training = true, bool inplace = false) {
    return detail::one("dropout", {input, p, training, inplace});
}

// Reductions

inline Tensor sum(const Tensor& input, const Integers& dim = {}, bool keepdim = false,
                  std::optional<DType> dtype = {}) {
    return detail::one("sum", {input, dim, keepdim, dtype});
}
inline Tensor prod(const Tensor& input, const Integers& dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
    return detail::one("prod", {input, dim, keepdim, dtype});
}
inline Tensor mean(const Tensor& input, const Integers& dim = {}, bool keepdim = false,
                   std::optional<DType> dtype = {}) {
    return detail::one("mean", {input, dim, keepdim, dtype});
}
inline Tensor amax(const Tensor& input, const Integers& dim = {}, bool keepdim = false) {
    return detail::one("amax", {input, dim, keepdim});
}
inline Tensor amin(const Tensor& input, const Integers& dim = {}, bool keepdim = false) {
    return detail::one("amin", {input, dim, keepdim});
}
inline Tensor any(const Tensor& input, const Integers& dim = {}, bool keepdim = false) {
    return detail::one("any", {input, dim, keepdim});
}
inline Tensor all(const Tensor& input, const Integers& dim = {}, bool keepdim = false) {
    return detail::one("all", {input, dim, keepdim});
}
inline Tensor var(const Tensor& input, const Integers& dim = {}, double correction = 1.0, bool keepdim = false) {
    return detail::one("var", {input, dim, correction, keepdim});
}
inline Tensor std(const Tensor& input, const Integers& dim = {}, double correction = 1.0, bool keepdim = false) {
    return detail::one("std", {input, dim, correction, keepdim});
}
inline Tensor logsumexp(const Tensor& input, const Integers& dim, bool keepdim = false) {
    return detail::one("logsumexp", {input, dim, keepdim});
}
inline Tensor argmax(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
    return detail::one("argmax", {input, dim, keepdim});
}
inline Tensor argmin(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false) {
    return detail::one("argmin", {input, dim, keepdim});
}
inline std::vector<Tensor> topk(const Tensor& input, std::int64_t k, std::int64_t dim = -1, bool largest = true,
                                bool sorted = true) {
    return detail::list("topk", {input, k, dim, largest, sorted});
}
inline std::vector<Tensor> sort(const Tensor& input, std::int64_t dim = -1, bool descending = false,
                                bool stable = false) {
    return detail::list("sort", {input, dim, descending, stable});
}
inline Tensor argsort(const Tensor& input, std::int64_t dim = -1, bool descending = false, bool stable = false) {
    return detail::one("argsort", {input, dim, descending, stable});
}
inline Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<DType> dtype = {}) {
    return detail::one("cumsum", {input, dim, dtype});
}

// Shapes

inline Tensor reshape(const Tensor& input, const Integers& shape) { return detail::one("reshape", {input, shape}); }
inline Tensor flatten(const Tensor& input, std::int64_t start_dim = 0, std::int64_t end_dim = -1) {
    return detail::one("flatten", {input, start_dim, end_dim});
}
inline Tensor transpose(const Tensor& input, std::optional<std::int64_t> dim0 = {},
                        std::optional<std::int64_t> dim1 = {}) {
    return detail::one("transpose", {input, dim0, dim1});
}
inline Tensor permute(const Tensor& input, const Integers& dims) { return detail::one("permute", {input, dims}); }
inline Tensor squeeze(const Tensor& input, const Integers& dim = {}) { return detail::one("squeeze", {input, dim}); }
inline Tensor unsqueeze(const Tensor& input, std::int64_t dim) { return detail::one("unsqueeze", {input, dim}); }
inline Tensor broadcast_to(const Tensor& input, const Integers& shape) {
    return detail::one("broadcast_to", {input, shape});
}
inline Tensor narrow(const Tensor& input, std::int64_t dim, std::int64_t start, std::int64_t length) {
    return detail::one("narrow", {input, dim, start, length});
}
inline std::vector<Tensor> split(const Tensor& tensor, const Integers& split_size_or_sections, std::int64_t dim = 0) {
    return detail::list("split", {tensor, split_size_or_sections, dim});
}
inline std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, std::int64_t dim = 0) {
    return detail::list("chunk", {input, chunks, dim});
}
inline Tensor flip(const Tensor& input, const Integers& dims) { return detail::one("flip", {input, dims}); }
inline Tensor clone(const Tensor& input) { return detail::one("clone", {input}); }
inline Tensor cast(const Tensor& input, DType dtype) { return detail::one("cast", {input, dtype}); }
inline Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0) {
    return detail::one("cat", {tensors, dim});
}
inline Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0) {
    return detail::one("stack", {tensors, dim});
}
inline Tensor pad(const Tensor& input, const Integers& pad, std::string_view mode = "constant",
                  const Number& value = {}) {
    return detail::one("pad", {input, pad, mode, value});
}

// Indexing

inline Tensor embedding(const Tensor& input, const Tensor& weight, std::optional<std::int64_t> padding_idx = {}) {
    return detail::one("embedding", {input, weight, padding_idx});
}
inline Tensor index_select(const Tensor& input, std::int64_t dim, const Tensor& index) {
    return detail::one("index_select", {input, dim, index});
}
inline Tensor gather(const Tensor& input, std::int64_t dim, const Tensor& index) {
    return detail::one("gather", {input, dim, index});
}
inline Tensor tril(const Tensor& input, std::int64_t diagonal = 0) { return detail::one("tril", {input, diagonal}); }
inline Tensor triu(const Tensor& input, std::int64_t diagonal = 0) { return detail::one("triu", {input, diagonal}); }

// Matmuls and attention

inline Tensor matmul(const Tensor& input, const Tensor& other, const Tensor& out = {}) {
    return detail::one("matmul", {input, other, out});
}
inline Tensor mm(const Tensor& input, const Tensor& mat2, const Tensor& out = {}) {
    return detail::one("mm", {input, mat2, out});
}
inline Tensor bmm(const Tensor& input, const Tensor& mat2, const Tensor& out = {}) {
    return detail::one("bmm", {input, mat2, out});
}
inline Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const Number& beta = 1,
                    const Number& alpha = 1, const Tensor& out = {}) {
    return detail::one("addmm", {input, mat1, mat2, beta, alpha, out});
}
inline Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}) {
    return detail::one("linear", {input, weight, bias});
}
inline Tensor bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight, const Tensor& bias = {}) {
    return detail::one("bilinear", {input1, input2, weight, bias});
}
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                           const Tensor& attn_mask = {}, double dropout_p = 0.0, bool is_causal = false,
                                           std::optional<double> scale = {}, bool enable_gqa = false) {
    return detail::one("scaled_dot_product_attention",
                       {query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa});
}
inline Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& attn_mask = {},
                        double dropout_p = 0.0, bool is_causal = false, std::optional<double> scale = {},
                        bool enable_gqa = false) {
    return detail::one("attention", {query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa});
}
inline Tensor flash_attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& attn_mask = {},
                              double dropout_p = 0.0, bool is_causal = false, std::optional<double> scale = {},
                              bool enable_gqa = false) {
    return detail::one("flash_attention", {query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa});
}

// Convolution

inline Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Integers& stride = 1,
                     const IntegersOrText& padding = 0, const Integers& dilation = 1, std::int64_t groups = 1) {
    return detail::one("conv1d", {input, weight, bias, stride, padding, dilation, groups});
}
inline Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Integers& stride = 1,
                     const IntegersOrText& padding = 0, const Integers& dilation = 1, std::int64_t groups = 1) {
    return detail::one("conv2d", {input, weight, bias, stride, padding, dilation, groups});
}
inline Tensor conv3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Integers& stride = 1,
                     const IntegersOrText& padding = 0, const Integers& dilation = 1, std::int64_t groups = 1) {
    return detail::one("conv3d", {input, weight, bias, stride, padding, dilation, groups});
}
inline Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                               const Integers& stride = 1, const Integers& padding = 0,
                               const Integers& output_padding = 0, std::int64_t groups = 1,
                               const Integers& dilation = 1) {
    return detail::one("conv_transpose1d", {input, weight, bias, stride, padding, output_padding, groups, dilation});
}
inline Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                               const Integers& stride = 1, const Integers& padding = 0,
                               const Integers& output_padding = 0, std::int64_t groups = 1,
                               const Integers& dilation = 1) {
    return detail::one("conv_transpose2d", {input, weight, bias, stride, padding, output_padding, groups, dilation});
}
inline Tensor conv_transpose3d(const Tensor& input, const Tensor& weight, const Tensor& bias = {},
                               const Integers& stride = 1, const Integers& padding = 0,
                               const Integers& output_padding = 0, std::int64_t groups = 1,
                               const Integers& dilation = 1) {
    return detail::one("conv_transpose3d", {input, weight, bias, stride, padding, output_padding, groups, dilation});
}
inline Tensor unfold(const Tensor& input, const Integers& kernel_size, const Integers& dilation = 1,
                     const Integers& padding = 0, const Integers& stride = 1) {
    return detail::one("unfold", {input, kernel_size, dilation, padding, stride});
}
inline Tensor im2col(const Tensor& input, const Integers& kernel_size, const Integers& dilation = 1,
                     const Integers& padding = 0, const Integers& stride = 1) {
    return detail::one("im2col", {input, kernel_size, dilation, padding, stride});
}
inline Tensor fold(const Tensor& input, const Integers& output_size, const Integers& kernel_size,
                   const Integers& dilation = 1, const Integers& padding = 0, const Integers& stride = 1) {
    return detail::one("fold", {input, output_size, kernel_size, dilation, padding, stride});
}
inline Tensor col2im(const Tensor& input, const Integers& output_size, const Integers& kernel_size,
                     const Integers& dilation = 1, const Integers& padding = 0, const Integers& stride = 1) {
    return detail::one("col2im", {input, output_size, kernel_size, dilation, padding, stride});
}

// Pooling

inline Tensor max_pool1d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, const Integers& dilation = 1, bool ceil_mode = false) {
    return detail::one("max_pool1d", {input, kernel_size, stride, padding, dilation, ceil_mode});
}
inline Tensor max_pool2d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, const Integers& dilation = 1, bool ceil_mode = false) {
    return detail::one("max_pool2d", {input, kernel_size, stride, padding, dilation, ceil_mode});
}
inline Tensor max_pool3d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, const Integers& dilation = 1, bool ceil_mode = false) {
    return detail::one("max_pool3d", {input, kernel_size, stride, padding, dilation, ceil_mode});
}
inline Tensor avg_pool1d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, bool ceil_mode = false, bool count_include_pad = true) {
    return detail::one("avg_pool1d", {input, kernel_size, stride, padding, ceil_mode, count_include_pad});
}
inline Tensor avg_pool2d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, bool ceil_mode = false, bool count_include_pad = true,
                         std::optional<std::int64_t> divisor_override = {}) {
    return detail::one("avg_pool2d",
                       {input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override});
}
inline Tensor avg_pool3d(const Tensor& input, const Integers& kernel_size, const Integers& stride = {},
                         const Integers& padding = 0, bool ceil_mode = false, bool count_include_pad = true,
                         std::optional<std::int64_t> divisor_override = {}) {
    return detail::one("avg_pool3d",
                       {input, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override});
}
inline Tensor adaptive_avg_pool1d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_avg_pool1d", {input, output_size});
}
inline Tensor adaptive_avg_pool2d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_avg_pool2d", {input, output_size});
}
inline Tensor adaptive_avg_pool3d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_avg_pool3d", {input, output_size});
}
inline Tensor adaptive_max_pool1d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_max_pool1d", {input, output_size});
}
inline Tensor adaptive_max_pool2d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_max_pool2d", {input, output_size});
}
inline Tensor adaptive_max_pool3d(const Tensor& input, const Integers& output_size) {
    return detail::one("adaptive_max_pool3d", {input, output_size});
}

// Normalisation

inline Tensor layer_norm(const Tensor& input, const Integers& normalized_shape = {}, const Tensor& weight = {},
                         const Tensor& bias = {}, double eps = 1e-05) {
    return detail::one("layer_norm", {input, normalized_shape, weight, bias, eps});
}
inline Tensor rms_norm(const Tensor& input, const Integers& normalized_shape = {}, const Tensor& weight = {},
                       std::optional<double> eps = {}) {
    return detail::one("rms_norm", {input, normalized_shape, weight, eps});
}
inline Tensor group_norm(const Tensor& input, std::int64_t num_groups, const Tensor& weight = {},
                         const Tensor& bias = {}, double eps = 1e-05) {
    return detail::one("group_norm", {input, num_groups, weight, bias, eps});
}
inline Tensor batch_norm(const Tensor& input, const Tensor& running_mean = {}, const Tensor& running_var = {},
                         const Tensor& weight = {}, const Tensor& bias = {}, bool training = false,
                         double momentum = 0.1, double eps = 1e-05) {
    return detail::one("batch_norm", {input, running_mean, running_var, weight, bias, training, momentum, eps});
}
inline Tensor instance_norm(const Tensor& input, const Tensor& running_mean = {}, const Tensor& running_var = {},
                            const Tensor& weight = {}, const Tensor& bias = {}, bool use_input_stats = true,
                            double momentum = 0.1, double eps = 1e-05) {
    return detail::one("instance_norm",
                       {input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps});
}
inline Tensor normalize(const Tensor& input, double p = 2.0, const Integers& dim = 1, double eps = 1e-12) {
    return detail::one("normalize", {input, p, dim, eps});
}

// Resampling

inline Tensor pixel_shuffle(const Tensor& input, std::int64_t upscale_factor) {
    return detail::one("pixel_shuffle", {input, upscale_factor});
}
inline Tensor pixel_unshuffle(const Tensor& input, std::int64_t downscale_factor) {
    return detail::one("pixel_unshuffle", {input, downscale_factor});
}
inline Tensor grid_sample(const Tensor& input, const Tensor& grid, std::string_view mode = "bilinear",
                          std::string_view padding_mode = "zeros", std::optional<bool> align_corners = {}) {
    return detail::one("grid_sample", {input, grid, mode, padding_mode, align_corners});
}
inline Tensor interpolate(const Tensor& input, const Integers& size = {}, const Reals& scale_factor = {},
                          std::string_view mode = "nearest", std::optional<bool> align_corners = {},
                          std::optional<bool> recompute_scale_factor = {}, bool antialias = false) {
    return detail::one("interpolate",
                       {input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias});
}

}  // namespace muster::ops
