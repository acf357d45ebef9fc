#pragma once

#include <deque>

#include "tasks/generation/stage.hpp"

namespace muster::tasks {

/// The caches of the last few generations, so that a conversation computes only its latest turn. Safe to call from any
/// thread.
class Prefixes {
public:
    struct Match {
        int64_t length = 0;
        Held held;
        bool is_own = true;  ///< otherwise another generation may still read the caches
    };

    /// The model must outlive it.
    explicit Prefixes(const LoadedModel& model) : model_(model) {}

    /// The longest that leaves a token of the prompt to compute, if it has `least` tokens.
    Match take(const TokenIds& prompt, int64_t least);

    /// Does nothing unless all that is held is caches, with a position for each token.
    void keep(TokenIds tokens, Held held);

private:
    struct Entry {
        TokenIds tokens;
        Held held;
        size_t bytes = 0;
    };

    const LoadedModel& model_;
    ForkSafeMutex mutex_{LockRank::scheduling};
    std::deque<Entry> entries_;  // the latest first
};

}  // namespace muster::tasks
