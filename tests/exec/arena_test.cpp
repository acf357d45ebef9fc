#include "plan/arena.hpp"

#include <gtest/gtest.h>

#include <random>

namespace muster::plan {
namespace {

int64_t place(std::vector<ArenaBuffer>& buffers) {
    std::vector<ArenaBuffer*> pointers;
    for (ArenaBuffer& buffer : buffers) pointers.push_back(&buffer);
    return place_in_arena(pointers);
}

TEST(Arena, AChainNeedsRoomForTwoBuffers) {
    std::vector<ArenaBuffer> chain;
    for (int64_t command = 0; command < 10; ++command) chain.push_back({640, {command, command + 2}});
    EXPECT_EQ(place(chain), 1280);
}

TEST(Arena, ManyBuffersAliveTogetherLeaveNoGapAndTheirRoomIsUsedAgain) {
    constexpr int64_t count = 20'000;
    std::vector<ArenaBuffer> buffers;
    for (int64_t i = 0; i < 2 * count; ++i) buffers.push_back({64, {i, i < count ? count : 2 * count}});
    EXPECT_EQ(place(buffers), count * 64);
}

TEST(Arena, BuffersAliveTogetherNeverOverlap) {
    std::mt19937 random(5);
    for (int round = 0; round < 50; ++round) {
        std::vector<ArenaBuffer> buffers(round == 0 ? 2000 : 40);  // so many that the search for a gap gives up
        for (ArenaBuffer& buffer : buffers) {
            const auto birth = static_cast<int64_t>(random() % 30);
            buffer = {static_cast<int64_t>(1 + random() % 5000),
                      {birth, birth + 1 + static_cast<int64_t>(random() % 8)}};
        }
        const int64_t size = place(buffers);
        for (const ArenaBuffer& a : buffers) {
            ASSERT_TRUE(a.offset % 64 == 0 && a.offset + a.bytes <= size);
            for (const ArenaBuffer& b : buffers) {
                if (&a == &b || a.lifetime.end <= b.lifetime.begin || b.lifetime.end <= a.lifetime.begin) continue;
                ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset);
            }
        }
    }
}

}  // namespace
}  // namespace muster::plan
