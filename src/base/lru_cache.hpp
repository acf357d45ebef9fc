#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fork_safe_mutex.hpp"

namespace muster {

struct CacheCapacity {
    std::size_t entries;
    std::size_t bytes = SIZE_MAX;  ///< of values and keys
};

/// Empties every cache that is bounded in bytes, but for the entries in use.
void trim_caches();

/// The part of LruCache that needs no type.
class UntypedLruCache {
public:
    explicit UntypedLruCache(CacheCapacity capacity);
    UntypedLruCache(const UntypedLruCache&) = delete;
    UntypedLruCache& operator=(const UntypedLruCache&) = delete;
    ~UntypedLruCache();

    std::shared_ptr<const void> find(std::string_view key);
    void insert(std::string_view key, const std::shared_ptr<const void>& value, std::size_t bytes);

private:
    friend void trim_caches();

    struct Entry {
        std::string key;
        std::shared_ptr<const void> value;
        std::size_t bytes;

        bool is_in_use() const { return value.use_count() > 1; }
    };
    using Entries = std::list<Entry>;

    // Evicted entries are destroyed by the caller once it holds no lock, since that may call the user's hooks.
    void evict(Entries::iterator entry, Entries& evicted);
    void evict_excess(Entries& evicted);

    CacheCapacity capacity_;
    ForkSafeMutex mutex_{LockRank::cache};
    Entries entries_;  // most recent first
    std::unordered_map<std::string_view, Entries::iterator> index_;
    std::size_t bytes_ = 0;
};

/// Keeps the most recently used entries. One that is held elsewhere too stays even beyond the capacity, since evicting
/// it would free nothing. Safe to call from any thread.
template <class T>
class LruCache {
public:
    explicit LruCache(CacheCapacity capacity) : cache_(capacity) {}

    std::shared_ptr<const T> find(std::string_view key) { return std::static_pointer_cast<const T>(cache_.find(key)); }

    /// An entry that is already there stays. `bytes` is about what the value alone keeps in memory.
    void insert(std::string_view key, std::shared_ptr<const T> value, std::size_t bytes = 0) {
        cache_.insert(key, std::move(value), bytes);
    }

private:
    UntypedLruCache cache_;
};

}  // namespace muster
