#pragma once

// How devices relate to cards: which are one card, which the user has hidden, and which must be left asleep.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/registry.hpp"
#include "sys/gpu_cards.hpp"

namespace muster::runtime {

/// The maker whose cards alone a driver serves; nothing for one that serves any.
std::optional<std::uint32_t> vendor_of(std::string_view driver);

/// The variable that is set to limit which cards a driver sees, if one is.
std::optional<std::string_view> visibility_mask(std::string_view driver);

/// The first of `others` that is the same card.
Device* twin_among(const Device& device, std::span<Device* const> others);

/// Those of `devices` that are this card. One that has no address is taken to be any card of its maker.
std::vector<Device*> devices_of(const GpuCard& card, std::span<Device* const> devices);

/// The registry's devices, less those of drivers that are not loaded yet and could wake one of `cards` by loading.
std::vector<Device*> devices_sparing(const Registry& registry, std::span<const GpuCard> cards);

/// Why a device is not to be used although its driver lists it: the user has hidden its card from the maker's own API.
std::optional<std::string> reason_hidden(const Registry& registry, const Device& device);

/// The devices of these drivers that are not hidden.
std::vector<Device*> visible_devices(const Registry& registry, std::span<Probe* const> probes);

}  // namespace muster::runtime
