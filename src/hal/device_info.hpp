#pragma once

#include <fmt/core.h>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace muster::hal {

enum class MemoryKind : std::uint8_t {
    host,    ///< a buffer's handle is its address, and kernels are host functions
    device,  ///< a handle means something only to its driver, and kernels are compiled from source
};

/// What a device compiles. hal/launch.hpp says how a kernel in each takes its arguments.
enum class Language : std::uint8_t {
    c,     ///< OpenCL's, CUDA's or HIP's
    glsl,  ///< Vulkan's, without the line that gives the version
};

/// Hardware that multiplies half floats many times faster than f32.
enum class TensorCores : std::uint8_t {
    none,
    in_library,  ///< only the vendor's library reaches them
    mma,         ///< kernels do too, by NVIDIA's mma.sync and cp.async
};

/// What a compiled kernel must keep within.
struct Limits {
    int group_size = 1;             ///< work items in one group
    std::int64_t shared_bytes = 0;  ///< of one group
    std::int64_t buffer_bytes = INT64_MAX;
    bool has_f64 = true;
    bool has_i64 = true;
};

/// What can be learnt about a device without a context.
struct DeviceInfo {
    std::string key;
    std::string name;
    MemoryKind memory_kind = MemoryKind::device;
    std::optional<std::uint64_t> memory_bytes;
    std::optional<int> compute_units;

    int ordinal = 0;                          ///< the driver's own number, which is also the one in the key
    std::optional<std::string> uuid;          ///< in lower-case hexadecimal, grouped 8-4-4-4-12
    std::optional<std::string> pci_address;   ///< as in sysfs: "0000:3b:00.0"
    std::optional<std::uint32_t> pci_vendor;  ///< 0x10de is NVIDIA, 0x1002 AMD
    std::optional<std::string> architecture;  ///< "sm_90", "gfx90a:sramecc+:xnack-"
    std::optional<bool> integrated;           ///< whether its memory is the host's
    std::optional<int> clock_mhz;
    bool is_host_processor = false;  ///< a second way to the CPU's own cores, as PoCL and lavapipe are
    std::string driver_version;
    Language language = Language::c;
    Limits limits;
    TensorCores tensor_cores = TensorCores::none;
    bool has_addresses = true;  ///< whether an offset may be added to a buffer's handle
};

// How a DeviceInfo spells a card's identity. Cards are matched across drivers by comparing these texts.

/// Nothing for all zeros, which is how drivers say that they do not know.
inline std::optional<std::string> uuid_text(const std::array<std::uint8_t, 16>& bytes) {
    if (bytes == std::array<std::uint8_t, 16>{}) return std::nullopt;
    std::string text;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        text += fmt::format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]);
    }
    return text;
}

inline std::string pci_text(unsigned domain, unsigned bus, unsigned slot, unsigned function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, slot, function);
}

}  // namespace muster::hal
