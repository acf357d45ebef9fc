#include "graph/rows/rules.hpp"

#include <algorithm>

namespace muster::graph::rows {
namespace {

using Places = std::optional<std::vector<Place>>;

/// Each overload gives the places of the inputs, and changes the attributes to suit one row.
class Rules {
public:
    Rules(const op::Values& inputs, const Shape& result, Place place, int64_t rows)
        : inputs_(inputs), result_(result), place_(place), rows_(rows) {}

    template <class T>
    Places operator()(const T&) const {
        return std::nullopt;
    }

    /// From one row to the next is as many elements before as after.
    Places operator()(op::Reshape& reshape) const {
        reshape.shape = row_shape(result_, place_, rows_);
        const Shape& from = inputs_[0].shape();
        int64_t inner = place_.inner * result_.sub(place_.axis + 1, result_.rank()).numel();
        for (int axis = from.rank() - 1; axis >= 0; --axis) {
            if (from[axis] % (inner * rows_) == 0) return {{Place{axis, inner}}};
            if (inner % from[axis] != 0) break;
            inner /= from[axis];
        }
        return std::nullopt;
    }

    Places operator()(op::Permute& permute) const {
        return {{Place{static_cast<int>(permute.axes[place_.axis]), place_.inner}}};
    }

    Places operator()(op::Expand& expand) const {
        expand.shape = row_shape(result_, place_, rows_);
        return all_broadcast();
    }

    Places operator()(op::Slice& slice) const {
        if (slice.axis != place_.axis) return only({0});
        if (slice.step != 1 || !keeps_rows_together(slice.start) || !keeps_rows_together(inputs_[0].size(slice.axis)))
            return std::nullopt;
        slice.start /= rows_;
        slice.count /= rows_;
        return only({0});
    }

    Places operator()(op::Concat& concat) const {
        concat.shape = row_shape(result_, place_, rows_);
        for (size_t part = 0; part < inputs_.size(); ++part) {
            int64_t& corner = concat.corners[part][place_.axis];
            if (!keeps_rows_together(corner) || !keeps_rows_together(inputs_[part].size(place_.axis)))
                return std::nullopt;
            corner /= rows_;
        }
        return std::vector(inputs_.size(), place_);
    }

    Places operator()(op::Windows& windows) const { return is_last() ? std::nullopt : along(windows.axis); }
    Places operator()(op::Map&) const { return all_broadcast(); }

    Places operator()(op::Gather& gather) const {
        return gather.axis == place_.axis ? Places{{Place{}, Place{0, place_.inner}}} : only({0});
    }

    Places operator()(op::GatherElements& gather) const {
        if (gather.axis == place_.axis) return only({1});
        return inputs_[0].size(place_.axis) == result_[place_.axis] ? only({0, 1}) : std::nullopt;
    }

    Places operator()(op::ScatterElements& scatter) const {
        const bool covers_all_rows = inputs_[1].size(place_.axis) == result_[place_.axis];
        return scatter.axis != place_.axis && covers_all_rows ? only({0, 1, 2}) : std::nullopt;
    }

    Places operator()(op::Resample& resample) const { return along(resample.axis); }
    Places operator()(op::Reduce&) const { return only({0}); }  // a reduced axis has size 1, so the rows are elsewhere
    Places operator()(op::TopK& top) const { return along(top.axis); }
    Places operator()(op::CumSum& sum) const { return along(sum.axis); }
    Places operator()(op::Softmax& softmax) const { return along(softmax.axis); }
    Places operator()(op::LayerNorm&) const { return along(result_.rank() - 1); }

    Places operator()(op::MatMul&) const {
        Places places = all_broadcast();
        if (is_last()) (*places)[op::matmul_data] = {};
        if (place_.axis == result_.rank() - 2) (*places)[op::matmul_weight] = {};
        return places;
    }

    Places operator()(op::Attention& attention) const {
        if (attention.dropout != 0 || is_last()) return std::nullopt;
        Places places = all_broadcast();
        if (place_.axis < result_.rank() - 2) return places;
        (*places)[1] = (*places)[2] = {};  // the rows are queries, and all of them see the same keys and values
        return attention.causal ? std::nullopt : places;
    }

    Places operator()(op::Conv&) const {
        return place_.axis == 0 ? only({op::matmul_data, op::matmul_residual}) : std::nullopt;
    }
    Places operator()(op::Pool&) const { return place_.axis < 2 ? only({0}) : std::nullopt; }
    Places operator()(op::Fold&) const { return place_.axis < 2 ? only({0}) : std::nullopt; }
    Places operator()(op::GridSample&) const { return place_.axis == 0 ? only({0, 1}) : std::nullopt; }

private:
    bool is_last() const { return place_.axis == result_.rank() - 1; }
    bool keeps_rows_together(int64_t position) const { return position % (rows_ * place_.inner) == 0; }

    /// These inputs have their rows where the result does, and the others are needed whole.
    Places only(std::initializer_list<size_t> placed) const {
        std::vector<Place> places(inputs_.size());
        for (const size_t input : placed) places[input] = place_;
        return places;
    }

    /// For a primitive that works along one axis of its first input.
    Places along(int axis) const { return axis == place_.axis ? std::nullopt : only({0}); }

    /// Axes line up from the last. An input that is repeated along the rows is needed whole.
    Places all_broadcast() const {
        std::vector<Place> places(inputs_.size());
        std::ranges::transform(inputs_, places.begin(), [&](op::Value input) {
            const int axis = input ? place_.axis - (result_.rank() - input.rank()) : -1;
            return axis < 0 || input.size(axis) == 1 ? Place{} : Place{axis, place_.inner};
        });
        return places;
    }

    const op::Values& inputs_;
    const Shape& result_;
    Place place_;
    int64_t rows_;
};

}  // namespace

std::optional<RowRule> row_rule(const op::Primitive& primitive, const op::Values& inputs, const Shape& result,
                                Place place, int64_t rows) {
    op::Primitive for_one_row = primitive;
    Places places = std::visit(Rules(inputs, result, place, rows), static_cast<op::Primitive::variant&>(for_one_row));
    if (!places) return std::nullopt;
    return RowRule{std::move(for_one_row), std::move(*places)};
}

}  // namespace muster::graph::rows
