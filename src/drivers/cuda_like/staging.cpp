#include "drivers/cuda_like/staging.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "drivers/cuda_like/event.hpp"

namespace muster::cuda_like {

struct Staging::Block {
    explicit Block(const Context& owner) : context(owner) {}
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block() {
        if (memory != nullptr) context.clean_up([&] { context.call(context.api().free_pinned, memory); });
    }

    static void empty(void* block) {
        const Block& full = *static_cast<Block*>(block);
        std::memcpy(full.destination.data(), full.memory, full.destination.size());
    }

    const Context& context;
    void* memory = nullptr;
    std::span<std::byte> destination;
    std::unique_ptr<Event> last_use;
};

/// A block that is out of its pool, or none if no memory can be pinned.
class Staging::Lease {
public:
    Lease(Staging& staging, Pool& pool) : staging_(staging), pool_(pool), block_(staging.take(pool)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    ~Lease() {
        if (!block_) return;
        // After a failure the stream may have work on the block that no event marks.
        const Context& context = *staging_.context_;
        if (!is_marked_) context.clean_up([&] { context.call(context.api().synchronize_stream, staging_.stream_); });
        const std::scoped_lock lock(staging_.mutex_);
        pool_.returned.push_back(std::move(block_));
    }

    explicit operator bool() const { return block_ != nullptr; }
    Block& operator*() const { return *block_; }
    Block* operator->() const { return block_.get(); }

    /// After the last work on the block has been queued.
    void mark() {
        block_->last_use = std::make_unique<Event>(staging_.context_, staging_.stream_);
        is_marked_ = true;
    }

private:
    Staging& staging_;
    Pool& pool_;
    std::unique_ptr<Block> block_;
    bool is_marked_ = false;
};

// PCIe moves a large block in about 100 microseconds, which is ten times the cost of the calls around it.
Staging::Staging(std::shared_ptr<Context> context, StreamHandle stream)
    : context_(std::move(context)), stream_(stream), small_{64 << 10, 64}, large_{2 << 20, 16} {}
Staging::~Staging() = default;

std::unique_ptr<Staging::Block> Staging::take(Pool& pool) {
    std::unique_lock lock(mutex_);
    const auto is_idle = [](const Block& block) { return !block.last_use || block.last_use->is_reached(); };
    if ((pool.returned.empty() || !is_idle(*pool.returned.front())) && pool.blocks < pool.most_blocks) {
        auto block = std::make_unique<Block>(*context_);
        const auto& allocate = context_->api().allocate_pinned;
        void* memory = nullptr;
        const Result result = allocate(&memory, pool.block_bytes, 0);
        context_->dismiss(result, allocate.name);
        if (result == 0) {
            block->memory = memory;
            ++pool.blocks;
            return block;
        }
    }
    if (pool.returned.empty()) return nullptr;
    std::unique_ptr<Block> block = std::move(pool.returned.front());
    pool.returned.pop_front();
    lock.unlock();
    try {
        if (block->last_use) block->last_use->wait();
    } catch (...) {
        lock.lock();
        pool.returned.push_front(std::move(block));
        throw;
    }
    return block;
}

void Staging::copy_unstaged(const Call<void*, const void*, size_t, StreamHandle>& copy, void* to, const void* from,
                            size_t bytes) {
    context_->call(copy, to, from, bytes, stream_);
    context_->call(context_->api().synchronize_stream, stream_);
}

void Staging::upload(std::span<const std::byte> source, std::byte* destination) {
    const auto& copy = context_->api().copy_to_device;
    while (!source.empty()) {
        Pool& pool = pool_for(source.size());
        Lease block(*this, pool);
        if (!block) return copy_unstaged(copy, destination, source.data(), source.size());
        const size_t bytes = std::min(source.size(), pool.block_bytes);
        std::memcpy(block->memory, source.data(), bytes);
        context_->call(copy, destination, block->memory, bytes, stream_);
        block.mark();
        source = source.subspan(bytes);
        destination += bytes;
    }
}

void Staging::download(const std::byte* source, std::span<std::byte> destination) {
    const auto& copy = context_->api().copy_to_host;
    // One block is emptied while the next is being filled.
    std::unique_ptr<Lease> filling;
    while (!destination.empty() || filling) {
        const std::unique_ptr<Lease> filled = std::move(filling);
        if (!destination.empty()) {
            Pool& pool = pool_for(destination.size());
            filling = std::make_unique<Lease>(*this, pool);
            Lease& block = *filling;
            const size_t bytes = block ? std::min(destination.size(), pool.block_bytes) : destination.size();
            if (block) {
                block->destination = destination.first(bytes);
                context_->call(copy, block->memory, source, bytes, stream_);
                block.mark();
            } else {
                filling.reset();
                copy_unstaged(copy, destination.data(), source, bytes);
            }
            destination = destination.subspan(bytes);
            source += bytes;
        }
        if (filled) {
            (*filled)->last_use->wait();
            Block::empty(&**filled);
        }
    }
}

void Staging::start_download(const std::byte* source, std::span<std::byte> destination) {
    const Api& api = context_->api();
    if (!api.launch_on_host) return download(source, destination);
    try {
        while (!destination.empty()) {
            Pool& pool = pool_for(destination.size());
            Lease block(*this, pool);
            if (!block) return copy_unstaged(api.copy_to_host, destination.data(), source, destination.size());
            const size_t bytes = std::min(destination.size(), pool.block_bytes);
            block->destination = destination.first(bytes);
            context_->call(api.copy_to_host, block->memory, source, bytes, stream_);
            context_->call(api.launch_on_host, stream_, &Block::empty, &*block);
            block.mark();
            destination = destination.subspan(bytes);
            source += bytes;
        }
    } catch (...) {
        // The caller will free the destination, so the pieces that were queued must be over first.
        api.synchronize_stream(stream_);
        throw;
    }
}

}  // namespace muster::cuda_like
