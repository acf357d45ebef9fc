#pragma once

// What matmuls and convolutions share: the epilogue, and cutting the depth into slices.

#include <cmath>

#include "kernels/gpu/tiling.hpp"

namespace muster::gpu {

#include "kernels/gpu/source/epilogue.cl"
// It needs the file above.
#include "kernels/gpu/source/gemm.cl"

/// activation(product + bias + residual). Either operand may be absent; both are broadcast to the result's shape.
struct Epilogue {
    Epilogue() = default;

    /// Of a primitive whose channels lie along `channel_axis`. It leaves out an activation that kernels cannot fuse.
    Epilogue(Planner& planner, Operands inputs, const op::Formula& wanted, const Layout& result, int channel_axis);
    Epilogue(const Operand& bias_operand, const Operand& residual_operand, const op::Formula& formula)
        : bias(bias_operand), residual(residual_operand), activation(formula) {}

    bool is_empty() const { return !bias && !residual && activation.function == op::Function::cast; }
    bool is_relu() const { return activation == op::Formula{op::Function::clamp, 0, INFINITY}; }
    Activation parameters(DType dtype) const;

    StoredTypes types(DType data, DType result) const {
        return {data, result, bias ? bias.dtype : result, residual ? residual.dtype : result};
    }

    /// Of a primitive with this epilogue and these shapes.
    Trial trial(op::GpuForm form, op::Primitive primitive, const StoredTypes& types, const Shape& data,
                const Shape& weights, const Shape& result, int channel_axis) const;

    Operand bias;
    Operand residual;
    op::Formula activation;
};

/// Adds epilogue.cl, and the activations that are `used`; or all, where one text can serve them all.
void include_epilogue(const Planner& planner, Source& source, DType dtype, std::initializer_list<op::Formula> used);

/// What `plan_product` gives, and then the activation if an Epilogue leaves it out. Nothing is rounded between the two.
Operand with_activation(const Request& request, const op::Formula& activation,
                        FunctionRef<Operand(const Request&)> plan_product);

/// Adds dense slices, each laid out like the result, and applies the epilogue.
void finish_gemm(Planner& planner, const Operand& slices, const Epilogue& epilogue, const Operand& result);

/// One launch of a kernel made of gemm.cl.
struct GemmLaunch {
    const char* name;
    TiledWork work;
    Operand left;
    Operand right;
    Epilogue epilogue;
    Operand result;  ///< dense
    std::vector<const char*> needed_files;
    std::vector<Operand> coding;  ///< what the kernel reads after the residual
};

/// `gemm` is part of `parameters`, and has its steps. This fills in the rest, and launches.
void launch_gemm(Planner& planner, const GemmLaunch& job, Gemm& gemm, Parameters parameters);

/// A matmul of operands with the batch axes of the result, which is contiguous.
void multiply(Planner& planner, const char* name, Operand left, Operand right, Epilogue epilogue, Operand result);

}  // namespace muster::gpu
