#pragma once

// The GPUs on the PCI bus, whether or not any driver serves them. Looking wakes none of them.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace muster {

inline constexpr std::uint32_t nvidia_pci_vendor = 0x10de;
inline constexpr std::uint32_t amd_pci_vendor = 0x1002;
inline constexpr std::uint32_t intel_pci_vendor = 0x8086;

struct GpuCard {
    std::string pci_address;
    std::uint32_t pci_vendor = 0;
    std::string_view vendor;    ///< "NVIDIA", "AMD" or "Intel": other makers' cards only show a console
    std::string kernel_driver;  ///< empty if none is bound
};

/// `root` is put before /sys, for tests.
std::vector<GpuCard> gpu_cards(const std::string& root);

std::string pci_folder(const std::string& root, const std::string& pci_address);

/// Whether the kernel has powered the card down. Reading one of its sensors, or loading its driver, would wake it.
bool is_suspended(const std::string& root, const std::string& pci_address);

/// Whether any kernel driver offers a GPU to this process's file system, on the PCI bus or not.
bool has_gpu_device_file(const std::string& root);

/// The first of the files that Mesa's drivers open which this user may not.
std::optional<std::string> denied_render_node(const std::string& root);

}  // namespace muster
