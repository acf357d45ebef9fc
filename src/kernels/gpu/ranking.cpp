// The best k of a row. One is found by reduction. For more, parts of the row are sorted in shared memory and cut to
// their best k; those are sorted again while that shrinks them quickly, and otherwise merged in pairs.

#include "kernels/gpu/planning.hpp"

#include <algorithm>
#include <bit>

#include "kernels/gpu/rows.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/ranking.cl"
#include "kernels/gpu/source/sort_parts.cl"

class Ranking {
public:
    Ranking(Planner& planner, const char* name, const Operand& data, const op::TopK& wanted, int64_t wrap)
        : planner_(planner),
          name_(name),
          axis_(wanted.axis),
          k_(wanted.k),
          data_(k_ == 1 ? data : with_innermost(planner, data, axis_)),
          length_(data.shape()[axis_]) {
        const DType unsigned_float = data.dtype == DType::f64 ? DType::u64 : DType::u32;
        order_ = {static_cast<i64>(is_float(data.dtype) ? unsigned_float : data.dtype), is_float(data.dtype),
                  wanted.largest, static_cast<Word>(wrap)};
    }

    Operand positions() && {
        if (k_ == 1) {
            pick_best();
            if (length_ > 1) pick_best();
            return candidates_;
        }
        sort_parts();
        while (length_ > run_ && k_ <= sort_slots / 4) sort_parts();
        while (length_ > run_) merge_parts();
        return candidates_;
    }

private:
    /// Each slot of shared memory holds a key and a position.
    Compiled compile(const char* kernel, int64_t slots = 0) const {
        // Rounding up the parts, and then their number, may double the places twice.
        const int64_t reach = std::max(reach_of({data_}), 4 * data_.shape().numel());
        Source source(kernel);
        if (slots > 0) source.share(slots, slots);
        return {planner_, source.compute_in(DType::u64).include("rows").include("ranking"), reach};
    }

    const Layout& candidates_layout() const { return candidates_ ? candidates_.layout : data_.layout; }

    Operand allocate(int64_t parts, int64_t kept) const {
        return allocate_rows(planner_, DType::i64, data_.layout, axis_, parts * kept);
    }

    RankingParameters in_parts(int64_t span, const Operand& result, int64_t kept) const {
        Rows rows = rows_along(axis_, length_, result.layout, data_.layout, candidates_layout());
        rows.parts = ceil_div(length_, span);
        rows.part_length = span;
        return {rows, order_, kept};
    }

    void advance(KernelPointer kernel, const Operand& result, int64_t run) {
        launch(planner_, name_, std::move(kernel), {data_, candidates_}, {result});
        candidates_ = result;
        length_ = result.shape()[axis_];
        run_ = run;
    }

    void pick_best() {
        const Compiled compiled = compile("pick_best", most_items);
        const Teams teams(planner_, compiled, candidates_layout(), axis_, !candidates_);
        const Operand result = allocate(teams.parts(), 1);
        const RankingParameters parameters{teams.rows(result.layout, data_.layout, candidates_layout()), order_, 1};
        advance(teams.kernel(parameters), result, 1);
    }

    void sort_parts() {
        require_shared_bytes(planner_, name_, sort_slots * (sizeof(Word) + sizeof(i64)));
        const auto span = std::min<int64_t>(std::bit_ceil(static_cast<u64>(length_)), sort_slots);
        const int64_t kept = std::min(k_, span);
        const Operand result = allocate(ceil_div(length_, span), kept);
        const RankingParameters parameters = in_parts(span, result, kept);
        const int64_t groups = ceil_div(parameters.rows.starts.count * parameters.rows.parts, sort_slots / span);
        advance(compile("sort_parts", sort_slots).on_groups(groups, parameters), result, kept);
    }

    void merge_parts() {
        const int64_t span = 2 * run_;
        const int64_t kept = std::min(k_, span);
        const Operand result = allocate(ceil_div(length_, span), kept);
        const RankingParameters parameters = in_parts(span, result, kept);
        const int64_t places = parameters.rows.starts.count * parameters.rows.parts * span;
        advance(compile("merge_parts").for_each(places, parameters), result, kept);
    }

    Planner& planner_;
    const char* name_;
    int axis_;
    int64_t k_;
    Operand data_;
    Order order_{};
    Operand candidates_;  // absent at first, when every position is one
    int64_t length_;      // of a row of candidates
    int64_t run_ = 1;     // the length of their sorted runs
};

}  // namespace

Operand plan(const Request& request, const op::TopK& top_k) {
    return Ranking(request.planner, op::TopK::name, request.inputs[0], top_k, 0).positions();
}

Operand order_of_indices(Planner& planner, const Operand& indices, int axis, int64_t size) {
    return Ranking(planner, "sort_indices", indices, {axis, indices.shape()[axis], false}, size).positions();
}

}  // namespace muster::gpu
