#include "trace/recorder.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "base/fork_safe_mutex.hpp"
#include "base/log.hpp"
#include "trace/topology.hpp"

namespace muster::trace {
namespace {

constexpr std::uint32_t own_graph_bit = std::uint32_t{1} << 31;

using HookList = std::map<std::uint64_t, std::shared_ptr<const Hooks>>;

struct Recorder {
    ForkSafeMutex mutex{LockRank::leaf};
    std::map<std::uint32_t, std::shared_ptr<const GraphRecord>> graphs;
    bool accepts_foreign = false;
    HookList hooks;
    std::uint64_t last_hooks = 0;
};

/// Never destroyed, because graphs may be until the process ends.
Recorder& recorder() {
    static auto* const instance = new Recorder;
    return *instance;
}

template <class Hook, class Argument>
void call_each(Hook Hooks::* which, const Argument& argument) noexcept {
    const auto next_after = [](std::uint64_t number) -> std::pair<std::uint64_t, std::shared_ptr<const Hooks>> {
        const std::scoped_lock lock(recorder().mutex);
        const auto found = recorder().hooks.upper_bound(number);
        if (found == recorder().hooks.end()) return {};
        return *found;
    };
    // Looked up one by one and called unlocked, so that a hook may add or remove hooks.
    for (auto entry = next_after(0); entry.second; entry = next_after(entry.first)) {
        try {
            if (const Hook& hook = (*entry.second).*which) hook(argument);
        } catch (const std::exception& error) {
            log(LogLevel::warning, std::string("a graph hook failed: ") + error.what());
        } catch (...) {
            log(LogLevel::warning, "a graph hook failed");
        }
    }
}

}  // namespace

std::shared_ptr<const GraphRecord> publish(GraphRecord graph) noexcept {
    retract(graph.id);
    std::shared_ptr<const GraphRecord> record;
    try {
        if (graph.id == 0 || !is_well_formed(graph)) return nullptr;
        record = std::make_shared<const GraphRecord>(std::move(graph));
        const std::scoped_lock lock(recorder().mutex);
        if (record->is_foreign && !recorder().accepts_foreign) return nullptr;
        recorder().graphs[record->id] = record;
    } catch (const std::bad_alloc&) {
        return nullptr;
    }
    call_each(&Hooks::instantiated, *record);
    return record;
}

void retract(std::uint32_t graph) noexcept {
    std::unique_lock lock(recorder().mutex);
    const auto removed = recorder().graphs.extract(graph);
    lock.unlock();
    if (removed) call_each(&Hooks::destroyed, graph);
}

std::shared_ptr<const GraphRecord> find_graph(std::uint32_t graph) {
    const std::scoped_lock lock(recorder().mutex);
    const auto found = recorder().graphs.find(graph);
    return found != recorder().graphs.end() ? found->second : nullptr;
}

std::vector<std::shared_ptr<const GraphRecord>> recorded_graphs() {
    std::vector<std::shared_ptr<const GraphRecord>> graphs;
    const std::scoped_lock lock(recorder().mutex);
    graphs.reserve(recorder().graphs.size());
    for (const auto& [id, graph] : recorder().graphs) graphs.push_back(graph);
    return graphs;
}

std::uint32_t new_graph_id() {
    static std::atomic<std::uint32_t> count = 0;
    std::uint32_t id = ++count | own_graph_bit;
    while (find_graph(id)) id = ++count | own_graph_bit;  // only once the count has wrapped round
    return id;
}

void accept_foreign_graphs(bool accepts) {
    const std::scoped_lock lock(recorder().mutex);
    recorder().accepts_foreign = accepts;
    if (!accepts) std::erase_if(recorder().graphs, [](const auto& entry) { return entry.second->is_foreign; });
}

std::uint64_t add_hooks(Hooks hooks) {
    const auto shared = std::make_shared<const Hooks>(std::move(hooks));
    const std::scoped_lock lock(recorder().mutex);
    recorder().hooks[++recorder().last_hooks] = shared;
    return recorder().last_hooks;
}

void remove_hooks(std::uint64_t number) {
    HookList::node_type removed;  // destroyed after the lock is released
    const std::scoped_lock lock(recorder().mutex);
    removed = recorder().hooks.extract(number);
}

}  // namespace muster::trace
