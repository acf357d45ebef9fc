#include "tasks/generation/prefixes.hpp"

#include <algorithm>

namespace muster::tasks {
namespace {

constexpr size_t most_prefixes = 4;
constexpr size_t most_prefix_bytes = size_t{1} << 30;

int64_t shared_start(const TokenIds& a, const TokenIds& b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

}  // namespace

Prefixes::Match Prefixes::take(const TokenIds& prompt, int64_t least) {
    const auto length_of = [&](const Entry& entry) {
        return std::min(shared_start(entry.tokens, prompt), std::ssize(prompt) - 1);
    };
    const std::scoped_lock lock(mutex_);
    const auto best = std::ranges::max_element(entries_, {}, length_of);
    if (best == entries_.end() || length_of(*best) < std::max<int64_t>(least, 1)) return {};

    Match match{length_of(*best), best->held, false};
    for (const DecoderPorts::Cache& cache : model_.ports.caches) {
        Layout& layout = match.held.at(model_.inputs[cache.input].name).layout;
        layout = layout.sliced(cache.axis, 0, match.length);
    }
    // A conversation that goes on needs its old end no more. Others read only before that end, so it may write after
    // it.
    if (match.length == std::ssize(best->tokens)) {
        entries_.erase(best);
        match.is_own = true;
    }
    return match;
}

void Prefixes::keep(TokenIds tokens, Held held) {
    if (held.empty() || held.size() != model_.ports.caches.size()) return;
    size_t bytes = 0;
    for (const DecoderPorts::Cache& cache : model_.ports.caches) {
        const StridedTensor& tensor = held.at(model_.inputs[cache.input].name);
        if (tensor.shape()[cache.axis] != std::ssize(tokens)) return;
        bytes += tensor.storage->bytes().value_or(0);
    }
    if (bytes > most_prefix_bytes) return;

    const std::scoped_lock lock(mutex_);
    std::erase_if(entries_,
                  [&](const Entry& entry) { return shared_start(entry.tokens, tokens) == std::ssize(entry.tokens); });
    entries_.push_front({std::move(tokens), std::move(held), bytes});
    size_t kept = 0;
    for (size_t total = 0; kept < std::min(entries_.size(), most_prefixes); ++kept) {
        total += entries_[kept].bytes;
        if (total > most_prefix_bytes) break;
    }
    entries_.resize(kept);
}

}  // namespace muster::tasks
