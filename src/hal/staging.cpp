#include "hal/staging.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

namespace muster::hal {

struct StagingPool::Block {
    static void empty(void* block) {
        const Block& full = *static_cast<Block*>(block);
        std::memcpy(full.destination.data(), full.memory.get(), full.destination.size());
    }

    bool is_idle() const { return !last_use || last_use->is_reached(); }

    std::shared_ptr<std::byte> memory;
    std::span<std::byte> destination;
    std::shared_ptr<Event> last_use;
};

/// A block for the next piece of a transfer, or none if no memory can be pinned.
class StagingPool::Lease {
public:
    Lease(StagingPool& pool, size_t bytes_left)
        : pool_(pool),
          blocks_(bytes_left <= pool.small_.block_bytes ? pool.small_ : pool.large_),
          bytes_(std::min(bytes_left, blocks_.block_bytes)),
          block_(pool.take(blocks_)) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    ~Lease() {
        if (!block_) return;
        if (!is_marked_) pool_.finish_after_failure();  // the queue may have work on the block that no event marks
        const std::scoped_lock lock(pool_.mutex_);
        blocks_.returned.push_back(std::move(block_));
    }

    Block* block() const { return block_.get(); }
    std::span<std::byte> piece() const { return {block_->memory.get(), bytes_}; }

    /// After the last work on the block has been queued.
    void mark() {
        block_->last_use = pool_.queue_.record();
        is_marked_ = true;
    }

private:
    StagingPool& pool_;
    SizeClass& blocks_;
    size_t bytes_;
    std::unique_ptr<Block> block_;
    bool is_marked_ = false;
};

// PCIe moves a large block in about 100 microseconds, which is ten times the cost of the calls around it.
StagingPool::StagingPool(Queue& queue, Pin pin, std::function<void()> finish)
    : queue_(queue), pin_(std::move(pin)), finish_(std::move(finish)), small_{64 << 10, 64}, large_{2 << 20, 16} {}

StagingPool::~StagingPool() = default;

void StagingPool::finish_after_failure() const noexcept {
    try {
        finish_();
    } catch (const std::exception&) {
        // A device that has failed no longer touches the memory.
    }
}

std::unique_ptr<StagingPool::Block> StagingPool::take(SizeClass& blocks) {
    std::unique_lock lock(mutex_);
    if ((blocks.returned.empty() || !blocks.returned.front()->is_idle()) && blocks.blocks < blocks.most_blocks) {
        auto block = std::make_unique<Block>(Block{pin_(blocks.block_bytes)});
        if (block->memory) {
            ++blocks.blocks;
            return block;
        }
    }
    if (blocks.returned.empty()) return nullptr;
    std::unique_ptr<Block> block = std::move(blocks.returned.front());
    blocks.returned.pop_front();
    lock.unlock();
    try {
        if (block->last_use) block->last_use->wait();
    } catch (...) {
        lock.lock();
        blocks.returned.push_front(std::move(block));
        throw;
    }
    return block;
}

size_t StagingPool::bytes() const {
    const std::scoped_lock lock(mutex_);
    return small_.blocks * small_.block_bytes + large_.blocks * large_.block_bytes;
}

void StagingPool::trim() {
    std::vector<std::unique_ptr<Block>> idle;  // freed without the lock, since that may wait for the device
    const std::scoped_lock lock(mutex_);
    for (SizeClass* blocks : {&small_, &large_}) {
        for (; !blocks->returned.empty() && blocks->returned.front()->is_idle(); --blocks->blocks) {
            idle.push_back(std::move(blocks->returned.front()));
            blocks->returned.pop_front();
        }
    }
}

void StagingPool::upload(std::span<const std::byte> source, CopyIn copy) {
    for (size_t done = 0; done < source.size();) {
        Lease lease(*this, source.size() - done);
        if (lease.block() == nullptr) {
            copy(source.subspan(done), done);
            return finish_();
        }
        const std::span piece = lease.piece();
        std::memcpy(piece.data(), source.data() + done, piece.size());
        copy(piece, done);
        lease.mark();
        done += piece.size();
    }
}

void StagingPool::download(std::span<std::byte> destination, CopyOut copy) {
    // One block is emptied while the next is being filled.
    std::unique_ptr<Lease> filling;
    for (size_t done = 0; done < destination.size() || filling;) {
        const std::unique_ptr<Lease> filled = std::exchange(filling, nullptr);
        if (done < destination.size()) filling = std::make_unique<Lease>(*this, destination.size() - done);
        if (filling && filling->block() == nullptr) {
            filling.reset();
            copy(destination.subspan(done), done);
            finish_();
            done = destination.size();
        } else if (filling) {
            filling->block()->destination = destination.subspan(done, filling->piece().size());
            copy(filling->piece(), done);
            filling->mark();
            done += filling->piece().size();
        }
        if (filled) {
            filled->block()->last_use->wait();
            Block::empty(filled->block());
        }
    }
}

void StagingPool::start_download(std::span<std::byte> destination, CopyOut copy, CallLater call_later) try {
    for (size_t done = 0; done < destination.size();) {
        Lease lease(*this, destination.size() - done);
        if (lease.block() == nullptr) {
            copy(destination.subspan(done), done);
            return finish_();
        }
        lease.block()->destination = destination.subspan(done, lease.piece().size());
        copy(lease.piece(), done);
        call_later(&Block::empty, lease.block());
        lease.mark();
        done += lease.piece().size();
    }
} catch (...) {
    finish_after_failure();  // the caller will free the destination
    throw;
}

}  // namespace muster::hal
