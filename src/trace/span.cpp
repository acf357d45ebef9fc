#include "trace/span.hpp"

#include <memory>
#include <new>
#include <string>
#include <utility>

#include "trace/recording.hpp"

namespace muster::trace {
namespace {

template <class Step>
void unless_out_of_memory(const Step& step) noexcept {
    try {
        step();
    } catch (const std::bad_alloc&) {
        add_dropped(1);
    }
}

}  // namespace

void Span::begin(const char* category, std::string_view name) noexcept {
    unless_out_of_memory(
        [&] { record_ = new HostSpan{.category = category, .name = std::string(name), .begin = now()}; });
}

void Span::add(const char* argument, std::string_view text) noexcept {
    unless_out_of_memory([&] { record_->arguments.push_back({argument, std::string(text)}); });
}

void Span::add(const char* argument, std::int64_t number) noexcept {
    unless_out_of_memory([&] { record_->arguments.emplace_back(argument, number); });
}

void Span::end() noexcept {
    const std::unique_ptr<HostSpan> record(record_);
    add_host_span(std::move(*record));
}

}  // namespace muster::trace
