#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/json_output.hpp"
#include "muster/discovery.hpp"

namespace muster::cli {
namespace {

void print_heading(const std::string& text) { print(printable(text) + '\n'); }

void print_fact(std::string_view label, const std::string& text) {
    if (!text.empty()) print(fmt::format("  {:<9}{}\n", label, printable(text)));
}

std::string keys_of(const std::vector<Device>& devices) {
    std::string keys;
    for (const Device& device : devices) keys += (keys.empty() ? "" : ", ") + device.key();
    return keys;
}

void print_library(const LibraryReport& library) {
    const std::string version = library.version.empty() ? "" : " (" + library.version + ")";
    print_fact("library", library.family + ": " + (library.path.empty() ? "not loaded" : library.path + version));
    const bool was_first_choice = !library.path.empty() && library.tried.size() <= 1;
    if (!was_first_choice) {
        for (const std::string& attempt : library.tried) print_fact("", "  tried " + attempt);
    }
    for (const std::string& path : library.shadowed) print_fact("", "  shadows " + path);
}

void print_host_limits(const DoctorReport& report) {
    const std::string quota = report.cpu_quota ? fmt::format(", under a quota of {:g}", *report.cpu_quota) : "";
    print_fact("cores", std::to_string(report.cores) + quota);
    print_fact("memory", report.memory ? fmt::format("{} free of {}", bytes_in_words(report.memory->free_bytes),
                                                     bytes_in_words(report.memory->total_bytes))
                                       : "unknown");
}

void print_driver(const DriverReport& driver) {
    print_heading(driver.name + (driver.usable ? ": usable" : ": not usable"));
    print_fact("why", driver.reason);
    print_fact("do", driver.advice);
    print_fact("version", driver.version);
    for (const Device& device : driver.devices) print_fact("device", device.key() + "  " + device.name());
    for (const std::string& warning : driver.warnings) print_fact("warning", warning);
    for (const LibraryReport& library : driver.libraries) print_library(library);
}

void print_cards(const std::vector<CardReport>& cards) {
    if (cards.empty()) return print("No GPU was seen on the PCI bus.\n");
    print_heading("GPUs on the PCI bus");
    for (const CardReport& card : cards) {
        print_fact(card.vendor,
                   fmt::format("{}, {}, {}", card.pci_address,
                               card.kernel_driver.empty() ? "no kernel driver" : "kernel driver " + card.kernel_driver,
                               card.devices.empty() ? "not usable" : "as " + keys_of(card.devices)));
    }
}

}  // namespace

ExitStatus doctor_command(const DeviceOptions& options) {
    const DoctorReport report = doctor();
    if (options.json) {
        print_json(Json::parse(to_json(report)));
        return ExitStatus::done;
    }
    for (const DriverReport& driver : report.drivers) {
        print_driver(driver);
        if (driver.name == "cpu") print_host_limits(report);
        print("\n");
    }
    for (const ConflictReport& conflict : report.conflicts) {
        print_heading("conflict: " + conflict.family + " is loaded from several files");
        for (const std::string& path : conflict.paths) print_fact("file", path);
        print_fact("do", conflict.advice);
        print("\n");
    }
    for (const std::string& warning : report.warnings) print_heading("warning: " + warning);
    print_cards(report.cards);
    print_heading("'auto' uses " + keys_of(report.auto_devices) + ".");
    return ExitStatus::done;
}

}  // namespace muster::cli
