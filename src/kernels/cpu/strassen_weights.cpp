#include "kernels/cpu/strassen_weights.hpp"

#include <algorithm>

#include "base/key.hpp"
#include "kernels/cpu/simd/strassen.hpp"

namespace muster::cpu {

Operand prepare_strassen_weights(Planner& planner, const Layer& layer, const Gemm<float>& gemm) {
    const StrassenFormat format(layer, gemm.panel_width());
    const auto prepare = [&, kernels = strassen_kernels(), threads = planner.options().threads](Arguments arguments) {
        auto* weights = arguments.at<float>(1);
        const PanelPairs panels{weights, format.pairs, format.half_depth, format.width};
        float* column_scales = weights + format.column_scales();
        const Split by_pairs(format.pairs, 4 * format.quarter(), threads);
        by_pairs.run([&](Range pairs, int) {
            for (int64_t i = 2 * pairs.begin; i < 2 * pairs.end; ++i) {
                const Range columns{i * format.width, std::min(layer.columns, (i + 1) * format.width)};
                float* panel = weights + i * panels.panel_elements();
                if (columns.size() > 0) layer.pack(gemm, arguments.at<const float>(0), columns, panel);
                std::fill(panel + (columns.size() > 0 ? layer.depth * format.width : 0),
                          panel + panels.panel_elements(), 0.F);
                kernels.measure_columns(panels, i, column_scales);
            }
        });
        float* factors = weights + format.factors();
        std::fill(factors, weights + format.elements(), 0.F);
        Split(layer.depth, layer.columns, threads).run([&](Range rows, int) {
            kernels.measure_rows(panels, column_scales, rows, factors);
        });
        by_pairs.run([&](Range pairs, int) {
            for (int64_t i = pairs.begin; i < pairs.end; ++i) kernels.prepare_pair(panels, i, factors, column_scales);
        });
    };
    // The weights are constant, so the kernel has run before the references that it holds expire.
    return planner.prepare("strassen_weights", layer.weight, Layout::contiguous({format.elements()}),
                           Key() << format.width, [&] { return std::make_shared<HostKernel>(prepare); });
}

}  // namespace muster::cpu
