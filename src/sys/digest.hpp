#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace muster {

/// 128 bits of XXH3, which runs at the speed of memory. It tells contents apart, but does not withstand a forger.
using Digest = std::array<std::uint64_t, 2>;

Digest digest_of(std::span<const std::byte> bytes);
inline Digest digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }

/// As 32 hexadecimal digits.
std::string to_hex(const Digest& digest);

/// Of the library or program that this code is in, as it was loaded. Any two builds that differ have different ones.
Digest digest_of_build();

}  // namespace muster
