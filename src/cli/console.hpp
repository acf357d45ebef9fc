#pragma once

// Results go to stdout, everything else to stderr.

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>
#include "base/error.hpp"
#include "base/text.hpp"
#include "muster/model.hpp"

namespace muster::cli {

/// The work was done, but its results could not be delivered. Unlike an Error, this is not the input's fault.
struct DeliveryFailure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Whoever read stdout has stopped, as `head` does. That needs no message.
struct ClosedPipe : std::exception {};

/// Writes to stdout, or throws ClosedPipe or DeliveryFailure.
void print(std::string_view text);

using Table = std::vector<std::vector<std::string>>;

/// Prints rows with their columns lined up.
void print(const Table& table);

/// Writes the line "muster: KIND: MESSAGE" to stderr.
void tell(std::string_view kind, std::string_view message);

/// Such as "44.6 MiB".
std::string bytes_in_words(std::uint64_t bytes);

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

/// A line on stderr that follows a long run, if that is a terminal. It is wiped in the end.
class Progress {
public:
    Progress() = default;
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void show(std::int64_t done, std::int64_t total, const RunReport& report);

private:
    using Clock = std::chrono::steady_clock;

    Clock::time_point start_ = Clock::now();
    Clock::time_point next_ = start_ + std::chrono::milliseconds(300);  // a short run shows nothing
    bool is_shown_ = false;
};

}  // namespace muster::cli
