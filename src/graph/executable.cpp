#include "graph/executable.hpp"

#include "base/key.hpp"
#include "graph/eager.hpp"
#include "trace/span.hpp"

namespace muster::graph {
namespace {

/// A plan takes about a kilobyte per command, and shares its weights with the others.
constexpr size_t cached_segments = 128;

/// Contents larger than this are unlikely to come again, and are not worth keeping as a key.
constexpr size_t largest_key = 64 << 10;

}  // namespace

Executable::Executable(Source source, runtime::Device& device, const op::PlanOptions& options)
    : source_(std::move(source)), device_(device), options_(options), constants_(options), segments_(cached_segments) {
    int tensor = 0;
    for (const int variable : source_.inputs) start_.next.variables.push_back({variable, {}, tensor++});
}

std::vector<StridedTensor> Executable::run(std::vector<StridedTensor> tensors) {
    std::shared_ptr<const Segment> segment;
    do {
        const auto pointers = pointers_to(tensors);
        segment = segment_after(segment ? *segment : start_, pointers);
        tensors = segment->program.replay(pointers);
    } while (!segment->is_last);
    return tensors;
}

std::shared_ptr<const Segment> Executable::plan(const std::vector<StridedTensor>& inputs) {
    return segment_after(start_, pointers_to(inputs));
}

std::shared_ptr<const Segment> Executable::segment_after(const Segment& previous, Inputs tensors) {
    Key key;
    key << previous.id;
    for (const StridedTensor* tensor : tensors) key << tensor;
    for (const int needed : previous.next.needed) key << std::span<const std::byte>(read_bytes(*tensors[needed]));
    if (auto segment = segments_.find(key.bytes())) return segment;

    const std::scoped_lock lock(planning_);
    if (auto segment = segments_.find(key.bytes())) return segment;  // planned by whoever held the lock
    const trace::Span span("plan", "plan");
    auto segment =
        std::make_shared<const Segment>(plan_segment(source_, previous.next, tensors, constants_, device_, options_));
    if (key.bytes().size() <= largest_key) segments_.insert(key.bytes(), segment);
    return segment;
}

}  // namespace muster::graph
