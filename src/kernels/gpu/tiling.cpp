#include "kernels/gpu/tiling.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace muster::gpu {
namespace {

using op::GpuForm;

/// 64 sums take 4 reads of shared memory for 64 multiply-adds, which keeps the arithmetic busy, and leave room for
/// two groups on a compute unit of 64K registers.
constexpr Tiling large{GpuForm::large_tiles, 16, 8};
constexpr Tiling medium{GpuForm::medium_tiles, 16, 4};
constexpr Tiling in_teams{GpuForm::teams, 8, 4, 4};
constexpr Tiling small{GpuForm::small_tiles, 8, 4};

/// A software renderer reads shared memory a lane at a time, and has no registers to run out of.
constexpr Tiling few_items{GpuForm::medium_tiles, 8, 8};

/// Only for devices that allow none of the others.
constexpr Tiling least{GpuForm::small_tiles, 4, 4};

bool suits(const Planner& planner, const Tiling& tiling, const TiledWork& work) {
    if (tiling.form == GpuForm::small_tiles) return true;
    // Wider elements have no registers for more sums, and products of 64-bit integers are too rare for a second text.
    const DType dtype = work.types.computed();
    const bool is_f32_product = dtype == DType::f32 && !work.shares_columns;
    if (dtype == DType::i64 || ((tiling.each > 4 || tiling.teams > 1) && !is_f32_product)) return false;

    if (planner.options().form != GpuForm::best) return planner.options().form == tiling.form;
    if (tiling.teams == 1) return work.fills(planner, tiling.tile());
    // Joining the teams takes about as long as a step.
    return work.depth >= 4 * tiling.step() &&
           2 * work.groups(small.tile()) * small.items() <= compute_units(planner) * items_to_fill_a_unit;
}

}  // namespace

bool TiledWork::fills(const Planner& planner, int64_t tile) const {
    const auto padded = [&](int64_t to) {
        return static_cast<double>(round_up(rows, to)) * static_cast<double>(round_up(columns, to));
    };
    return groups(tile) >= compute_units(planner) && padded(tile) <= 1.35 * padded(small.tile());
}

StripSteps strip_steps(const Layout& matrix, int depth_axis) {
    const int64_t line = step_along(matrix, depth_axis == -1 ? -2 : -1);
    const int64_t depth = step_along(matrix, depth_axis);
    return {line, depth, line == 0 || (depth != 0 && std::abs(depth) < std::abs(line))};
}

TiledKernel load_tiled(Planner& planner, const TiledWork& work, FunctionRef<void(Source&, const Tiling&)> complete) {
    const hal::DeviceInfo& device = planner.device();
    // CUDA has no more than this for arrays of fixed size, whatever the card has.
    const int64_t most_shared = std::min<int64_t>(device.limits.shared_bytes, 48 << 10);
    // A group that goes through all columns also keeps a tile of weights, and a row of values for each column of items.
    const auto elements = [&](const Tiling& tiling) {
        return tiling.panel_elements() + (work.shares_columns ? (tiling.tile() + tiling.side) * tiling.pitch() : 0);
    };
    const auto shared_bytes = [&](const Tiling& tiling) {
        return elements(tiling) * static_cast<int64_t>(size_of(work.types.computed())) +
               tiling.tile() * work.indices_a_line * static_cast<int64_t>(sizeof(i64));
    };
    const bool is_software = device.is_host_processor && device.language == hal::Language::glsl;
    for (const Tiling& tiling : {large, is_software ? few_items : medium, in_teams, small, least}) {
        if (tiling.items() > device.limits.group_size || shared_bytes(tiling) > most_shared) continue;
        if (!suits(planner, tiling, work)) continue;

        Source source(work.name);
        source.define("SIDE", tiling.side).define("EACH", tiling.each).define("TEAMS", tiling.teams);
        source.define("GROUP", tiling.items()).share(elements(tiling), tiling.tile() * work.indices_a_line);
        complete(source.include("strips"), tiling);
        const Compiled compiled(planner, source, work.reach);
        if (compiled.group_size(tiling.items()) == tiling.items()) return {tiling, compiled};
    }
    fail(ErrorCode::unsupported, "{} needs groups of {} items with {} bytes of shared memory, which {} does not allow",
         work.name, least.items(), shared_bytes(least), device.key);
}

}  // namespace muster::gpu
