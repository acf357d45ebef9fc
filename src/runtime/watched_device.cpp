#include "runtime/health.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "sys/host_memory.hpp"

namespace muster::runtime {
namespace {

template <class Call>
auto noting_failure(Health& health, const Call& call) {
    health.check_reachable();
    try {
        return call();
    } catch (const Error& error) {
        health.note_failure(error);
        throw;
    }
}

/// A driver's queue, and how much of its work is known to have ended.
struct Lane {
    std::unique_ptr<hal::Queue> queue;
    std::atomic<std::uint64_t> enqueued = 0;
    std::atomic<std::uint64_t> ended = 0;

    void synchronize() {
        const std::uint64_t position = enqueued;
        queue->record()->wait();
        ended = position;
    }

    /// An event per submission would slow every op for the sake of a rare question. So the event is recorded when the
    /// question comes, and given a moment to pass through a queue that is idle.
    bool has_pending_work() {
        const std::uint64_t position = enqueued;
        if (ended >= position) return false;
        const auto marker = queue->record();
        for (int looks = 0; !marker->is_reached(); ++looks) {
            if (looks == 20) return true;
            std::this_thread::sleep_for(std::chrono::microseconds(100));
        }
        ended = position;
        return false;
    }
};

hal::Device& unwrapped(hal::Device& device);

class Queue final : public hal::Queue {
public:
    Queue(std::shared_ptr<Lane> lane, Health& health, bool is_synchronous)
        : lane_(std::move(lane)), inner_(*lane_->queue), health_(health), is_synchronous_(is_synchronous) {}

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        operate(0, [&] { inner_.submit(commands, slots); });
    }

    void upload(std::span<const std::byte> source, hal::Address destination) override {
        operate(source.size(), [&] { inner_.upload(source, destination); });
    }

    void download(hal::Address source, std::span<std::byte> destination) override {
        const std::uint64_t position = lane_->enqueued;
        operate(destination.size(), [&] { inner_.download(source, destination); });
        if (!destination.empty()) lane_->ended = position + 1;  // it waited for all before it
    }

    void start_download(hal::Address source, std::span<std::byte> destination) override {
        operate(destination.size(), [&] { inner_.start_download(source, destination); });
    }

    bool copy_from(hal::Device& owner, hal::Address source, hal::Address destination, size_t bytes) override {
        hal::Device& inner_owner = unwrapped(owner);
        bool has_copied = false;
        operate(0, [&] { has_copied = inner_.copy_from(inner_owner, source, destination, bytes); });
        return has_copied;
    }

    std::shared_ptr<hal::Event> record() override {
        return noting_failure(health_, [&] { return inner_.record(); });
    }

    void wait_for(const hal::Event& event) override {
        // The event may be another device's, so a failure says nothing of this one.
        health_.check_reachable();
        inner_.wait_for(event);
    }

    hal::NativeHandles native() override {
        health_.check_online();
        return inner_.native();
    }

    void wait_for_stream(void* stream) override {
        noting_failure(health_, [&] { inner_.wait_for_stream(stream); });
    }

    void hold_back_stream(void* stream) override {
        noting_failure(health_, [&] { inner_.hold_back_stream(stream); });
    }

    size_t pinned_bytes() override { return health_.is_forked() ? 0 : inner_.pinned_bytes(); }

    void trim() override {
        try {
            noting_failure(health_, [&] { inner_.trim(); });
        } catch (const Error&) {
            // The device's next use reports it.
        }
    }

    /// It is asked for each launch, which therefore counts as an operation.
    hal::NativeGraphs* native_graphs() override {
        health_.check_online();
        hal::NativeGraphs* graphs = inner_.native_graphs();
        if (graphs != nullptr) operate(0, [] {});
        return graphs;
    }

private:
    template <class Call>
    void operate(std::uint64_t transferred_bytes, const Call& call) {
        Health::Operation operation(health_, transferred_bytes);
        try {
            call();
        } catch (const Error& error) {
            operation.mark_failed();
            health_.note_failure(error);
            throw;
        }
        if (!is_synchronous_) ++lane_->enqueued;
    }

    std::shared_ptr<Lane> lane_;
    hal::Queue& inner_;
    Health& health_;
    bool is_synchronous_;
};

class Watched final : public WatchedDevice {
public:
    Watched(std::unique_ptr<hal::Device> inner, const hal::DeviceInfo& info, Health& health, const std::string& root)
        : inner_(std::move(inner)), health_(health), is_host_(info.memory_kind == hal::MemoryKind::host) {
        if (!is_host_ && (info.is_host_processor || info.integrated == true)) host_memory_.emplace(root);
    }

    hal::Device& inner() {
        health_.check_online();
        return *inner_;
    }

    void* allocate(size_t bytes) override {
        health_.check_online();
        if (host_memory_ && !host_memory_->admits(bytes)) return nullptr;
        return noting_failure(health_, [&] { return inner_->allocate(bytes); });
    }

    void release(void* buffer, size_t bytes) noexcept override {
        if (!health_.is_forked()) inner_->release(buffer, bytes);  // otherwise it is the parent's
    }

    std::unique_ptr<hal::Queue> create_queue() override {
        auto lane = std::make_shared<Lane>();
        lane->queue = noting_failure(health_, [&] { return inner_->create_queue(); });
        const std::scoped_lock lock(mutex_);
        std::erase_if(lanes_, [](const auto& each) { return each.expired(); });
        lanes_.push_back(lane);
        return std::make_unique<Queue>(lane, health_, is_host_);
    }

    std::string compiler_identity() override {
        return noting_failure(health_, [&] { return inner_->compiler_identity(); });
    }

    std::string compile(const std::string& source, const std::string& entry) override {
        return noting_failure(health_, [&] { return inner_->compile(source, entry); });
    }

    std::shared_ptr<const hal::Function> load(std::string_view binary, const std::string& entry) override {
        return noting_failure(health_, [&] { return inner_->load(binary, entry); });
    }

    hal::LibraryKernel vendor_gemm(const hal::Gemm& gemm) override {
        return noting_failure(health_, [&] { return inner_->vendor_gemm(gemm); });
    }

    void finish_all() override {
        noting_failure(health_, [&] { inner_->finish_all(); });
    }

    std::optional<hal::FreeMemory> free_memory() override {
        return noting_failure(health_, [&] { return inner_->free_memory(); });
    }

    void synchronize() override {
        for (const auto& lane : live_lanes()) noting_failure(health_, [&] { lane->synchronize(); });
    }

    bool has_pending_work() override {
        return noting_failure(health_, [&] { return std::ranges::any_of(live_lanes(), &Lane::has_pending_work); });
    }

private:
    std::vector<std::shared_ptr<Lane>> live_lanes() {
        std::vector<std::shared_ptr<Lane>> live;
        const std::scoped_lock lock(mutex_);
        for (const auto& each : lanes_) {
            if (auto lane = each.lock()) live.push_back(std::move(lane));
        }
        return live;
    }

    std::unique_ptr<hal::Device> inner_;
    Health& health_;
    bool is_host_;
    std::optional<HostMemory> host_memory_;  // where the buffers of an integrated device come from
    ForkSafeMutex mutex_{LockRank::leaf};
    std::vector<std::weak_ptr<Lane>> lanes_;
};

hal::Device& unwrapped(hal::Device& device) {
    auto* watched = dynamic_cast<Watched*>(&device);
    return watched != nullptr ? watched->inner() : device;
}

}  // namespace

std::unique_ptr<WatchedDevice> watch(std::unique_ptr<hal::Device> device, const hal::DeviceInfo& info, Health& health,
                                     const std::string& root) {
    return std::make_unique<Watched>(std::move(device), info, health, root);
}

}  // namespace muster::runtime
