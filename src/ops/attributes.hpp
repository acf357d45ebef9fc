#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/integers.hpp"

namespace muster {
class Key;
}

namespace muster::op {

/// Named arguments of an op, as front ends and model files give them.
class Attributes {
public:
    /// In libstdc++ 12, copying a variant of these types crashes if memory runs out, so it has a copy of its own.
    struct Content : std::variant<int64_t, double, std::string, Ints, std::vector<double>> {
        using variant::variant;
        Content() = default;
        Content(const Content& other);
        Content(Content&&) = default;
        Content& operator=(const Content& other) { return *this = Content(other); }
        Content& operator=(Content&&) = default;
    };

    struct Entry {
        std::string name;
        Content content;
    };

    Attributes() = default;
    Attributes(std::initializer_list<Entry> entries) : entries_(entries) {}

    void set(std::string_view name, Content content);
    const Content* find(std::string_view name) const;
    bool has(std::string_view name) const { return find(name) != nullptr; }
    const std::vector<Entry>& entries() const { return entries_; }

    // Each throws if the attribute is of another kind, or is missing and has no fallback. Integers serve as reals,
    // and a single number as a list of one.
    int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
    double real(std::string_view name, std::optional<double> fallback = {}) const;
    std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
    Ints integers(std::string_view name, std::optional<Ints> fallback = {}) const;
    std::vector<double> reals(std::string_view name, std::optional<std::vector<double>> fallback = {}) const;
    bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }

private:
    std::vector<Entry> entries_;
};

Key& operator<<(Key& key, const Attributes& attributes);

}  // namespace muster::op
