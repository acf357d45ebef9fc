#include "base/lru_cache.hpp"

#include <iterator>
#include <unordered_set>

namespace muster {
namespace {

struct TrimmedCaches {
    ForkSafeMutex mutex{LockRank::compiling};
    std::unordered_set<UntypedLruCache*> all;
};

/// Never destroyed, because caches may be until the process ends.
TrimmedCaches& trimmed_caches() {
    static auto* const instance = new TrimmedCaches;
    return *instance;
}

}  // namespace

UntypedLruCache::UntypedLruCache(CacheCapacity capacity) : capacity_(capacity) {
    if (capacity_.bytes == SIZE_MAX) return;
    const std::scoped_lock lock(trimmed_caches().mutex);
    trimmed_caches().all.insert(this);
}

UntypedLruCache::~UntypedLruCache() {
    if (capacity_.bytes == SIZE_MAX) return;
    const std::scoped_lock lock(trimmed_caches().mutex);
    trimmed_caches().all.erase(this);
}

std::shared_ptr<const void> UntypedLruCache::find(std::string_view key) {
    Entries evicted;
    const std::scoped_lock lock(mutex_);
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    std::shared_ptr<const void> value = found->second->value;
    evict_excess(evicted);  // what was in use at the last insertion may be no longer
    return value;
}

void UntypedLruCache::insert(std::string_view key, const std::shared_ptr<const void>& value, std::size_t bytes) {
    Entries evicted;
    Entries added;
    added.push_back({std::string(key), value, bytes + key.size()});
    const std::scoped_lock lock(mutex_);
    if (!index_.emplace(added.front().key, added.begin()).second) return;
    bytes_ += added.front().bytes;
    entries_.splice(entries_.begin(), added);
    evict_excess(evicted);
}

void UntypedLruCache::evict(Entries::iterator entry, Entries& evicted) {
    bytes_ -= entry->bytes;
    index_.erase(entry->key);
    evicted.splice(evicted.end(), entries_, entry);
}

void UntypedLruCache::evict_excess(Entries& evicted) {
    constexpr int most_spared = 8;  // in one call, so that its time does not grow with the entries in use
    for (int spared = 0; spared < most_spared && (entries_.size() > capacity_.entries || bytes_ > capacity_.bytes);) {
        const auto oldest = std::prev(entries_.end());
        if (oldest->is_in_use()) {
            entries_.splice(entries_.begin(), entries_, oldest);
            ++spared;
        } else {
            evict(oldest, evicted);
        }
    }
}

void trim_caches() {
    UntypedLruCache::Entries evicted;
    const std::scoped_lock lock(trimmed_caches().mutex);
    for (UntypedLruCache* cache : trimmed_caches().all) {
        const std::scoped_lock cache_lock(cache->mutex_);
        for (auto next = cache->entries_.begin(); next != cache->entries_.end();) {
            if (const auto entry = next++; !entry->is_in_use()) cache->evict(entry, evicted);
        }
    }
}

}  // namespace muster
