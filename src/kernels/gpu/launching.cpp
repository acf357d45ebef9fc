#include "kernels/gpu/launching.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.hpp"

namespace muster::gpu {

int64_t reach_of(Operands operands) {
    int64_t reach = 0;
    for (const Operand& operand : operands) {
        if (!operand) continue;
        reach = std::max({reach, operand.shape().numel(), operand.layout.extent().size()});
    }
    return reach;
}

Compiled::Compiled(Planner& planner, const Source& source, int64_t reach) {
    const hal::DeviceInfo& device = planner.device();
    if (source.uses_f64() && !device.limits.has_f64) {
        fail(ErrorCode::unsupported, "{} cannot compute in float64; convert to float32 on the CPU", device.key);
    }
    // The spare bit lets a loop step beyond its end, and a tile beyond its matrix.
    const bool is_wide = reach >= int64_t{1} << 30;
    if (is_wide && !device.limits.has_i64) {
        fail(ErrorCode::unsupported, "{} has no 64-bit integers, and so cannot reach over 2^30 elements", device.key);
    }
    function_ = planner.load(source.text(device.language, is_wide ? 64 : 32), source.entry());
    limit_ = std::max(std::min(device.limits.group_size, function_->max_group_size()), 1);
}

int Compiled::group_size(int most) const {
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(std::min(most, limit_))));
}

KernelPointer Compiled::on_groups(int64_t groups, Parameters parameters, int most) const {
    if (groups > std::numeric_limits<std::int32_t>::max()) {
        fail(ErrorCode::unsupported, "{} groups are too many for one kernel", groups);
    }
    auto kernel = std::make_shared<hal::Launch>();
    kernel->function = function_;
    kernel->groups = groups;
    kernel->group_size = group_size(most);
    kernel->parameters.assign(parameters.bytes.begin(), parameters.bytes.end());
    return kernel;
}

KernelPointer Compiled::for_each(int64_t count, Parameters parameters) const {
    // Enough to fill any device many times over, and few enough for the size of the grid to suit a 32-bit index.
    constexpr int64_t most_groups = 1 << 16;
    return on_groups(std::min(ceil_div(count, group_size()), most_groups), parameters);
}

void launch(Planner& planner, const char* name, KernelPointer kernel, OperandList reads, OperandList writes) {
    planner.launch(name, std::move(kernel), reads, writes);
}

void launch_for_each(Planner& planner, const char* name, const Source& source, int64_t count, Parameters parameters,
                     OperandList reads, OperandList writes, int64_t reach) {
    const Compiled compiled(planner, source, std::max({reach, count, reach_of(reads), reach_of(writes)}));
    launch(planner, name, compiled.for_each(count, parameters), reads, writes);
}

void require_shared_bytes(const Planner& planner, const char* name, int64_t bytes) {
    const hal::DeviceInfo& device = planner.device();
    if (bytes <= device.limits.shared_bytes) return;
    fail(ErrorCode::unsupported, "{} needs {} bytes of shared memory, and {} has {}", name, bytes, device.key,
         device.limits.shared_bytes);
}

bool can_outline(const Planner& planner) { return planner.device().language == hal::Language::c; }

int64_t compute_units(const Planner& planner) {
    constexpr int modest_card = 16;
    return std::max(planner.device().compute_units.value_or(modest_card), 1);
}

}  // namespace muster::gpu
