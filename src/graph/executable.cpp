#include "graph/executable.hpp"

#include "base/key.hpp"
#include "graph/eager.hpp"
#include "trace/span.hpp"

namespace muster::graph {
namespace {

constexpr CacheCapacity cached_segments{.entries = 128, .bytes = 128 << 20};

/// Contents larger than this are unlikely to come again, and are not worth keeping as a key.
constexpr size_t largest_contents = 64 << 10;

}  // namespace

Executable::Executable(Source source, runtime::Device& device, const op::PlanOptions& options)
    : source_(std::move(source)),
      constants_(options),
      planner_(source_, constants_, device, options),
      segments_(cached_segments) {
    int tensor = 0;
    for (const int variable : source_.inputs) start_.next.variables.push_back({variable, {}, tensor++});
}

std::vector<StridedTensor> Executable::run(std::vector<StridedTensor> tensors) {
    Segments segments;
    do {
        const auto pointers = pointers_to(tensors);
        segments.push_back(segment_after(segments.empty() ? start_ : *segments.back(), pointers));
        tensors = segments.back()->program.replay(pointers);
    } while (!segments.back()->is_last);
    keep(std::move(segments));
    return tensors;
}

std::shared_ptr<const Segment> Executable::plan(const std::vector<StridedTensor>& inputs) {
    auto segment = segment_after(start_, pointers_to(inputs));
    if (segment->is_last) keep({segment});  // a first segment alone would let go of the others' weights
    return segment;
}

void Executable::keep(Segments segments) {
    const std::scoped_lock lock(keeping_);
    latest_.swap(segments);  // the old ones go after the lock is released
}

std::shared_ptr<const Segment> Executable::segment_after(const Segment& previous, Inputs tensors) {
    Key key;
    key << previous.id;
    for (const StridedTensor* tensor : tensors) key << tensor;
    const size_t without_contents = key.bytes().size();
    for (const int needed : previous.next.needed) key << std::span<const std::byte>(read_bytes(*tensors[needed]));
    if (auto segment = segments_.find(key.bytes())) return segment;

    const std::scoped_lock lock(planning_);
    if (auto segment = segments_.find(key.bytes())) return segment;  // planned by whoever held the lock
    const trace::Span span("plan", "plan");
    const auto segment = std::make_shared<Segment>(planner_.plan(previous.next, tensors));
    segment->program.instantiate();
    if (key.bytes().size() - without_contents <= largest_contents)
        segments_.insert(key.bytes(), segment, segment->bytes());
    return segment;
}

}  // namespace muster::graph
