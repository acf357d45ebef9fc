#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "drivers/vulkan/device.hpp"
#include "hal/native_graphs.hpp"
#include "hal/staging.hpp"
#include "trace/collector.hpp"

namespace muster::vulkan {
namespace {

/// A queue's share of its device's timeline.
class Lane {
public:
    explicit Lane(Timeline& of) : timeline(of) {}

    void follow(std::uint64_t place) {
        for (std::uint64_t last = last_; last < place && !last_.compare_exchange_weak(last, place);) continue;
    }
    void submit(BatchPointer batch) { follow(timeline.submit(std::move(batch))); }
    void finish() const { timeline.wait(last_); }

    Timeline& timeline;

private:
    std::atomic<std::uint64_t> last_ = 0;
};

/// Commands that are recorded once. Addresses are data in their uniform blocks, so a launch only writes those; and
/// since a running launch reads them, there are a few copies that take turns.
class RecordedGraph final : public hal::NativeGraph {
public:
    RecordedGraph(Lane& lane, std::span<const hal::Command> commands, std::span<const std::vector<int>> predecessors)
        : lane_(lane), commands_(commands), predecessors_(predecessors.begin(), predecessors.end()) {}

    void launch(std::span<const hal::Address> slots) override {
        const std::scoped_lock lock(mutex_);
        for (const BatchPointer& batch : idle_copy()) {
            batch->bind(slots);
            lane_.submit(batch);
        }
    }

    bool launch_timed(std::span<const hal::Address> /*slots*/, const hal::LaunchTag& /*tag*/) override {
        trace::add_note("Vulkan kernels are timed by timestamps round each, one after another");
        return false;
    }

private:
    static constexpr size_t most_copies = 3;

    const std::vector<BatchPointer>& idle_copy() {
        const auto done_at = [](const std::vector<BatchPointer>& copy) {
            return std::ranges::max(copy, {}, &Batch::done_at)->done_at;
        };
        const auto oldest = std::ranges::min_element(copies_, {}, done_at);
        if (copies_.size() == most_copies || (!copies_.empty() && lane_.timeline.has_reached(done_at(*oldest)))) {
            lane_.timeline.wait(done_at(*oldest));
            return *oldest;
        }
        std::vector<BatchPointer> copy;
        lane_.timeline.encode(commands_, predecessors_, [&](BatchPointer batch) { copy.push_back(std::move(batch)); });
        return copies_.emplace_back(std::move(copy));
    }

    Lane& lane_;
    std::span<const hal::Command> commands_;
    std::vector<std::vector<int>> predecessors_;
    std::mutex mutex_;
    std::vector<std::vector<BatchPointer>> copies_;
};

class Queue final : public hal::Queue, public hal::NativeGraphs {
public:
    explicit Queue(Device& device) : device_(device), lane_(device.timeline) {}

    ~Queue() override {
        try {
            lane_.finish();
        } catch (const std::exception&) {
            device_.timeline.drain();
        }
    }

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        device_.timeline.encode(commands, {}, [&](BatchPointer batch) {
            batch->bind(slots);
            lane_.submit(std::move(batch));
        });
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        if (source.empty()) return;
        Buffer& buffer = buffer_of(destination);
        if (buffer.mapped != nullptr && device_.timeline.has_reached(buffer.last_use)) {
            std::memcpy(buffer.mapped + destination.offset, source.data(), source.size());
            return;
        }
        staging_.upload(source, [&](std::span<const std::byte> piece, size_t offset) {
            copy(pinned_at(piece.data()), 0, buffer, destination.offset + offset, piece.size());
        });
    }

    void download(hal::Address source, std::span<std::byte> destination) override {
        if (destination.empty()) return;
        Buffer& buffer = buffer_of(source);
        if (buffer.is_cached) {
            lane_.follow(buffer.last_use);
            lane_.finish();
            std::memcpy(destination.data(), buffer.mapped + source.offset, destination.size());
            return;
        }
        staging_.download(destination, [&](std::span<std::byte> piece, size_t offset) {
            copy(buffer, source.offset + offset, pinned_at(piece.data()), 0, piece.size());
        });
    }

    bool copy_from(hal::Device& owner, hal::Address source, hal::Address destination, size_t bytes) override {
        if (&owner != &device_) return false;
        if (bytes > 0) copy(buffer_of(source), source.offset, buffer_of(destination), destination.offset, bytes);
        return true;
    }

    std::shared_ptr<hal::Event> record() override {
        auto event = device_.clock.record(device_.timeline);
        lane_.follow(event->place);
        return event;
    }

    void wait_for(const hal::Event& event) override {
        const auto* ours = dynamic_cast<const Clock::Event*>(&event);
        if (ours == nullptr || &ours->timeline != &device_.timeline) return event.wait();
        lane_.follow(ours->place);
    }

    hal::NativeHandles native() override {
        fail(ErrorCode::unsupported, "{} shares no handles, because only one party may use a VkQueue at a time",
             device_.context.info.key);
    }

    hal::NativeGraphs* native_graphs() override { return this; }

    std::unique_ptr<hal::NativeGraph> instantiate(std::span<const hal::Command> commands,
                                                  std::span<const std::vector<int>> predecessors,
                                                  std::span<const hal::Address> /*slots*/) override {
        constexpr size_t most_commands = 4096;  // each keeps a kilobyte in each copy
        if (commands.empty() || commands.size() > most_commands) return nullptr;
        return std::make_unique<RecordedGraph>(lane_, commands, predecessors);
    }

    size_t pinned_bytes() override { return staging_.bytes(); }
    void trim() override { staging_.trim(); }

private:
    void copy(Buffer& source, VkDeviceSize from, Buffer& destination, VkDeviceSize to, VkDeviceSize bytes) {
        BatchPointer batch = device_.timeline.new_batch();
        batch->copy(source, from, destination, to, bytes);
        batch->end();
        lane_.submit(std::move(batch));
    }

    std::shared_ptr<std::byte> pin(size_t bytes) {
        const std::shared_ptr<Buffer> block = device_.host_memory.allocate(bytes);
        const std::scoped_lock lock(mutex_);
        pinned_[block->mapped] = block.get();
        return {block->mapped, [this, block](std::byte* start) {
                    const std::scoped_lock forgetting(mutex_);
                    pinned_.erase(start);
                }};
    }

    Buffer& pinned_at(const std::byte* start) {
        const std::scoped_lock lock(mutex_);
        const auto found = pinned_.find(start);
        if (found == pinned_.end())
            fail(ErrorCode::out_of_memory, "{} has no staging memory", device_.context.info.key);
        return *found->second;
    }

    Device& device_;
    Lane lane_;
    std::mutex mutex_;
    std::unordered_map<const std::byte*, Buffer*> pinned_;
    hal::StagingPool staging_{*this, [this](size_t bytes) { return pin(bytes); }, [this] { lane_.finish(); }};
};

}  // namespace

std::unique_ptr<hal::Queue> make_queue(Device& device) { return std::make_unique<Queue>(device); }

}  // namespace muster::vulkan
