#pragma once

// Which devices of different drivers are one card.

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "runtime/registry.hpp"

namespace muster::runtime {

/// The maker whose cards alone a driver serves; nothing for one that serves any.
std::optional<std::uint32_t> vendor_of(std::string_view driver);

/// The variable that is set to limit which cards a driver sees, if one is.
std::optional<std::string_view> visibility_mask(std::string_view driver);

/// The first of `others` that is the same card.
Device* twin_among(const Device& device, std::span<Device* const> others);

/// Why a device is not to be used although its driver lists it: the user has hidden its card from the maker's own API.
std::optional<std::string> reason_hidden(const Registry& registry, const Device& device);

}  // namespace muster::runtime
