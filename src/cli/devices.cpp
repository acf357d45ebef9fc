#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "muster/discovery.hpp"

namespace muster::cli {
namespace {

Json json_of(const Device& device) {
    return {{"key", device.key()},
            {"name", device.name()},
            {"memory_bytes", or_null(device.memory_bytes())},
            {"compute_units", or_null(device.compute_units())},
            {"architecture", or_null(device.architecture())},
            {"integrated", or_null(device.integrated())},
            {"uuid", or_null(device.uuid())},
            {"pci_address", or_null(device.pci_address())}};
}

std::vector<std::string> row_of(const Device& device) {
    const auto memory = device.memory_bytes();
    const auto units = device.compute_units();
    const bool is_shared = device.family() != "cpu" && device.integrated() == true;
    return {device.key(), device.name(), (memory ? bytes_in_words(*memory) : "unknown") + (is_shared ? " shared" : ""),
            units ? std::to_string(*units) : "unknown", device.architecture().value_or("unknown")};
}

}  // namespace

ExitStatus devices_command(const DeviceOptions& options) {
    const std::vector<Device> all = devices();
    if (options.json) {
        Json list = Json::array();
        for (const Device& device : all) list.push_back(json_of(device));
        print_json({{"devices", list}});
        return ExitStatus::done;
    }
    Table table{{"key", "name", "memory", "compute units", "architecture"}};
    for (const Device& device : all) table.push_back(row_of(device));
    print(table);

    const DoctorReport report = doctor();
    for (const DriverReport& driver : report.drivers) {
        if (!driver.usable) tell("note", driver.name + " is not used: " + driver.reason);
    }
    if (gpu_count() == 0) tell("note", "no GPU can be used; 'muster doctor' says what to do");
    return ExitStatus::done;
}

}  // namespace muster::cli
