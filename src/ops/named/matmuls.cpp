#include <cmath>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/named/define.hpp"
#include "ops/named/promotion.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op::named {
namespace matmul_topic {
namespace {

void require_same_dtype(Value a, Value b, Value optional = {}) {
    require_one_dtype(std::array{&a.type(), &b.type(), optional ? &optional.type() : nullptr});
}

void require_fit(Value addend, Value product) {
    require(broadcasts_to(addend.shape(), product.shape()), "cannot add {} to a product of shape {}", addend.shape(),
            product.shape());
}

template <int Rank>
Value matmul_of_rank(Value a, Value b) {
    require(a.rank() == Rank && b.rank() == Rank, "inputs must have {} axes, not shapes {} and {}", Rank, a.shape(),
            b.shape());
    require(Rank == 2 || a.size(0) == b.size(0), "the batches differ: {} and {}", a.size(0), b.size(0));
    return matmul(a, b);
}

Value addmm(Value input, Value mat1, Value mat2, const Number& beta, const Number& alpha) {
    require_same_dtype(mat1, mat2, input);
    const DType dtype = input.dtype();
    const Value product = scaled(matmul_of_rank<2>(widened(mat1), widened(mat2)), alpha, dtype);
    require_fit(input, product);
    return cast(beta.constant == 0 ? product : product + scaled(widened(input), beta, dtype), dtype);
}

Value linear(Value input, Value weight, Value bias) {
    require_same_dtype(input, weight, bias);
    require(weight.rank() == 1 || weight.rank() == 2, "weight must have 1 or 2 axes, not shape {}", weight.shape());
    require(input.rank() >= 1 && input.size(-1) == weight.size(-1), "weight has {} input features, input has shape {}",
            weight.size(-1), input.shape());
    const Value product = matmul(widened(input), weight.rank() == 2 ? transpose(widened(weight)) : widened(weight));
    if (bias) require_fit(bias, product);
    return cast(bias ? product + widened(bias) : product, input.dtype());
}

Value bilinear(Value input1, Value input2, Value weight, Value bias) {
    require_same_dtype(input1, input2, weight);
    require_same_dtype(input1, input2, bias);
    require(weight.rank() == 3, "weight must have 3 axes, not shape {}", weight.shape());
    require(input1.rank() >= 1 && input1.rank() == input2.rank() &&
                input1.shape().sub(0, input1.rank() - 1) == input2.shape().sub(0, input2.rank() - 1),
            "inputs of shapes {} and {} must differ only in their last axis", input1.shape(), input2.shape());
    require(input1.size(-1) == weight.size(1) && input2.size(-1) == weight.size(2),
            "weight of shape {} does not suit inputs of {} and {} features", weight.shape(), input1.size(-1),
            input2.size(-1));
    const int64_t outputs = weight.size(0);
    require(!bias || bias.shape() == Shape{outputs}, "bias must have shape [{}], not {}", outputs,
            bias ? bias.shape() : Shape{});

    Shape shape = input1.shape();
    const int64_t rows = shape.sub(0, shape.rank() - 1).numel();
    shape[-1] = outputs;
    const Value right = reshape(widened(input2), {rows, weight.size(2)});
    const Value halfway = matmul(right, transpose(flatten(widened(weight), 0, 1)));
    const Value left = reshape(widened(input1), {rows, 1, weight.size(1)});
    const Value sum = reduce(Function::add, reshape(halfway, {rows, outputs, weight.size(1)}) * left, {2}, false);
    return reshape(cast(bias ? sum + widened(bias) : sum, input1.dtype()), shape);
}

/// Repeats each head of a key or value for the group of query heads that shares it.
Value for_each_head(Value x, int64_t heads) {
    const int64_t own = x.size(-3);
    require(own > 0 && heads % own == 0, "{} query heads cannot share {} heads", heads, own);
    if (own == 1 || own == heads) return x;
    const Value single = unsqueeze(x, -3);
    Shape shape = single.shape();
    shape[-3] = heads / own;
    return flatten(expand(single, shape), -4, -3);
}

Value attend(Value query, Value key, Value value, Value mask, double dropout_p, bool is_causal,
             std::optional<double> scale, bool enable_gqa, Seed seed) {
    require_float(query);
    if (mask && mask.dtype() != DType::boolean) {
        require(mask.dtype() == query.dtype() || mask.dtype() == DType::f32,
                "attn_mask must be bool, float32 or of the query's dtype, not {}", mask.dtype());
        mask = cast(mask, query.dtype() == DType::f64 ? DType::f64 : DType::f32);
    }
    if (enable_gqa) {
        key = for_each_head(key, query.size(-3));
        value = for_each_head(value, query.size(-3));
    }
    const auto features = static_cast<double>(std::max<int64_t>(query.size(-1), 1));
    const Attention options{scale.value_or(1 / std::sqrt(features)), is_causal, dropout_p};
    return attention(options, query, key, value, mask, dropout_p > 0 ? seed : Value{});
}

#define ATTENTION_PARAMETERS \
    "(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False)"

constexpr std::array entries{
    define<matmul>("matmul(input, other, *, out=None)"),
    define<matmul_of_rank<2>>("mm(input, mat2, *, out=None)"),
    define<matmul_of_rank<3>>("bmm(input, mat2, *, out=None)"),
    define<addmm>("addmm(input, mat1, mat2, *, beta=1, alpha=1, out=None)"),
    define<linear>("linear(input, weight, bias=None)"),
    define<bilinear>("bilinear(input1, input2, weight, bias=None)"),
    define<attend>("scaled_dot_product_attention" ATTENTION_PARAMETERS),
    define<attend>("attention" ATTENTION_PARAMETERS),
    define<attend>("flash_attention" ATTENTION_PARAMETERS),
};

}  // namespace
}  // namespace matmul_topic

std::span<const Entry> matmul_ops() { return matmul_topic::entries; }

}  // namespace muster::op::named
