#include "runtime/allocator.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.hpp"
#include "runtime/idle_trim.hpp"
#include "runtime/run_limit.hpp"
#include "trace/span.hpp"

namespace muster::runtime {
namespace {

/// Four classes per doubling, so that similar sizes share blocks and at most a fifth of one is wasted.
size_t size_class(size_t bytes) {
    const size_t step = std::max<size_t>(std::bit_floor(bytes) / 4, 64);
    return (bytes + step - 1) / step * step;
}

void trace_use(const hal::DeviceInfo& device, const MemoryStats& stats) {
    trace::count("memory active", device.key, static_cast<int64_t>(stats.active));
    trace::count("memory reserved", device.key, static_cast<int64_t>(stats.reserved));
}

}  // namespace

void Block::note_use_on(hal::Queue& queue) {
    const std::scoped_lock lock(state_->owner->mutex_);
    auto& others = state_->other_queues;
    if (&queue != state_->queue && std::ranges::find(others, &queue) == others.end()) others.push_back(&queue);
}

void Block::Recycle::operator()(State* state) const noexcept { state->owner->recycle(std::unique_ptr<State>(state)); }

CachingAllocator::CachingAllocator(hal::Device& device, const hal::DeviceInfo& info, std::function<void()> on_idle)
    : device_(device), info_(info), on_idle_(std::move(on_idle)) {}

CachingAllocator::~CachingAllocator() {
    stop_watching(*this);
    trim();
}

Block CachingAllocator::allocate(size_t bytes, hal::Queue& queue, Lifetime lifetime) {
    const bool is_transient = lifetime == Lifetime::transient;
    bytes = std::max<size_t>(bytes, 1);
    if (is_transient) bytes = size_class(bytes);

    const std::scoped_lock lock(mutex_);
    if (!limit_) RunLimit::check(bytes, info_);
    std::unique_ptr<State> state = is_transient ? take_cached(bytes, queue) : nullptr;
    if (!state) {
        state = std::make_unique<State>(State{this, nullptr, bytes, lifetime, &queue});
        state->buffer = reserve(bytes);
    }
    RunLimit::count(static_cast<int64_t>(state->bytes));
    stats_.active += state->bytes;
    stats_.peak_active = std::max(stats_.peak_active, stats_.active);
    if (is_transient) transient_ += state->bytes;
    most_transient_ = std::max(most_transient_, transient_);
    trace_use(info_, stats_);

    Block block;
    block.state_.reset(state.release());
    return block;
}

std::unique_ptr<Block::State> CachingAllocator::take_cached(size_t bytes, hal::Queue& queue) {
    for (auto entry = cached_.lower_bound(bytes); entry != cached_.end() && entry->first < 2 * bytes; ++entry) {
        auto& blocks = entry->second;
        // The newest block is the likeliest to be in the processor's cache.
        const auto found = std::find_if(blocks.rbegin(), blocks.rend(), [&](const auto& block) {
            return block->queue == &queue && std::ranges::all_of(block->last_uses, &hal::Event::is_reached);
        });
        if (found == blocks.rend()) continue;
        std::unique_ptr<State> block = std::move(*found);
        blocks.erase(std::next(found).base());
        block->last_uses.clear();
        return block;
    }
    return nullptr;
}

void* CachingAllocator::reserve(size_t bytes) {
    // Ever-changing sizes must not pile up: keep no more than was ever in use at once, and a little for small programs.
    constexpr std::uint64_t allowance = 4 << 20;
    shrink_to(stats_.active + most_transient_ + allowance);

    const std::uint64_t limit = limit_.value_or(info_.memory_bytes.value_or(UINT64_MAX));
    void* buffer = nullptr;
    if (stats_.active + bytes <= limit) {
        shrink_to(limit - bytes);
        buffer = device_.allocate(bytes);
        if (buffer == nullptr) {
            shrink_to(0);
            buffer = device_.allocate(bytes);
        }
    }
    if (buffer == nullptr && bytes > static_cast<std::uint64_t>(info_.limits.buffer_bytes)) {
        fail(ErrorCode::out_of_memory, "{} is out of memory: {} bytes are needed, and it allows {} in one buffer",
             info_.key, bytes, info_.limits.buffer_bytes);
    }
    if (buffer == nullptr) {
        const auto free = stats_.active + bytes <= limit ? device_.free_memory() : std::nullopt;
        fail(ErrorCode::out_of_memory, "{} is out of memory: {} bytes are needed, {} are in use{}{}", info_.key, bytes,
             stats_.active, free ? fmt::format(", {} are free", free->free_bytes) : "",
             limit == UINT64_MAX ? "" : fmt::format(", and the limit is {}", limit));
    }
    stats_.reserved += bytes;
    stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.reserved);
    return buffer;
}

void CachingAllocator::recycle(std::unique_ptr<State> block) {
    std::unique_lock lock(mutex_);
    RunLimit::count(-static_cast<int64_t>(block->bytes));
    stats_.active -= block->bytes;
    trace_use(info_, stats_);
    if (block->lifetime == Lifetime::lasting) return release(*block);

    transient_ -= block->bytes;
    block->freed_at = std::chrono::steady_clock::now();
    try {
        for (hal::Queue* queue : block->other_queues) block->last_uses.push_back(queue->record());
        block->other_queues.clear();
        cached_[block->bytes].push_back(std::move(block));
    } catch (const std::exception&) {
        return release(*block);
    }
    if (std::exchange(watched_in_, idle_watch_generation()) == idle_watch_generation()) return;
    lock.unlock();
    watch_until_idle(*this);
}

CachingAllocator::Blocks* CachingAllocator::with_oldest_block() {
    Blocks* oldest = nullptr;
    for (auto& [bytes, blocks] : cached_) {
        if (!blocks.empty() && (oldest == nullptr || blocks.front()->freed_at < oldest->front()->freed_at))
            oldest = &blocks;
    }
    return oldest;
}

void CachingAllocator::release_first(Blocks& blocks) {
    release(*blocks.front());
    blocks.pop_front();
}

void CachingAllocator::shrink_to(std::uint64_t reserved) {
    while (stats_.reserved > std::max(reserved, stats_.active)) release_first(*with_oldest_block());
}

void CachingAllocator::release(const State& block) noexcept {
    try {
        for (const auto& use : block.last_uses) use->wait();
        for (hal::Queue* queue : block.other_queues) queue->record()->wait();
        block.queue->record()->wait();
    } catch (const std::exception&) {
        // The device has failed, so its work will never end. Its next use reports that.
    }
    device_.release(block.buffer, block.bytes);
    stats_.reserved -= block.bytes;
    trace_use(info_, stats_);
}

void CachingAllocator::trim() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [bytes, blocks] : cached_) {
        for (const auto& block : blocks) release(*block);
    }
    cached_.clear();
    most_transient_ = transient_;
}

std::optional<std::chrono::steady_clock::time_point> CachingAllocator::trim_unused_since(
    std::chrono::steady_clock::time_point time) {
    std::unique_lock lock(mutex_);
    for (auto& [bytes, blocks] : cached_) {
        while (!blocks.empty() && blocks.front()->freed_at <= time) release_first(blocks);
    }
    // A peak that is over no longer says how much is worth keeping.
    most_transient_ = std::min(most_transient_, transient_ + stats_.reserved - stats_.active);
    if (const Blocks* oldest = with_oldest_block()) return oldest->front()->freed_at;
    watched_in_ = 0;
    lock.unlock();
    if (on_idle_) on_idle_();
    return std::nullopt;
}

void CachingAllocator::set_limit(std::optional<std::uint64_t> bytes) {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
    shrink_to(bytes.value_or(UINT64_MAX));
}

std::optional<std::uint64_t> CachingAllocator::limit() const {
    const std::scoped_lock lock(mutex_);
    return limit_;
}

MemoryStats CachingAllocator::stats() const {
    const std::scoped_lock lock(mutex_);
    return stats_;
}

void CachingAllocator::reset_peaks() {
    const std::scoped_lock lock(mutex_);
    stats_.peak_active = stats_.active;
    stats_.peak_reserved = stats_.reserved;
}

}  // namespace muster::runtime
