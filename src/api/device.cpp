#include "muster/device.hpp"

#include "api/access.hpp"
#include "base/error.hpp"
#include "muster/device_state.hpp"
#include "muster/op.hpp"
#include "runtime/registry.hpp"
#include "sys/system_files.hpp"

namespace muster {

Device::Device(std::string_view key) try : state_(&runtime::registry().find(key)) {
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Device");
}

const std::string& Device::key() const { return state_->info().key; }
const std::string& Device::name() const { return state_->info().name; }
std::optional<std::uint64_t> Device::memory_bytes() const { return state_->info().memory_bytes; }
std::optional<int> Device::compute_units() const { return state_->info().compute_units; }
std::string_view Device::family() const { return state_->driver().name(); }
const std::optional<std::string>& Device::architecture() const { return state_->info().architecture; }
const std::optional<std::string>& Device::uuid() const { return state_->info().uuid; }
const std::optional<std::string>& Device::pci_address() const { return state_->info().pci_address; }
std::optional<bool> Device::integrated() const { return state_->is_host() ? true : state_->info().integrated; }

std::pair<int, int> Device::compute_capability() const {
    const std::string name = architecture().value_or("");
    const auto number = name.starts_with("sm_") ? leading_integer(name.substr(3)) : std::nullopt;
    if (!number) fail(ErrorCode::unsupported, "{} has no compute capability: only NVIDIA's devices do", key());
    return {static_cast<int>(*number / 10), static_cast<int>(*number % 10)};
}

bool Device::is_available() const { return state_->is_usable(); }
bool Device::has_context() const { return state_->has_context(); }
void Device::initialize() const { state_->initialize(); }
void Device::shutdown() const { state_->shutdown(); }
void Device::reset() const { state_->reset(); }
void Device::synchronize() const { state_->synchronize(); }

struct Allocation::State {
    State(runtime::Device& device, std::size_t bytes) : owner(device), raw(device.allocate(bytes)) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() { owner.free(raw); }

    runtime::Device& owner;
    runtime::Allocation raw;
};

Allocation::Allocation(std::shared_ptr<const State> state) : state_(std::move(state)) {}
std::size_t Allocation::size() const { return state_->raw.bytes; }
MemoryKind Allocation::kind() const { return state_->owner.is_host() ? MemoryKind::host : MemoryKind::device; }
Device Allocation::device() const { return Access::handle(state_->owner); }
void* Allocation::data() const { return state_->owner.holds(state_->raw) ? state_->raw.buffer : nullptr; }

Allocation Device::allocate(std::size_t bytes) const try {
    return Allocation(std::make_shared<const Allocation::State>(*state_, bytes));
} catch (const std::bad_alloc&) {
    fail_out_of_memory("Device::allocate");
}

void Device::free(const Allocation& allocation) const {
    require(allocation.state_ != nullptr, "the allocation has been moved from");
    state_->free(allocation.state_->raw);
}

std::vector<Tensor> Device::execute(std::string_view op, const std::vector<Tensor>& inputs) const {
    return execute(op, inputs, {});
}

std::vector<Tensor> Device::execute(std::string_view op, const std::vector<Tensor>& inputs,
                                    const std::vector<ops::Attribute>& attributes) const {
    return ops::run(op, inputs, attributes, *this);
}

std::vector<Device> devices() try {
    std::vector<Device> all;
    for (runtime::Device* device : runtime::registry().devices()) all.push_back(Access::handle(*device));
    return all;
} catch (const std::bad_alloc&) {
    fail_out_of_memory("devices");
}

Device current_device() { return Access::handle(runtime::current_device()); }
void set_current_device(const Device& device) { runtime::set_current_device(Access::state(device)); }

}  // namespace muster
