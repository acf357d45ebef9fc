#include "plan/dependencies.hpp"

#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <random>
#include <string>
#include <vector>

#include "exec/instance.hpp"
#include "trace/recorder.hpp"

namespace muster::plan {
namespace {

using namespace ::testing;

constexpr int command_count = 24;
constexpr int slot_bytes = 32;

hal::Binding reads(Range bytes, int slot = 0) { return {slot, bytes.begin, bytes, false}; }
hal::Binding writes(Range bytes, int slot = 0) { return {slot, bytes.begin, bytes, true}; }

hal::Command command(const std::string& origin, std::vector<hal::Binding> bindings) {
    return {"kernel", nullptr, std::move(bindings), {origin}};
}

std::vector<hal::Command> random_commands(std::mt19937& random) {
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const auto bytes = [&] {
        const int begin = below(slot_bytes);
        return Range{begin, std::min(slot_bytes, begin + below(8))};
    };
    std::vector<hal::Command> commands{command("fill", {writes({0, slot_bytes}, 0)})};  // the other slot is an input
    while (commands.size() < command_count) {
        commands.push_back(
            command(std::to_string(below(4)),
                    {reads(bytes(), below(2)), {}, reads(bytes(), below(2)), writes(bytes(), below(2))}));
    }
    return commands;
}

bool conflict(const hal::Command& first, const hal::Command& second) {
    for (const hal::Binding& a : first.bindings) {
        for (const hal::Binding& b : second.bindings) {
            const bool overlap = std::max(a.touched.begin, b.touched.begin) < std::min(a.touched.end, b.touched.end);
            if (a.slot == b.slot && overlap && (a.writes || b.writes)) return true;
        }
    }
    return false;
}

TEST(Dependencies, OrderEveryTwoCommandsThatConflictAndEveryBarrier) {
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
        const std::vector<hal::Command> commands = random_commands(random);
        const std::vector<int> barriers = round % 2 == 0 ? std::vector<int>{} : std::vector<int>{7, 8, 15};
        const auto lists = command_predecessors(find_dependencies(commands, barriers), {0, command_count});
        std::array<std::bitset<command_count>, command_count> ancestors;
        for (int later = 0; later < command_count; ++later) {
            for (const int earlier : lists.at(later)) (ancestors.at(later) |= ancestors.at(earlier)).set(earlier);
            for (int earlier = 0; earlier < later; ++earlier) {
                const bool is_fenced =
                    std::ranges::any_of(barriers, [&](int at) { return earlier <= at && at <= later; });
                if (!is_fenced && !conflict(commands[earlier], commands[later])) continue;
                ASSERT_TRUE(ancestors.at(later)[earlier]) << earlier << " and " << later << " in round " << round;
            }
        }
    }
}

TEST(Dependencies, AreOnTheLastWritersOfTheBytesRead) {
    std::mt19937 random(2);
    for (int round = 0; round < 300; ++round) {
        const std::vector<hal::Command> commands = random_commands(random);
        const std::vector<CommandGroup> groups = find_dependencies(commands, {});
        std::array<std::array<int, slot_bytes>, 2> writers{};
        for (auto& bytes : writers) bytes.fill(-1);
        for (int group = 0; group < std::ssize(groups); ++group) {
            std::bitset<command_count> expected;
            for (int64_t i = groups[group].commands.begin; i < groups[group].commands.end; ++i) {
                for (const hal::Binding& binding : commands[i].bindings) {
                    for (int64_t byte = binding.touched.begin; byte < binding.touched.end; ++byte) {
                        int& writer = writers.at(binding.slot).at(byte);
                        if (binding.writes) writer = group;
                        if (writer >= 0 && writer != group) expected.set(writer);
                    }
                }
            }
            std::bitset<command_count> found;
            for (const int predecessor : groups[group].predecessors) found.set(predecessor);
            ASSERT_EQ(found, expected) << "group " << group << " in round " << round;
        }
    }
}

TEST(Dependencies, ManyWritesOverManyReadsFollowThemAllByFewEdges) {
    constexpr int count = 200;
    std::vector commands{command("fill", {writes({0, count})})};
    for (int i = 0; i < count; ++i) commands.push_back(command("read " + std::to_string(i), {reads({0, count})}));
    for (int i = 0; i < count; ++i) commands.push_back(command("write " + std::to_string(i), {writes({i, i + 1})}));
    const auto lists = command_predecessors(find_dependencies(commands, {}), {0, std::ssize(commands)});
    std::vector<std::bitset<count + 1>> ancestors(lists.size());  // among the fill and the reads
    size_t edges = 0;
    for (size_t later = 0; later < lists.size(); ++later) {
        for (const int earlier : lists[later]) {
            ancestors[later] |= ancestors[earlier];
            if (earlier <= count) ancestors[later].set(earlier);
        }
        EXPECT_EQ(ancestors[later].all(), later > count) << later;
        edges += lists[later].size();
    }
    EXPECT_LT(edges, 2 * commands.size());
}

TEST(Dependencies, ListReuseOnlyWhereNothingElseOrdersTwoGroups) {
    const std::vector commands{
        command("top", {writes({0, 8})}),
        command("left", {reads({0, 8}), writes({8, 16})}),
        command("left", {reads({8, 16}), writes({16, 24})}),
        command("right", {reads({0, 8}), writes({8, 16})}),
        command("bottom", {reads({8, 24}), writes({0, 8})}),
    };
    const std::vector<CommandGroup> groups = find_dependencies(commands, {});
    EXPECT_THAT(groups,
                ElementsAre(FieldsAre(_, IsEmpty(), IsEmpty()), FieldsAre(_, ElementsAre(0), IsEmpty()),
                            FieldsAre(_, ElementsAre(0), ElementsAre(1)), FieldsAre(_, ElementsAre(1, 2), IsEmpty())));
    EXPECT_EQ(command_predecessors(groups, {1, 5}), (std::vector<std::vector<int>>{{}, {0}, {1}, {1, 2}}));
}

// Under AddressSanitizer the heap's size reads as zero, and the leak checker takes over.
TEST(Instances, AHundredThousandLeaveTheRecorderEmptyAndTheHeapAsItWas) {
    Program program{.commands = {command("a", {writes({0, 8})}), command("b", {reads({0, 8})})}};
    std::optional<exec::Instance> instance;
    instance.emplace(program);
    const size_t before = ::mallinfo2().uordblks;
    for (int i = 0; i < 100'000; ++i) instance.emplace(program);
    EXPECT_LT(::mallinfo2().uordblks, before + 50'000);
    EXPECT_THAT(trace::recorded_graphs(), SizeIs(1));
    instance.reset();
    EXPECT_THAT(trace::recorded_graphs(), IsEmpty());
}

TEST(Dependencies, AnUpdateOfAnInputFollowsItsReadersAndAnUpdateFollowsItsWriter) {
    hal::Binding update = writes({0, 8});
    update.updates = true;
    const std::vector commands{command("read", {reads({0, 8}), writes({0, 8}, 1)}), command("first", {update}),
                               command("second", {update}), command("after", {reads({0, 8}), writes({0, 8}, 2)})};
    EXPECT_THAT(command_predecessors(find_dependencies(commands, {}), {0, 4}),
                ElementsAre(IsEmpty(), ElementsAre(0), ElementsAre(1), ElementsAre(2)));
    EXPECT_THAT(find_dependencies(commands, {})[2].predecessors, ElementsAre(1));
}

}  // namespace
}  // namespace muster::plan
