#pragma once

#include <limits>
#include <tuple>

#include "ops/array.hpp"
#include "ops/function.hpp"
#include "ops/rows.hpp"

namespace muster::op {

enum RecurrentInput : std::uint8_t { recurrent_sums, recurrent_weights, recurrent_first, recurrent_extra };

/// The serial part of RNN, GRU and LSTM: L layers side by side, such as two directions, of H units each.
///
/// (sums [L, steps, batch, gates * H], weights [L, H, gates * H], first [L, batch, parts * H], extra?) gives the state
/// after every step, [L, steps, batch, parts * H]. The sums hold all that does not depend on the state. A state is the
/// hidden vector, and for an LSTM then its cell.
struct Recurrent {
    static constexpr auto name = "recurrent";

    /// Gates come in ONNX's order.
    enum class Cell : std::uint8_t {
        simple,
        gru,             ///< update, reset, candidate; the reset gate scales the state before its product
        gru_late_reset,  ///< it scales the product plus `extra` [L, H], as in PyTorch
        lstm,            ///< input, output, forget, candidate; `extra` [L, 3 * H] are peepholes for the first three
    };

    Cell cell = Cell::simple;
    Formula gate{Function::sigmoid};
    Formula candidate{Function::tanh};
    Formula output{Function::tanh};                         ///< of an LSTM's cell
    double clip = std::numeric_limits<double>::infinity();  ///< bounds what the first two activations take
    bool is_coupled = false;                                ///< an LSTM forgets as much as it takes in

    auto fields() const {
        return std::tie(cell, gate.function, gate.alpha, gate.beta, candidate.function, candidate.alpha, candidate.beta,
                        output.function, output.alpha, output.beta, clip, is_coupled);
    }
    Type infer(Types inputs) const;
    void reference(Arrays inputs, Array& states) const;
    static Places for_one_row(const RowSplit& split);
    static double flops(Types inputs, const Shape& result);

    int64_t gates() const { return cell == Cell::simple ? 1 : cell == Cell::lstm ? 4 : 3; }
    int64_t parts() const { return cell == Cell::lstm ? 2 : 1; }
};

}  // namespace muster::op
