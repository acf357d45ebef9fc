#include "schedule/runner.hpp"

#include <cmath>
#include <numeric>
#include <thread>

#include "muster/model.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "runtime/registry.hpp"
#include "schedule/budget.hpp"
#include "schedule/fake_devices.hpp"
#include "support/errors.hpp"
#include "sys/input_file.hpp"
#include "trace/window.hpp"

namespace muster::schedule {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr int64_t width = 48;
constexpr Rates plain{.f32 = 1e9, .f64 = 1e9, .upload = 1e11, .download = 1e11, .launch = 1e-7};

// Small whole numbers, so that every order of summing gives the same result.
float weight_at(int64_t row, int64_t column) { return static_cast<float>((row * 7 + column * 3) % 5 - 2); }
float input_at(int64_t row, int64_t column) { return static_cast<float>(column == 0 ? row : (row + column) % 11 - 5); }

std::vector<float> matrix(int64_t rows, float (*at)(int64_t, int64_t)) {
    std::vector<float> values;
    for (int64_t i = 0; i < rows * width; ++i) values.push_back(at(i / width, i % width));
    return values;
}

float product_at(int64_t row, int64_t column) {
    float sum = 0;
    for (int64_t k = 0; k < width; ++k) sum += input_at(row, k) * weight_at(k, column);
    return sum;
}

/// after(x W)
ir::Function layer(const std::function<op::Value(op::Value)>& after = std::identity()) {
    const std::vector<float> weights = matrix(width, weight_at);
    const auto bytes = std::as_bytes(std::span(weights));
    const auto file = std::make_shared<const InputFile>(std::vector(bytes.begin(), bytes.end()));
    const auto weight = std::make_shared<const op::Weight>(op::Weight{{DType::f32, {width, width}}, file});
    const auto lower = [=](op::Builder& builder, std::span<const op::Value> inputs) {
        return op::Values{after(op::matmul(inputs[0], builder.weight(weight)))};
    };
    return {2, {0}, {1}, {{"layer", {0}, {1}, ir::Op{lower}}}};
}

class Running : public ::testing::Test, protected OwnCache {
protected:
    Running() {
        for (Fake* fake : {&one, &two, &tiny}) fake->mend();
    }

    Runner runner(const std::vector<runtime::Device*>& devices, bool is_named = true, ir::Function source = layer()) {
        return {std::make_shared<const ir::Function>(std::move(source)), devices, is_named, {}, calibrations};
    }

    std::vector<float> run(Runner& model, int64_t rows, std::optional<int64_t> fixed = {},
                           runtime::Device* home = nullptr) {
        const std::vector<float> values = matrix(rows, input_at);
        const Tensors inputs{StridedTensor::from_host(home != nullptr ? *home : host, DType::f32, {rows, width},
                                                      std::as_bytes(std::span(values)))};
        report = {};
        const Rows where{rows, {true}, fixed};
        if (where.is_resized()) {
            EXPECT_EQ(model.obstacle({{DType::f32, {rows, width}}}, where), "");
        }
        const StridedTensor output = model.run(inputs, where, report).at(0);
        EXPECT_EQ(&output.device(), &host);
        int64_t delivered = 0;
        for (const auto& share : report.devices) delivered += share.items;
        EXPECT_EQ(delivered, rows);
        const auto* first = reinterpret_cast<const float*>(output.host_data());
        return {first, first + output.shape().numel()};
    }

    void expect_right(Runner& model, int64_t rows, std::optional<int64_t> fixed = {}, runtime::Device* home = nullptr) {
        EXPECT_TRUE(run(model, rows, fixed, home) == matrix(rows, product_at)) << rows << " rows";
    }

    std::vector<std::string> used() const {
        std::vector<std::string> keys;
        for (const auto& share : report.devices) keys.push_back(share.key);
        return keys;
    }

    static inline Fake& one = *new Fake(Fake::info(0));
    static inline Fake& two = *new Fake(Fake::info(1));
    static inline Fake& tiny = *new Fake(Fake::info(2, 64 << 10));
    static inline thread_local RunReport report;
    runtime::Device& host = runtime::host_device();
    std::map<std::string, Rates> rates{{"cpu", plain}, {"gpu:0", plain}, {"gpu:1", plain}, {"gpu:2", plain}};
    int measurements = 0;
    Calibrations calibrations{"test", [this](runtime::Device& device) {
                                  ++measurements;
                                  return rates.at(device.info().key);
                              }};
};

TEST_F(Running, OneDeviceIsNeverMeasuredAndTheHostAloneIsNotAnalysed) {
    int lowerings = 0;
    Runner on_host = runner({&host}, false, layer([&](op::Value x) { return ++lowerings, x; }));
    expect_right(on_host, 300);
    EXPECT_EQ(lowerings, 1);
    Runner on_card = runner({&one.device});
    expect_right(on_card, 300);
    EXPECT_EQ(measurements, 0);
    EXPECT_EQ(one.queues_used, 0b111) << "compute, upload and download each have a queue";
}

TEST_F(Running, NamedDevicesShareALargeBatchAndHoldTheWeightsOnce) {
    Runner model = runner({&host, &one.device, &two.device});
    for (const int64_t rows : {1, 2, 7, 257}) expect_right(model, rows);
    EXPECT_THAT(used(), ElementsAre("cpu", "gpu:0", "gpu:1"));
    EXPECT_THAT(report.notes, IsEmpty());
    EXPECT_GT(report.devices[1].seconds, 0);
    EXPECT_LT(one.device.memory_stats().active, 2U * width * width * 4);
    EXPECT_EQ(measurements, 0) << "so little work does not repay it";
}

TEST_F(Running, InputsMayBeOnAnyDeviceAndDoNotMoveToTheirOwn) {
    Runner model = runner({&host, &one.device, &two.device});
    expect_right(model, 100, {}, &one.device);
    EXPECT_EQ(one.uploaded_bytes, 100U * width * 4) << "only to put them there";
}

TEST_F(Running, ConcurrentRunsGetTheirOwnRows) {
    Runner model = runner({&host, &one.device, &two.device});
    std::vector<std::jthread> threads;
    for (int64_t rows = 40; rows < 44; ++rows) {
        threads.emplace_back([&, rows] {
            for (int round = 0; round < 5; ++round) expect_right(model, rows);
        });
    }
}

TEST_F(Running, AutoLeavesSmallRunsOnTheHostWithoutMeasuring) {
    rates["gpu:0"].f32 = 1e14;
    Runner model = runner({&host, &one.device}, false);
    expect_right(model, 50);
    EXPECT_THAT(used(), ElementsAre("cpu"));
    EXPECT_THAT(report.remarks, ElementsAre(HasSubstr("gpu:0 went unused")));
    EXPECT_EQ(measurements + one.calls, 0);

    model.warm({{DType::f32, {50, width}}}, Rows{50, {true}});
    EXPECT_GT(one.device.memory_stats().active, 0U);
    expect_right(model, 51);
    EXPECT_THAT(used(), ElementsAre("gpu:0"));
}

TEST_F(Running, AutoKeepsWorkFromACardBehindASlowLink) {
    rates["gpu:0"] = {.f32 = 1e14, .upload = 1e3, .download = 1e3, .launch = 1e-6};
    for (runtime::Device* device : {&host, &one.device}) calibrations.of(*device);
    Runner model = runner({&host, &one.device}, false);
    expect_right(model, 500);
    EXPECT_EQ(one.calls, 0);
}

TEST_F(Running, RowsThatMeetRunWholeAndTheReportSaysWhy) {
    Runner model = runner({&one.device, &two.device}, true, layer([](op::Value x) { return op::softmax(x, 0); }));
    const std::vector<float> output = run(model, 64);
    EXPECT_NEAR(std::accumulate(output.begin(), output.end(), 0.0), width, 1e-3);
    EXPECT_EQ(used().size(), 1U);
    EXPECT_THAT(report.notes, ElementsAre(::testing::AllOf(HasSubstr("ran whole"), HasSubstr("layer"))));
}

TEST_F(Running, AModelThatCannotTakeOneRowIsStillSplit) {
    const auto refusing_one_row = [](op::Value x) { return x.size(0) == 1 ? op::squeeze(x, 0) : x; };
    Runner model = runner({&one.device, &two.device}, true, layer(refusing_one_row));
    expect_right(model, 33);
    EXPECT_EQ(used().size(), 2U);
}

TEST_F(Running, AFixedBatchSizeTakesAnyNumberOfRows) {
    const auto of_four = [](op::Value x) { return op::reshape(op::reshape(x, {4, 2, width / 2}), {4, width}); };
    for (const auto& devices : {std::vector{&host}, {&one.device}, {&host, &one.device, &two.device}}) {
        Runner model = runner(devices, true, layer(of_four));
        for (const int64_t rows : {1, 4, 5, 8, 63}) expect_right(model, rows, 4);
        EXPECT_EQ(used().size(), devices.size());
    }
}

TEST_F(Running, ChunksFitASmallBudgetWithoutRunningOut) {
    Runner model = runner({&tiny.device});
    expect_right(model, 1000);
    EXPECT_THAT(report.notes, IsEmpty());
    EXPECT_LE(tiny.device.memory_stats().peak_active, budget_bytes(tiny.device));
}

TEST_F(Running, AMemoryLimitLowersTheBudget) {
    one.device.allocator().set_limit(50'000);
    EXPECT_EQ(budget_bytes(one.device), 50'000U);
    Runner model = runner({&one.device});
    expect_right(model, 1000);
    EXPECT_THAT(report.notes, IsEmpty());
    one.device.allocator().set_limit(std::nullopt);
}

TEST_F(Running, ADeviceThatRanOutGetsSmallerChunksFromThenOn) {
    one.largest_block = 200 * width * 4;
    Runner model = runner({&one.device});
    expect_right(model, 1000);
    EXPECT_THAT(report.notes, ElementsAre("gpu:0 ran out of memory, and was trimmed and given smaller chunks"));
    expect_right(model, 1000);
    EXPECT_THAT(report.notes, IsEmpty());
}

TEST_F(Running, ADeviceFailingAtAnyCallLosesNoRow) {
    rates["gpu:0"].f32 = 1e12;
    for (Fake* fake : {&one, &two}) calibrations.of(fake->device);
    for (const ErrorCode failure :
         {ErrorCode::device_lost, ErrorCode::device_error, ErrorCode::out_of_memory, ErrorCode::unsupported}) {
        for (const int64_t rows : {1, 40}) {  // whole, and in chunks
            int call = 0;
            for (bool was_reached = true; was_reached; ++call) {
                SCOPED_TRACE(::testing::Message() << "code " << static_cast<int>(failure) << " at call " << call);
                one.mend();
                Runner model = runner({&one.device, &two.device});
                one.failure = failure;
                one.fails_at = call;
                expect_right(model, rows);
                was_reached = one.calls > call;
                expect_right(model, rows);
            }
            EXPECT_GT(call, 8);
        }
    }
}

TEST_F(Running, TheReportTellsOfALostDeviceAndWithoutAnotherTheRunFails) {
    Runner both = runner({&one.device, &two.device});
    one.failure = two.failure = ErrorCode::device_lost;
    expect_right(both, 40);
    one.fails_at = one.calls.load();
    expect_right(both, 40);
    EXPECT_THAT(report.notes, ElementsAre(::testing::AllOf(HasSubstr("gpu:0 was retired"), HasSubstr("planted"))));
    expect_right(both, 40);
    EXPECT_THAT(report.notes, ElementsAre(HasSubstr("gpu:0 went unused: it has been lost")));

    one.mend();
    one.fails_at = 0;
    two.fails_at = two.calls.load();
    EXPECT_THAT([&] { run(both, 40); }, testing::fails_with(ErrorCode::device_lost, "no device could finish"));
}

TEST_F(Running, ADeviceThatFailsCalibrationIsSkippedWithTheReason) {
    rates["gpu:0"].upload = NAN;
    Runner model = runner({&one.device, &two.device});
    for (int round = 0; round < 4; ++round) model.warm({{DType::f32, {40, width}}}, Rows{40, {true}});
    expect_right(model, 40);
    EXPECT_THAT(used(), ElementsAre("gpu:1"));
    EXPECT_THAT(report.notes, ElementsAre(HasSubstr("gpu:0 could not be calibrated")));
    EXPECT_EQ(measurements, 3) << "twice for the one that fails";
}

TEST_F(Running, EachChunkIsASpan) {
    Runner model = runner({&one.device, &two.device});
    trace::Window window(10'000);
    expect_right(model, 40);
    const auto spans = window.close().host_spans;
    EXPECT_GE(std::ranges::count(spans, "chunk", &trace::HostSpan::name), 4);
}

TEST(Workload, CountsWorkWeightsAndMemoryWithoutPreparingAnything) {
    const auto before = runtime::host_device().memory_stats().active;
    const Workload workload = estimate(layer(op::relu), std::array{op::Type{DType::f32, {1LL << 40, width}}});
    const double values = 0x1p40 * width;
    EXPECT_EQ(workload.flops, 2 * values * width);
    EXPECT_EQ(workload.weight_bytes, width * width * 4);
    EXPECT_EQ(workload.working_bytes, 2 * values * 4);
    EXPECT_EQ(workload.output_bytes, values * 4);
    EXPECT_EQ(runtime::host_device().memory_stats().active, before);
}

class Calibrating : public Running {
protected:
    /// How many measurements a new process would need.
    static int measurements_for(runtime::Device& device, const std::string& version = "test") {
        int count = 0;
        const Calibrations::Measure measure = [&](runtime::Device&) { return ++count, plain; };
        Calibrations fresh(version, measure);
        EXPECT_EQ(fresh.of(device), plain);
        EXPECT_EQ(fresh.of(device), plain);
        return count;
    }
};

TEST_F(Calibrating, MeasuresOnAQueueOfItsOwnAndLeavesNoMemory) {
    Fake fake(Fake::info(7));
    EXPECT_TRUE(measure_rates(fake.device).is_plausible());
    EXPECT_EQ(fake.queues_used, 1 << static_cast<int>(runtime::QueueRole::measure));
    EXPECT_GT(fake.uploaded_bytes, 4U * (32 << 20));
    EXPECT_EQ(fake.device.memory_stats().reserved, 0U);
    Fake small(Fake::info(8, 1 << 20));
    EXPECT_TRUE(measure_rates(small.device).is_plausible());
}

TEST_F(Calibrating, IsSavedByDeviceDriverAndVersion) {
    EXPECT_EQ(measurements_for(one.device), 1);
    EXPECT_EQ(measurements_for(one.device), 0);
    EXPECT_EQ(measurements_for(two.device), 1);
    EXPECT_EQ(measurements_for(one.device, "later"), 1);
    hal::DeviceInfo updated = Fake::info(0);
    updated.driver_version = "2";
    Fake newer(updated);
    EXPECT_EQ(measurements_for(newer.device), 1);
    calibrations.measure_again(one.device);
    EXPECT_EQ(measurements, 1);
}

TEST_F(Calibrating, SurvivesConcurrentWritersTruncationAndHavingNoFolder) {
    {
        std::vector<std::jthread> writers;
        for (int i = 0; i < 4; ++i) writers.emplace_back([] { measurements_for(one.device); });
    }
    EXPECT_EQ(measurements_for(one.device), 0);
    const auto entry = std::filesystem::directory_iterator(folder.path() / "calibration")->path();
    std::filesystem::resize_file(entry, std::filesystem::file_size(entry) - 3);
    EXPECT_EQ(measurements_for(one.device), 1);

    ::setenv("MUSTER_CACHE_DIR", (entry / "not a folder").c_str(), 1);
    EXPECT_EQ(measurements_for(one.device), 1);
    EXPECT_EQ(measurements_for(one.device), 1);
}

TEST_F(Calibrating, RunsDoNotChangeWhatIsSaved) {
    for (Fake* fake : {&one, &two}) calibrations.of(fake->device);
    Runner model = runner({&one.device, &two.device});
    expect_right(model, 100);
    EXPECT_EQ(measurements_for(one.device), 0);
}

TEST_F(Calibrating, RanksByRateThenMemoryThenOrdinalAndSkipsFailures) {
    const auto ranking = [&](DType dtype) {
        std::vector<Rated> rated =
            rate_devices(calibrations, std::array{&tiny.device, &two.device, &one.device, &host});
        rank(rated, dtype);
        std::vector<std::string> keys;
        for (const Rated& each : rated) keys.push_back(each.device->info().key);
        return keys;
    };
    rates["cpu"].launch = 0;
    rates["gpu:2"].f64 = 2e9;
    rates["gpu:0"].f64 = 0;
    EXPECT_THAT(ranking(DType::f32), ElementsAre("gpu:0", "gpu:1", "gpu:2"));
    EXPECT_THAT(ranking(DType::f64), ElementsAre("gpu:2", "gpu:1"));
    EXPECT_THAT([&] { rate_devices(calibrations, std::array{&host}); },
                testing::fails_with(ErrorCode::device_error, "cpu could not be calibrated"));
}

}  // namespace
}  // namespace muster::schedule
