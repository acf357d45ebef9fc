#include "runtime/registry.hpp"

#include <thread>

#include "mocks/driver.hpp"
#include "support/errors.hpp"

namespace muster::runtime {
namespace {

using testing::fails_with;

class Devices : public ::testing::Test {
protected:
    Registry make_registry() {
        std::vector<std::unique_ptr<hal::Driver>> drivers;
        drivers.push_back(std::make_unique<testing::MockDriver>(state));
        return Registry(std::move(drivers));
    }

    testing::MockState state;
    Registry gpus = make_registry();
    Device& first = gpus.find("gpu:0");
    Device& second = gpus.find("gpu:1");
};

TEST_F(Devices, AKeyThatCannotBeUsedSaysWhy) {
    EXPECT_THAT([&] { gpus.find("gpu:2"); },
                fails_with(ErrorCode::device_unavailable, "no such device (available: gpu:0, gpu:1)"));
    EXPECT_THAT([&] { gpus.find("metal:0"); }, fails_with(ErrorCode::device_unavailable, "no driver for 'metal'"));
}

TEST_F(Devices, ListsKeepTheirOrderWithoutRepeats) {
    EXPECT_THAT(gpus.select("gpu:1, gpu:0,gpu:1"), ::testing::ElementsAre(&second, &first));
    EXPECT_THAT(gpus.select("auto"), ::testing::ElementsAre(&first, &second));
    EXPECT_THAT([&] { gpus.select(""); }, testing::is_refused("not a device list"));
}

TEST_F(Devices, MonitoringOpensNothing) {
    EXPECT_THAT([&] { first.memory_stats(); }, fails_with(ErrorCode::device_unavailable, "has not been used"));
    first.reset_peak_stats();
    first.trim();
    EXPECT_EQ(state.opened, 0);
}

TEST_F(Devices, RacingThreadsOpenADeviceOnce) {
    {
        std::vector<std::jthread> threads;
        for (int i = 0; i < 8; ++i)
            threads.emplace_back([&] {
                first.reset_peak_stats();
                first.queue();
            });
    }
    EXPECT_EQ(state.opened, 1);
    EXPECT_EQ(first.memory_stats().reserved, 0U);
}

TEST_F(Devices, RawAllocationsKnowTheirOwner) {
    state.capacity = 100;
    const Allocation allocation = first.allocate(80);
    EXPECT_EQ(allocation.bytes, 80U);
    EXPECT_EQ(allocation.kind, hal::MemoryKind::device);
    EXPECT_THAT([&] { first.allocate(80); }, fails_with(ErrorCode::out_of_memory, "80 bytes"));
    EXPECT_THAT([&] { second.free(allocation); }, testing::is_refused("cannot free on gpu:1 what gpu:0 allocated"));
    first.free(allocation);
    EXPECT_EQ(state.allocated, 0U);
}

TEST_F(Devices, EachThreadHasItsOwnCurrentDevice) {
    std::thread([&] {
        set_current_device(second);
        std::thread([] { EXPECT_EQ(current_device().info().key, "cpu"); }).join();
        EXPECT_EQ(&current_device(), &second);
    }).join();
    EXPECT_EQ(&current_device(), &host_device());
}

}  // namespace
}  // namespace muster::runtime
