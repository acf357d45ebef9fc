#pragma once

#include <atomic>
#include <memory>
#include "drivers/cuda_like/context.hpp"
#include "hal/native_graphs.hpp"
#include "hal/staging.hpp"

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

class Arguments;

/// A stream that does not wait for the legacy default stream, nor makes it wait.
class Queue final : public hal::Queue, private hal::NativeGraphs {
public:
    explicit Queue(std::shared_ptr<Context> context);
    ~Queue() override;

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override;
    void upload(std::span<const std::byte> source, hal::Address destination) override;
    void download(hal::Address source, std::span<std::byte> destination) override;
    void start_download(hal::Address source, std::span<std::byte> destination) override;
    bool copy_from(hal::Device& owner, hal::Address source, hal::Address destination, size_t bytes) override;
    std::shared_ptr<hal::Event> record() override;
    void wait_for(const hal::Event& event) override;
    hal::NativeHandles native() override { return {context_->handle(), stream_}; }
    void wait_for_stream(void* stream) override;
    void hold_back_stream(void* stream) override;
    size_t pinned_bytes() override { return staging_.bytes(); }
    void trim() override { staging_.trim(); }
    hal::NativeGraphs* native_graphs() override { return context_->vendor().graphs ? this : nullptr; }

    const std::shared_ptr<Context>& context() const { return context_; }
    StreamHandle stream() const { return stream_; }

    /// The context must be current. `stream` is this queue's, or one whose work will be replayed on it.
    void enqueue(const hal::Command& command, std::span<const hal::Address> slots, StreamHandle stream,
                 Arguments& arguments);

private:
    std::unique_ptr<hal::NativeGraph> instantiate(std::span<const hal::Command> commands,
                                                  std::span<const std::vector<int>> predecessors,
                                                  std::span<const hal::Address> slots) override;

    std::shared_ptr<Context> context_;
    StreamHandle stream_;
    hal::StagingPool staging_;
};

}  // namespace muster::cuda_like
