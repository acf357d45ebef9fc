// Its records are Muster's declarations, which tests/cuda compares with the real headers, padded to their real sizes.

#include <atomic>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "drivers/cuda_like/graphs/cupti.hpp"
#include "mocks/cuda/for_libraries.hpp"
#include "mocks/cuda_core/libraries.hpp"

namespace mock {
namespace {

namespace cupti = muster::cuda_like::cupti;

enum Status : int { invalid_parameter = 1, invalid_operation = 7, no_more_records = 12 };

constexpr size_t kernel_record_bytes = 216;
constexpr size_t copy_record_bytes = 96;

bool behaves(std::string_view how) { return setting("MOCK_CUPTI") == how; }

/// Far from the steady clock's, as the real one's is.
std::uint64_t stamp(Clock::time_point time) {
    return 1'700'000'000'000'000'000ULL + std::chrono::nanoseconds(time.time_since_epoch()).count();
}

size_t size_of(int kind) { return kind == cupti::kernel_record ? kernel_record_bytes : copy_record_bytes; }

struct Profiler final : Observer {
    void tell(int domain, std::uint32_t id, const void* data) {
        std::unique_lock held(mutex);
        const cupti::Callback function = callbacks.contains({domain, id}) ? callback : nullptr;
        void* const argument = user;
        held.unlock();
        if (function != nullptr) function(argument, domain, id, data);
    }

    void called(const Call& call, bool has_returned) override {
        thread_local std::uint64_t scratch = 0;
        const std::string_view name = call.name;
        const cupti::DriverCall data{has_returned,
                                     call.name,
                                     call.parameters,
                                     &call.result,
                                     nullptr,
                                     reinterpret_cast<muster::cuda_like::ContextHandle>(call.context),
                                     1,
                                     &scratch,
                                     call.correlation};
        tell(cupti::driver_domain,
             name == "cuGraphLaunch"        ? cupti::launch
             : name == "cuCtxGetCurrent"    ? cupti::get_context
             : name == "cuGraphExecDestroy" ? cupti::destroy_executable
                                            : cupti::instantiate_with_flags,
             &data);
    }

    void cloned(const Node& original, const Node& clone) override {
        const auto handle = [](const Node& node) {
            return reinterpret_cast<muster::cuda_like::NodeHandle>(const_cast<Node*>(&node));
        };
        const cupti::GraphResource graph{nullptr, nullptr, handle(clone), handle(original)};
        const cupti::Resource resource{nullptr, nullptr, &graph};
        if (renumbers_clones) tell(cupti::resource_domain, cupti::node_cloned, &resource);
    }

    void ran(const Node& node, const Stream& stream, std::uint32_t correlation, Clock::time_point start) override {
        const auto fill = [&](auto record, int kind) {
            record.kind = kind;
            record.start = stamp(start);
            record.end = stamp(Clock::now());
            record.device = stream.card->ordinal;
            record.stream = stream.id;
            record.correlation = correlation;
            record.node = node.id;
            record.graph = static_cast<std::uint32_t>(node.id >> 32);
            std::string bytes(size_of(kind), '\0');
            std::memcpy(bytes.data(), &record, sizeof record);
            if (!kinds.contains(kind)) return;
            behaves("lossy") && ++made % 2 == 0 ? static_cast<void>(++dropped) : records.push_back(bytes);
        };
        const std::scoped_lock held(mutex);
        if (node.work.type == Work::host) fill(cupti::HostRecord{}, cupti::host_record);
        if (node.work.type == Work::copy) fill(cupti::MemoryRecord{}, cupti::copy_record);
        if (node.work.type == Work::kernel)
            fill(cupti::KernelRecord{.name = names.insert(node.work.name).first->c_str()}, cupti::kernel_record);
    }

    std::mutex mutex;
    cupti::Callback callback = nullptr;
    void* user = nullptr;
    std::set<std::pair<int, std::uint32_t>> callbacks;
    cupti::BufferWanted wanted = nullptr;
    cupti::BufferFilled filled = nullptr;
    std::set<int> kinds;
    std::set<std::string> names;
    std::deque<std::string> records;
    size_t made = 0, dropped = 0;
};

Profiler& profiler() {
    static auto* const instance = new Profiler;
    return *instance;
}

int subscribe(Profiler** subscriber, cupti::Callback callback, void* user) {
    const std::scoped_lock held(profiler().mutex);
    if (profiler().callback != nullptr || behaves("taken")) return cupti::another_subscriber;
    profiler().callback = callback;
    profiler().user = user;
    profiler().renumbers_clones = !behaves("no_clones");
    mockObserve(*subscriber = &profiler());
    return 0;
}

int unsubscribe(Profiler* subscriber) {
    const std::scoped_lock held(subscriber->mutex);
    mockObserve(nullptr);
    subscriber->callback = nullptr;
    subscriber->callbacks.clear();
    return 0;
}

int version(std::uint32_t* number) {
    *number = behaves("older") ? 22 : 130001;
    return 0;
}

int finalize() {
    mockServe("cuptiFinalize", [](Card&) {});  // which counts it
    unsubscribe(&profiler());
    const std::scoped_lock held(profiler().mutex);
    profiler().wanted = nullptr;
    profiler().kinds.clear();
    return 0;
}

int enable_callback(std::uint32_t enables, Profiler* subscriber, int domain, std::uint32_t id) {
    const std::scoped_lock held(subscriber->mutex);
    if (enables != 0) subscriber->callbacks.insert({domain, id});
    return 0;
}

int register_buffers(cupti::BufferWanted wanted, cupti::BufferFilled filled) {
    const std::scoped_lock held(profiler().mutex);
    profiler().wanted = wanted;
    profiler().filled = filled;
    return 0;
}

template <bool Enables>
int switch_records(int kind) {
    if (kind == cupti::host_record && !behaves("newer")) return invalid_parameter;
    const std::scoped_lock held(profiler().mutex);
    Enables ? static_cast<void>(profiler().kinds.insert(kind)) : static_cast<void>(profiler().kinds.erase(kind));
    return 0;
}

/// Like the real one, it waits for no work.
int flush(std::uint32_t) {
    std::unique_lock held(profiler().mutex);
    if (profiler().wanted == nullptr) return invalid_operation;
    std::deque<std::string> records = std::exchange(profiler().records, {});
    held.unlock();
    while (!records.empty()) {
        std::uint8_t* buffer = nullptr;
        size_t capacity = 0, most_records = 0, used = 0;
        profiler().wanted(&buffer, &capacity, &most_records);
        if (capacity < kernel_record_bytes) return invalid_parameter;
        for (; !records.empty() && used + records.front().size() <= capacity; records.pop_front()) {
            used += records.front().copy(reinterpret_cast<char*>(buffer) + used, kernel_record_bytes);
        }
        profiler().filled(nullptr, 0, buffer, capacity, used);
    }
    return 0;
}

int next_record(std::uint8_t* buffer, size_t valid_bytes, cupti::Record** record) {
    std::uint8_t* next =
        *record != nullptr ? reinterpret_cast<std::uint8_t*>(*record) + size_of((*record)->kind) : buffer;
    if (next >= buffer + valid_bytes) return no_more_records;
    *record = reinterpret_cast<cupti::Record*>(next);
    return 0;
}

int dropped_records(void*, std::uint32_t, size_t* dropped) {
    const std::scoped_lock held(profiler().mutex);
    *dropped = std::exchange(profiler().dropped, 0);
    return 0;
}

int timestamp(std::uint64_t* time) {
    *time = stamp(Clock::now());
    return 0;
}

int node_id(const Node* node, std::uint64_t* id) {
    *id = node->id;
    return 0;
}

int executable_id(const Executable* executable, std::uint32_t* id) {
    *id = executable->id;
    return 0;
}

}  // namespace

MOCK_EXPORT(cuptiSubscribe, subscribe);
MOCK_EXPORT(cuptiGetVersion, version);
MOCK_EXPORT(cuptiFinalize, finalize);
MOCK_EXPORT(cuptiUnsubscribe, unsubscribe);
MOCK_EXPORT(cuptiEnableCallback, enable_callback);
MOCK_EXPORT(cuptiActivityRegisterCallbacks, register_buffers);
MOCK_EXPORT(cuptiActivityEnable, &switch_records<true>);
MOCK_EXPORT(cuptiActivityDisable, &switch_records<false>);
MOCK_EXPORT(cuptiActivityFlushAll, flush);
MOCK_EXPORT(cuptiActivityGetNextRecord, next_record);
MOCK_EXPORT(cuptiActivityGetNumDroppedRecords, dropped_records);
MOCK_EXPORT(cuptiGetTimestamp, timestamp);
MOCK_EXPORT(cuptiGetGraphNodeId, node_id);
MOCK_EXPORT(cuptiGetGraphExecId, executable_id);

}  // namespace mock
