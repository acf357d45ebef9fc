#include <algorithm>
#include <vector>

#include "kernels/cpu/planning.hpp"

namespace muster::cpu {
namespace {

/// A part, and where it goes in the result.
struct Placed {
    Operand part;
    Layout place;
};

/// Parts that alternate in memory, as the borders of padded images do, would each pass over all of the result. This
/// copies some rows of every part at a time instead. Plans nothing, and returns false, where that would not help.
bool plan_interleaved(const Request& request, std::vector<Placed> parts, const Operand& result) {
    constexpr int64_t block_bytes = 64 << 10;
    const auto element = static_cast<int64_t>(size_of(result.dtype));
    const int64_t bytes = result.shape().numel() * element;
    if (parts.size() < 2 || parts.size() > 64 || bytes < second_level_cache_bytes()) return false;

    // The rows run along the outer axes that no part cuts.
    const Shape order = result.layout.order();
    const auto cut = std::ranges::find_if(order, [&](int64_t axis) {
        return std::ranges::any_of(parts,
                                   [&](const Placed& each) { return each.place.shape[axis] != result.shape()[axis]; });
    });
    const auto outer = static_cast<int>(cut - order.begin());
    const int64_t rows = result.layout.permuted(order).shape.sub(0, outer).numel();
    const int64_t block = block_bytes / (bytes / rows);
    if (block == 0) return false;
    for (Placed& each : parts) {
        for (Layout* layout : {&each.part.layout, &each.place}) {
            const Layout ordered = layout->permuted(order);
            Shape shape = ordered.shape.sub(outer, order.rank());
            shape.insert(0, rows);
            const std::optional<Layout> in_rows = ordered.reshaped(shape);
            if (!in_rows) return false;
            *layout = *in_rows;
        }
    }

    const int64_t blocks = ceil_div(rows, block);
    std::vector<Operand> reads;
    std::vector<std::array<std::shared_ptr<const hal::Kernel>, 2>> copies;  // of a whole block, and of the last
    for (const Placed& each : parts) {
        const auto copy = [&](int64_t count) {
            return copy_kernel(result.dtype, each.part.layout.sliced(0, 0, count), each.place.sliced(0, 0, count), 1);
        };
        reads.push_back(each.part);
        copies.push_back({copy(block), copy(rows - (blocks - 1) * block)});
    }
    const Split split(blocks, block_bytes / element, request.threads());
    const auto kernel = std::make_shared<HostKernel>([=](Arguments arguments) {
        split.run([&](Range range, int) {
            for (int64_t index = range.begin; index < range.end; ++index) {
                for (size_t i = 0; i < parts.size(); ++i) {
                    const auto& [part, place] = parts[i];
                    const int64_t row = index * block;
                    const std::array pointers{
                        arguments.at(i) + row * part.layout.strides[0] * element,
                        arguments.at(parts.size()) + (place.offset + row * place.strides[0]) * element};
                    static_cast<const HostKernel&>(*copies[i][index + 1 == blocks]).function({pointers});
                }
            }
        });
    });
    request.planner.launch("interleave", kernel, reads, {&result, 1});
    return true;
}

}  // namespace

Operand plan(const Request& request, const op::Concat& concat) {
    const auto stored = [](const Operand& part) { return part.layout.extent().size() > 1 ? part.shape().numel() : 0; };
    Operand result = request.planner.begun_result();
    if (!result) result = request.allocate_result(std::ranges::max(request.inputs, {}, stored).layout.order());

    std::vector<Placed> parts;
    auto corner = concat.corners.begin();
    for (const Operand& part : request.inputs) {
        Layout place = result.layout;
        for (int axis = 0; axis < place.rank(); ++axis) place = place.sliced(axis, (*corner)[axis], part.shape()[axis]);
        if (part.buffer != result.buffer && part.shape().numel() > 0) parts.push_back({part, place});
        ++corner;
    }
    if (plan_interleaved(request, parts, result)) return result;
    for (const auto& [part, place] : parts) plan_copy(request.planner, part, result.viewed_as(place));
    return result;
}

}  // namespace muster::cpu
