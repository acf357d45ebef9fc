#include "drivers/cuda_like/graphs/instance.hpp"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/cuda_like/graphs/profiler.hpp"
#include "drivers/cuda_like/queue.hpp"

namespace muster::cuda_like {
namespace {

/// An allocator hands a loop the same few addresses in turn. Where it does not, instantiating for each launch would
/// cost many times what a graph saves, so most such launches are submitted instead.
constexpr size_t most_instances = 4;
constexpr int misses_per_instantiation = 64;

/// A lost device is the caller's to hear of. Anything else only costs the graph.
void give_up(const Error& error, bool is_traced) {
    if (error.code() == ErrorCode::device_lost || error.code() == ErrorCode::device_unavailable) throw error;
    const std::string note = fmt::format("a program runs without a CUDA graph: {}", error.what());
    is_traced ? trace::add_note(note) : log(LogLevel::info, note);
}

class InstantiatedGraph final : public hal::NativeGraph {
public:
    InstantiatedGraph(Queue& queue, std::span<const hal::Command> commands,
                      std::span<const std::vector<int>> predecessors, std::span<const hal::Address> slots)
        : queue_(queue), commands_(commands), predecessors_(predecessors.begin(), predecessors.end()) {
        const Context::Current current(*queue.context());
        instantiate(slots);
    }

    void launch(std::span<const hal::Address> slots) override {
        const Context::Current current(*queue_.context());
        const std::scoped_lock lock(mutex_);
        is_ready_for(slots) ? variants_.front().instance.launch(queue_.stream()) : queue_.submit(commands_, slots);
    }

    bool launch_timed(std::span<const hal::Address> slots, const hal::LaunchTag& tag) override {
        const std::shared_ptr<Context>& context = queue_.context();
        const Context::Current current(*context);
        Profiler& profiler = Profiler::instance();
        if (!profiler.can_time()) return false;
        const std::scoped_lock lock(mutex_);
        try {
            // Its nodes' ids can be learnt for certain only by instantiating it while CUPTI watches.
            if (!choose(slots, true)) {
                variants_.remove_if([&](const Variant& each) { return each.instance.can_move_to(slots); });
                Variant& made = instantiate(slots);
                made.finalizations = profiler.finalizations();
                made.commands = std::make_shared<const NodeNumbers>(
                    profiler.number_commands(made.instance.executable(), made.instance.nodes()));
            }
        } catch (const Error& error) {
            give_up(error, true);
            return false;
        }
        const Variant& variant = variants_.front();
        profiler.time(context, {tag, context->device().key, variant.commands},
                      [&] { variant.instance.launch(queue_.stream()); });
        return true;
    }

private:
    struct Variant {
        Variant(InstantiatedGraph& of, std::span<const hal::Address> slots)
            : instance(of.queue_, of.commands_, of.predecessors_, slots) {}

        Instance instance;
        std::shared_ptr<const NodeNumbers> commands;  ///< if it can be timed
        int finalizations = 0;                        ///< of CUPTI, before those were learnt
    };

    /// Brings one with these addresses to the front, if there is one that can have them.
    bool choose(std::span<const hal::Address> slots, bool is_timed) {
        const auto found = std::find_if(variants_.begin(), variants_.end(), [&](const Variant& each) {
            const bool suits =
                !is_timed || (each.commands && each.finalizations == Profiler::instance().finalizations());
            return suits && each.instance.can_move_to(slots);
        });
        if (found == variants_.end()) return false;
        std::list<Variant> taken;  // and dropped if it cannot be moved
        taken.splice(taken.begin(), variants_, found);
        taken.front().instance.move_to(slots);
        variants_.splice(variants_.begin(), taken);
        return true;
    }

    Variant& instantiate(std::span<const hal::Address> slots) {
        if (variants_.size() == most_instances) variants_.pop_back();
        variants_.emplace_front(*this, slots);
        misses_ = 0;
        return variants_.front();
    }

    bool is_ready_for(std::span<const hal::Address> slots) {
        try {
            if (choose(slots, false)) return true;
            const bool has_room = variants_.size() < most_instances && misses_ == 0;
            if (!has_room && ++misses_ < misses_per_instantiation) return false;
            misses_ = 1;  // in case it fails
            instantiate(slots);
            return true;
        } catch (const Error& error) {
            give_up(error, false);
            return false;
        }
    }

    Queue& queue_;
    std::span<const hal::Command> commands_;
    std::vector<std::vector<int>> predecessors_;
    std::mutex mutex_;
    std::list<Variant> variants_;  // the most recently used first
    int misses_ = 0;
};

}  // namespace

std::unique_ptr<hal::NativeGraph> instantiate_graph(Queue& queue, std::span<const hal::Command> commands,
                                                    std::span<const std::vector<int>> predecessors,
                                                    std::span<const hal::Address> slots) {
    try {
        return std::make_unique<InstantiatedGraph>(queue, commands, predecessors, slots);
    } catch (const Error& error) {
        give_up(error, false);
        return nullptr;
    }
}

}  // namespace muster::cuda_like
