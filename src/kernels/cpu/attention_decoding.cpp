// Attention for a few queries, which is bound by fetching the keys and values. These are read where they lie, once for
// all the heads that share them, and a long context is cut into parts for the threads.

#include <numeric>

#include "kernels/cpu/attention.hpp"
#include "kernels/cpu/simd/decoding.hpp"

namespace muster::cpu {
namespace {

/// The queries that go through the keys together.
constexpr int64_t most_team = 16;

/// At 64 features, the values of so many keys arrive in the first-level cache while the keys are multiplied.
constexpr int64_t block_keys = 64;

class Decoding : Scoring<float> {
public:
    Decoding(const op::Attention& attention, const AttentionOperands& operands, int threads)
        : Scoring(attention, operands), threads_(threads) {
        const Layout& key_starts = matrices[op::attention_key].starts;
        const bool shares = key_starts.rank() > 0 && key_starts.strides[-1] == 0 &&
                            matrices[op::attention_value].starts.strides[-1] == 0;
        const int64_t group = shares ? key_starts.shape[-1] : 1;
        heads_ = std::min(group, most_team / queries);
        while (group % heads_ != 0) --heads_;
        teams_ = key_starts.shape.numel() / heads_;
        // Enough for the threads to get equal shares, unless there are plenty of teams.
        most_parts_ = teams_ >= tasks_per_thread * threads ? 1 : threads / std::gcd<int64_t>(teams_, threads);
    }

    int64_t scratch_elements() const { return teams_ * most_parts_ * task_elements(); }

    void run(Arguments arguments) const {
        // Handing work to another core costs about as much as reading this many elements.
        constexpr int64_t least_work = 8 << 10;
        const int64_t work = team_at(arguments, 0).seen * (features + value_features);
        const int64_t parts = std::clamp<int64_t>(work / least_work, 1, most_parts_);
        const int lanes = teams_ * work < 2 * least_work ? 1 : threads_;
        auto* memory = arguments.at<float>(attention_scratch);
        parallel::compute_pool().for_each(teams_ * parts, lanes, [&](int64_t task, int) {
            const Team team = team_at(arguments, task / parts);
            float* own = memory + task * task_elements();
            attend(team, part_of(team.seen, parts, task % parts), own);
            if (parts == 1) merge(team, own, 1);
        });
        for (int64_t team = 0; parts > 1 && team < teams_; ++team)
            merge(team_at(arguments, team), memory + team * parts * task_elements(), parts);
    }

private:
    struct Team {
        std::array<Query, most_team> members;
        const float* keys;
        const float* values;
        int64_t seen = 0;
    };

    int64_t team_size() const { return heads_ * queries; }

    /// For each query its weighted values, its softmax's two numbers, and its prescaled features.
    int64_t row_elements() const { return round_up(value_features + 2 + features, 16); }
    int64_t task_elements() const { return team_size() * row_elements(); }

    Team team_at(Arguments arguments, int64_t number) const {
        const int64_t batch = number * heads_;
        Team team;
        team.keys = arguments.at<const float>(op::attention_key) + matrices[op::attention_key].row(batch, 0);
        team.values = arguments.at<const float>(op::attention_value) + matrices[op::attention_value].row(batch, 0);
        for (int64_t i = 0; i < team_size(); ++i) {
            team.members[i] = query_at(arguments, batch + i / queries, i % queries);
            team.seen = std::max(team.seen, keys_seen(team.members[i]));
        }
        return team;
    }

    void attend(const Team& team, Range part, float* sums) const {
        const int64_t stride = row_elements();
        float* scaled = sums + value_features + 2;
        std::array<RunningSoftmax<float>, most_team> states;
        for (int64_t i = 0; i < team_size(); ++i) {
            states[i] = no_scores;
            std::fill_n(sums + i * stride, value_features, 0.F);
            for (int64_t e = 0; e < features; ++e) scaled[i * stride + e] = team.members[i].features[e] * prescale;
        }
        const int64_t key_stride = matrices[op::attention_key].steps.row;
        const int64_t value_stride = matrices[op::attention_value].steps.row;
        float scores[most_team][block_keys];
        for (int64_t first = part.begin; first < part.end; first += block_keys) {
            const Range some{first, std::min(first + block_keys, part.end)};
            const CacheRows values{team.values + first * value_stride, some.size(), value_features, value_stride};
            decoding_.score({scaled, team_size(), features, stride},
                            {team.keys + first * key_stride, some.size(), features, key_stride}, values, scores[0],
                            block_keys);
            for (int64_t i = 0; i < team_size(); ++i) {
                const float shrink = weigh(team.members[i], scores[i], some, states[i]);
                if (shrink != 1) kernels.scale(sums + i * stride, value_features, shrink);
            }
            decoding_.add_weighted({scores[0], team_size(), some.size(), block_keys}, values, sums, stride);
        }
        for (int64_t i = 0; i < team_size(); ++i) {
            sums[i * stride + value_features] = states[i].largest;
            sums[i * stride + value_features + 1] = states[i].sum;
        }
    }

    void merge(const Team& team, const float* sums, int64_t parts) const {
        for (int64_t i = 0; i < team_size(); ++i) {
            const auto row_of = [&](int64_t part) { return sums + part * task_elements() + i * row_elements(); };
            float largest = no_scores.largest;
            for (int64_t part = 0; part < parts; ++part) largest = std::max(largest, row_of(part)[value_features]);
            float* result = team.members[i].result;
            std::fill_n(result, value_features, 0.F);
            float total = 0;
            for (int64_t part = 0; part < parts; ++part) {
                const float* row = row_of(part);
                const float factor = row[value_features] == largest ? 1 : std::exp(row[value_features] - largest);
                total += factor * row[value_features + 1];
                for (int64_t e = 0; e < value_features; ++e) result[e] += factor * row[e];
            }
            if (options.undefined == op::Attention::Undefined::zero_weights && std::isnan(total))
                kernels.scale(result, value_features, 0);
            finish(result, total);
        }
    }

    DecodingKernels decoding_ = decoding_kernels();
    int threads_;
    int64_t heads_;  // of a team
    int64_t teams_;
    int64_t most_parts_;
};

}  // namespace

bool suits_decoding(const op::Attention& attention, const AttentionOperands& operands) {
    const Operand& result = operands[attention_result];
    return result.dtype == DType::f32 && result.shape()[-2] <= 4 && attention.dropout == 0 &&
           operands[op::attention_key].layout.strides[-1] == 1 && operands[op::attention_value].layout.strides[-1] == 1;
}

void plan_decoding(Planner& planner, const op::Attention& attention, const AttentionOperands& operands) {
    const Decoding decoding(attention, operands, planner.options().threads);
    launch_attention(planner, operands, planner.allocate(DType::f32, Layout::contiguous({decoding.scratch_elements()})),
                     [decoding](Arguments arguments) { decoding.run(arguments); });
}

}  // namespace muster::cpu
