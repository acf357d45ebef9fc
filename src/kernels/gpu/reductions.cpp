// Primitives whose teams add up, or otherwise combine, the elements of a row.

#include <array>
#include <cmath>
#include <vector>

#include "base/elements.hpp"
#include "kernels/gpu/rows.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/cumsum.cl"
#include "kernels/gpu/source/layer_norm.cl"
#include "kernels/gpu/source/reduce.cl"
#include "kernels/gpu/source/softmax.cl"

using op::Function;

Compiled with_teams(Planner& planner, Source& source, int64_t reach) {
    return {planner, source.share(most_items).include("combine").include("rows").include("team_total"), reach};
}

Compiled compile(Planner& planner, const char* name, DType dtype, int64_t reach) {
    return with_teams(planner, Source(name).compute_in(dtype), reach);
}

u64 identity_of(Function combine, DType dtype) {
    const bool is_extreme = combine == Function::min || combine == Function::max;
    const double value = combine == Function::add   ? 0
                         : !is_extreme              ? 1
                         : combine == Function::min ? INFINITY
                                                    : -INFINITY;
    if (is_float(dtype)) return scalar_bits(dtype, value);
    if (dtype == DType::boolean) return value > 0 ? 1 : 0;
    return visit_dtype(dtype, [&]<class T>(T) { return convert<u64>(convert<T>(value)); });  // which saturates
}

/// The axis to reduce next, of those where `result` does not step; -1 if there is none. The longest leaves the least.
int next_axis(const Shape& shape, const Layout& result) {
    int best = -1;
    for (int axis = 0; axis < shape.rank(); ++axis) {
        if (result.strides[axis] == 0 && shape[axis] > 1 && (best < 0 || shape[axis] > shape[best])) best = axis;
    }
    return best;
}

/// Launches a kernel that reads `reads` and what is known of each part, and writes either the result or what it finds.
void launch_in_phases(Planner& planner, const char* name, const Teams& teams, Parameters parameters,
                      std::vector<Operand> reads, const Operand& result, int64_t findings) {
    const KernelPointer kernel = teams.kernel(parameters);
    reads.emplace_back();
    if (teams.parts() > 1) {
        const DType dtype = is_float(result.dtype) ? StoredTypes{result.dtype}.computed() : DType::u64;
        const Operand found = planner.allocate(dtype, Layout::contiguous({findings, teams.parts()}));
        planner.launch(name, kernel, reads, std::array{Operand{}, found});
        reads.back() = found;
    }
    planner.launch(name, kernel, reads, std::array{result, Operand{}});
}

}  // namespace

Operand plan(const Request& request, const op::Reduce& reduce) {
    Planner& planner = request.planner;
    Operand data = request.inputs[0];
    const Operand result = request.allocate_result(data.layout.order());
    const int64_t results = result.shape().numel();
    const int64_t count = data.shape().numel() / results;
    const Compiled compiled = compile(planner, "reduce", data.dtype, reach_of({data, result}));

    const auto stage = [&](const Teams& teams, const Operand& to, bool is_last) {
        const double divisor = reduce.mean && is_last ? static_cast<double>(count) : 1;
        const ReduceParameters parameters{teams.rows(to.layout, data.layout), combine_number(reduce.combine),
                                          identity_of(reduce.combine, data.dtype), scalar_bits(data.dtype, divisor),
                                          static_cast<i64>(data.dtype)};
        launch(planner, op::Reduce::name, teams.kernel(parameters), {data}, {to});
    };
    if (count <= 1) {
        const Layout flat{{results, 1}, {1, 0}};
        if (count == 1) data = in_order(planner, data, data.layout.order());
        data.layout = {{results, count}, {count, 0}, data.layout.offset};
        stage(Teams(planner, compiled, data.layout, 1), result.viewed_as(flat), true);
        return result;
    }

    // Reduced axes that continue one another become one. Any that remain apart take a stage each.
    std::array layouts{data.layout, result.layout.broadcast_to(data.shape())};
    collapse_axes(layouts);
    data.layout = layouts[0];
    for (bool was_cut = false;;) {
        const int axis = next_axis(data.shape(), layouts[1]);
        const Teams teams(planner, compiled, data.layout, axis, !was_cut);
        const Shape left = row_starts(data.layout, axis).shape;
        if (teams.parts() == 1 && left.numel() == results) {
            stage(teams, result.viewed_as({left, layouts[1].strides}), true);
            return result;
        }
        const Operand partial = allocate_rows(planner, data.dtype, data.layout, axis, teams.parts());
        stage(teams, partial, false);
        data = partial;
        was_cut = teams.parts() > 1;
    }
}

Operand plan(const Request& request, const op::CumSum& cumsum) {
    const Operand& data = request.inputs[0];
    const Operand result = request.allocate_result(data.layout.order());
    const Compiled compiled = compile(request.planner, "cumsum", data.dtype, reach_of({data}));
    const Teams teams(request.planner, compiled, data.layout, cumsum.axis);
    const CumSumParameters parameters{teams.rows(result.layout, data.layout), static_cast<i64>(data.dtype)};
    launch_in_phases(request.planner, op::CumSum::name, teams, parameters, {data}, result,
                     parameters.rows.starts.count);
    return result;
}

Operand plan(const Request& request, const op::Softmax& softmax) {
    const Operand& data = request.inputs[0];
    const Operand result = request.allocate_result(data.layout.order());
    const Compiled compiled = compile(request.planner, "softmax", data.dtype, reach_of({data}));
    const Teams teams(request.planner, compiled, data.layout, softmax.axis);
    const SoftmaxParameters parameters{teams.rows(result.layout, data.layout), softmax.log};
    launch_in_phases(request.planner, op::Softmax::name, teams, parameters, {data}, result,
                     2 * parameters.rows.starts.count);
    return result;
}

Operand plan(const Request& request, const op::LayerNorm& norm) {
    const Operand& data = request.inputs[0];
    const Operand& weight = request.inputs[1];
    const Operand& bias = request.inputs[2];
    const Operand result = request.allocate_result(data.layout.order());
    const Compiled compiled = with_teams(request.planner, Source("layer_norm").compute_for({data.dtype, result.dtype}),
                                         reach_of(request.inputs));
    const Teams teams(request.planner, compiled, data.layout, data.layout.rank() - 1);
    const LayerNormParameters parameters{.rows = teams.rows(result.layout, data.layout),
                                         .weight_step = weight ? step_along(weight.layout, 0) : 0,
                                         .bias_step = bias ? step_along(bias.layout, 0) : 0,
                                         .epsilon = scalar_bits(data.dtype, norm.epsilon),
                                         .centres = norm.centre};
    launch_in_phases(request.planner, op::LayerNorm::name, teams, parameters, {data, weight, bias}, result,
                     2 * parameters.rows.starts.count);
    return result;
}

}  // namespace muster::gpu
