#include "onnx/operators/common.hpp"
#include "ops/layers.hpp"

namespace muster::onnx {
namespace matmul_topic {
namespace {

Value scaled(Value x, double factor) {
    if (factor == 1) return x;
    return is_float(x.dtype()) ? x * factor : cast(as_real(x) * factor, x.dtype());
}

Value gemm(const Call& call) {
    require(call[0].rank() >= 1 && call[1].rank() == 2, "inputs must be rows and a matrix, not of shapes {} and {}",
            call[0].shape(), call[1].shape());
    const Value a = widened(call.flag("transA") && call[0].rank() > 1 ? transpose(call[0]) : call[0]);
    const Value b = widened(call.flag("transB") ? transpose(call[1]) : call[1]);
    Value result = scaled(matmul(a, b), call.real("alpha", 1));
    if (const double beta = call.real("beta", 1); call[2] && beta != 0) {
        require(broadcasts_to(call[2].shape(), result.shape()), "cannot add {} to a product of shape {}",
                call[2].shape(), result.shape());
        result = result + scaled(widened(call[2]), beta);
    }
    return cast(result, call[0].dtype());
}

/// Each row by its own few of a stack of matrices. With more pairs than matrices, it is quicker to multiply by them
/// all.
Value grouped_matmul(const Call& call) {
    const Value x = call[0];
    require(x.rank() == 2 && call[1].rank() == 3 && call[2].rank() == 2 && call[2].size(0) == x.size(0),
            "shapes {}, {} and {} do not suit", x.shape(), call[1].shape(), call[2].shape());
    const auto turned = [&](Value matrices) { return call.flag("transB") ? transpose(matrices) : matrices; };
    const Value groups = checked_counts(call[2], call[1].size(0) - 1);
    Value result;
    if (groups.shape().numel() <= call[1].size(0)) {
        result = squeeze(matmul(reshape(x, {x.size(0), 1, 1, x.size(1)}), turned(gather(call[1], groups, 0))), 2);
    } else {
        const Value all = transpose(matmul(x, turned(call[1])), 0, 1);
        result = gather_elements(all, expand(unsqueeze(groups, 2), {x.size(0), groups.size(1), all.size(2)}), 1);
    }
    return call[3] ? result + gather(call[3], groups, 0) : result;
}

Value einsum(const Call& call) { return op::einsum(call.attributes.text("equation"), call.inputs); }

constexpr Operator rows[] = {
    {"Einsum", {1, Operator::many}, einsum, "equation"},
    {"Gemm", {2, 3}, gemm, "alpha beta broadcast transA transB"},
    {"GroupedMatMul", {3, 4}, grouped_matmul, "transB"},
    {"MatMul", {2}, [](const Call& call) { return matmul(call[0], call[1]); }},
};

}  // namespace
}  // namespace matmul_topic

Operators matmul_operators() { return matmul_topic::rows; }

}  // namespace muster::onnx
