#include <nlohmann/json.hpp>

#include "muster/discovery.hpp"

namespace muster {
namespace {

using Json = nlohmann::ordered_json;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json keys_of(const std::vector<Device>& devices) {
    Json keys = Json::array();
    for (const Device& device : devices) keys.push_back(device.key());
    return keys;
}

Json json_of(const DriverReport& driver) {
    Json loaded = Json::array();
    Json searches = Json::array();
    for (const LibraryReport& library : driver.libraries) {
        if (!library.path.empty()) loaded.push_back(library.path);
        searches.push_back({{"family", library.family},
                            {"path", text_or_null(library.path)},
                            {"version", text_or_null(library.version)},
                            {"tried", library.tried},
                            {"shadowed", library.shadowed}});
    }
    return {{"name", driver.name},
            {"usable", driver.usable},
            {"problem", text_or_null(driver.problem)},
            {"reason", text_or_null(driver.reason)},
            {"advice", text_or_null(driver.advice)},
            {"version", text_or_null(driver.version)},
            {"devices", keys_of(driver.devices)},
            {"libraries", loaded},
            {"searches", searches},
            {"warnings", driver.warnings}};
}

}  // namespace

std::string to_json(const DoctorReport& report) {
    Json drivers = Json::array();
    for (const DriverReport& driver : report.drivers) drivers.push_back(json_of(driver));
    Json conflicts = Json::array();
    for (const ConflictReport& conflict : report.conflicts) {
        conflicts.push_back({{"family", conflict.family}, {"paths", conflict.paths}, {"advice", conflict.advice}});
    }
    Json cards = Json::array();
    for (const CardReport& card : report.cards) {
        cards.push_back({{"pci_address", card.pci_address},
                         {"vendor", card.vendor},
                         {"kernel_driver", text_or_null(card.kernel_driver)},
                         {"devices", keys_of(card.devices)}});
    }
    const Json host{{"cores", report.cores},
                    {"cpu_quota", report.cpu_quota ? Json(*report.cpu_quota) : Json()},
                    {"memory_bytes", report.memory ? Json(report.memory->total_bytes) : Json()},
                    {"free_bytes", report.memory ? Json(report.memory->free_bytes) : Json()}};
    const Json all{{"version", 1},
                   {"drivers", drivers},
                   {"conflicts", conflicts},
                   {"warnings", report.warnings},
                   {"cards", cards},
                   {"host", host},
                   {"auto", keys_of(report.auto_devices)}};
    return all.dump(2, ' ', false, Json::error_handler_t::replace);  // a path need not be UTF-8
}

}  // namespace muster
