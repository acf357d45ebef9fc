#pragma once

// How a DeviceInfo spells a card's identity. Cards are matched across drivers by comparing these texts.

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace muster::hal {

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
