#include "base/lru_cache.hpp"

#include <gtest/gtest.h>

namespace muster {
namespace {

std::string keys_in(LruCache<int>& cache) {
    std::string found;
    for (const char* key : {"a", "b", "c"}) found += cache.find(key) ? key : "";
    return found;
}

TEST(LruCache, EvictsTheLeastRecentBeyondEitherBound) {
    for (const CacheCapacity capacity : {CacheCapacity{2}, CacheCapacity{100, 250}}) {
        LruCache<int> cache(capacity);
        cache.insert("a", std::make_shared<int>(), 100);
        cache.insert("b", std::make_shared<int>(), 100);
        cache.find("a");
        cache.insert("c", std::make_shared<int>(), 100);
        EXPECT_EQ(keys_in(cache), "ac");
    }
}

TEST(LruCache, KeepsAnEntryThatIsTooLargeOnlyWhileItIsInUse) {
    LruCache<int> cache(CacheCapacity{100, 250});
    auto large = std::make_shared<const int>();
    cache.insert("b", large, 1000);
    cache.insert("a", std::make_shared<int>(), 100);
    EXPECT_EQ(cache.find("b"), large);
    large.reset();
    cache.insert("a", std::make_shared<int>(), 100);
    EXPECT_EQ(keys_in(cache), "a");
}

TEST(LruCache, ATrimLeavesWhatIsInUse) {
    LruCache<int> cache(CacheCapacity{100, 1000});
    const auto held = std::make_shared<const int>();
    cache.insert("a", std::make_shared<int>(), 100);
    cache.insert("b", held, 100);
    trim_caches();
    EXPECT_EQ(keys_in(cache), "b");
}

}  // namespace
}  // namespace muster
