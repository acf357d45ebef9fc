#include "graph/dependencies.hpp"

#include <algorithm>
#include <utility>

namespace muster::graph {
namespace {

void sort_uniquely(std::vector<int>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// Who has read and written each part of one slot since that part was last overwritten.
class SlotHistory {
public:
    /// Adds the other groups that an access must follow to `earlier`.
    void add(const hal::Binding& binding, int group, std::vector<int>& earlier) {
        const Range bytes = binding.touched;
        if (bytes.size() <= 0) return;
        const size_t count = accesses_.size();
        for (size_t i = 0; i < count; ++i) {
            const Access old = accesses_[i];
            if (old.bytes.end <= bytes.begin || bytes.end <= old.bytes.begin) continue;
            if (old.group != group && (old.writes || binding.writes)) earlier.push_back(old.group);
            if (!binding.writes) continue;
            accesses_[i].bytes.end = bytes.begin;
            if (bytes.end < old.bytes.end) accesses_.push_back({{bytes.end, old.bytes.end}, old.group, old.writes});
        }
        if (binding.writes) std::erase_if(accesses_, [](const Access& access) { return access.bytes.size() <= 0; });
        // Weights and inputs, which nothing has written, would only lengthen the list; a later write is a barrier.
        if (binding.writes || !accesses_.empty()) accesses_.push_back({bytes, group, binding.writes});
    }

private:
    struct Access {
        Range bytes;
        int group;
        bool writes;
    };

    std::vector<Access> accesses_;
};

class Analysis {
public:
    void add(std::span<const hal::Command> commands, Range range, bool is_barrier) {
        const auto position = static_cast<int>(groups.size());
        CommandGroup group{range};
        std::vector<int> overwritten;
        for (const hal::Command& command : commands.subspan(range.begin, range.size())) {
            for (const hal::Binding& binding : command.bindings) {
                if (binding.slot == hal::Binding::absent) continue;
                if (binding.slot >= std::ssize(slots_)) slots_.resize(binding.slot + 1);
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
    /// Walks back from the last group as far as the earliest candidate, marking its ancestors on the way.
    void add_reuse(std::vector<int> candidates) {
        const auto last = static_cast<int>(groups.size()) - 1;
        sort_uniquely(candidates);
        leads_to_[last] = last;
        for (int group = last; !candidates.empty(); --group) {
            if (group == candidates.back()) {
                candidates.pop_back();
                if (std::exchange(leads_to_[group], last) != last) groups[last].reuses_memory_of.push_back(group);
            }
            if (leads_to_[group] != last) continue;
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
    Analysis analysis;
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

}  // namespace muster::graph
