#include "plan/dependencies.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

namespace muster::plan {
namespace {

void sort_uniquely(std::vector<int>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// Who has read and written each part of one slot since that part was last overwritten.
class SlotHistory {
public:
    /// Only slots that something writes are followed, which leaves out weights and most inputs.
    void expect_writes() { parts_[INT64_MIN]; }

    /// Adds the other groups that an access must follow to `earlier`.
    void add(const hal::Binding& binding, int group, std::vector<int>& earlier) {
        const Range bytes = binding.touched;
        if (bytes.size() <= 0) return;
        if (binding.writes) return write(bytes, group, earlier);
        if (parts_.empty()) return;
        for (auto part = part_at(bytes.begin); part != parts_.end() && part->first < bytes.end; ++part) {
            follow(part->second.writer, group, earlier);
            part->second.reads.push_back({bytes, group});
        }
    }

private:
    static constexpr int nobody = -1;

    struct Read {
        Range bytes;
        int group;
    };

    struct Part {
        int writer = nobody;
        std::vector<Read> reads;  // each overlaps the part, and may reach beyond it
    };
    using Parts = std::map<int64_t, Part>;

    static void follow(int other, int group, std::vector<int>& earlier) {
        if (other != nobody && other != group) earlier.push_back(other);
    }

    Parts::iterator part_at(int64_t byte) { return std::prev(parts_.upper_bound(byte)); }

    void write(Range bytes, int group, std::vector<int>& earlier) {
        auto first = cut_at(bytes.begin, group, earlier);
        auto last = cut_at(bytes.end, group, earlier);
        for (auto part = first; part != last; ++part) {
            follow(part->second.writer, group, earlier);
            for (const Read& read : part->second.reads) follow(read.group, group, earlier);
        }
        // The many copies of a concatenation leave one part, which its readers then pass in one step.
        const auto is_own = [&](Parts::iterator part) {
            return part->second.writer == group && part->second.reads.empty();
        };
        first->second = {group, {}};
        if (is_own(std::prev(first))) --first;
        if (is_own(last)) ++last;
        parts_.erase(std::next(first), last);
    }

    /// Gives the part that begins at a byte, making one if need be, for a write by `group`.
    Parts::iterator cut_at(int64_t byte, int group, std::vector<int>& earlier) {
        const auto before = part_at(byte);
        if (before->first == byte) return before;
        std::vector<Read>& reads = before->second.reads;
        // Many writes over many reads would each follow them all. Instead the first does, and the rest follow it.
        constexpr size_t most_reads = 64;
        if (reads.size() > most_reads) {
            for (const Read& read : reads) follow(read.group, group, earlier);
            reads = {Read{{INT64_MIN, INT64_MAX}, group}};
        }
        Part after = before->second;
        std::erase_if(reads, [&](const Read& read) { return read.bytes.begin >= byte; });
        std::erase_if(after.reads, [&](const Read& read) { return read.bytes.end <= byte; });
        return parts_.emplace_hint(std::next(before), byte, std::move(after));
    }

    Parts parts_;  // by their first bytes; each ends where the next begins
};

class Analysis {
public:
    explicit Analysis(std::span<const hal::Command> commands) {
        for (const hal::Command& command : commands) {
            for (const hal::Binding& binding : command.bindings) {
                if (binding.slot >= std::ssize(slots_)) slots_.resize(binding.slot + 1);
                if (binding.writes) slots_[binding.slot].expect_writes();
            }
        }
    }

    void add(std::span<const hal::Command> commands, Range range, bool is_barrier) {
        const auto position = static_cast<int>(groups.size());
        CommandGroup group{range};
        std::vector<int> overwritten;
        for (const hal::Command& command : commands.subspan(range.begin, range.size())) {
            for (const hal::Binding& binding : command.bindings) {
                if (binding.slot == hal::Binding::absent) continue;
                if (binding.updates)
                    slots_[binding.slot].add({.touched = binding.touched}, position, group.predecessors);
                slots_[binding.slot].add(binding, position, binding.writes ? overwritten : group.predecessors);
            }
        }
        if (is_barrier) {
            for (int earlier = std::max(last_barrier_, 0); earlier < position; ++earlier) {
                if (!has_successor_[earlier]) group.predecessors.push_back(earlier);
            }
        }
        if (last_barrier_ >= 0 && std::ranges::none_of(group.predecessors, [&](int p) { return p >= last_barrier_; })) {
            group.predecessors.push_back(last_barrier_);
        }
        if (is_barrier) last_barrier_ = position;

        sort_uniquely(group.predecessors);
        for (const int predecessor : group.predecessors) has_successor_[predecessor] = true;
        has_successor_.push_back(false);
        leads_to_.push_back(-1);
        groups.push_back(std::move(group));
        add_reuse(std::move(overwritten));
    }

    std::vector<CommandGroup> groups;

private:
    /// Walks back from the last group towards the earliest candidate, marking its ancestors on the way. The walk is
    /// bounded, so that all of them together take linear time; a candidate beyond it may get a needless edge.
    void add_reuse(std::vector<int> candidates) {
        const auto last = static_cast<int>(groups.size()) - 1;
        sort_uniquely(candidates);
        leads_to_[last] = last;
        int64_t steps_left = 1024;
        for (int group = last; !candidates.empty(); --group, --steps_left) {
            if (steps_left <= 0) group = candidates.back();
            if (group == candidates.back()) {
                candidates.pop_back();
                if (std::exchange(leads_to_[group], last) != last) groups[last].reuses_memory_of.push_back(group);
            }
            if (leads_to_[group] != last) continue;
            steps_left -= std::ssize(groups[group].predecessors) + std::ssize(groups[group].reuses_memory_of);
            if (steps_left <= 0 && group != last) continue;
            for (const int earlier : groups[group].predecessors) leads_to_[earlier] = last;
            for (const int earlier : groups[group].reuses_memory_of) leads_to_[earlier] = last;
        }
    }

    std::vector<SlotHistory> slots_;
    std::vector<bool> has_successor_;
    std::vector<int> leads_to_;  // the latest group that each was found to be an ancestor of
    int last_barrier_ = -1;
};

}  // namespace

std::vector<CommandGroup> find_dependencies(std::span<const hal::Command> commands, std::span<const int> barriers) {
    const auto is_barrier = [&](int64_t command) { return std::ranges::binary_search(barriers, command); };
    Analysis analysis(commands);
    for (int64_t begin = 0, end = 1; begin < std::ssize(commands); begin = end++) {
        while (end < std::ssize(commands) && !is_barrier(begin) && !is_barrier(end) &&
               commands[end].origins == commands[begin].origins) {
            ++end;
        }
        analysis.add(commands, {begin, end}, is_barrier(begin));
    }
    return std::move(analysis.groups);
}

std::vector<std::vector<int>> command_predecessors(std::span<const CommandGroup> groups, Range stretch) {
    std::vector<std::vector<int>> lists;
    for (const CommandGroup& group : groups) {
        if (group.commands.begin < stretch.begin || group.commands.end > stretch.end) continue;
        std::vector<int>& first = lists.emplace_back();
        for (const std::vector<int>* others : {&group.predecessors, &group.reuses_memory_of}) {
            for (const int other : *others) {
                const int64_t command = groups[other].commands.end - 1 - stretch.begin;
                if (command >= 0) first.push_back(static_cast<int>(command));
            }
        }
        for (int64_t i = 1; i < group.commands.size(); ++i) lists.push_back({static_cast<int>(lists.size()) - 1});
    }
    return lists;
}

}  // namespace muster::plan
