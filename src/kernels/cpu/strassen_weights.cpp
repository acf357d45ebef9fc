#include "kernels/cpu/strassen_weights.hpp"

#include <algorithm>
#include <random>

#include "base/key.hpp"
#include "kernels/cpu/simd/strassen.hpp"
#include "kernels/cpu/simd/weight_profile.hpp"

namespace muster::cpu {
namespace {

/// The same signs every time, so that results repeat.
void scatter_signs(std::span<float> factors) {
    std::minstd_rand random;
    for (float& factor : factors) factor = random() > std::minstd_rand::max() / 2 ? -factor : factor;
}

void find_biases(const StrassenKernels& kernels, const StrassenFormat& format, int64_t depth, int64_t pair,
                 float* weights) {
    const auto quarter = [&](int64_t index) { return weights + (4 * pair + index) * format.quarter(); };
    const auto biases = [&](int64_t product) { return weights + format.biases(product) + pair * format.width; };
    for (int64_t product = 0; const auto& [x, sign, y] : quarter_sums)
        kernels.find_biases(quarter(x), static_cast<float>(sign), quarter(y), format.half_depth, biases(product++));
    for (const int64_t side : {0, 1})
        kernels.find_biases(quarter(2 * side), 0, quarter(2 * side), depth, biases(7 + side));
}

}  // namespace

Operand prepare_strassen_weights(Planner& planner, const Layer& layer, const Gemm<float>& gemm) {
    const StrassenFormat format(layer, gemm);
    const auto prepare = [=, kernels = strassen_kernels(), threads = planner.options().threads](Arguments arguments) {
        auto* weights = arguments.at<float>(1);
        const WeightPanels panels{weights, 2 * format.pairs, 2 * format.half_depth, format.width};
        float* column_scales = weights + format.column_scales();
        float* factors = weights + format.factors();
        float* plain_flags = weights + format.plain_flags();
        std::fill(factors, weights + format.elements(), 0.F);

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
        if (format.has_biases) scatter_signs({factors, static_cast<size_t>(layer.depth)});
        Split(format.pairs, 4 * format.quarter(), threads).run([&](Range pairs, int) {
            for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
                for (const int64_t i : {2 * pair, 2 * pair + 1}) {
                    if (plain_flags[i] == 0 &&
                        !kernels.scale_panel(panels[i], panels.depth, factors, column_scales + i * format.width))
                        plain_flags[i] = 1;
                }
                if (format.has_biases) find_biases(kernels, format, layer.depth, pair, weights);
            }
        });
    };
    return planner.prepare("strassen_weights", layer.weight, Layout::contiguous({format.elements()}),
                           Key() << format.width << format.has_biases,
                           [&] { return std::make_shared<HostKernel>(prepare); });
}

}  // namespace muster::cpu
