#include "ops/layers.hpp"

#include <algorithm>
#include <map>
#include <string>

#include "base/error.hpp"
#include "ops/elementwise.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"

namespace muster::op {
namespace {

/// One character per axis. Those that "..." stands for are the last of `ellipsis_labels`, so that they broadcast.
using Labels = std::string;
constexpr std::string_view ellipsis_labels = "\1\2\3\4\5\6\7\10\11\12\13\14";
static_assert(ellipsis_labels.size() == max_rank);

struct Term {
    Value value;
    Labels labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are, or are not, among `others`.
Labels filtered(Labels labels, std::string_view others, bool among = true) {
    std::erase_if(labels, [&](char label) { return has(others, label) != among; });
    return labels;
}

/// Checks the letters, and puts `count` labels in the place of "...".
Labels spelled_out(std::string_view text, int64_t count) {
    Labels labels(text);
    const size_t dots = labels.find("...");
    if (dots != Labels::npos) labels.erase(dots, 3);
    const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
    require(std::ranges::all_of(labels, is_letter), "'{}' is not letters with at most one '...'", text);
    if (dots != Labels::npos && count > 0) labels.insert(dots, ellipsis_labels.substr(max_rank - count));
    return labels;
}

Term arranged(const Term& term, const Labels& order) {
    Shape axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(term.labels.find(label)));
    return {permute(term.value, axes), order};
}

/// Takes the diagonal wherever a label repeats.
Term without_repeats(Term term) {
    for (int second = term.value.rank() - 1; second > 0; --second) {
        const auto first = static_cast<int>(term.labels.find(term.labels[second]));
        if (first == second) continue;
        const int64_t size = term.value.size(first);
        require(size == term.value.size(second), "a repeated label has the sizes {} and {}", size,
                term.value.size(second));
        const Value adjacent = transpose(term.value, first + 1, second);
        std::swap(term.labels[first + 1], term.labels[second]);
        term.value = slice(flatten(adjacent, first, first + 1), first, 0, size, size + 1);
        term.labels.erase(first + 1, 1);
        second = term.value.rank();
    }
    return term;
}

Term summed_to(const Term& term, const Labels& kept) {
    Shape axes;
    for (int axis = 0; axis < term.value.rank(); ++axis) {
        if (!has(kept, term.labels[axis])) axes.push_back(axis);
    }
    return {reduce(Function::add, term.value, axes, false), filtered(term.labels, kept)};
}

struct Sizes {
    std::map<char, int64_t> by_label;

    void add(const Term& term) {
        for (int axis = 0; axis < term.value.rank(); ++axis) {
            const int64_t size = term.value.size(axis);
            int64_t& known = by_label.emplace(term.labels[axis], size).first->second;
            require(known == size || known == 1 || size == 1, "one label has the sizes {} and {}", known, size);
            if (known == 1) known = size;
        }
    }

    Shape of(const Labels& labels) const {
        Shape shape;
        for (const char label : labels) shape.push_back(by_label.at(label));
        return shape;
    }
};

Term multiplied(Term a, Term b, const Labels& needed_later, const Sizes& sizes) {
    a = summed_to(a, needed_later + b.labels);
    b = summed_to(b, needed_later + a.labels);
    const Labels shared = filtered(a.labels, b.labels);
    const Labels batch = filtered(shared, needed_later);
    const Labels inner = filtered(shared, needed_later, false);
    const Labels rows = filtered(a.labels, shared, false);
    const Labels columns = filtered(b.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
        Shape shape = sizes.of(batch);
        shape.push_back(sizes.of(down).numel());
        shape.push_back(sizes.of(across).numel());
        return reshape(arranged(term, batch + down + across).value, shape);
    };
    const Value left = matrices(a, rows, inner);
    const Value right = matrices(b, inner, columns);
    const Labels labels = batch + rows + columns;
    return {reshape(left.size(-1) == 1 ? left * right : matmul(left, right), sizes.of(labels)), labels};
}

/// `all` holds the labels of every operand. Without an arrow, the result has those that occur once, in order.
Labels result_labels(std::string_view equation, const Labels& all) {
    Labels labels = filtered(Labels(ellipsis_labels), all);
    if (const size_t arrow = equation.find("->"); arrow != Labels::npos) {
        labels = spelled_out(equation.substr(arrow + 2), std::ssize(labels));
    } else {
        for (char label = 'A'; label <= 'z'; ++label) {
            if (std::ranges::count(all, label) == 1) labels += label;
        }
    }
    for (const char label : labels) {
        require(has(all, label) && std::ranges::count(labels, label) == 1,
                "in '{}', the result's label '{}' is repeated or belongs to no operand", equation, label);
    }
    return labels;
}

}  // namespace

Value einsum(std::string_view equation, std::span<const Value> operands) {
    const std::string compact = filtered(Labels(equation), " ", false);
    std::string_view rest = std::string_view(compact).substr(0, compact.find("->"));
    require(std::ranges::count(rest, ',') + 1 == std::ssize(operands), "'{}' is not an equation for {} operands",
            equation, operands.size());

    std::vector<Term> terms;
    Sizes sizes;
    Labels all;
    for (const Value& operand : operands) {
        const std::string_view text = rest.substr(0, rest.find(','));
        rest.remove_prefix(std::min(text.size() + 1, rest.size()));
        const Labels labels = spelled_out(text, operand.rank() - (std::ssize(text) - 3));
        require(std::ssize(labels) == operand.rank(), "'{}' does not suit shape {}", text, operand.shape());
        require_one_dtype(std::array{&operands[0].type(), &operand.type()});
        all += labels;
        sizes.add(terms.emplace_back(without_repeats({widened(operand), labels})));
    }
    for (Term& term : terms) term.value = expand(term.value, sizes.of(term.labels));

    const Labels result = result_labels(compact, all);
    Term product = terms[0];
    for (size_t next = 1; next < terms.size(); ++next) {
        Labels needed_later = result;
        for (const Term& later : std::span(terms).subspan(next + 1)) needed_later += later.labels;
        product = multiplied(product, terms[next], needed_later, sizes);
    }
    return cast(arranged(summed_to(product, result), result).value, operands[0].dtype());
}

}  // namespace muster::op
