#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/fork_safe_mutex.hpp"

namespace muster {

/// Keeps the most recently used entries. Safe to call from any thread; an evicted entry lives on while in use.
template <class T>
class LruCache {
public:
    explicit LruCache(std::size_t capacity) : capacity_(capacity) {}

    std::shared_ptr<const T> find(std::string_view key) {
        const std::scoped_lock lock(mutex_);
        const auto found = index_.find(key);
        if (found == index_.end()) return nullptr;
        entries_.splice(entries_.begin(), entries_, found->second);
        return found->second->value;
    }

    /// An entry that is already there stays.
    void insert(std::string_view key, std::shared_ptr<const T> value) {
        std::list<Entry> evicted;  // destroyed after the lock is released
        const std::scoped_lock lock(mutex_);
        if (index_.contains(key)) return;
        entries_.push_front({std::string(key), std::move(value)});
        index_.emplace(entries_.front().key, entries_.begin());
        if (entries_.size() > capacity_) {
            index_.erase(entries_.back().key);
            evicted.splice(evicted.begin(), entries_, std::prev(entries_.end()));
        }
    }

private:
    struct Entry {
        std::string key;
        std::shared_ptr<const T> value;
    };

    std::size_t capacity_;
    ForkSafeMutex mutex_{LockRank::cache};
    std::list<Entry> entries_;  // most recent first
    std::unordered_map<std::string_view, typename std::list<Entry>::iterator> index_;
};

}  // namespace muster
