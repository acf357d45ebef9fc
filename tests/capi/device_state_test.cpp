#include "muster/c/device_state.h"

#include <array>
#include <cmath>
#include <cstring>

#include "capi/handles.hpp"
#include "muster/c/discovery.h"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

/// The struct that a function fills for the CPU, once it has refused every bad way to ask.
template <class Struct>
Struct asked(muster_error* (*function)(const char*, Struct*)) {
    Struct out{};
    fails(function("cpu", &out), "size");
    out.size = sizeof out;
    fails(function("cpu", nullptr), "null");
    fails(function(nullptr, &out), "null");
    fails(function("metal:0", &out), "no driver for 'metal'", MUSTER_ERROR_DEVICE_UNAVAILABLE);
    ok(function("cpu", &out));
    EXPECT_EQ(out.size, sizeof out);
    return out;
}

TEST(DeviceState, DescribesTheCpuAndMarksWhatIsUnknown) {
    const muster_description description = asked(muster_device_describe);
    EXPECT_STREQ(description.family, "cpu");
    EXPECT_EQ(description.uuid, nullptr);
    const muster_capabilities capabilities = asked(muster_device_capabilities);
    EXPECT_EQ(capabilities.dtypes, (1U << (MUSTER_BOOL + 1)) - 1);
    EXPECT_EQ(capabilities.max_rank, MUSTER_MAX_RANK);
    const muster_memory_usage memory = asked(muster_device_memory_usage);
    EXPECT_EQ(memory.used_bytes + memory.free_bytes, capabilities.memory_bytes);

    const uint64_t before = asked(muster_device_metrics).operations;
    floats({4});
    EXPECT_EQ(asked(muster_device_metrics).operations, before + 1);
    EXPECT_TRUE(std::isnan(asked(muster_device_metrics).latency_seconds));

    int number = -1;
    fails(muster_device_compute_capability("cpu", &number, &number), "NVIDIA", MUSTER_ERROR_UNSUPPORTED);
    fails(muster_device_compute_capability("cpu", &number, nullptr), "null");
    EXPECT_EQ(number, -1);
    ok(muster_device_has_context("cpu", &number));
    EXPECT_EQ(number, 0);
}

TEST(DeviceState, AnAllocationsHandleOutlivesAShutdown) {
    muster_allocation* allocation = nullptr;
    fails(muster_device_allocate("cpu", SIZE_MAX, &allocation), "cannot allocate", MUSTER_ERROR_OUT_OF_MEMORY);
    EXPECT_THAT(asked(muster_device_status).last_error, HasSubstr("cannot allocate"));
    ok(muster_device_allocate("cpu", 100, &allocation));
    muster_allocation_info info{sizeof info};
    ok(muster_allocation_describe(allocation, &info));
    EXPECT_STREQ(info.device, "cpu");
    std::memset(info.data, 1, info.bytes);

    int is_available = -1;
    ok(muster_device_shutdown("cpu"));
    ok(muster_device_is_available("cpu", &is_available));
    EXPECT_EQ(is_available, 0);
    ok(muster_device_initialize("cpu"));
    ok(muster_allocation_describe(allocation, &info));
    EXPECT_EQ(info.data, nullptr);
    ok(muster_device_free("cpu", allocation));
    muster_allocation_free(allocation);

    ok(muster_device_reset("cpu"));
    ok(muster_device_synchronize("cpu"));
    const muster_status status = asked(muster_device_status);
    EXPECT_TRUE(status.online && !status.busy);
    EXPECT_STREQ(status.last_error, "");
}

TEST(DeviceState, TheDoctorsReportAgreesWithTheShortAnswers) {
    muster_doctor_report* report = nullptr;
    ok(muster_doctor(&report));
    int count = 0;
    ok(muster_doctor_driver_count(report, &count));
    const char* json = nullptr;
    ok(muster_doctor_json(report, &json));
    muster_driver_info driver{sizeof driver};
    for (int i = 0; i < count; ++i) {
        ok(muster_doctor_driver(report, i, &driver));
        EXPECT_THAT(json, HasSubstr(std::string("\"name\": \"") + driver.name));
        EXPECT_EQ(driver.usable != 0, *driver.reason == '\0');
    }
    EXPECT_STREQ(driver.name, "vulkan");
    fails(muster_doctor_driver(report, count, &driver), "index");
    muster_doctor_free(report);

    std::array<char, 6> text{'x', 'x', 'x', 'x', 'x', 'x'};
    ok(muster_gpu_count(&count));
    ok(muster_cpu_only_reason(text.data(), 5));
    EXPECT_EQ(std::strlen(text.data()), count == 0 ? 4U : 0U);
    EXPECT_EQ(text.back(), 'x');
}

TEST(DeviceState, NullsAndBadNumbersAreRefused) {
    for (const auto function :
         {muster_device_initialize, muster_device_shutdown, muster_device_reset, muster_device_synchronize}) {
        fails(function(nullptr), "null");
    }
    muster_allocation* allocation = nullptr;
    muster_allocation_info info{sizeof info};
    muster_driver_info driver{sizeof driver};
    const char* json = nullptr;
    int number = 0;
    char text = 0;
    fails(muster_device_is_available("cpu", nullptr), "null");
    fails(muster_device_has_context(nullptr, &number), "null");
    fails(muster_device_allocate("cpu", 1, nullptr), "null");
    fails(muster_device_allocate("cpu", 0, &allocation), "0 bytes");
    fails(muster_allocation_describe(nullptr, &info), "null");
    fails(muster_device_free("cpu", nullptr), "null");
    fails(muster_gpu_count(nullptr), "null");
    fails(muster_cpu_only_reason(nullptr, 1), "null");
    fails(muster_cpu_only_reason(&text, 0), "capacity");
    fails(muster_isolate_probes(NAN), "above 0");
    fails(muster_doctor(nullptr), "null");
    fails(muster_doctor_driver_count(nullptr, &number), "null");
    fails(muster_doctor_driver(nullptr, 0, &driver), "null");
    fails(muster_doctor_json(nullptr, &json), "null");
    muster_allocation_free(nullptr);
    muster_doctor_free(nullptr);
}

}  // namespace
}  // namespace muster::testing
