#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "muster/image.hpp"

namespace muster::tasks {

/// Decodes images on threads of its own while the devices work, and hands them over in order.
class ImageQueue {
public:
    /// The paths must outlive the queue.
    ImageQueue(ImageLoader loader, std::span<const std::string> paths, int threads);

    /// The next image, or what loading it threw. Decoding goes on until `ahead` more are ready. There must be a next.
    Tensor next(std::size_t ahead);

private:
    void decode(const std::stop_token& stop);

    ImageLoader loader_;
    std::span<const std::string> unordered_;  // the paths that no thread has been asked for
    std::deque<std::future<Tensor>> ordered_;

    std::mutex mutex_;
    std::condition_variable_any has_work_;
    std::deque<std::packaged_task<Tensor()>> work_;  // guarded by mutex_
    std::vector<std::jthread> threads_;              // last, so that they end first
};

}  // namespace muster::tasks
