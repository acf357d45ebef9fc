#pragma once

#include <filesystem>
#include <system_error>

#include "base/error.hpp"
#include "cli/console.hpp"

namespace muster::cli {

/// A failure to write is no fault of the input's.
template <class Write>
void delivering(const std::filesystem::path& file, const Write& write) {
    try {
        write();
    } catch (const Error& error) {
        throw DeliveryFailure(error.what());
    } catch (const std::system_error& error) {
        throw DeliveryFailure(fmt::format("cannot write '{}': {}", file.string(), error.code().message()));
    }
}

}  // namespace muster::cli
