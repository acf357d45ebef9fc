#include "discovery/machine.hpp"

#include <cstdlib>
#include <stdexcept>

#include "drivers/cpu/cpu_driver.hpp"

namespace muster::testing {
namespace {

class Queue final : public hal::Queue {
public:
    explicit Queue(Script& script) : script_(script) {}

    void submit(std::span<const hal::Command> commands, std::span<const hal::Address> slots) override {
        script_.on_submit();
        inner_.submit(commands, slots);
    }
    void upload(std::span<const std::byte> source, hal::Address to) override { inner_.upload(source, to); }
    void download(hal::Address from, std::span<std::byte> destination) override { inner_.download(from, destination); }
    void wait_for(const hal::Event& event) override { inner_.wait_for(event); }

    std::shared_ptr<hal::Event> record() override {
        script_.on_record();
        return inner_.record();
    }

private:
    Script& script_;
    MockQueue inner_;
};

class Device final : public hal::Device {
public:
    explicit Device(Script& script) : script_(script), inner_(script.state) {}

    void* allocate(size_t bytes) override { return inner_.allocate(bytes); }
    void release(void* buffer, size_t bytes) noexcept override { inner_.release(buffer, bytes); }
    std::unique_ptr<hal::Queue> create_queue() override { return std::make_unique<Queue>(script_); }
    std::optional<hal::FreeMemory> free_memory() override { return script_.free_memory(); }

private:
    Script& script_;
    MockDevice inner_;
};

class Driver final : public hal::Driver {
public:
    explicit Driver(Script& script) : script_(script) {}

    std::string_view name() const override { return script_.name; }
    void diagnose(hal::Diagnosis& diagnosis) override { diagnosis = script_.diagnosis; }

    std::vector<hal::DeviceInfo> enumerate() override {
        ++script_.enumerations;
        script_.on_enumerate();
        return script_.devices;
    }

    std::unique_ptr<hal::Device> open(const hal::DeviceInfo& /*device*/) override {
        ++script_.state.opened;
        return std::make_unique<Device>(script_);
    }

private:
    Script& script_;
};

void unset_masks() {
    for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) ::unsetenv(name);
}

}  // namespace

Machine::Machine() { unset_masks(); }
Machine::~Machine() { unset_masks(); }

runtime::Registry& Machine::registry() {
    if (!registry_) {
        std::vector<std::unique_ptr<hal::Driver>> drivers;
        drivers.push_back(cpu::make_driver());
        for (Script* script : {&cuda, &hip, &opencl, &vulkan}) drivers.push_back(std::make_unique<Driver>(*script));
        registry_ =
            std::make_unique<runtime::Registry>(std::move(drivers), runtime::RegistryOptions{enabled, tree.path()});
    }
    return *registry_;
}

runtime::Probe& Machine::probe(std::string_view name) {
    for (const auto& each : registry().probes()) {
        if (each->name() == name) return *each;
    }
    throw std::logic_error("no such driver");
}

std::vector<std::string> Machine::keys(std::string_view list) {
    std::vector<std::string> all;
    for (const runtime::Device* device : registry().select(list)) all.push_back(device->info().key);
    return all;
}

void Machine::plug_in(const std::string& address, const std::string& vendor, const char* power) const {
    tree.write("sys/bus/pci/devices/" + address + "/uevent", "PCI_CLASS=30000\nPCI_ID=" + vendor + ":2204\n");
    tree.write("sys/bus/pci/devices/" + address + "/power/runtime_status", std::string(power) + "\n");
}

void Machine::set_host_memory(int total_mib, int free_mib) const {
    tree.write("proc/meminfo", "MemTotal: " + std::to_string(total_mib << 10) +
                                   " kB\nMemAvailable: " + std::to_string(free_mib << 10) + " kB\n");
}

}  // namespace muster::testing
