#include <algorithm>
#include <thread>

#include "cuda/rig.hpp"
#include "trace/diamond.hpp"
#include "trace/recorder.hpp"
#include "trace/window.hpp"

extern "C" __attribute__((visibility("default"))) void count_replay(void* replays) { ++*static_cast<int*>(replays); }

namespace muster::testing {
namespace {

using namespace ::testing;

/// From x: 2x, then its square and 3x side by side, then their sum. The square is cuBLAS's, or else 4x.
class Instantiated : public Test {
protected:
    void instantiate(bool uses_cublas) {
        commands = {rig.sum(0, 0, 1), uses_cublas ? rig.product(1, 1, 2, slots) : rig.sum(1, 1, 2), rig.sum(1, 0, 3),
                    rig.sum(2, 3, 4)};
        graph = rig.queue->native_graphs()->instantiate(commands, std::vector<std::vector<int>>{{}, {0}, {0}, {1, 2}},
                                                        slots);
        ASSERT_NE(graph, nullptr);
    }

    /// Which commands a timed launch reports, in a window of its own; and the window's notes.
    std::pair<std::vector<std::uint64_t>, std::vector<std::string>> timed() {
        trace::Window window(100);
        const std::int64_t begin = trace::now();
        const hal::LaunchTag tag{trace::first_own_correlation + 5, 10};
        const bool was_launched = graph->launch_timed(slots, tag);
        const trace::Recording& recording = window.close();
        dropped = recording.dropped;
        std::vector<std::uint64_t> nodes;
        for (const auto& [span, foreign] : recording.device_spans) {
            EXPECT_EQ(span.device, "cuda:1");
            EXPECT_EQ(span.correlation, tag.correlation);
            constexpr std::int64_t leeway = 30'000'000'000;  // the two clocks are decades apart
            EXPECT_THAT(span.begin, AllOf(Gt(begin - leeway), Le(span.end), Lt(trace::now() + leeway)));
            nodes.push_back(span.node);
        }
        EXPECT_EQ(was_launched, !nodes.empty());
        return {nodes, recording.notes};
    }

    Mock cuda;
    Rig rig{cuda};
    std::vector<hal::Address> slots{rig.upload(ramp(4)), rig.allocate(16), rig.allocate(16), rig.allocate(16),
                                    rig.allocate(16)};
    std::vector<hal::Command> commands;
    std::unique_ptr<hal::NativeGraph> graph;
    std::uint64_t dropped = 0;
};

TEST_F(Instantiated, AReplayIsOneLaunch) {
    instantiate(true);
    const long kernels = cuda.count("cuLaunchKernel"), graphs = cuda.count("cuGraphLaunch");
    graph->launch(slots);
    graph.reset();
    EXPECT_THAT(rig.download(slots[4], 4), ElementsAre(8, 15, 30, 53));
    EXPECT_EQ(cuda.count("cuLaunchKernel"), kernels);
    EXPECT_EQ(cuda.count("cuGraphLaunch"), graphs + 1);
}

TEST_F(Instantiated, NodesWaitForTheirPredecessorsAndNoOthers) {
    // The mock runs the later of two unrelated nodes first.
    commands = {rig.sum(0, 0, 1, 1), rig.sum(0, 0, 1, 2)};
    for (const bool are_related : {true, false}) {
        const std::vector<std::vector<int>> predecessors{{}, are_related ? std::vector{0} : std::vector<int>{}};
        rig.queue->native_graphs()->instantiate(commands, predecessors, slots)->launch(slots);
        EXPECT_EQ(rig.download(slots[1], 4)[1], are_related ? 3 : 2);
    }
}

TEST_F(Instantiated, NewAddressesUpdateOnlyTheirNodesAndSpareLaunchesInFlight) {
    instantiate(true);
    const long updates = cuda.count("cuGraphExecKernelNodeSetParams_v2"),
               made = cuda.count("cuGraphInstantiateWithFlags");
    std::vector moved = slots;
    moved[4] = {rig.allocate(32).buffer, 16};
    graph->launch(slots);
    graph->launch(moved);
    EXPECT_THAT(rig.download(slots[4], 4), ElementsAre(8, 15, 30, 53));
    EXPECT_THAT(rig.download(moved[4], 4), ElementsAre(8, 15, 30, 53));
    EXPECT_EQ(cuda.count("cuGraphExecKernelNodeSetParams_v2"), updates + 1);
    EXPECT_EQ(cuda.count("cuGraphInstantiateWithFlags"), made);
}

TEST_F(Instantiated, EverNewAddressesForCublasNeitherPileUpGraphsNorGiveStaleResults) {
    const long before = cuda.count("executables"), made = cuda.count("cuGraphInstantiateWithFlags");
    instantiate(true);
    for (int i = 0; i < 150; ++i) {
        slots[0] = rig.upload(Floats{static_cast<float>(i), 0, 0, 0});
        slots[2] = rig.allocate(16);
        graph->launch(slots);
        ASSERT_EQ(rig.download(slots[4], 1)[0], 4 * i * i + 3 * i);
    }
    EXPECT_LE(cuda.count("executables"), before + 4);
    EXPECT_LE(cuda.count("cuGraphInstantiateWithFlags"), made + 8);

    // Addresses that stay get their graph in the end.
    for (int i = 0; i < 64; ++i) graph->launch(slots);
    const long launches = cuda.count("cuGraphLaunch");
    graph->launch(slots);
    EXPECT_EQ(cuda.count("cuGraphLaunch"), launches + 1);
}

TEST_F(Instantiated, ThreadsLaunchOneGraphWithAddressesOfTheirOwn) {
    instantiate(false);
    std::vector<std::vector<hal::Address>> own;
    for (int i = 0; i < 4; ++i)
        own.push_back({rig.upload(ramp(4, i)), rig.allocate(16), rig.allocate(16), rig.allocate(16), rig.allocate(16)});
    {
        std::vector<std::jthread> threads;
        for (const auto& each : own)
            threads.emplace_back([&] {
                for (int i = 0; i < 10; ++i) graph->launch(each);
            });
    }
    for (int i = 0; i < 4; ++i) EXPECT_EQ(rig.download(own[i][4], 1)[0], 7 * i);
}

TEST_F(Instantiated, ADriverThatCannotCaptureIntoAGraphBakesOnlyMustersKernels) {
    const Setting omitted("MOCK_OMIT", "cuStreamBeginCaptureToGraph");
    Mock older;
    Rig on_older(older);
    const std::vector<std::vector<int>> alone(1);
    const std::vector product{on_older.product(0, 0, 1, slots)}, sum{on_older.sum(0, 0, 1)};
    EXPECT_EQ(on_older.queue->native_graphs()->instantiate(product, alone, slots), nullptr);
    EXPECT_NE(on_older.queue->native_graphs()->instantiate(sum, alone, slots), nullptr);
}

TEST_F(Instantiated, CuptiTimesEachCommandWhicheverWayItsNodesAreNumbered) {
    for (const char* behaviour : {"", "no_clones"}) {
        const Setting setting("MOCK_CUPTI", behaviour);
        instantiate(true);  // before any window, and timed in two
        for (int window = 0; window < 2; ++window) {
            const auto [nodes, notes] = timed();
            EXPECT_THAT(nodes, UnorderedElementsAre(10, 11, 11, 12, 13)) << behaviour;
            EXPECT_THAT(notes, IsEmpty());
        }
        EXPECT_THAT(rig.download(slots[4], 4), ElementsAre(8, 15, 30, 53));
    }
}

TEST_F(Instantiated, CuptiIsFinalisedAfterEachWindowUnlessItIsTooOldToStartAgain) {
    instantiate(false);
    for (const auto& [behaviour, expected] : {std::pair("", 2), {"older", 0}}) {
        const Setting setting("MOCK_CUPTI", behaviour);
        const long before = cuda.count("cuptiFinalize");
        for (int window = 0; window < 2; ++window) EXPECT_THAT(timed().first, SizeIs(4));
        EXPECT_EQ(cuda.count("cuptiFinalize") - before, expected) << behaviour;
    }
}

TEST_F(Instantiated, RecordsThatCuptiLosesAreCounted) {
    const Setting setting("MOCK_CUPTI", "lossy");
    instantiate(false);
    EXPECT_THAT(timed().first, SizeIs(2));
    EXPECT_EQ(dropped, 2);
}

TEST_F(Instantiated, WithAnotherSubscriberNothingIsLaunchedAndTheTraceSaysWhy) {
    instantiate(false);
    {
        const Setting setting("MOCK_CUPTI", "taken");
        const long launches = cuda.count("cuGraphLaunch");
        EXPECT_THAT(timed().second, ElementsAre(AllOf(HasSubstr("timed by events"), HasSubstr("another profiler"))));
        EXPECT_EQ(cuda.count("cuGraphLaunch"), launches);
        EXPECT_THAT(trace::arm(), ElementsAre(HasSubstr("another profiler")));
        trace::disarm();
    }
    EXPECT_THAT(timed().first, SizeIs(4));

    // Between windows, CUPTI is free for others.
    const SharedLibrary cupti = SharedLibrary::already_loaded("libcupti.so.13");
    int (*subscribe)(void**, void (*)(void*), void*) = nullptr;
    int (*unsubscribe)(void*) = nullptr;
    ASSERT_TRUE(cupti.bind(subscribe, "cuptiSubscribe") && cupti.bind(unsubscribe, "cuptiUnsubscribe"));
    void* subscriber = nullptr;
    ASSERT_EQ(subscribe(&subscriber, count_replay, nullptr), 0);
    unsubscribe(subscriber);
}

TEST(TracedOnCuda, ADiamondHasItsArrowsByCuptiOrElseByEvents) {
    const Mock cuda;
    const long launches = cuda.count("cuGraphLaunch");
    EXPECT_THAT(expect_traced_diamond("cuda:0", 128), IsEmpty());
    EXPECT_EQ(cuda.count("cuGraphLaunch"), launches + 6);

    const Setting setting("MOCK_CUPTI", "taken");
    EXPECT_THAT(expect_traced_diamond("cuda:0"), Contains(HasSubstr("timed by events")));
}

/// Another library's graph: a kernel, then a host function and an event side by side, then a second kernel.
class Foreign : public Test {
protected:
    Foreign() {
        cuda.call("cuCtxSetCurrent", rig.queue->native().context);
        const std::string image = rig.device->compile(R"(extern "C" __global__ void theirs() {})", "theirs");
        cuda.call("cuModuleLoadData", &module, image.c_str());
        cuda.call("cuModuleGetFunction", &kernel.function, module, "theirs");
        cuda.call("cuStreamCreate", &stream, 1U);
        cuda.call("cuEventCreate", &event, 0U);
    }

    ~Foreign() override {
        trace::disarm();
        cuda.call("cuStreamSynchronize", stream);
        cuda.call("cuEventDestroy_v2", event);
        cuda.call("cuStreamDestroy_v2", stream);
        cuda.call("cuModuleUnload", module);
        cuda.call("cuCtxSetCurrent", nullptr);
    }

    /// Its template is destroyed at once, as PyTorch's is.
    void* instantiate() {
        void *graph = nullptr, *executable = nullptr, *nodes[4] = {};
        const std::pair host{&count_replay, &replays};
        cuda.call("cuGraphCreate", &graph, 0U);
        cuda.call("cuGraphAddKernelNode_v2", nodes, graph, nodes, size_t{0}, &kernel);
        cuda.call("cuGraphAddHostNode", nodes + 1, graph, nodes, size_t{1}, &host);
        cuda.call("cuGraphAddEventRecordNode", nodes + 2, graph, nodes, size_t{1}, event);
        cuda.call("cuGraphAddKernelNode_v2", nodes + 3, graph, nodes + 1, size_t{2}, &kernel);
        EXPECT_EQ(cuda.call("cuGraphInstantiateWithFlags", &executable, graph, 0ULL), 0);
        cuda.call("cuGraphDestroy", graph);
        return executable;
    }

    static std::vector<GraphRecord> recorded() {
        std::vector<GraphRecord> foreign;
        for (const auto& record : trace::recorded_graphs()) {
            if (record->is_foreign) foreign.push_back(*record);
        }
        return foreign;
    }

    Mock cuda;
    Rig rig{cuda};
    struct {
        void* function = nullptr;
        unsigned sizes[7] = {1, 1, 1, 1, 1, 1, 0};
        void* rest[4] = {};
    } kernel;
    void *module = nullptr, *stream = nullptr, *event = nullptr;
    int replays = 0;
};

TEST_F(Foreign, GraphsAreRecordedOnlyWhileArmedAndForAsLongAsTheyLive) {
    void* early = instantiate();
    ASSERT_THAT(trace::arm(), IsEmpty());
    EXPECT_THAT(recorded(), IsEmpty());

    void *first = instantiate(), *second = instantiate();
    ASSERT_THAT(recorded(), SizeIs(2));
    const GraphRecord record = recorded().back();
    const auto node = [&](std::uint32_t number) {
        return *std::ranges::find(record.nodes, node_id(record.id, number), &GraphNode::id);
    };
    ASSERT_THAT(record.nodes, SizeIs(4));
    EXPECT_THAT(node(0).predecessors, IsEmpty());
    EXPECT_EQ(node(0).name, "theirs");
    EXPECT_EQ(node(1).kind, GraphNode::Kind::host_function);
    EXPECT_EQ(node(1).function, reinterpret_cast<std::uintptr_t>(&count_replay));
    EXPECT_EQ(node(1).name, "count_replay");
    EXPECT_EQ(node(2).event, reinterpret_cast<std::uintptr_t>(event));
    EXPECT_THAT(node(3).predecessors, UnorderedElementsAre(node(1).id, node(2).id));

    // Muster's own are the tracer's to record.
    const std::vector commands{rig.sum(0, 0, 0)};
    rig.queue->native_graphs()->instantiate(commands, std::vector<std::vector<int>>(1), std::vector{rig.allocate(16)});
    cuda.call("cuGraphExecDestroy", early);
    cuda.call("cuGraphExecDestroy", first);
    EXPECT_THAT(recorded(), ElementsAre(Field(&GraphRecord::id, record.id)));

    trace::disarm();
    EXPECT_THAT(recorded(), IsEmpty());
    cuda.call("cuGraphExecDestroy", instantiate());
    cuda.call("cuGraphExecDestroy", second);
}

TEST_F(Foreign, HooksHearOfInstantiationAndDestruction) {
    std::vector<std::string> heard;
    const auto hooks = trace::add_hooks(
        {[&](const GraphRecord& graph) { heard.push_back(fmt::format("{} nodes", graph.nodes.size())); },
         [&](std::uint32_t) { heard.emplace_back("destroyed"); }});
    trace::arm();
    cuda.call("cuGraphExecDestroy", instantiate());
    trace::remove_hooks(hooks);
    EXPECT_THAT(heard, ElementsAre("4 nodes", "destroyed"));
}

TEST_F(Foreign, AnUnreadableGraphIsInstantiatedAllTheSameAndLeavesNoRecord) {
    trace::arm();
    for (const char* rule :
         {"cuGraphGetNodes:999", "cuGraphNodeGetDependencies_v2:402:3", "cuGraphHostNodeGetParams:1"}) {
        cuda.fail(rule);
        void* executable = instantiate();
        EXPECT_THAT(recorded(), IsEmpty()) << rule;
        cuda.call("cuGraphExecDestroy", executable);
    }
}

TEST_F(Foreign, ReplaysHaveArrowsInEveryLaterWindowEvenIfTheGraphEndsFirst) {
    trace::arm();
    void* executable = instantiate();
    for (const bool is_last : {false, true}) {
        trace::Window window(100);
        for (int replay = 0; replay < 3; ++replay) cuda.call("cuGraphLaunch", executable, stream);
        if (is_last) {
            cuda.call("cuStreamSynchronize", stream);
            cuda.call("cuGraphExecDestroy", executable);
            EXPECT_THAT(recorded(), IsEmpty());
        }
        const Exported exported(window.close());
        EXPECT_EQ(exported.arrows(), std::vector<std::string>(3, "theirs>theirs"));
        EXPECT_EQ(exported.arrows("launch"), std::vector<std::string>(3, "cuGraphLaunch>theirs"));
    }
    EXPECT_EQ(replays, 6);
}

TEST_F(Foreign, HostFunctionsHaveSpansWhereCuptiReportsThem) {
    const Setting setting("MOCK_CUPTI", "newer");
    trace::arm();
    void* executable = instantiate();
    trace::Window window(100);
    cuda.call("cuGraphLaunch", executable, stream);
    EXPECT_THAT(Exported(window.close()).arrows(), IsSupersetOf({"theirs>count_replay", "count_replay>theirs"}));
    cuda.call("cuGraphExecDestroy", executable);
}

}  // namespace
}  // namespace muster::testing
