#include "ops/primitives/recurrent.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ops/primitives/map.hpp"

namespace muster::op {
namespace {

/// One row of one layer at one step, for the reference.
struct CellStep {
    const Recurrent& options;
    Arrays inputs;
    Shape index;  // of the step's sums
    std::vector<double> state;
    int64_t units = inputs[recurrent_weights]->shape()[1];

    double sum(int64_t gate, int64_t unit) const {
        return inputs[recurrent_sums]->at({index[0], index[1], index[2], gate * units + unit});
    }

    double extra(int64_t gate, int64_t unit) const {
        return inputs[recurrent_extra] != nullptr ? inputs[recurrent_extra]->at({index[0], gate * units + unit}) : 0;
    }

    double product(const std::vector<double>& hidden, int64_t gate, int64_t unit) const {
        double total = 0;
        for (int64_t k = 0; k < units; ++k)
            total += hidden[k] * inputs[recurrent_weights]->at({index[0], k, gate * units + unit});
        return total;
    }

    double activated(const Formula& formula, double x) const {
        return evaluate(formula, std::clamp(x, -options.clip, options.clip));
    }

    double gate(int64_t number, int64_t unit, double added = 0) const {
        return activated(options.gate, sum(number, unit) + product(state, number, unit) + added);
    }

    double candidate(int64_t unit, double added) const {
        return activated(options.candidate, sum(options.gates() - 1, unit) + added);
    }

    std::vector<double> next() const {
        using enum Recurrent::Cell;
        std::vector<double> result(state.size());
        std::vector<double> reset = state;
        for (int64_t j = 0; options.cell == gru && j < units; ++j) reset[j] *= gate(1, j);
        for (int64_t j = 0; j < units; ++j) {
            if (options.cell == simple) {
                result[j] = candidate(j, product(state, 0, j));
            } else if (options.cell == lstm) {
                const double old = state[units + j];
                const double taken = gate(0, j, extra(0, j) * old);
                const double kept = options.is_coupled ? 1 - taken : gate(2, j, extra(2, j) * old);
                const double cell = result[units + j] = kept * old + taken * candidate(j, product(state, 3, j));
                result[j] = gate(1, j, extra(1, j) * cell) * evaluate(options.output, cell);
            } else {
                const double recalled =
                    options.cell == gru ? product(reset, 2, j) : gate(1, j) * (product(state, 2, j) + extra(0, j));
                result[j] = (1 - gate(0, j)) * candidate(j, recalled) + gate(0, j) * state[j];
            }
        }
        return result;
    }
};

}  // namespace

Type Recurrent::infer(Types inputs) const {
    require_one_float_dtype(inputs);
    const Shape& sums = inputs[recurrent_sums]->shape;
    require(sums.rank() == 4 && sums[3] % gates() == 0, "sums of shape {} do not suit {} gates", sums, gates());
    require(clip >= 0, "clip cannot be {}", clip);
    const int64_t units = sums[3] / gates();
    const auto expect = [&](RecurrentInput input, const char* what, const Shape& shape) {
        if (inputs[input] == nullptr) return;
        require(inputs[input]->shape == shape, "{} must have shape {}, not {}", what, shape, inputs[input]->shape);
    };
    expect(recurrent_weights, "the recurrent weights", {sums[0], units, sums[3]});
    expect(recurrent_first, "the first state", {sums[0], sums[2], parts() * units});
    expect(recurrent_extra, cell == Cell::lstm ? "the peepholes" : "the bias",
           {sums[0], cell == Cell::lstm ? 3 * units : units});
    return {inputs[0]->dtype, {sums[0], sums[1], sums[2], parts() * units}};
}

void Recurrent::reference(Arrays inputs, Array& states) const {
    for_each_index(states.shape().sub(0, 3), [&](Shape index) {
        index.push_back(0);
        const std::vector<double> before = index[1] == 0 ? inputs[recurrent_first]->row({index[0], index[2], 0}, 2)
                                                         : states.row({index[0], index[1] - 1, index[2], 0}, 3);
        for (const double value : CellStep{*this, inputs, index, before}.next()) {
            states.at(index) = value;
            ++index[3];
        }
    });
}

Places Recurrent::for_one_row(const RowSplit& split) {
    if (split.place.axis != 2) return std::nullopt;
    std::vector<Place> places = split.only({recurrent_sums});
    places[recurrent_first] = {1, split.place.inner};
    return places;
}

double Recurrent::flops(Types inputs, const Shape& /*result*/) {
    return 2 * element_count(inputs[recurrent_sums]->shape) * static_cast<double>(inputs[recurrent_weights]->shape[1]);
}

}  // namespace muster::op
