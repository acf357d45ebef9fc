#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <latch>
#include <thread>

#include "discovery/machine.hpp"
#include "runtime/identity.hpp"
#include "sys/gpu_cards.hpp"

namespace muster::runtime {
namespace {

using hal::Problem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::fails_with;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr auto unavailable = ErrorCode::device_unavailable;

class Discovery : public testing::Machine {
protected:
    /// Runs checks in a forked child, which must end by itself.
    static void in_child(const std::function<void()>& checks) {
        const pid_t child = ::fork();
        if (child == 0) {
            ::alarm(60);
            checks();
            std::fflush(stdout);
            ::_exit(HasFailure() ? 1 : 0);
        }
        int status = -1;
        ::waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }

    hal::DeviceInfo nvidia(const char* address) { return {.pci_address = address, .pci_vendor = nvidia_pci_vendor}; }
};

TEST_F(Discovery, ADriverIsProbedOnlyWhenOneOfItsDevicesIsNeeded) {
    cuda.add();
    registry().find("cpu").initialize();
    EXPECT_THAT(keys("cpu"), ElementsAre("cpu"));
    EXPECT_THAT(registry().open_devices(), ElementsAre(&registry().find("cpu")));
    EXPECT_EQ(cuda.enumerations, 0);
    registry().find("cuda:0");
    EXPECT_EQ(cuda.enumerations, 1);
    EXPECT_EQ(hip.enumerations + opencl.enumerations, 0);
}

TEST_F(Discovery, RacingThreadsProbeADriverOnce) {
    constexpr int count = 8;
    std::latch started(count);
    cuda.add();
    cuda.on_enumerate = [&] { started.wait(); };
    const Registry& shared = registry();
    std::vector<Device*> found(count);
    {
        std::vector<std::jthread> threads;
        for (Device*& each : found) {
            threads.emplace_back([&] {
                started.count_down();
                each = &shared.find("cuda:0");
            });
        }
    }
    EXPECT_EQ(cuda.enumerations, 1);
    EXPECT_THAT(found, ::testing::Each(&shared.find("cuda:0")));
}

TEST_F(Discovery, ADriverThatIsLeftOutIsNeverLoaded) {
    enabled = " opencl ,";
    cuda.add();
    opencl.add();
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "opencl:0"));
    EXPECT_THAT([&] { keys("cuda:0"); }, fails_with(unavailable, "MUSTER_DRIVERS leaves it out"));
    EXPECT_THAT(registry().choose("auto").notes, IsEmpty());
    EXPECT_EQ(cuda.enumerations, 0);
}

TEST_F(Discovery, ANamedDeviceFailsWithTheReasonThatAutoReports) {
    cuda.diagnosis = {Problem::link_only_stub, "/x/libcuda.so is a stub", "Remove it."};
    EXPECT_THAT([&] { keys("cpu,cuda:0"); }, fails_with(unavailable, "'cuda:0': /x/libcuda.so is a stub. Remove it."));
    EXPECT_THAT(keys("auto"), ElementsAre("cpu"));
    EXPECT_THAT(registry().choose("auto").notes, ElementsAre("cuda is not used: /x/libcuda.so is a stub. Remove it."));
}

TEST_F(Discovery, AMissingLibraryIsWorthANoteOnlyIfACardGoesUnused) {
    hip.diagnosis = {Problem::library_missing, "no libamdhip64"};
    opencl.add({.pci_address = "0000:05:00.0", .pci_vendor = amd_pci_vendor});
    plug_in("0000:00:02.0", "8086");
    plug_in("0000:05:00.0", "1002");
    EXPECT_THAT(registry().choose("auto").notes, IsEmpty());
    EXPECT_THAT(registry().choose("auto").remarks, Contains("hip is not used: no libamdhip64"));
    plug_in("0000:06:00.0", "1002");
    EXPECT_THAT(registry().choose("auto").notes,
                ElementsAre(AllOf(HasSubstr("AMD GPU at 0000:06:00.0"), HasSubstr("no lib"))));
}

TEST_F(Discovery, AutoLeavesOutTheHostsCoresAndSecondViewsOfACard) {
    cuda.add(nvidia("0000:01:00.0"));
    cuda.add(nvidia("0000:01:00.0"));  // two parts of one card
    hip.add({.uuid = "b"});
    opencl.add({.is_host_processor = true});
    opencl.add(nvidia("0000:01:00.0"));
    opencl.add({.uuid = "b"});
    opencl.add({.pci_vendor = nvidia_pci_vendor});
    opencl.add(nvidia("0000:02:00.0"));
    opencl.add(nvidia("0000:02:00.0"));  // through a second platform
    opencl.add({.pci_vendor = intel_pci_vendor});
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "cuda:0", "cuda:1", "hip:0", "opencl:4", "opencl:6"));
    EXPECT_THAT(registry().choose("auto").remarks,
                AllOf(Contains("opencl:0 is not used: it is the CPU's own cores"),
                      Contains("opencl:2 is not used: it is the same card as hip:0")));
    EXPECT_THAT(keys("opencl:0,opencl:1,cuda:0"), ElementsAre("opencl:0", "opencl:1", "cuda:0"));
    EXPECT_EQ(cuda.state.opened + hip.state.opened + opencl.state.opened, 0);
}

TEST_F(Discovery, AutoStartsVulkanOnlyWhereItMightAddACard) {
    cuda.add(nvidia("0000:01:00.0"));
    vulkan.add(nvidia("0000:01:00.0"));
    vulkan.add({.pci_address = "0000:00:02.0", .pci_vendor = intel_pci_vendor});
    vulkan.add({.is_host_processor = true});
    EXPECT_THAT(registry().choose("auto").remarks,
                Contains(HasSubstr("vulkan is not used: there is no GPU's device file")));
    tree.write("dev/dri/renderD128", "");
    plug_in("0000:01:00.0", "10DE");
    EXPECT_THAT(registry().choose("auto").remarks, Contains(HasSubstr("in use through another API")));
    EXPECT_EQ(vulkan.enumerations, 0);
    plug_in("0000:00:02.0", "8086");
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "cuda:0", "vulkan:1"));
}

TEST_F(Discovery, ARenderNodeThatCannotBeOpenedIsNamed) {
    tree.write("dev/dri/renderD128", "");
    EXPECT_EQ(denied_render_node(tree.path()), std::nullopt);
    // Permissions would not stop root, but a link that leads nowhere does.
    std::filesystem::create_symlink("absent", tree.path() / "dev/dri/renderD129");
    EXPECT_EQ(denied_render_node(tree.path()), tree.path() / "dev/dri/renderD129");
}

TEST_F(Discovery, ACardHiddenFromItsMakersApiIsHiddenFromOpenCl) {
    cuda.add(nvidia("0000:02:00.0"));
    opencl.add(nvidia("0000:01:00.0"));
    opencl.add(nvidia("0000:02:00.0"));
    opencl.add({.pci_address = "0000:03:00.0", .pci_vendor = amd_pci_vendor});
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "cuda:0", "opencl:0", "opencl:2"));
    ::setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    ::setenv("HIP_VISIBLE_DEVICES", "7", 1);
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "cuda:0"));
    EXPECT_THAT([&] { keys("opencl:0"); }, fails_with(unavailable, "CUDA_VISIBLE_DEVICES hides its card"));
    EXPECT_THAT([&] { keys("opencl:2"); }, fails_with(unavailable, "HIP_VISIBLE_DEVICES hides its card"));
    EXPECT_THAT(registry().devices(), ::testing::SizeIs(3));
}

TEST_F(Discovery, WithoutItsMakersApiOnlyAnEmptyMaskHidesACard) {
    cuda.diagnosis = {Problem::compiler_missing, "no NVRTC"};
    opencl.add(nvidia("0000:01:00.0"));
    ::setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "opencl:0"));
    ::setenv("CUDA_VISIBLE_DEVICES", "", 1);
    EXPECT_THAT(keys("auto"), ElementsAre("cpu"));
}

TEST_F(Discovery, AConflictThatArisesLaterWithdrawsTheDevices) {
    cuda.add();
    EXPECT_THAT(keys("auto"), ElementsAre("cpu", "cuda:0"));
    cuda.diagnosis = {Problem::library_conflict, "two copies of libcublas"};
    EXPECT_THAT([&] { keys("cuda:0"); }, fails_with(unavailable, "two copies of libcublas"));
    EXPECT_THAT(keys("auto"), ElementsAre("cpu"));
    EXPECT_THAT(registry().devices(), ::testing::SizeIs(1));
}

TEST_F(Discovery, AutoPassesOverDevicesThatAreLostOrShutDown) {
    cuda.add();
    cuda.add();
    registry().find("cuda:0").note_failure({ErrorCode::device_lost, "it fell off the bus"});
    registry().find("cuda:1").shutdown();
    EXPECT_THAT(registry().choose("auto").notes, ElementsAre(HasSubstr("fell off the bus"), HasSubstr("shut down")));
    EXPECT_THAT([&] { keys("cuda:0"); }, fails_with(ErrorCode::device_lost, "fell off the bus"));
    registry().find("cpu").shutdown();
    EXPECT_THAT([&] { keys("auto"); }, fails_with(unavailable, "no device can be used; cpu is not used"));
}

TEST_F(Discovery, AForkedChildIsRefusedOnlyTheDriversThatItInherited) {
    cuda.add();
    cuda.add();
    hip.add();
    Device& used = registry().find("cuda:0");
    Device& unused = registry().find("cuda:1");
    Block block = used.allocator().allocate(64, used.queue(), Lifetime::lasting);
    in_child([&] {
        cuda.on_submit = cuda.on_record = [] { ADD_FAILURE() << "the driver was called"; };
        EXPECT_THAT([&] { keys("cuda:0"); }, fails_with(unavailable, "before this process was forked"));
        EXPECT_THAT([&] { used.queue().submit({}, {}); }, fails_with(unavailable, "'spawn'"));
        EXPECT_THAT([&] { used.reset(); }, fails_with(unavailable, "'spawn'"));
        EXPECT_THAT([&] { unused.initialize(); }, fails_with(unavailable, "'spawn'"));
        block = {};
        EXPECT_EQ(cuda.state.allocated, 64U);
        EXPECT_THAT(keys("auto"), ElementsAre("cpu", "hip:0"));
        EXPECT_THAT(registry().choose("auto").notes, ElementsAre(HasSubstr("forked")));
    });
    EXPECT_TRUE(used.is_usable());
}

TEST_F(Discovery, AForkDuringAProbeNeitherWaitsNorLeavesTheChildWaiting) {
    std::latch entered(1), forked(1);
    cuda.add();
    cuda.on_enumerate = [&] {
        entered.count_down();
        forked.wait();
    };
    const Registry& shared = registry();
    const std::jthread prober([&] { shared.find("cuda:0"); });
    entered.wait();
    in_child([&] { EXPECT_THAT([&] { shared.find("cuda:0"); }, fails_with(unavailable, "forked")); });
    forked.count_down();
}

TEST_F(Discovery, MonitoringLoadsNoDriverThatCouldWakeASuspendedCard) {
    cuda.add(nvidia("0000:01:00.0"));
    hip.add();
    const auto listed = [&] { return devices_sparing(registry(), gpu_cards(tree.path())).size(); };
    plug_in("0000:01:00.0", "10DE", "suspended");
    EXPECT_EQ(listed(), 2U);
    EXPECT_EQ(cuda.enumerations + opencl.enumerations, 0);
    plug_in("0000:01:00.0", "10DE", "active");
    EXPECT_EQ(listed(), 3U);
    plug_in("0000:01:00.0", "10DE", "suspended");
    EXPECT_EQ(listed(), 3U);
}

}  // namespace
}  // namespace muster::runtime
