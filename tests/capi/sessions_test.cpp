// Runs by name, sessions, stopping, and what the command does with files and traces.

#include "capi/handles.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<muster_model> rectifier() {
    const std::string bytes = relu_model();
    muster_model* model = nullptr;
    ok(muster_model_from_bytes(bytes.data(), bytes.size(), nullptr, &model));
    return {model, muster_model_free};
}

/// The only tensor of the only output.
Floats only_result(muster_results* results) {
    const Owned<muster_results> owned(results, muster_results_free);
    int count = 0;
    ok(muster_results_count(results, &count));
    EXPECT_EQ(count, 1);
    muster_value value{};
    ok(muster_results_value(results, 0, &value));
    EXPECT_EQ(value.count, 1);
    fails(muster_results_value(results, 1, &value), "index");
    return values_of(Handle(const_cast<muster_tensor*>(value.tensors[0]), [](muster_tensor*) {}));
}

TEST(CSessions, RunsByNameIntoABoundTensor) {
    const auto model = rectifier();
    const Handle x = floats({1, 2}, {-1, 2});
    const Handle y = floats({1, 2}, {7, 7});
    const muster_tensor* const tensors[] = {x.get(), y.get()};
    const muster_value input{"x", tensors, 1};
    const muster_value out{"y", tensors + 1, 1};
    const muster_run_options options{sizeof options, &out, 1};
    muster_results* results = nullptr;
    ok(muster_model_run_values(model.get(), &input, 1, &options, &results));
    EXPECT_THAT(only_result(results), ElementsAre(0, 2));
    EXPECT_THAT(values_of(y), ElementsAre(0, 2));

    const muster_value both{"x", tensors, 2};
    const muster_value sequence{"x", tensors, 2, 1};
    fails(muster_model_run_values(model.get(), &both, 1, nullptr, &results), "'x' has 2 tensors, but is no sequence");
    fails(muster_model_run_values(model.get(), &sequence, 1, nullptr, &results), "but is a sequence");
    fails(muster_model_run_values(model.get(), nullptr, 0, nullptr, &results), "input 'x' is missing");
    fails(muster_model_run_values(nullptr, &input, 1, nullptr, &results), "model is null");
    int flags = -1;
    ok(muster_model_value_flags(model.get(), "x", &flags));
    EXPECT_EQ(flags, 0);
}

TEST(CSessions, KeepsItsStateThroughAStoppedRunAndOutlivesItsModel) {
    const muster_state_pair pair{"y", "x"};
    muster_session* opened = nullptr;
    ok(muster_session_create(rectifier().get(), "cpu", &pair, 1, &opened));
    const Owned<muster_session> session(opened, muster_session_free);
    const Handle first = floats({1, 2}, {-1, 2});
    const Handle seen = floats({1, 2}, {7, 7});
    const muster_tensor* const tensors[] = {first.get(), seen.get()};
    const muster_value input{"x", tensors, 1};
    muster_results* results = nullptr;
    ok(muster_session_run(opened, &input, 1, nullptr, &results));
    int count = -1;
    ok(muster_results_count(results, &count));
    EXPECT_EQ(count, 0);
    muster_results_free(results);

    muster_cancel_token* token = nullptr;
    ok(muster_cancel_token_create(&token));
    EXPECT_EQ(muster_is_cancelled(token), 0);
    muster_cancel(token);
    const muster_stop_options stop{sizeof stop, 0, token};
    const muster_run_options stopped{.size = sizeof stopped, .stop = &stop};
    const muster_value other{"x", tensors + 1, 1};
    fails(muster_session_run(opened, &other, 1, &stopped, &results), "cancelled", MUSTER_ERROR_CANCELLED);
    muster_cancel_token_free(token);

    const muster_value out{"y", tensors + 1, 1};
    const muster_run_options bound{sizeof bound, &out, 1};
    ok(muster_session_run(opened, nullptr, 0, &bound, &results));
    EXPECT_THAT(only_result(results), ElementsAre(0, 2));
    ok(muster_session_reset(opened));
    ok(muster_session_run(opened, nullptr, 0, &bound, &results));
    EXPECT_THAT(only_result(results), ElementsAre(0, 0));
}

TEST(CSessions, AReplayHasATimeout) {
    const Handle x = floats({2});
    const muster_tensor* const inputs[] = {x.get()};
    const auto rectify = [](void*, const muster_tensor* const* given, muster_tensor** outputs) {
        return muster_relu(given[0], outputs);
    };
    muster_graph* graph = nullptr;
    ok(muster_capture(rectify, nullptr, inputs, 1, 1, &graph));
    muster_tensor* output = nullptr;
    muster_stop_options stop{sizeof stop, 1e-12};
    fails(muster_graph_replay_until(graph, inputs, 1, &output, 1, &stop), "timeout", MUSTER_ERROR_CANCELLED);
    stop.timeout = -1;
    fails(muster_graph_replay_until(graph, inputs, 1, &output, 1, &stop), "timeout must be");
    stop.timeout = 0;
    ok(muster_graph_replay_until(graph, inputs, 1, &output, 1, &stop));
    EXPECT_THAT(values_of({output, muster_tensor_free}), ElementsAre(0, 1));
    muster_graph_free(graph);
}

TEST(CJobs, ClassifiesAFolderAndRanksTheScores) {
    muster_model* loaded = nullptr;
    ok(muster_model_load("examples/digits/digits.onnx", nullptr, &loaded));
    const Owned<muster_model> model(loaded, muster_model_free);
    const char* const files[] = {"examples/digits/pictures"};
    const muster_file_options options{.size = sizeof options, .files = files, .file_count = 1, .preprocess = "unit"};
    muster_results* made_results = nullptr;
    ok(muster_run_files(loaded, &options, &made_results));
    const Owned<muster_results> results(made_results, muster_results_free);
    const char* image = nullptr;
    ok(muster_results_text(results.get(), MUSTER_FILES_IMAGES, 7, &image));
    EXPECT_STREQ(image, "examples/digits/pictures/7.png");

    muster_value logits{};
    muster_score_kind kind = -1;
    ok(muster_results_value(results.get(), 0, &logits));
    ok(muster_model_score_kind(loaded, logits.name, &kind));
    muster_tensor* indices = nullptr;
    muster_tensor* probabilities = nullptr;
    ok(muster_rank(logits.tensors[0], 1, kind, &indices, &probabilities));
    Sizes best(10);
    ok(muster_tensor_read(indices, best.data(), best.size() * sizeof(int64_t)));
    EXPECT_THAT(best, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9));
    muster_tensor_free(indices);
    EXPECT_THAT(shape_of({probabilities, muster_tensor_free}), ElementsAre(10, 1));
    fails(muster_run_files(loaded, nullptr, &made_results), "options is null");
}

TEST(CJobs, ReadsATrace) {
    const TemporaryFolder folder;
    const auto path = folder.write(
        "trace.json", R"([{"ph": "X", "name": "a", "ts": 0, "dur": 2}, {"ph": "X", "name": "b", "ts": 3, "dur": 5}])");
    muster_trace* read = nullptr;
    ok(muster_trace_read(path.c_str(), &read));
    const Owned<muster_trace> trace(read, muster_trace_free);
    muster_trace_row row{sizeof row};
    ok(muster_trace_row_at(read, MUSTER_TRACE_OPS, 0, &row));
    EXPECT_STREQ(row.name, "b");
    ok(muster_trace_row_at(read, MUSTER_TRACE_DEVICES, 0, &row));
    EXPECT_EQ(std::pair(row.microseconds, row.idle_microseconds), std::pair(7.0, 1.0));
    int count = 0;
    ok(muster_trace_row_count(read, MUSTER_TRACE_NODES, &count));
    EXPECT_EQ(count, 2);
    fails(muster_trace_row_count(read, 4, &count), "table");
    const char* svg = nullptr;
    ok(muster_trace_svg(read, &svg));
    EXPECT_THAT(svg, ::testing::StartsWith("<svg"));
}

}  // namespace
}  // namespace muster::testing
