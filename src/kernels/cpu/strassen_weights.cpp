#include "kernels/cpu/strassen_weights.hpp"

#include <algorithm>

#include "base/key.hpp"
#include "kernels/cpu/simd/strassen.hpp"
#include "kernels/cpu/simd/weight_profile.hpp"

namespace muster::cpu {

Operand prepare_strassen_weights(Planner& planner, const Layer& layer, const Gemm<float>& gemm) {
    const StrassenFormat format(layer, gemm.panel_width());
    const auto prepare = [=, kernels = strassen_kernels(), threads = planner.options().threads](Arguments arguments) {
        auto* weights = arguments.at<float>(1);
        const WeightPanels panels{weights, 2 * format.pairs, 2 * format.half_depth, format.width};
        float* column_scales = weights + format.column_scales();
        float* factors = weights + format.factors();
        float* plain_flags = weights + format.plain_flags();
        std::fill(factors, plain_flags, 0.F);

        const ProfileKernels profile = profile_kernels();
        const Split by_panels(panels.count, 2 * format.quarter(), threads);
        by_panels.run([&](Range range, int) {
            for (int64_t i = range.begin; i < range.end; ++i) {
                const Range columns{i * format.width, std::min(layer.columns, (i + 1) * format.width)};
                if (columns.size() > 0) layer.pack(gemm, arguments.at<const float>(0), columns, panels[i]);
                std::fill(panels[i] + (columns.size() > 0 ? layer.depth * format.width : 0), panels[i + 1], 0.F);
                plain_flags[i] = profile.measure_columns(panels, i, column_scales) ? 0 : 1;
            }
        });
        Split(layer.depth, layer.columns, threads).run([&](Range rows, int) {
            profile.measure_rows(panels, column_scales, rows, factors);
        });
        by_panels.run([&](Range range, int) {
            for (int64_t i = range.begin; i < range.end; ++i) {
                if (plain_flags[i] == 0 &&
                    !kernels.scale_panel(panels[i], panels.depth, factors, column_scales + i * format.width))
                    plain_flags[i] = 1;
            }
        });
    };
    return planner.prepare("strassen_weights", layer.weight, Layout::contiguous({format.elements()}),
                           Key() << format.width, [&] { return std::make_shared<HostKernel>(prepare); });
}

}  // namespace muster::cpu
