#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "drivers/cuda_like/context.hpp"

namespace muster::cuda_like {

/// Copies between one stream and ordinary host memory, through a bounded pool of pinned blocks. The vendors' own
/// copies of such memory wait for the stream's earlier work. The caller makes the context current.
class Staging {
public:
    Staging(std::shared_ptr<Context> context, StreamHandle stream);
    ~Staging();

    void upload(std::span<const std::byte> source, std::byte* destination);
    void download(const std::byte* source, std::span<std::byte> destination);

    /// The stream itself empties each block into `destination`.
    void start_download(const std::byte* source, std::span<std::byte> destination);

private:
    struct Block;

    struct Pool {
        size_t block_bytes;
        size_t most_blocks;
        size_t blocks = 0;
        std::deque<std::unique_ptr<Block>> returned;  // in the order in which the stream finishes with them
    };

    class Lease;

    Pool& pool_for(size_t bytes) { return bytes <= small_.block_bytes ? small_ : large_; }
    std::unique_ptr<Block> take(Pool& pool);
    void copy_unstaged(const Call<void*, const void*, size_t, StreamHandle>& copy, void* to, const void* from,
                       size_t bytes);

    std::shared_ptr<Context> context_;
    StreamHandle stream_;
    std::mutex mutex_;
    Pool small_;
    Pool large_;
};

}  // namespace muster::cuda_like
