#include "muster/device.hpp"

#include "api/access.hpp"
#include "runtime/registry.hpp"

namespace muster {

Device::Device(std::string_view key) : state_(&runtime::registry().find(key)) {}

const std::string& Device::key() const { return state_->info().key; }
const std::string& Device::name() const { return state_->info().name; }
std::optional<std::uint64_t> Device::memory_bytes() const { return state_->info().memory_bytes; }
std::optional<int> Device::compute_units() const { return state_->info().compute_units; }

std::vector<Device> devices() {
    std::vector<Device> all;
    for (const auto& device : runtime::registry().devices()) all.push_back(Access::handle(*device));
    return all;
}

Device current_device() { return Access::handle(runtime::current_device()); }
void set_current_device(const Device& device) { runtime::set_current_device(Access::state(device)); }

}  // namespace muster
