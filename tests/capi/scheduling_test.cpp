#include <array>
#include <cstddef>

#include "capi/handles.hpp"
#include "muster/c/planning.h"

namespace muster::testing {
namespace {

constexpr auto digits = "examples/digits/digits.onnx";

TEST(CPlanning, ListsChunksByDeviceAndTellsNoPlanFromAnEmptyOne) {
    const std::array<double, 2> rates{1, 2};
    const std::array<uint64_t, 2> budgets{1000, 40};
    muster_plan* plan = nullptr;
    ok(muster_plan_batch(12, rates.data(), budgets.data(), 2, 0, 10, &plan));
    int64_t count = 0;
    ok(muster_plan_chunk_count(plan, &count));
    Sizes listed;
    int device = 0;
    int64_t begin = 0;
    int64_t end = 0;
    for (int64_t index = 0; index < count; ++index) {
        ok(muster_plan_chunk(plan, index, &device, &begin, &end));
        listed.insert(listed.end(), {device, begin, end});
    }
    EXPECT_EQ(listed, (Sizes{1, 0, 4, 1, 4, 8, 0, 8, 12}));
    fails(muster_plan_chunk(plan, count, &device, &begin, &end), "index");
    fails(muster_plan_chunk(plan, 0, &device, &begin, nullptr), "end is null");
    muster_plan_free(plan);

    ok(muster_plan_batch(0, nullptr, nullptr, 0, 0, 1, &plan));
    ok(muster_plan_chunk_count(plan, &count));
    EXPECT_EQ(count, 0);
    muster_plan_free(plan);
    ok(muster_plan_batch(12, rates.data(), budgets.data(), 2, 1000, 10, &plan));
    EXPECT_EQ(plan, nullptr);
    fails(muster_plan_batch(12, nullptr, budgets.data(), 2, 0, 10, &plan), "rates is null");
}

TEST(CPlanning, AnswersForTheHost) {
    const char* key = nullptr;
    ok(muster_best_device(1e300, 0, MUSTER_F32, "cpu", nullptr, &key));
    EXPECT_STREQ(key, "cpu");
    fails(muster_best_device(-1, 0, MUSTER_F32, "cpu", nullptr, &key), "flops");
    int count = 0;
    ok(muster_rank_devices(MUSTER_F64, "cpu", nullptr, 0, &count));
    EXPECT_EQ(count, 1);
    int64_t budget = 0;
    ok(muster_device_budget_bytes("cpu", &budget));
    EXPECT_GT(budget, 0);
    muster_calibration calibration{};
    fails(muster_calibrate("cpu", 0, &calibration), "size");
}

TEST(CModels, CheckTheirOptionsAndReportTheirRuns) {
    muster_model_options options{sizeof options, "cpu"};
    options.pool = "median";
    muster_model* model = nullptr;
    fails(muster_model_load(digits, &options, &model), "median");
    options.pool = nullptr;
    options.size = offsetof(muster_model_options, pool);
    fails(muster_model_load(digits, &options, &model), "the size in options");
    options.size = sizeof options;
    options.cache = digits;
    fails(muster_model_load(digits, &options, &model), "as the cache folder", MUSTER_ERROR_IO);
    options.size = offsetof(muster_model_options, cache);  // as released, without that field
    ok(muster_model_load(digits, &options, &model));

    muster_report* report = nullptr;
    fails(muster_model_report(model, &report), "not run", MUSTER_ERROR_INVALID_STATE);
    const std::vector<double> pixels(size_t{3} * 64);
    const Handle input = made(muster_tensor_from_host, pixels.data(), MUSTER_F64, Sizes{3, 1, 8, 8}.data(), 4);
    const muster_tensor* inputs = input.get();
    muster_tensor* output = nullptr;
    ok(muster_model_run(model, &inputs, 1, &output, 1));
    muster_tensor_free(output);
    ok(muster_model_report(model, &report));
    muster_model_free(model);

    int devices = 0;
    int notes = 0;
    double seconds = 0;
    muster_device_share share{sizeof share};
    const char* note = nullptr;
    ok(muster_report_device_count(report, &devices));
    ok(muster_report_note_count(report, &notes));
    ok(muster_report_seconds(report, &seconds));
    ok(muster_report_device(report, 0, &share));
    ok(muster_report_note(report, 0, &note));
    EXPECT_EQ((Sizes{devices, notes, share.items}), (Sizes{1, 1, 3}));
    EXPECT_STREQ(share.key, "cpu");
    EXPECT_GE(seconds, share.seconds);
    EXPECT_THAT(note, ::testing::HasSubstr("float64"));
    fails(muster_report_note(report, 1, &note), "index");
    muster_report_free(report);
}

}  // namespace
}  // namespace muster::testing
