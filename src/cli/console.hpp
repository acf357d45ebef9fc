#pragma once

// Results go to stdout, everything else to stderr.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace muster::cli {

/// The work was done, but its results could not be delivered. Unlike an Error, this is not the input's fault.
struct DeliveryFailure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Writes to stdout, or throws DeliveryFailure.
void print(std::string_view text);

using Table = std::vector<std::vector<std::string>>;

/// Prints rows with their columns lined up.
void print(const Table& table);

/// Writes the line "muster: KIND: MESSAGE" to stderr.
void tell(std::string_view kind, std::string_view message);

/// Such as "44.6 MiB".
std::string bytes_in_words(std::uint64_t bytes);

/// Such as "0.012 ms", "31.4 ms" or "2.50 s".
std::string duration_in_words(double seconds);

}  // namespace muster::cli
