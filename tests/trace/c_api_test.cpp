#include <array>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "capi/handles.hpp"
#include "muster/c/graphs.h"
#include "muster/c/tracing.h"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

using namespace ::testing;

struct Context {
    muster_event* event = nullptr;
    int calls = 0;
};

/// Gives x + x twice, and x itself.
muster_error* doubling(void* context, const muster_tensor* const* inputs, muster_tensor** outputs) {
    if (muster_error* error = muster_add(inputs[0], inputs[0], &outputs[0])) return error;
    outputs[1] = outputs[0];
    outputs[2] = const_cast<muster_tensor*>(inputs[0]);
    if (muster_error* error = muster_event_record(static_cast<Context*>(context)->event, nullptr)) return error;
    return muster_call_on_host([](void* given) { ++static_cast<Context*>(given)->calls; }, context, "count", nullptr);
}

muster_error* peeking(void* /*context*/, const muster_tensor* const* inputs, muster_tensor** outputs) {
    float value = 0;
    if (muster_error* error = muster_relu(inputs[0], &outputs[0])) return error;
    return muster_tensor_read(outputs[0], &value, sizeof value);
}

void describe(void* text, const muster_graph_record* graph) {
    for (int i = 0; i < graph->node_count; ++i) {
        const muster_graph_node& node = *graph->nodes[i];
        *static_cast<std::string*>(text) +=
            std::to_string(node.kind) + ':' + std::to_string(node.predecessor_count) + ' ';
    }
}

TEST(CGraphs, AreCapturedReplayedRecordedAndTraced) {
    std::string hooked;
    muster_graph_hooks* hooks = nullptr;
    const auto destroyed = [](void* text, uint32_t id) { *static_cast<std::string*>(text) = std::to_string(id); };
    ok(muster_graph_hooks_add(describe, destroyed, &hooked, &hooks));
    Context context;
    ok(muster_event_create(&context.event));
    const Handle example = floats({2});
    const muster_tensor* input = example.get();
    muster_graph* graph = nullptr;
    ok(muster_capture(doubling, &context, &input, 1, 3, &graph));
    std::string recorded;
    ok(muster_recorded_graphs(describe, &recorded));
    EXPECT_THAT(recorded, StartsWith("0:0 4:1 3:1 "));
    EXPECT_EQ(hooked, recorded);

    const TemporaryFolder folder;
    const std::string path = folder.path() / "trace.json";
    muster_profile* profile = nullptr;
    ok(muster_profile_start(path.c_str(), nullptr, &profile));
    const Handle x = floats({2}, {3, 4});
    input = x.get();
    std::array<muster_tensor*, 3> outputs{};
    fails(muster_graph_replay(graph, &input, 1, outputs.data(), 2), "has 3 outputs, not 2");
    ok(muster_graph_replay(graph, &input, 1, outputs.data(), 3));
    muster_profile_summary summary{sizeof summary};
    ok(muster_profile_stop(profile, &summary));
    muster_profile_free(profile);

    std::vector<Floats> results;
    results.reserve(outputs.size());
    for (muster_tensor* output : outputs) results.push_back(values_of({output, muster_tensor_free}));
    EXPECT_EQ(results, (std::vector<Floats>{{6, 8}, {6, 8}, {3, 4}}));
    EXPECT_EQ(context.calls, 2);
    EXPECT_TRUE(summary.events >= 4 && summary.dropped == 0);
    std::ifstream file(path);
    EXPECT_THAT(std::string(std::istreambuf_iterator<char>(file), {}), HasSubstr(R"("function":"count")"));

    int is_reached = 0;
    double seconds = -1;
    ok(muster_event_wait(context.event));
    ok(muster_event_is_reached(context.event, &is_reached));
    ok(muster_event_seconds_since(context.event, context.event, &seconds));
    EXPECT_TRUE(is_reached == 1 && seconds == 0);
    uint32_t id = 0;
    ok(muster_graph_id(graph, &id));
    muster_event_free(context.event);
    muster_graph_free(graph);
    muster_graph_hooks_free(hooks);
    EXPECT_EQ(hooked, std::to_string(id));
}

TEST(CGraphs, PassOnTheFunctionsErrorAndRefuseBadArguments) {
    const Handle example = floats({1});
    const muster_tensor* input = example.get();
    muster_graph* graph = nullptr;
    fails(muster_capture(peeking, nullptr, &input, 1, 1, &graph), "cannot be read on the host",
          MUSTER_ERROR_INVALID_STATE);
    const auto lazy = [](void*, const muster_tensor* const*, muster_tensor**) -> muster_error* { return nullptr; };
    fails(muster_capture(lazy, nullptr, &input, 1, 1, &graph), "an output of the function is null");
    fails(muster_capture(lazy, nullptr, &input, 1, -1, &graph), "-1 outputs");
    fails(muster_capture(nullptr, nullptr, &input, 1, 1, &graph), "the function is null");
    fails(muster_graph_replay(nullptr, &input, 1, nullptr, 0), "the graph is null");
    fails(muster_call_on_host(nullptr, nullptr, nullptr, nullptr), "the function is null");
    fails(muster_event_record(nullptr, nullptr), "the event is null");
    fails(muster_recorded_graphs(nullptr, nullptr), "the visitor is null");
    EXPECT_EQ(graph, nullptr);

    muster_profile* profile = nullptr;
    const muster_profile_options options{1};
    fails(muster_profile_start("trace.json", &options, &profile), "the size in options");
    fails(muster_profile_start("/no/such/trace.json", nullptr, &profile), "/no/such/trace.json", MUSTER_ERROR_IO);
    fails(muster_profile_stop(nullptr, nullptr), "the profile is null");
}

TEST(CRecorder, IsArmedAndDisarmed) {
    std::array<int, 2> is_armed{};
    muster_notes refusals{nullptr, -1};
    ok(muster_arm_recorder(&refusals));
    ok(muster_is_recorder_armed(&is_armed[0]));
    ok(muster_disarm_recorder());
    ok(muster_is_recorder_armed(&is_armed[1]));
    EXPECT_THAT(is_armed, ElementsAre(1, 0));
    EXPECT_GE(refusals.count, 0);
}

}  // namespace
}  // namespace muster::testing
