#pragma once

// How any layer adds to a trace. Outside a profiling window each call costs one load and one branch. Nothing here
// throws: what cannot be kept is counted as dropped. Callers may hold any mutex but one of the rank `leaf`.

#include <atomic>
#include <cstdint>
#include <string_view>

namespace muster::trace {

struct HostSpan;

namespace detail {
extern std::atomic<int> open_windows;
void add_sample(const char* counter, std::string_view device, std::int64_t value) noexcept;
}  // namespace detail

inline bool is_on() { return detail::open_windows.load(std::memory_order_relaxed) > 0; }

/// What the calling thread does while this lives. Spans of one thread nest.
///
///     trace::Span span("transfer", "upload");
///     span.with("device", key).with("bytes", size);
///
/// Categories and the names of arguments must be string literals; the other texts are copied.
class Span {
public:
    Span(const char* category, std::string_view name) noexcept {
        if (is_on()) begin(category, name);
    }

    Span(const Span&) = delete;
    Span& operator=(const Span&) = delete;

    ~Span() {
        if (record_ != nullptr) end();
    }

    /// Whether it is being recorded: ask before computing a costly argument.
    explicit operator bool() const { return record_ != nullptr; }

    Span& with(const char* argument, std::string_view text) noexcept {
        if (record_ != nullptr) add(argument, text);
        return *this;
    }

    Span& with(const char* argument, std::int64_t number) noexcept {
        if (record_ != nullptr) add(argument, number);
        return *this;
    }

private:
    void begin(const char* category, std::string_view name) noexcept;
    void add(const char* argument, std::string_view text) noexcept;
    void add(const char* argument, std::int64_t number) noexcept;
    void end() noexcept;

    HostSpan* record_ = nullptr;
};

/// The new value of one of a device's counters, such as "memory active". The name must be a string literal.
inline void count(const char* counter, std::string_view device, std::int64_t value) noexcept {
    if (is_on()) detail::add_sample(counter, device, value);
}

}  // namespace muster::trace
