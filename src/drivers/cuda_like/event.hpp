#pragma once

#include <atomic>
#include <memory>

#include "drivers/cuda_like/context.hpp"

namespace muster::cuda_like {

class Event final : public hal::Event {
public:
    /// Records it after the stream's work so far.
    Event(std::shared_ptr<Context> context, StreamHandle stream);
    ~Event() override;

    bool is_reached() const override;
    void wait() const override;
    std::chrono::nanoseconds elapsed_since(const hal::Event& earlier) const override;

    const Context& context() const { return *context_; }
    EventHandle handle() const { return handle_; }

private:
    std::shared_ptr<Context> context_;
    EventHandle handle_ = nullptr;
    mutable std::atomic<bool> is_reached_ = false;
};

}  // namespace muster::cuda_like
