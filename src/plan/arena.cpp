#include "plan/arena.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>
#include <vector>

#include "base/error.hpp"
#include "sys/host_memory.hpp"

namespace muster::plan {
namespace {

/// Bytes of the arena, as ranges that do not touch.
class ByteSet {
public:
    int64_t end() const { return ends_.empty() ? 0 : ends_.rbegin()->second; }

    /// The end of the last range that these bytes overlap, or else their beginning.
    int64_t past(Range bytes) const {
        const auto after = ends_.lower_bound(bytes.end);
        return after == ends_.begin() ? bytes.begin : std::max(bytes.begin, std::prev(after)->second);
    }

    void add(Range bytes) {
        auto next = ends_.upper_bound(bytes.begin);
        const bool extends_one = next != ends_.begin() && std::prev(next)->second >= bytes.begin;
        int64_t& end = (extends_one ? std::prev(next) : ends_.emplace_hint(next, bytes.begin, bytes.end))->second;
        end = std::max(end, bytes.end);
        for (; next != ends_.end() && next->first <= end; next = ends_.erase(next)) end = std::max(end, next->second);
    }

private:
    std::map<int64_t, int64_t> ends_;  // by beginning
};

/// Which bytes are taken when. It is a segment tree over time, so any lifetime meets only a few sets, however many
/// buffers are alive in it.
class Occupancy {
public:
    explicit Occupancy(int64_t commands) : periods_(2 * std::bit_ceil(static_cast<size_t>(commands))) {}

    int64_t lowest_gap(int64_t bytes, Range lifetime) {
        met_.clear();
        visit(lifetime, [&](const Period& period, bool is_within) {
            const ByteSet& taken = is_within ? period.at_some_time : period.throughout;
            if (taken.end() > 0) met_.push_back(&taken);
        });
        int64_t offset = 0;
        for (rounds_left_ += rounds_per_buffer; rounds_left_ > 0; --rounds_left_) {
            const int64_t tried = offset;
            for (const ByteSet* taken : met_) offset = taken->past({offset, offset + bytes});
            if (offset == tried) return offset;
        }
        for (const ByteSet* taken : met_) offset = std::max(offset, taken->end());
        return offset;
    }

    void take(Range bytes, Range lifetime) {
        visit(lifetime, [&](Period& period, bool is_within) {
            period.at_some_time.add(bytes);
            if (is_within) period.throughout.add(bytes);
        });
    }

private:
    // A search of a network's arena takes a few rounds. Among thousands of live buffers of mixed sizes it could take
    // one for each, so all searches share an allowance, and one that finds it spent goes above the other buffers.
    static constexpr int64_t rounds_per_buffer = 8;
    static constexpr int64_t spare_rounds = 1 << 14;

    /// Neither set has the buffers that live throughout a longer period around this one.
    struct Period {
        ByteSet throughout;
        ByteSet at_some_time;
    };

    /// Visits the longest periods within a lifetime, and those around them.
    template <class Visit>
    void visit(Range lifetime, const Visit& each) {
        descend(1, {0, std::ssize(periods_) / 2}, lifetime, each);
    }

    template <class Visit>
    void descend(size_t index, Range period, Range lifetime, const Visit& each) {
        if (period.end <= lifetime.begin || lifetime.end <= period.begin) return;
        const bool is_within = lifetime.begin <= period.begin && period.end <= lifetime.end;
        each(periods_[index], is_within);
        if (is_within) return;
        const int64_t middle = period.begin + period.size() / 2;
        descend(2 * index, {period.begin, middle}, lifetime, each);
        descend(2 * index + 1, {middle, period.end}, lifetime, each);
    }

    std::vector<Period> periods_;
    std::vector<const ByteSet*> met_;
    int64_t rounds_left_ = spare_rounds;
};

}  // namespace

int64_t place_in_arena(std::span<ArenaBuffer* const> buffers) {
    // Largest first, each into the lowest gap: small buffers then fill the holes that large ones leave.
    std::vector<ArenaBuffer*> by_size(buffers.begin(), buffers.end());
    std::ranges::stable_sort(by_size, std::greater{}, &ArenaBuffer::bytes);

    int64_t commands = 0;
    for (const ArenaBuffer* buffer : buffers) commands = std::max(commands, buffer->lifetime.end);
    Occupancy occupancy(commands);
    int64_t size = 0;
    for (ArenaBuffer* buffer : by_size) {
        buffer->offset = 0;
        if (buffer->bytes == 0) continue;
        buffer->offset = occupancy.lowest_gap(buffer->bytes, buffer->lifetime);
        const int64_t end = buffer->offset + buffer->bytes;
        occupancy.take({buffer->offset, round_up(end, host_alignment)}, buffer->lifetime);
        size = std::max(size, end);
        if (size > 8 * max_elements) fail(ErrorCode::out_of_memory, "the program needs more than {} bytes", size);
    }
    return size;
}

}  // namespace muster::plan
