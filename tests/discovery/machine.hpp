#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "hal/diagnosis.hpp"
#include "mocks/driver.hpp"
#include "runtime/probe.hpp"
#include "runtime/registry.hpp"
#include "support/errors.hpp"
#include "support/temporary_folder.hpp"

namespace muster::testing {

/// What a scripted driver answers, and what it has been asked.
struct Script {
    std::string name;
    std::vector<hal::DeviceInfo> devices;
    hal::Diagnosis diagnosis;
    std::function<void()> on_enumerate = [] {};
    std::function<void()> on_submit = [] {};
    std::function<void()> on_record = [] {};
    std::function<std::optional<hal::FreeMemory>()> free_memory = [] { return std::nullopt; };
    std::atomic<int> enumerations = 0;
    MockState state;

    hal::DeviceInfo& add(hal::DeviceInfo info = {}) {
        info.key = name + ":" + std::to_string(devices.size());
        return devices.emplace_back(std::move(info));
    }
};

/// The real CPU and four scripted drivers, on a machine whose /sys and /proc are a temporary folder.
class Machine : public ::testing::Test {
protected:
    Machine();
    ~Machine() override;

    /// Made at first use, so that a test can write its scripts first.
    runtime::Registry& registry();
    runtime::Probe& probe(std::string_view name);
    std::vector<std::string> keys(std::string_view list);

    void plug_in(const std::string& address, const std::string& vendor, const char* power = "active") const;
    void set_host_memory(int total_mib, int free_mib) const;

    TemporaryFolder tree;
    std::string enabled;
    Script cuda{"cuda"};
    Script hip{"hip"};
    Script opencl{"opencl"};
    Script vulkan{"vulkan"};

private:
    std::unique_ptr<runtime::Registry> registry_;
};

}  // namespace muster::testing
