#include "runtime/run_limit.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace muster::runtime {
namespace {

constexpr std::uint64_t largest_default_base = std::uint64_t{4} << 30;

/// Super-resolution, among the most demanding, needs about 700: two layers of 64 features at 16 times the pixels.
constexpr double bytes_per_data_byte = 1024;

thread_local RunLimit* this_threads_limit = nullptr;

}  // namespace

RunLimit::Terms RunLimit::Terms::for_files_of(std::uint64_t bytes) {
    const char* setting = std::getenv("MUSTER_RUN_LIMIT");
    const std::string_view text = setting != nullptr ? setting : "";
    if (text.empty()) return {std::nullopt, bytes};
    std::uint64_t base = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), base);
    require(error == std::errc{} && *end == '\0', "MUSTER_RUN_LIMIT must be a number of bytes, not '{}'", text);
    return {base, bytes};
}

RunLimit::RunLimit(std::optional<Terms> terms) : terms_(terms), hidden_(std::exchange(this_threads_limit, this)) {}
RunLimit::~RunLimit() { this_threads_limit = hidden_; }

std::optional<RunLimit::Terms> RunLimit::current() {
    return this_threads_limit != nullptr ? this_threads_limit->terms_ : std::nullopt;
}

void RunLimit::check(std::uint64_t bytes, const hal::DeviceInfo& device) {
    const std::optional<Terms> terms = current();
    if (!terms) return;
    const std::uint64_t base =
        terms->base_bytes.value_or(std::min(device.memory_bytes.value_or(UINT64_MAX) / 4, largest_default_base));
    const double limit = static_cast<double>(base) + bytes_per_data_byte * static_cast<double>(terms->data_bytes);
    const double needed = static_cast<double>(this_threads_limit->taken_) + static_cast<double>(bytes);
    if (needed <= limit) return;
    fail(ErrorCode::out_of_memory,
         "the run is out of memory: it needs {:.0f} bytes or more on {}, and a model and inputs of {} bytes may take "
         "{:.0f}; to allow more, set MUSTER_RUN_LIMIT to a number of bytes, or call set_memory_limit",
         needed, device.key, terms->data_bytes, limit);
}

void RunLimit::count(std::int64_t bytes) noexcept {
    if (this_threads_limit != nullptr) this_threads_limit->taken_ += bytes;
}

}  // namespace muster::runtime
