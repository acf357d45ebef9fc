// The recorder and the exporter, fed as a driver feeds them with another library's graphs.

#include "trace/recorder.hpp"

#include <gmock/gmock.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "trace/diamond.hpp"
#include "trace/span.hpp"

namespace muster::trace {
namespace {

using namespace ::testing;
using muster::testing::Exported;

/// Node i is named by the i-th letter, and follows those that `predecessors[i]` names. Ids are not positions.
GraphRecord foreign(std::uint32_t id, const std::vector<std::string>& predecessors) {
    GraphRecord graph{.id = id, .is_foreign = true};
    for (size_t i = predecessors.size(); i-- > 0;) {
        const auto letter = static_cast<char>('a' + i);
        graph.nodes.push_back({.id = node_id(id, letter), .name = {letter}});
        for (const char other : predecessors[i]) graph.nodes.back().predecessors.push_back(node_id(id, other));
    }
    return graph;
}

const std::vector<std::string> diamond{"", "a", "a", "bc"};

/// Adds a launch, and a span for each of the letters, one after the other and touching.
void replay(std::uint32_t graph, const std::string& letters, std::uint64_t correlation) {
    std::int64_t time = now();
    add_foreign_launch("launch", 1, time, time + 10, correlation);
    for (const char letter : letters) {
        add_device_span({"cuda:0", 7, time + 20, time + 21, correlation, graph != 0 ? node_id(graph, letter) : 0,
                         std::string{letter}});
        time += 1;
    }
    while (now() < time + 1000) std::this_thread::yield();
}

class Recorder : public Test {
protected:
    Recorder() { arm(); }
    ~Recorder() override { disarm(); }
};

TEST_F(Recorder, RecordsOutliveWindowsAndArrowsStayWithinAReplay) {
    publish(foreign(5, diamond));
    for (int round = 0; round < 2; ++round) {
        Window window(100);
        replay(5, "abcd", 1);
        replay(5, "acd", 2);
        const Exported trace(window.close());
        EXPECT_THAT(trace.arrows(), UnorderedElementsAre("a>b", "a>c", "b>d", "c>d", "a>c", "c>d", "a>d"));
        EXPECT_THAT(trace.arrows("launch"), ElementsAre("launch>a", "launch>a"));
        for (const auto& start : trace.events("s", "launch")) EXPECT_GT(start["id"], 2);
        const auto arguments = trace.events("X", "kernel").at(1)["args"];
        EXPECT_EQ(arguments.dump(),
                  R"({"correlation":1,"device":"cuda:0","graph id":5,"graph node id":98,"stream":7})");
    }
}

TEST_F(Recorder, ArrowsPassThroughNodesWithoutSpansOncePerPair) {
    publish(foreign(5, {"", "a", "b", "b", "cd", "e", "f"}));
    Window window(100);
    replay(5, "bg", 1);
    const Exported trace(window.close());
    EXPECT_THAT(trace.arrows(), ElementsAre("b>g"));
    EXPECT_THAT(trace.arrows("launch"), ElementsAre("launch>b"));
}

TEST_F(Recorder, LaunchArrowsReachRootsAndUngraphedWorkOnly) {
    publish(foreign(5, {"", "", "ab"}));
    Window window(100);
    replay(5, "abc", 1);
    replay(0, "xy", 2);
    replay(6, "pq", 3);  // instantiated before the recorder was armed
    EXPECT_THAT(Exported(window.close()).arrows("launch"),
                UnorderedElementsAre("launch>a", "launch>b", "launch>x", "launch>y", "launch>p"));
}

TEST_F(Recorder, NoArrowRunsBackwardsAndOverlappingSpansGetLanes) {
    publish(foreign(5, {"", "a", "a"}));
    Window window(100);
    const std::int64_t start = now();
    add_device_span({"cuda:0", 7, start + 5000, start + 9000, 1, node_id(5, 'a')});
    add_device_span({"cuda:0", 7, start + 8000, start + 9900, 1, node_id(5, 'b')});
    add_device_span({"cuda:0", 7, start + 1000, start + 2000, 1, node_id(5, 'c')});
    const Exported trace(window.close());
    ASSERT_THAT(trace.arrows(), ElementsAre("a>b"));
    const auto from = trace.events("s", "dependency")[0];
    const auto to = trace.events("f", "dependency")[0];
    EXPECT_EQ(from["ts"], to["ts"]);
    EXPECT_NE(from["tid"], to["tid"]);
}

TEST_F(Recorder, HostAndEventSpansShowWhatWasRecorded) {
    GraphRecord graph = foreign(5, {"", "a"});
    graph.nodes[0].kind = GraphNode::Kind::host_function;
    graph.nodes[0].function = 0x7f00;
    graph.nodes[0].name = "";
    graph.nodes[1].kind = GraphNode::Kind::event_record;
    graph.nodes[1].event = 0xabc;
    publish(graph);
    Window window(100);
    replay(5, "ab", 9);
    const Exported trace(window.close());
    EXPECT_EQ(trace.events("X", "event_record").at(0)["args"]["event"], "0xabc");
    const auto host = trace.events("X", "host_function").at(0)["args"];
    EXPECT_TRUE(host["address"] == "0x7f00" && host["function"].is_null() && host["correlation"] == 9) << host;
}

TEST_F(Recorder, MalformedTopologyRecordsNothing) {
    std::vector<GraphRecord> malformed{foreign(5, {"b", "a"}), foreign(5, {"a"}),    foreign(5, {"", "z"}),
                                       foreign(0, {""}),       foreign(5, {"", ""}), foreign(5, {""})};
    malformed[4].nodes[0].id = malformed[4].nodes[1].id;
    malformed[5].nodes[0].id = node_id(6, 1);
    for (const GraphRecord& graph : malformed) {
        EXPECT_EQ(publish(graph), nullptr);
        EXPECT_THAT(recorded_graphs(), IsEmpty());
    }
}

TEST_F(Recorder, DestroyingOrInstantiatingAgainPurgesOneGraphAndSparesCollectedSpans) {
    publish(foreign(5, {"", "a"}));
    publish(foreign(6, diamond));
    Window window(100);
    replay(5, "ab", 1);
    publish(foreign(5, {"b", ""}));
    replay(5, "ba", 2);
    retract(5);
    replay(5, "ab", 3);
    EXPECT_THAT(Exported(window.close()).arrows(), ElementsAre("a>b", "b>a"));
    EXPECT_THAT(recorded_graphs(), ElementsAre(Pointee(Field(&GraphRecord::id, 6))));
}

TEST_F(Recorder, ObserversNeverSeePartOfAGraph) {
    std::jthread writer([] {
        for (int i = 0; i < 500; ++i) publish(foreign(5, diamond));
    });
    for (int i = 0; i < 500; ++i) {
        for (const auto& graph : recorded_graphs()) ASSERT_EQ(graph->nodes.size(), 4);
    }
}

TEST_F(Recorder, AHookMayThrowOrRemoveItself) {
    std::vector<std::uint32_t> seen;
    std::uint64_t number = 0;
    number = add_hooks({[&](const GraphRecord& graph) {
        seen.push_back(graph.id);
        remove_hooks(number);
        throw std::runtime_error("as the test intends");
    }});
    EXPECT_NE(publish(foreign(5, diamond)), nullptr);
    publish(foreign(6, diamond));
    EXPECT_THAT(seen, ElementsAre(5));
}

TEST_F(Recorder, AHookMayThrowWhatIsNoStandardException) {
    struct Unusual {};
    const std::uint64_t number = add_hooks({[](const GraphRecord&) { throw Unusual(); }});
    EXPECT_NE(publish(foreign(5, diamond)), nullptr);
    remove_hooks(number);
}

struct Listener final : Collector {
    Listener() { add_collector(*this); }
    ~Listener() override { remove_collector(*this); }

    void start() noexcept override { heard += "start "; }
    void flush() noexcept override { heard += "flush ", add_dropped(3); }
    void stop() noexcept override { heard += "stop "; }
    std::string arm() noexcept override { return heard += "arm ", "no profiler"; }
    void disarm() noexcept override { heard += "disarm "; }

    std::string heard;
};

TEST(Arming, HappensOnceHoweverManyThreadsAskAndDisarmingDropsOnlyForeignGraphs) {
    const Listener listener;
    EXPECT_EQ(publish(foreign(5, diamond)), nullptr);
    {
        std::vector<std::jthread> threads(4);
        for (auto& thread : threads) thread = std::jthread([] { EXPECT_THAT(arm(), Contains("no profiler")); });
    }
    const Graph own = capture(muster::testing::diamond, {tensor(std::vector<float>(4), {2, 2})});
    EXPECT_NE(publish(foreign(5, diamond)), nullptr);
    disarm();
    disarm();
    EXPECT_EQ(listener.heard, "arm disarm ");
    EXPECT_THAT(recorded_graphs(), ElementsAre(Pointee(Field(&GraphRecord::id, own.id()))));
}

TEST(Windows, CollectorsHearOfTheFirstAndLastAndTheirLossesAreReported) {
    Window outer(10);
    const Listener listener;
    Window(10).close();
    add_note("twice");
    add_note("twice");
    EXPECT_EQ(outer.close().dropped, 6);
    EXPECT_THAT(outer.close().notes, Contains("twice").Times(1));
    EXPECT_EQ(listener.heard, "start flush flush stop ");
}

TEST(Windows, KeepNoMoreThanTheirCapacityAndNothingFromBefore) {
    EXPECT_FALSE(Span("task", "off"));
    Window first(1);
    auto early = std::make_unique<Span>("task", "early");
    Window window(3);
    early.reset();
    for (int i = 0; i < 5; ++i) {
        Span("task", "step").with("number", i).with("device", "\"cpu\"");
        count("memory active", "cpu", i);
    }
    EXPECT_EQ(window.close().size(), 3);
    EXPECT_EQ(window.close().dropped, 7);
    EXPECT_EQ(Exported(window.close()).events("X", "task").at(1)["args"].dump(), R"({"device":"\"cpu\"","number":1})");
}

TEST(Diamond, HasFourArrowsPerReplayOnTheCpu) { muster::testing::expect_traced_diamond("cpu"); }

}  // namespace
}  // namespace muster::trace
