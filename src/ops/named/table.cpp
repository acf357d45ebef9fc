#include "ops/named/table.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/error.hpp"
#include "ops/named/define.hpp"

namespace muster::op::named {
namespace {

/// Removes and returns what comes before the first separator, which is removed too.
std::string_view take_until(std::string_view& text, std::string_view separator) {
    const std::string_view first = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), first.size() + separator.size()));
    return first;
}

std::optional<Attributes::Content> parse_default(std::string_view text) {
    if (text.empty() || text == "None") return std::nullopt;
    if (text == "True" || text == "False") return int64_t{text == "True" ? 1 : 0};
    if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2));
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    if (text.find_first_of(".e") != std::string_view::npos) return number;
    return static_cast<int64_t>(number);
}

Definition parse(const Entry& entry, std::string_view topic) {
    std::string_view rest = entry.signature.substr(0, entry.signature.size() - 1);
    Definition definition{{take_until(rest, "("), entry.lower}, topic, {}, {}, entry.takes_seed, entry.returns_list};
    std::span<const Kind> kinds = entry.kinds.first(entry.kinds.size() - (entry.takes_seed ? 1 : 0));
    bool keyword_only = false;
    while (!rest.empty()) {
        std::string_view text = take_until(rest, ", ");
        const std::string_view name = take_until(text, "=");
        if (name == "*") {
            keyword_only = true;
            continue;
        }
        const bool is_destination = name == "out" || name == "inplace";
        if (is_destination != kinds.empty()) fail(ErrorCode::internal, "{} does not suit its types", entry.signature);
        const Kind kind = !is_destination ? kinds.front() : name == "out" ? Kind::out : Kind::inplace;
        if (!is_destination) kinds = kinds.subspan(1);
        definition.parameters.push_back({name, kind, text, keyword_only});
        definition.defaults.push_back(parse_default(text));
    }
    if (!kinds.empty()) fail(ErrorCode::internal, "{} names too few parameters", entry.signature);
    return definition;
}

struct Table {
    Table() {
        add("Arithmetic, comparisons and logic", arithmetic_ops());
        add("Functions of one tensor", maths_ops());
        add("Activations", activation_ops());
        add("Reductions", reduction_ops());
        add("Shapes", shape_ops());
        add("Indexing", indexing_ops());
        add("Matmuls and attention", matmul_ops());
        add("Convolution", convolution_ops());
        add("Pooling", pooling_ops());
        add("Normalisation", normalization_ops());
        add("Resampling", vision_ops());
        for (const Definition& definition : all) by_name.emplace(definition.op.name, &definition);
    }

    void add(std::string_view topic, std::span<const Entry> entries) {
        for (const Entry& entry : entries) all.push_back(parse(entry, topic));
    }

    std::vector<Definition> all;
    std::unordered_map<std::string_view, const Definition*> by_name;
};

const Table& table() {
    // Never destroyed: other threads may still be running ops while the process exits.
    static const Table* const instance = new Table;
    return *instance;
}

}  // namespace

const std::vector<Definition>& definitions() { return table().all; }

const Definition& find_definition(std::string_view name) {
    const auto found = table().by_name.find(name);
    require(found != table().by_name.end(), "[{}] there is no op of that name", name);
    return *found->second;
}

}  // namespace muster::op::named
