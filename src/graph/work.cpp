#include "graph/work.hpp"

#include <algorithm>

namespace muster::graph {
namespace {

double elements(const Shape& shape) { return static_cast<double>(shape.numel()); }

/// Each weight is multiplied and added once at each position of the output.
double convolution_flops(const Shape& weight, const Shape& output) {
    return 2 * elements(weight) * elements(output) / static_cast<double>(output[1]);
}

}  // namespace

double flops_of(const Node& node) {
    const Shape& output = node.type.shape;
    if (!node.is_computed() || node.primitive.is_view() || output.numel() == 0) return 0;
    const auto input = [&](size_t index) -> const Shape& { return node.inputs[index].type().shape; };
    const auto from_end = [](const Shape& shape, int axis) { return static_cast<double>(shape[shape.rank() - axis]); };

    if (node.primitive.as<op::MatMul>()) return 2 * elements(output) * from_end(input(0), 1);
    if (node.primitive.as<op::Conv>()) return convolution_flops(input(op::matmul_weight), output);
    if (const auto* separable = node.primitive.as<op::SeparableConv>()) {
        double flops = 0;
        Shape image = input(0);
        for (size_t stage = 0; stage < separable->stages.size(); ++stage) {
            const Shape& weight = input(3 * stage + 1);
            image = op::window_positions(separable->stages[stage].window, image);
            image[1] = weight[0];
            flops += convolution_flops(weight, image);
        }
        return flops;
    }
    if (node.primitive.as<op::Attention>()) {
        const double scores = elements(output) / from_end(output, 1) * from_end(input(1), 2);
        return 2 * scores * (from_end(input(0), 1) + from_end(output, 1));
    }
    // A table that is only indexed is not read whole.
    const bool is_lookup = node.primitive.as<op::Gather>() || node.primitive.as<op::GatherElements>();
    return is_lookup ? elements(output) : std::max(elements(output), elements(input(0)));
}

}  // namespace muster::graph
