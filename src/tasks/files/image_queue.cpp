#include "tasks/files/image_queue.hpp"

#include <algorithm>
#include <utility>

#include "sys/threads.hpp"

namespace muster::tasks {

ImageQueue::ImageQueue(ImageLoader loader, std::span<const std::string> paths, int threads)
    : loader_(std::move(loader)), unordered_(paths) {
    while (std::ssize(threads_) < std::min<std::ptrdiff_t>(threads, std::ssize(paths)))
        threads_.emplace_back([this](const std::stop_token& stop) { decode(stop); });
}

Tensor ImageQueue::next(std::size_t ahead) {
    for (; !unordered_.empty() && ordered_.size() <= std::max(ahead, threads_.size());
         unordered_ = unordered_.subspan(1)) {
        std::packaged_task<Tensor()> task([this, &path = unordered_.front()] { return loader_.load(path); });
        ordered_.push_back(task.get_future());
        const std::scoped_lock lock(mutex_);
        work_.push_back(std::move(task));
        has_work_.notify_one();
    }
    std::future<Tensor> image = std::move(ordered_.front());
    ordered_.pop_front();
    return image.get();
}

void ImageQueue::decode(const std::stop_token& stop) {
    name_this_thread("muster-decode");
    for (;;) {
        std::unique_lock lock(mutex_);
        has_work_.wait(lock, stop, [this] { return !work_.empty(); });
        if (stop.stop_requested()) return;
        std::packaged_task<Tensor()> task = std::move(work_.front());
        work_.pop_front();
        lock.unlock();
        task();
    }
}

}  // namespace muster::tasks
