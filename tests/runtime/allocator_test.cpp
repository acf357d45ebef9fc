#include "runtime/allocator.hpp"

#include <rapidcheck.h>

#include "mocks/driver.hpp"
#include "runtime/run_limit.hpp"
#include "support/errors.hpp"

namespace muster::runtime {
namespace {

using testing::fails_with;

class Allocator : public ::testing::Test {
protected:
    std::array<std::uint64_t, 4> stats() const {
        const MemoryStats now = allocator.stats();
        return {now.active, now.reserved, now.peak_active, now.peak_reserved};
    }

    testing::MockState gpu;
    testing::MockDevice device{gpu};
    testing::MockQueue queue;
    testing::MockQueue other_queue;
    CachingAllocator allocator{device, {"gpu:0"}};
};

TEST_F(Allocator, ReportsActiveAndReservedBytesAndTheirPeaks) {
    const Block kept = allocator.allocate(1024, queue);
    allocator.allocate(4096, queue);
    EXPECT_THAT(stats(), ::testing::ElementsAre(1024, 5120, 5120, 5120));
    allocator.reset_peaks();
    EXPECT_THAT(stats(), ::testing::ElementsAre(1024, 5120, 1024, 5120));
    allocator.trim();
    EXPECT_THAT(stats(), ::testing::ElementsAre(1024, 1024, 1024, 5120));
    EXPECT_EQ(gpu.allocated, 1024U);
}

TEST_F(Allocator, OnlyItsOwnQueueReusesABlockThatWorkIsPendingOn) {
    queue.submit({}, {});
    const void* buffer = allocator.allocate(1000, queue).buffer();
    EXPECT_NE(allocator.allocate(1000, other_queue).buffer(), buffer);
    EXPECT_EQ(allocator.allocate(990, queue).buffer(), buffer);
    EXPECT_FALSE(queue.is_idle());
    allocator.trim();
    EXPECT_TRUE(queue.is_idle());
}

TEST_F(Allocator, ABlockUsedOnAnotherQueueWaitsForThatWork) {
    Block block = allocator.allocate(1000, queue);
    const void* buffer = block.buffer();
    other_queue.submit({}, {});
    block.note_use_on(other_queue);
    block = {};
    const Block meanwhile = allocator.allocate(1000, queue);
    EXPECT_NE(meanwhile.buffer(), buffer);
    other_queue.finish();
    EXPECT_EQ(allocator.allocate(1000, queue).buffer(), buffer);
}

TEST_F(Allocator, TrimsBeforeItReportsExhaustion) {
    gpu.capacity = 5000;
    allocator.allocate(2048, queue);
    const Block large = allocator.allocate(4096, queue);
    EXPECT_THAT([&] { allocator.allocate(2048, queue); },
                fails_with(ErrorCode::out_of_memory, "gpu:0 is out of memory"));
    EXPECT_NE(allocator.allocate(512, queue).buffer(), nullptr);
}

TEST_F(Allocator, KeepsWithinALimit) {
    allocator.allocate(8192, queue);
    allocator.set_limit(4096);
    EXPECT_EQ(gpu.allocated, 0U);
    EXPECT_THAT([&] { allocator.allocate(8192, queue); }, fails_with(ErrorCode::out_of_memory, "the limit is 4096"));
    allocator.set_limit(std::nullopt);
    EXPECT_NE(allocator.allocate(8192, queue).buffer(), nullptr);
}

TEST_F(Allocator, ARunMayHoldItsBaseAndAMultipleOfItsDataUnlessTheDeviceHasALimit) {
    const RunLimit limit(RunLimit::Terms{.base_bytes = 1024, .data_bytes = 3});
    for (int round = 0; round < 3; ++round) {
        const Block all = allocator.allocate(4096, queue);
        EXPECT_THAT([&] { allocator.allocate(1, queue); }, fails_with(ErrorCode::out_of_memory, "may take 4096;"));
    }
    allocator.set_limit(8192);
    EXPECT_NE(allocator.allocate(8192, queue).buffer(), nullptr);
}

TEST_F(Allocator, TheBaseOfARunIsAQuarterOfTheDeviceUpToFourGibibytes) {
    const RunLimit limit(RunLimit::Terms{});
    for (const auto& [memory, base] : {std::pair{8ULL << 30, 2ULL << 30}, {64ULL << 30, 4ULL << 30}}) {
        const hal::DeviceInfo info{.key = "gpu:0", .memory_bytes = memory};
        EXPECT_NO_THROW(RunLimit::check(base, info));
        EXPECT_THROW(RunLimit::check(base + 1, info), Error);
    }
}

TEST_F(Allocator, LastingBlocksAreExactAndNotKept) {
    Block weights = allocator.allocate(1001, queue, Lifetime::lasting);
    EXPECT_EQ(gpu.allocated, 1001U);
    weights = {};
    EXPECT_EQ(gpu.allocated, 0U);
}

TEST_F(Allocator, EverGrowingSizesDoNotPileUp) {
    for (size_t bytes = 1 << 20; bytes < size_t{1} << 30; bytes += bytes / 10) allocator.allocate(bytes, queue);
    EXPECT_LE(allocator.stats().peak_reserved, 2 * allocator.stats().peak_active + (4 << 20));
}

TEST_F(Allocator, StatisticsAgreeWithTheDriverAfterAnySequence) {
    EXPECT_TRUE(rc::check([&](const std::vector<std::uint16_t>& requests) {
        std::array<Block, 5> held;
        for (const std::uint16_t request : requests) {
            held[request % held.size()] =
                allocator.allocate(size_t{request} << (request % 11), request % 2 == 0 ? queue : other_queue);
            RC_ASSERT(allocator.stats().reserved == gpu.allocated);
        }
        held = {};
        RC_ASSERT(allocator.stats().active == 0U);
    }));
}

}  // namespace
}  // namespace muster::runtime
