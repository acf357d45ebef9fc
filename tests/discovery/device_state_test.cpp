#include <array>
#include <latch>
#include <thread>

#include "discovery/machine.hpp"
#include "drivers/cpu/host_kernel.hpp"
#include "hal/sensors.hpp"
#include "runtime/health.hpp"

namespace muster::runtime {
namespace {

using testing::fails_with;

constexpr std::uint64_t mib = 1 << 20;

class DeviceState : public testing::Machine {
protected:
    Device& gpu(hal::DeviceInfo info = {}) {
        cuda.add(std::move(info));
        cuda.add();
        return registry().find("cuda:0");
    }

    static std::function<void()> throwing(ErrorCode code, const char* message) {
        return [=] { throw Error(code, message); };
    }

    static void run_on_host(Device& cpu, const std::function<void()>& body) {
        const hal::Command command{"test", std::make_shared<cpu::HostKernel>([&](cpu::Arguments) { body(); })};
        cpu.queue().submit({&command, 1}, {});
    }
};

TEST_F(DeviceState, LookingOpensNothingAndInitializingOpensOnce) {
    Device& device = gpu();
    device.synchronize();
    device.reset();
    EXPECT_FALSE(device.is_busy());
    EXPECT_FALSE(device.has_context());
    EXPECT_FALSE(device.free_memory());
    EXPECT_EQ(cuda.state.opened, 0);
    device.initialize();
    device.initialize();
    EXPECT_TRUE(device.has_context());
    EXPECT_EQ(cuda.state.opened, 1);
}

TEST_F(DeviceState, AShutdownFreesAllButLiveBlocksAndRefusesWorkUntilUndone) {
    Device& device = gpu();
    const Allocation raw = device.allocate(1000);
    device.allocator().allocate(4096, device.queue());
    Block live = device.allocator().allocate(64, device.queue(), Lifetime::lasting);
    device.shutdown();
    device.shutdown();
    EXPECT_EQ(cuda.state.allocated, 64U);
    EXPECT_FALSE(device.is_usable());
    EXPECT_THAT([&] { device.queue().submit({}, {}); },
                fails_with(ErrorCode::invalid_state, "cuda:0 has been shut down"));
    EXPECT_THAT([&] { device.allocate(1); }, fails_with(ErrorCode::invalid_state, "shut down"));
    live = {};
    EXPECT_EQ(cuda.state.allocated, 0U);

    device.initialize();
    const Allocation fresh = device.allocate(1000);
    device.free(raw);
    EXPECT_FALSE(device.holds(raw));
    EXPECT_TRUE(device.holds(fresh));
    EXPECT_EQ(cuda.state.allocated, 1000U);
}

TEST_F(DeviceState, AnOrdinaryFailureIsRememberedUntilAReset) {
    Device& device = gpu();
    device.allocate(10);
    cuda.on_submit = throwing(ErrorCode::device_error, "bad launch");
    EXPECT_THROW(device.queue().submit({}, {}), Error);
    EXPECT_TRUE(device.is_usable());
    EXPECT_FALSE(device.is_busy());
    EXPECT_EQ(device.health().last_error(), "bad launch");
    device.reset();
    EXPECT_EQ(device.health().last_error(), std::nullopt);
    EXPECT_EQ(cuda.state.allocated, 0U);
}

TEST_F(DeviceState, ALostDeviceRefusesWorkOnEveryQueueAndSparesItsNeighbour) {
    Device& device = gpu();
    device.allocate(10);
    cuda.on_submit = throwing(ErrorCode::device_lost, "illegal address");
    EXPECT_THROW(device.queue().submit({}, {}), Error);
    cuda.on_submit = [] {};
    const auto is_lost = fails_with(ErrorCode::device_lost, "illegal address");
    EXPECT_THAT([&] { device.queue(QueueRole::upload).upload({}, {}); }, is_lost);
    EXPECT_THAT([&] { device.synchronize(); }, is_lost);
    EXPECT_THAT([&] { device.initialize(); }, is_lost);
    EXPECT_FALSE(device.is_busy());
    EXPECT_NO_THROW(registry().find("cuda:1").queue().submit({}, {}));

    cuda.on_record = throwing(ErrorCode::device_lost, "illegal address");
    EXPECT_THAT([&] { device.reset(); }, is_lost);
    EXPECT_FALSE(device.is_usable());
    EXPECT_EQ(cuda.state.allocated, 0U);
    EXPECT_NO_THROW(device.shutdown());

    cuda.on_record = [] {};
    device.reset();
    EXPECT_NO_THROW(device.queue().submit({}, {}));
}

TEST_F(DeviceState, AGpuIsBusyUntilTheWorkOfEveryQueueHasEnded) {
    Device& device = gpu();
    device.queue(QueueRole::upload).upload({}, {});
    EXPECT_TRUE(device.is_busy());
    device.synchronize();
    EXPECT_FALSE(device.is_busy());
    device.queue().submit({}, {});
    EXPECT_TRUE(device.is_busy());
    device.queue().record()->wait();
    EXPECT_FALSE(device.is_busy());
}

TEST_F(DeviceState, TheHostIsBusyUntilItsLastConcurrentOperationEnds) {
    Device& cpu = registry().find("cpu");
    std::latch entered(1), released(1);
    std::jthread slow([&] {
        run_on_host(cpu, [&] {
            entered.count_down();
            released.wait();
        });
    });
    entered.wait();
    EXPECT_THROW(run_on_host(cpu, throwing(ErrorCode::invalid_argument, "bad index")), Error);
    EXPECT_THROW(run_on_host(cpu, [] { throw std::bad_alloc(); }), std::bad_alloc);
    EXPECT_TRUE(cpu.is_busy());
    released.count_down();
    slow.join();
    EXPECT_FALSE(cpu.is_busy());
}

TEST_F(DeviceState, ActivityCoversTheTimeSinceItWasLastAskedFor) {
    Device& device = gpu();
    std::array<std::byte, 100> bytes{};
    device.queue().upload(bytes, {});
    device.queue().download({}, bytes);
    cuda.on_submit = throwing(ErrorCode::device_error, "bad launch");
    EXPECT_THROW(device.queue().submit({}, {}), Error);
    Activity recent = device.health().recent_activity();
    EXPECT_THAT((std::array{recent.operations, recent.failures, recent.transferred_bytes}),
                ::testing::ElementsAre(3, 1, 200));

    recent = device.health().recent_activity();
    EXPECT_EQ(recent.operations, 0U);
    EXPECT_FALSE(recent.mean_latency);

    cuda.on_submit = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
    device.queue().submit({}, {});
    EXPECT_GE(device.health().recent_activity().mean_latency.value().count(), 2e-3);
}

TEST_F(DeviceState, FreeMemoryComesFromTheSensorsUntilThereIsAContext) {
    tree.write("sys/bus/pci/devices/0000:05:00.0/mem_info_vram_total", "1000\n");
    tree.write("sys/bus/pci/devices/0000:05:00.0/mem_info_vram_used", "300\n");
    cuda.free_memory = [] { return hal::FreeMemory{650, 1000}; };
    Device& device = gpu({.pci_address = "0000:05:00.0", .integrated = false});
    EXPECT_FALSE(device.shares_host_memory());
    EXPECT_EQ(device.free_memory().value().free_bytes, 700U);
    device.initialize();
    EXPECT_EQ(device.free_memory().value().free_bytes, 650U);
    cuda.free_memory = []() -> hal::FreeMemory { throw Error(ErrorCode::device_error, "no answer"); };
    EXPECT_THAT([&] { device.free_memory(); }, fails_with(ErrorCode::device_error, "no answer"));
}

TEST_F(DeviceState, AnIntegratedDeviceHasNoMoreRoomThanTheHost) {
    set_host_memory(1000, 100);
    cuda.free_memory = [] { return hal::FreeMemory{700 * mib, 800 * mib}; };
    Device& device = gpu({.integrated = true});
    EXPECT_EQ(device.free_memory().value().free_bytes, 100 * mib);
    EXPECT_THAT([&] { device.allocate(101 * mib); }, fails_with(ErrorCode::out_of_memory, "cannot allocate"));
    EXPECT_EQ(device.free_memory().value().free_bytes, 100 * mib);
    EXPECT_NO_THROW(device.allocate(99 * mib));

    Device& silent = registry().find("cuda:1");
    EXPECT_TRUE(silent.shares_host_memory());
    EXPECT_NO_THROW(silent.allocate(101 * mib));
}

}  // namespace
}  // namespace muster::runtime
