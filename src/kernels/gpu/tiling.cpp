#include "kernels/gpu/tiling.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace muster::gpu {
namespace {

/// 64 sums take 4 reads of shared memory for 64 multiply-adds, which keeps the arithmetic busy, and leave room for
/// two groups on a compute unit of 64K registers.
constexpr Tiling large{16, 8};
constexpr Tiling medium{16, 4};
constexpr Tiling small{8, 4};

/// A software renderer reads shared memory a lane at a time, and has no registers to run out of.
constexpr Tiling few_items{8, 8};

/// Only for devices that allow none of the others.
constexpr Tiling least{4, 4};

bool suits(const Tiling& tiling, const TiledWork& work, int64_t units) {
    if (tiling.tile() <= small.tile()) return true;
    // Wider elements have no registers for more sums, and products of 64-bit integers are too rare for a second text.
    if (work.dtype == DType::i64 || (tiling.each > 4 && (work.dtype != DType::f32 || work.shares_columns)))
        return false;

    const auto padded = [&](const Tiling& with) {
        return static_cast<double>(round_up(work.rows, with.tile())) *
               static_cast<double>(round_up(work.columns, with.tile()));
    };
    const int64_t column_tiles = work.shares_columns ? 1 : ceil_div(work.columns, tiling.tile());
    const int64_t groups = work.matrices * ceil_div(work.rows, tiling.tile()) * column_tiles;
    return groups >= units && padded(tiling) <= 1.35 * padded(small);
}

}  // namespace

StripSteps strip_steps(const Layout& matrix, int depth_axis) {
    const int64_t line = step_along(matrix, depth_axis == -1 ? -2 : -1);
    const int64_t depth = step_along(matrix, depth_axis);
    return {line, depth, line == 0 || (depth != 0 && std::abs(depth) < std::abs(line))};
}

TiledKernel load_tiled(Planner& planner, const TiledWork& work, FunctionRef<void(Source&)> complete) {
    const hal::DeviceInfo& device = planner.device();
    // CUDA has no more than this for arrays of fixed size, whatever the card has.
    const int64_t most_shared = std::min<int64_t>(device.limits.shared_bytes, 48 << 10);
    // A group that goes through all columns also keeps a tile of weights, and a row of values for each column of items.
    const auto elements = [&](const Tiling& tiling) {
        return tiling.panel_elements() + (work.shares_columns ? (tiling.tile() + tiling.side) * tiling.pitch() : 0);
    };
    const auto shared_bytes = [&](const Tiling& tiling) {
        return elements(tiling) * static_cast<int64_t>(size_of(work.dtype)) +
               tiling.tile() * work.indices_a_line * static_cast<int64_t>(sizeof(i64));
    };
    const bool is_software = device.is_host_processor && device.language == hal::Language::glsl;
    for (const Tiling& tiling : {large, is_software ? few_items : medium, small, least}) {
        if (tiling.items() > device.limits.group_size || shared_bytes(tiling) > most_shared) continue;
        if (!suits(tiling, work, compute_units(planner))) continue;

        Source source(work.name);
        source.define("SIDE", tiling.side).define("EACH", tiling.each).define("GROUP", tiling.items());
        source.share(elements(tiling), tiling.tile() * work.indices_a_line);
        complete(
            (work.dtype == DType::i32 ? source.compute_in_32_bits() : source.compute_in(work.dtype)).include("tiles"));
        const Compiled compiled(planner, source, work.reach);
        if (compiled.group_size(tiling.items()) == tiling.items()) return {tiling, compiled};
    }
    fail(ErrorCode::unsupported, "{} needs groups of {} items with {} bytes of shared memory, which {} does not allow",
         work.name, least.items(), shared_bytes(least), device.key);
}

}  // namespace muster::gpu
