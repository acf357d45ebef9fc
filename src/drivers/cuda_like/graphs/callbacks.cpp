// What the profiler does when CUPTI calls it. The driver is asked about graphs only around its own entry points, where
// it holds no lock, and never in the callbacks about resources.

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/log.hpp"
#include "drivers/cuda_like/graphs/profiler.hpp"
#include "drivers/cuda_like/graphs/topology.hpp"
#include "sys/threads.hpp"
#include "trace/recorder.hpp"

namespace muster::cuda_like {
namespace {

/// About 5,000 kernels.
constexpr size_t buffer_bytes = 1 << 20;

/// Instantiating clones a template's nodes, and records carry the clones' ids. These are of the thread's last one.
thread_local bool is_instantiating = false;
thread_local std::unordered_map<std::uint64_t, std::uint64_t> original_of_clone;

thread_local bool is_finalizing = false;
thread_local const TimedLaunch* launch_being_timed = nullptr;

/// Given the numbers of a template's nodes by id, those of the executable's.
NodeNumbers numbers_of_clones(const std::unordered_map<std::uint64_t, std::uint32_t>& originals,
                              std::uint32_t executable) {
    NodeNumbers numbers{.nodes = originals.size()};
    for (const auto& [clone, original] : std::exchange(original_of_clone, {})) {
        if (const auto found = originals.find(original); found != originals.end()) numbers.by_id[clone] = found->second;
    }
    // Where clones went unreported, they have been seen to keep the lower half of the id, though nothing promises it.
    for (const auto& [original, number] : originals) {
        numbers.by_id.emplace(node_id(executable, static_cast<std::uint32_t>(original)), number);
    }
    return numbers;
}

}  // namespace

Result Profiler::enable_callbacks() {
    using namespace cupti;
    for (const Number id : {instantiate, instantiate_v2, instantiate_with_flags, instantiate_with_parameters,
                            instantiate_with_parameters_per_thread, launch, launch_per_thread, destroy_executable}) {
        if (const Result result = cupti_.enable_callback(1, subscriber_, driver_domain, id)) return result;
    }
    for (const Number id : {node_cloned, context_ending}) {
        if (const Result result = cupti_.enable_callback(1, subscriber_, resource_domain, id)) return result;
    }
    return 0;
}

// Merely unsubscribed, CUPTI stays in the way of every launch. NVIDIA wants it finalised on the way out of a driver
// call.
bool Profiler::finalize() {
    std::uint32_t version = 0;
    if (!cupti_.finalize || !cupti_.version || cupti_.version(&version) != 0 ||
        version < cupti::first_version_to_finalize ||
        cupti_.enable_callback(1, subscriber_, cupti::driver_domain, cupti::get_context) != 0)
        return false;
    const int before = finalizations_;
    ContextHandle unused = nullptr;
    is_finalizing = true;
    vendor_->api.get_context(&unused);
    is_finalizing = false;
    return finalizations_ != before;
}

void Profiler::on_event(void* profiler, int domain, std::uint32_t id, const void* data) noexcept try {
    Profiler& self = *static_cast<Profiler*>(profiler);
    if (domain == cupti::resource_domain) return self.on_resource(id, *static_cast<const cupti::Resource*>(data));
    if (domain != cupti::driver_domain) return;
    const auto& call = *static_cast<const cupti::DriverCall*>(data);
    if (id == cupti::get_context) {
        if (is_finalizing && call.site != cupti::on_entry && self.cupti_.finalize() == 0) ++self.finalizations_;
        return;
    }
    if (id == cupti::launch || id == cupti::launch_per_thread) return self.on_launch(call);
    if (id != cupti::destroy_executable) return self.on_instantiation(call);
    if (call.site == cupti::on_entry) self.on_destruction(*static_cast<const ExecutableHandle*>(call.parameters));
} catch (const std::exception& error) {
    log(LogLevel::info, fmt::format("a CUDA graph goes unrecorded: {}", error.what()));
}

void Profiler::on_resource(std::uint32_t id, const cupti::Resource& resource) {
    if (id == cupti::context_ending) {
        const std::scoped_lock lock(contexts_mutex_);
        std::erase(foreign_contexts_, resource.context);
    } else if (id == cupti::node_cloned && is_instantiating) {
        const auto& cloning = *static_cast<const cupti::GraphResource*>(resource.descriptor);
        std::uint64_t original = id_of(cupti_, cloning.original_node);
        if (const auto earlier = original_of_clone.find(original); earlier != original_of_clone.end())
            original = earlier->second;
        original_of_clone[id_of(cupti_, cloning.node)] = original;
    }
}

std::uint32_t Profiler::id_of_new(ExecutableHandle executable) const {
    std::uint32_t id = 0;
    if (cupti_.executable_id) {
        ask(cupti_.executable_id, executable, &id);
    } else {
        for (const auto& [clone, original] : original_of_clone) id = std::max(id, graph_of(clone));
    }
    if (id == 0) fail(ErrorCode::device_error, "CUPTI does not tell the id of an executable graph");
    return id;
}

void Profiler::on_instantiation(const cupti::DriverCall& call) {
    is_instantiating = call.site == cupti::on_entry;
    if (is_instantiating) return original_of_clone.clear();
    if (*call.result != 0 || !is_armed_ || Context::Current::is_active()) return;

    const auto& [executable, graph] = *static_cast<const cupti::Instantiation*>(call.parameters);
    const std::uint32_t id = id_of_new(*executable);
    GraphRecord record = read_topology(*vendor_->graphs, cupti_, graph, id);
    std::unordered_map<std::uint64_t, std::uint32_t> originals;
    for (NodeHandle node : vendor_->graphs->nodes_of(graph)) {
        const std::uint64_t original = id_of(cupti_, node);
        originals[original] = static_cast<std::uint32_t>(original);
    }
    on_destruction(*executable);  // a graph that went with its context, unannounced, may have had this handle
    ledger_.add_foreign_graph(*executable, id, numbers_of_clones(originals, id));
    trace::publish(std::move(record));
}

void Profiler::on_destruction(ExecutableHandle executable) {
    const bool is_recording = is_recording_;
    const std::optional<std::uint32_t> id = ledger_.remove_graph(executable, is_recording);
    if (!id) return;
    if (is_recording) cupti_.flush(0);  // so that its spans still get their arrows
    trace::retract(*id);
}

NodeNumbers Profiler::number_commands(ExecutableHandle executable,
                                      std::span<const std::vector<NodeHandle>> nodes) const {
    std::unordered_map<std::uint64_t, std::uint32_t> originals;
    for (size_t command = 0; command < nodes.size(); ++command) {
        for (NodeHandle node : nodes[command]) originals[id_of(cupti_, node)] = static_cast<std::uint32_t>(command);
    }
    const std::uint32_t id = id_of_new(executable);
    return numbers_of_clones(originals, id);
}

void Profiler::time(const std::shared_ptr<Context>& context, const TimedLaunch& timed, FunctionRef<void()> launch) {
    struct Marked {
        explicit Marked(const TimedLaunch& which) { launch_being_timed = &which; }
        ~Marked() { launch_being_timed = nullptr; }
    } const marked(timed);
    launch();
    const std::scoped_lock lock(contexts_mutex_);
    const auto is_it = [&](const std::weak_ptr<Context>& each) {
        return !each.owner_before(context) && !context.owner_before(each);
    };
    if (std::none_of(own_contexts_.begin(), own_contexts_.end(), is_it)) own_contexts_.push_back(context);
}

void Profiler::on_launch(const cupti::DriverCall& call) {
    if (call.site == cupti::on_entry) {
        *call.scratch = trace::now();
        if (launch_being_timed != nullptr && is_recording_) ledger_.add_launch(call.correlation, *launch_being_timed);
        return;
    }
    if (!is_recording_ || *call.result != 0 ||
        !ledger_.is_foreign(*static_cast<const ExecutableHandle*>(call.parameters)))
        return;
    trace::add_foreign_launch(call.name, this_thread_id(), static_cast<std::int64_t>(*call.scratch), trace::now(),
                              call.correlation);
    const std::scoped_lock lock(contexts_mutex_);
    const bool is_known =
        std::find(foreign_contexts_.begin(), foreign_contexts_.end(), call.context) != foreign_contexts_.end();
    if (!is_known && call.context != nullptr) foreign_contexts_.push_back(call.context);
}

void Profiler::on_buffer_wanted(std::uint8_t** buffer, size_t* bytes, size_t* most_records) noexcept {
    *buffer = static_cast<std::uint8_t*>(std::malloc(buffer_bytes));
    *bytes = *buffer != nullptr ? buffer_bytes : 0;
    *most_records = 0;  // as many as fit
}

void Profiler::on_buffer_filled(ContextHandle context, std::uint32_t stream, std::uint8_t* buffer, size_t,
                                size_t valid_bytes) noexcept {
    Profiler& self = instance();
    cupti::Record* record = nullptr;
    while (valid_bytes > 0 && self.cupti_.next_record(buffer, valid_bytes, &record) == 0) {
        try {
            self.ledger_.report(*record, self.clock_offset_);
        } catch (const std::exception&) {
            trace::add_dropped(1);
        }
    }
    std::free(buffer);
    if (size_t dropped = 0; self.cupti_.dropped_records(context, stream, &dropped) == 0 && dropped > 0)
        trace::add_dropped(dropped);
}

}  // namespace muster::cuda_like
