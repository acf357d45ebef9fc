#include "sys/gpu_cards.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "sys/system_files.hpp"

namespace muster {
namespace {

constexpr std::uint32_t display_class = 0x03;
constexpr std::uint32_t accelerator_class = 0x12;  // as AMD's Instinct cards call themselves

std::uint32_t leading_hexadecimal(std::string_view text) {
    std::uint32_t value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value, 16);
    return value;
}

std::string_view vendor_name(std::uint32_t vendor) {
    switch (vendor) {
        case nvidia_pci_vendor: return "NVIDIA";
        case amd_pci_vendor: return "AMD";
        case intel_pci_vendor: return "Intel";
        default: return {};
    }
}

std::vector<std::string> render_nodes(const std::string& root) { return system_entries(root + "/dev/dri", "renderD"); }

}  // namespace

std::vector<GpuCard> gpu_cards(const std::string& root) {
    std::vector<GpuCard> cards;
    for (const std::string& folder : system_entries(root + "/sys/bus/pci/devices")) {
        // The kernel answers this from memory, whereas "config" is read from the card.
        const std::string facts = read_system_file(folder + "/uevent").value_or("");
        const auto fact = [&](std::string_view name) { return table_entry(facts, name, '=').value_or(""); };
        const std::uint32_t kind = leading_hexadecimal(fact("PCI_CLASS")) >> 16;
        const std::uint32_t vendor = leading_hexadecimal(fact("PCI_ID"));
        const bool is_gpu = kind == display_class || (kind == accelerator_class && vendor == amd_pci_vendor);
        if (!is_gpu || vendor_name(vendor).empty()) continue;
        cards.push_back(
            {folder.substr(folder.rfind('/') + 1), vendor, vendor_name(vendor), std::string(fact("DRIVER"))});
    }
    return cards;
}

std::string pci_folder(const std::string& root, const std::string& pci_address) {
    return root + "/sys/bus/pci/devices/" + pci_address;
}

bool is_suspended(const std::string& root, const std::string& pci_address) {
    // Also "suspending".
    return read_system_line(pci_folder(root, pci_address) + "/power/runtime_status").starts_with("suspend");
}

bool has_gpu_device_file(const std::string& root) {
    // NVIDIA's, which makes its nodes on demand; Windows's, under WSL; Arm's; Qualcomm's.
    constexpr std::array others{"/proc/driver/nvidia", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0", "/dev/kgsl-3d0"};
    return !render_nodes(root).empty() ||
           std::ranges::any_of(others, [&](const char* path) { return ::access((root + path).c_str(), F_OK) == 0; });
}

std::optional<std::string> denied_render_node(const std::string& root) {
    for (const std::string& node : render_nodes(root)) {
        if (::access(node.c_str(), R_OK | W_OK) != 0) return node;
    }
    return std::nullopt;
}

}  // namespace muster
