#include "sys/host.hpp"

#include <gtest/gtest.h>

#include "support/temporary_folder.hpp"
#include "sys/threads.hpp"

namespace muster {
namespace {

class Host : public ::testing::Test {
protected:
    void use_cgroup_v2(const std::string& path) const {
        tree.write("proc/self/cgroup", "0::" + path + "\n");
        tree.write("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n");
    }

    testing::TemporaryFolder tree;
    std::string root = tree.path();
};

TEST_F(Host, FiguresAreUnknownWithoutProcAndSys) {
    EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
    EXPECT_EQ(usable_memory_bytes(root), std::nullopt);
    EXPECT_EQ(cpu_name(root), std::nullopt);
    EXPECT_EQ(cache_bytes_per_core(2, root), std::nullopt);
    EXPECT_GE(usable_cores(root), 1);
}

TEST_F(Host, TheTightestQuotaUpTheTreeCounts) {
    use_cgroup_v2("/jobs/one");
    tree.write("sys/fs/cgroup/jobs/one/cpu.max", "max 100000\n");
    EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
    tree.write("sys/fs/cgroup/jobs/one/cpu.max", "400000 100000\n");
    tree.write("sys/fs/cgroup/jobs/cpu.max", "50000 100000\n");
    EXPECT_EQ(cgroup_cpu_quota(root), 0.5);
    EXPECT_EQ(usable_cores(root), 1);
}

TEST_F(Host, ReadsAVersionOneQuotaInsideAContainer) {
    tree.write("proc/self/cgroup", "3:cpuset:/docker/abc\n2:cpu,cpuacct:/docker/abc\n");
    tree.write("proc/self/mountinfo", "40 30 0:30 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n");
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    EXPECT_EQ(cgroup_cpu_quota(root), std::nullopt);
    tree.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000\n");
    EXPECT_EQ(cgroup_cpu_quota(root), 2.5);
}

TEST_F(Host, CoresFollowTheAffinityMask) {
    const std::vector<int> all = process_cores();
    ASSERT_TRUE(run_this_thread_on(std::span(all).first(1)));
    EXPECT_EQ(usable_cores(root), 1);
    ASSERT_TRUE(run_this_thread_on(all));
    EXPECT_EQ(usable_cores(root), std::ssize(all));
}

TEST_F(Host, MemoryIsCappedByTheCgroup) {
    use_cgroup_v2("/");
    tree.write("proc/meminfo", "MemTotal:        2048 kB\nMemFree: 1 kB\n");
    tree.write("sys/fs/cgroup/memory.max", "max\n");
    EXPECT_EQ(usable_memory_bytes(root), 2048U << 10);
    tree.write("sys/fs/cgroup/memory.max", "4096\n");
    EXPECT_EQ(usable_memory_bytes(root), 4096U);
}

TEST_F(Host, ASharedCacheIsDividedAmongItsCores) {
    const std::string cache = "sys/devices/system/cpu/cpu0/cache/index0/";
    tree.write(cache + "level", "2\n");
    tree.write(cache + "type", "Unified\n");
    tree.write(cache + "size", "2048K\n");
    tree.write(cache + "shared_cpu_list", "0-2,8\n");
    EXPECT_EQ(cache_bytes_per_core(2, root), 512 << 10);
}

}  // namespace
}  // namespace muster
