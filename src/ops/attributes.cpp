#include "ops/attributes.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/key.hpp"

namespace muster::op {
namespace {

template <class T>
T get(const Attributes::Content* content, std::string_view name, std::optional<T> fallback, const char* kind) {
    if (content == nullptr) {
        if (!fallback) fail(ErrorCode::invalid_argument, "the attribute '{}' is missing", name);
        return std::move(*fallback);
    }
    require(std::holds_alternative<T>(*content), "the attribute '{}' must be {}", name, kind);
    return std::get<T>(*content);
}

}  // namespace

Attributes::Content::Content(const Content& other)
    : variant(std::visit([](const auto& value) { return variant(value); }, other)) {}

void Attributes::set(std::string_view name, Content content) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
    entries_.push_back({std::string(name), std::move(content)});
}

const Attributes::Content* Attributes::find(std::string_view name) const {
    const auto found = std::ranges::find(entries_, name, &Entry::name);
    return found == entries_.end() ? nullptr : &found->content;
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> fallback) const {
    return get(find(name), name, fallback, "an integer");
}

double Attributes::real(std::string_view name, std::optional<double> fallback) const {
    if (const auto* whole = std::get_if<int64_t>(find(name))) return static_cast<double>(*whole);
    return get(find(name), name, fallback, "a number");
}

std::string Attributes::text(std::string_view name, std::optional<std::string> fallback) const {
    return get(find(name), name, std::move(fallback), "text");
}

Ints Attributes::integers(std::string_view name, std::optional<Ints> fallback) const {
    if (const auto* single = std::get_if<int64_t>(find(name))) return {*single};
    return get(find(name), name, std::move(fallback), "a list of integers");
}

std::vector<double> Attributes::reals(std::string_view name, std::optional<std::vector<double>> fallback) const {
    const Content* content = find(name);
    if (std::get_if<int64_t>(content) != nullptr || std::get_if<double>(content) != nullptr) return {real(name)};
    if (const auto* wholes = std::get_if<Ints>(content)) return {wholes->begin(), wholes->end()};
    return get(content, name, std::move(fallback), "a list of numbers");
}

Key& operator<<(Key& key, const Attributes& attributes) {
    key << attributes.entries().size();
    for (const auto& [name, content] : attributes.entries()) {
        key << name << content.index();
        std::visit(
            [&]<class T>(const T& value) {
                if constexpr (std::is_arithmetic_v<T>) {
                    key << value;
                } else {
                    key << std::span(value.data(), value.size());
                }
            },
            content);
    }
    return key;
}

}  // namespace muster::op
