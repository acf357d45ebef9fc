#include <gmock/gmock.h>

#include <filesystem>

#include "drivers/cpu/cpu_driver.hpp"
#include "drivers/cuda_like/telemetry/gpu_sensors.hpp"
#include "support/temporary_folder.hpp"
#include "sys/gpu_cards.hpp"
#include "sys/host.hpp"
#include "sys/host_memory.hpp"

namespace muster {
namespace {

using namespace std::chrono_literals;
using ::testing::DoubleNear;
using ::testing::Optional;

constexpr std::uint64_t mib = 1 << 20;

class SystemFiles : public ::testing::Test {
protected:
    void put(const std::string& path, const std::string& line) const { tree.write(path, line + "\n"); }
    void put(const std::string& path, std::uint64_t number) const { put(path, std::to_string(number)); }

    void use_cgroup_v2() const {
        put("proc/self/cgroup", "0::/pod/job");
        put("proc/self/mountinfo", "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw");
    }

    void use_cgroup_v1(const std::string& controllers) const {
        put("proc/self/cgroup", "2:" + controllers + ":/pod/job");
        put("proc/self/mountinfo", "40 30 0:30 / /cg ro - cgroup cgroup rw," + controllers);
    }

    void set_meminfo(int swap_mib = 0) const {
        put("proc/meminfo", "MemTotal: 8192000 kB\nMemFree: 1024 kB\nMemAvailable: 4096000 kB\nSwapFree: " +
                                std::to_string(swap_mib << 10) + " kB");
    }

    hal::Readings read_cpu_after(std::chrono::milliseconds time) {
        now += time;
        return processor->read();
    }

    hal::Readings read_card() const {
        return cuda_like::make_gpu_sensors({.pci_address = "0000:05:00.0", .pci_vendor = amd_pci_vendor}, root)->read();
    }

    static void expect_unknown(const hal::Readings& readings) {
        EXPECT_FALSE(readings.memory || readings.utilization_percent || readings.temperature_celsius ||
                     readings.power_watts || readings.power_limit_watts || readings.max_clock_mhz);
    }

    testing::TemporaryFolder tree;
    std::string root = tree.path();
    std::string card = "sys/bus/pci/devices/0000:05:00.0/";
    std::chrono::steady_clock::time_point now;
    std::unique_ptr<hal::Sensors> processor = cpu::make_sensors(root, [this] { return now; });
};

TEST_F(SystemFiles, WithoutThemEveryFigureIsUnknownAndNothingIsRefused) {
    expect_unknown(read_cpu_after(1s));
    expect_unknown(read_cpu_after(1s));
    expect_unknown(read_card());
    EXPECT_TRUE(HostMemory(root).admits(1000 * mib));
}

TEST_F(SystemFiles, FileCacheIsFreeUnderAVersionTwoLimitOnAParent) {
    set_meminfo();
    use_cgroup_v2();
    EXPECT_EQ(HostMemory(root).free_bytes(), 4000 * mib);
    put("cg/pod/job/memory.max", "max");
    put("cg/pod/memory.max", 1000 * mib);
    put("cg/pod/memory.current", 990 * mib);
    // Of 700 MiB of "file", 400 are shared memory.
    put("cg/pod/memory.stat", "file 734003200\nshmem 419430400\ninactive_file 209715200\nactive_file 104857600");
    HostMemory memory(root);
    EXPECT_EQ(memory.total_bytes(), 1000 * mib);
    EXPECT_EQ(memory.free_bytes(), 310 * mib);
    EXPECT_TRUE(memory.admits(310 * mib));
    EXPECT_FALSE(memory.admits(311 * mib));
}

TEST_F(SystemFiles, FileCacheIsFreeUnderAVersionOneLimit) {
    set_meminfo();
    use_cgroup_v1("memory");
    put("cg/memory.limit_in_bytes", "9223372036854771712");
    put("cg/pod/job/memory.limit_in_bytes", 500 * mib);
    put("cg/pod/job/memory.usage_in_bytes", 450 * mib);
    put("cg/pod/job/memory.stat", "inactive_file 1\ntotal_inactive_file 104857600\ntotal_active_file 0");
    EXPECT_EQ(HostMemory(root).total_bytes(), 500 * mib);
    EXPECT_EQ(HostMemory(root).free_bytes(), 150 * mib);

    set_meminfo(1000);
    put("cg/pod/job/memory.memsw.limit_in_bytes", 600 * mib);
    put("cg/pod/job/memory.memsw.usage_in_bytes", 450 * mib);
    EXPECT_TRUE(HostMemory(root).admits(250 * mib));
    EXPECT_FALSE(HostMemory(root).admits(251 * mib));
}

TEST_F(SystemFiles, SwapAdmitsWhatItCanHoldButIsNotFreeMemory) {
    set_meminfo(1000);
    use_cgroup_v2();
    put("cg/pod/memory.max", 100 * mib);
    put("cg/pod/memory.current", 100 * mib);
    EXPECT_EQ(HostMemory(root).free_bytes(), 0U);
    EXPECT_TRUE(HostMemory(root).admits(50 * mib));
    put("cg/pod/memory.swap.max", "0");
    EXPECT_FALSE(HostMemory(root).admits(50 * mib));
}

TEST_F(SystemFiles, SmallAllocationsAreRefusedOnceTheyAddUp) {
    put("proc/meminfo", "MemTotal: 8192000 kB\nMemAvailable: 0 kB");
    HostMemory memory(root);
    int admitted = 0;
    while (admitted < 100 && memory.admits(mib)) ++admitted;
    EXPECT_LE(admitted, 8);
    EXPECT_FALSE(memory.admits(mib));
}

TEST_F(SystemFiles, TheCacheOfZfsIsFreeToo) {
    set_meminfo();
    put("proc/spl/kstat/zfs/arcstats", "name      type data\nc_min     4    1048576\nsize      4    3145728");
    EXPECT_EQ(HostMemory(root).free_bytes(), 4002 * mib);
}

TEST_F(SystemFiles, CoresKeepWithinACpusetOfEitherVersion) {
    use_cgroup_v2();
    put("cg/pod/cpuset.cpus.effective", "5");
    EXPECT_EQ(usable_cores(root), 1);
    std::filesystem::remove_all(tree.path() / "cg");
    use_cgroup_v1("cpuset");
    put("cg/pod/job/cpuset.effective_cpus", "3-3");
    EXPECT_EQ(usable_cores(root), 1);
}

TEST_F(SystemFiles, UtilisationComparesSuccessiveSamplesOfTheAllowedCores) {
    put("proc/self/status", "Cpus_allowed_list:\t1-2");
    put("proc/stat", "cpu  9 9 9 9\ncpu0 0 0 0 0\ncpu1 500 0 0 100 0 0 0 0 0\ncpu2 0 0 0 100 0 0 0 0 0");
    EXPECT_EQ(read_cpu_after(1s).utilization_percent, std::nullopt);
    put("proc/stat", "cpu  9 9 9 9\ncpu0 100 0 0 0\ncpu1 530 0 20 150 0 0 0 0 30\ncpu2 0 0 0 160 40 0 0 0 0");
    EXPECT_EQ(read_cpu_after(1s).utilization_percent, 25);
    EXPECT_EQ(read_cpu_after(1ms).utilization_percent, 25);
    EXPECT_EQ(read_cpu_after(1s).utilization_percent, std::nullopt);
}

TEST_F(SystemFiles, UnderAQuotaUtilisationIsTheShareOfItThatIsUsed) {
    use_cgroup_v2();
    put("cg/pod/cpu.max", "50000 100000");
    put("cg/pod/cpu.stat", "usage_usec 7000000");
    read_cpu_after(1s);
    put("cg/pod/cpu.stat", "usage_usec 7400000");
    EXPECT_THAT(read_cpu_after(2s).utilization_percent, Optional(DoubleNear(40, 1e-6)));

    std::filesystem::remove_all(tree.path() / "cg");
    use_cgroup_v1("cpu,cpuacct");
    put("cg/pod/job/cpu.cfs_quota_us", 150000);
    put("cg/pod/job/cpu.cfs_period_us", 100000);
    put("cg/pod/job/cpuacct.usage", 9'000'000'000);
    EXPECT_EQ(read_cpu_after(1s).utilization_percent, std::nullopt);
    put("cg/pod/job/cpuacct.usage", 9'900'000'000);
    EXPECT_THAT(read_cpu_after(1s).utilization_percent, Optional(DoubleNear(60, 1e-6)));
}

TEST_F(SystemFiles, TheProcessorsTemperatureIsItsHottestReadableSensor) {
    put("sys/class/hwmon/hwmon0/name", "nvme");
    put("sys/class/hwmon/hwmon0/temp1_input", 80000);
    EXPECT_EQ(read_cpu_after(1s).temperature_celsius, std::nullopt);
    put("sys/class/hwmon/hwmon1/name", "coretemp");
    put("sys/class/hwmon/hwmon1/temp1_input", 51000);
    put("sys/class/hwmon/hwmon1/temp1_crit", 105000);
    put("sys/class/hwmon/hwmon1/temp2_input", 62500);
    put("sys/class/hwmon/hwmon1/temp3_input", "");
    put("sys/class/hwmon/hwmon1/temp4_input", 255000);
    EXPECT_EQ(read_cpu_after(1s).temperature_celsius, 62.5);
    put("sys/class/thermal/thermal_zone0/type", "cpu-thermal");
    put("sys/class/thermal/thermal_zone0/temp", 70000);
    EXPECT_EQ(read_cpu_after(1s).temperature_celsius, 70);
}

TEST_F(SystemFiles, PowerSumsThePackagesAcrossAWrapOrIsUnknown) {
    const std::string zone = "sys/class/powercap/intel-rapl:";
    for (const std::string socket : {"0", "1"}) {
        put(zone + socket + "/name", "package-" + socket);
        put(zone + socket + "/max_energy_range_uj", 1000'000'000);
        put(zone + socket + "/constraint_0_power_limit_uw", 125'000'000);
        put(zone + socket + "/energy_uj", 950'000'000);
    }
    put(zone + "0:0/name", "core");
    EXPECT_EQ(read_cpu_after(1s).power_watts, std::nullopt);
    put(zone + "0/energy_uj", 990'000'000);
    put(zone + "1/energy_uj", 10'000'000);
    const hal::Readings readings = read_cpu_after(2s);
    EXPECT_EQ(readings.power_watts, 50);
    EXPECT_EQ(readings.power_limit_watts, 250);

    put(zone + "0/energy_uj", 995'000'000);
    EXPECT_EQ(read_cpu_after(1h).power_watts, std::nullopt);
    put(zone + "0/energy_uj", 999'000'000);
    std::filesystem::remove(tree.path() / (zone + "1/energy_uj"));
    EXPECT_EQ(read_cpu_after(1s).power_watts, std::nullopt);
}

TEST_F(SystemFiles, EachOfAnAmdCardsFiguresIsOptionalAndNoneIsReadWhileItSleeps) {
    put(card + "gpu_busy_percent", "0");
    put(card + "mem_info_vram_total", 1000);
    put(card + "hwmon/hwmon7/power1_input", 35'000'000);
    hal::Readings readings = read_card();
    EXPECT_EQ(readings.utilization_percent, 0);
    EXPECT_EQ(readings.power_watts, 35);
    EXPECT_FALSE(readings.memory || readings.temperature_celsius || readings.power_limit_watts);

    put(card + "mem_info_vram_used", 400);
    put(card + "hwmon/hwmon7/temp1_input", 48000);
    put(card + "hwmon/hwmon7/temp2_input", 55000);
    put(card + "hwmon/hwmon7/power1_average", 40'000'000);
    put(card + "hwmon/hwmon7/power1_cap", 300'000'000);
    readings = read_card();
    EXPECT_EQ(readings.memory.value().free_bytes, 600U);
    EXPECT_EQ(readings.temperature_celsius, 55);
    EXPECT_EQ(readings.power_watts, 40);
    EXPECT_EQ(readings.power_limit_watts, 300);

    put(card + "power/runtime_status", "suspended");
    EXPECT_TRUE(read_card().is_suspended);
    expect_unknown(read_card());
}

TEST_F(SystemFiles, OnlyGpusAreTakenFromTheBus) {
    const std::string bus = "sys/bus/pci/devices/0000:";
    put(bus + "01:00.0/uevent", "DRIVER=nouveau\nPCI_CLASS=30200\nPCI_ID=10DE:20B0");
    put(bus + "01:00.1/uevent", "DRIVER=snd_hda_intel\nPCI_CLASS=40300\nPCI_ID=10DE:1AEF");
    put(bus + "02:00.0/uevent", "DRIVER=ast\nPCI_CLASS=30000\nPCI_ID=1A03:2000");
    put(bus + "03:00.0/uevent", "PCI_CLASS=120000\nPCI_ID=1002:74A1");
    using ::testing::FieldsAre;
    EXPECT_THAT(gpu_cards(root), ::testing::ElementsAre(FieldsAre("0000:01:00.0", 0x10deU, "NVIDIA", "nouveau"),
                                                        FieldsAre("0000:03:00.0", 0x1002U, "AMD", "")));
}

}  // namespace
}  // namespace muster
