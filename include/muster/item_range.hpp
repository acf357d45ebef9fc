#pragma once

#include <cstdint>

namespace muster {

/// The items from `begin` up to but not including `end`.
struct ItemRange {
    std::int64_t begin = 0;
    std::int64_t end = 0;

    constexpr std::int64_t size() const { return end - begin; }
    friend constexpr bool operator==(const ItemRange&, const ItemRange&) = default;
};

}  // namespace muster
