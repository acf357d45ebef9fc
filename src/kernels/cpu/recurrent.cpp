#include "base/cancellation.hpp"
#include "kernels/cpu/gemm.hpp"

namespace muster::cpu {
namespace {

using Cell = op::Recurrent::Cell;

/// Takes some rows of one layer through all steps. Each step is one matmul, or two for a GRU, and a few short loops
/// over what is still in the first-level cache.
template <class T>
class CellKernel {
public:
    /// Of the rows' first, at one step.
    struct Step {
        int64_t rows;
        const T* sums;
        const T* gate_weights;
        const T* candidate_weights;  // of a GRU
        const T* extra;
        const T* before;
        T* after;
        T* work;  // for each row, its gates and one spare vector
    };

    CellKernel(const op::Recurrent& options, int64_t units)
        : options_(options),
          units_(units),
          width_(options.gates() * units),
          state_width_(options.parts() * units),
          gemm_(units),
          gate_(activation(options.gate)),
          candidate_(activation(options.candidate)),
          output_(activation(options.output)) {}

    const Gemm<T>& gemm() const { return gemm_; }
    int64_t work_width() const { return width_ + units_; }
    bool is_gru() const { return options_.cell == Cell::gru || options_.cell == Cell::gru_late_reset; }

    void run(const Step& step) const {
        const int64_t columns = is_gru() ? 2 * units_ : width_;
        multiply(step, step.before, state_width_, step.gate_weights, 0, columns);
        for (int64_t row = 0; row < step.rows; ++row) {
            T* gates = step.work + row * work_width();
            add(gates, step.sums + row * width_, columns);
            const T* before = step.before + row * state_width_;
            T* after = step.after + row * state_width_;
            if (options_.cell == Cell::simple) activate(candidate_, gates, after, units_);
            if (options_.cell == Cell::lstm) finish_lstm(gates, step.extra, before + units_, after);
            if (is_gru()) activate(gate_, gates, gates, columns);
            if (options_.cell != Cell::gru) continue;
            for (int64_t j = 0; j < units_; ++j) gates[width_ + j] = gates[units_ + j] * before[j];
        }
        if (is_gru()) finish_gru(step);
    }

private:
    struct Activation {
        op::Formula formula;
        Loop loop;
    };

    static Activation activation(const op::Formula& formula) {
        return {formula, find_loop(formula.function, dtype_of<T>(), dtype_of<T>())};
    }

    static void apply(const Activation& activation, const T* from, T* to, int64_t count) {
        const void* argument = from;
        activation.loop(&argument, to, count, activation.formula);
    }

    static void add(T* sums, const T* terms, int64_t count) {
        for (int64_t i = 0; i < count; ++i) sums[i] += terms[i];
    }

    void activate(const Activation& activation, T* from, T* to, int64_t count) const {
        if (const auto clip = static_cast<T>(options_.clip); clip < std::numeric_limits<T>::infinity()) {
            for (int64_t i = 0; i < count; ++i) from[i] = std::clamp(from[i], -clip, clip);
        }
        apply(activation, from, to, count);
    }

    void multiply(const Step& step, const T* hidden, int64_t stride, const T* weights, int64_t first,
                  int64_t columns) const {
        gemm_.multiply(GemmOperands<T>{step.rows, columns, hidden, stride, weights, step.work + first, work_width()});
    }

    void finish_lstm(T* gates, const T* peepholes, const T* old_cell, T* after) const {
        T* taken = gates;
        T* shown = gates + units_;
        T* kept = gates + 2 * units_;
        T* candidate = gates + 3 * units_;
        T* cell = after + units_;
        const auto open = [&](T* gate, const T* seen) {
            for (int64_t j = 0; peepholes != nullptr && j < units_; ++j)
                gate[j] += peepholes[gate - gates + j] * seen[j];
            activate(gate_, gate, gate, units_);
        };
        open(taken, old_cell);
        open(kept, old_cell);
        for (int64_t j = 0; options_.is_coupled && j < units_; ++j) kept[j] = 1 - taken[j];
        activate(candidate_, candidate, candidate, units_);
        for (int64_t j = 0; j < units_; ++j) cell[j] = kept[j] * old_cell[j] + taken[j] * candidate[j];
        open(shown, cell);
        apply(output_, cell, after, units_);
        for (int64_t j = 0; j < units_; ++j) after[j] *= shown[j];
    }

    void finish_gru(const Step& step) const {
        const bool is_late = options_.cell == Cell::gru_late_reset;
        multiply(step, is_late ? step.before : step.work + width_, is_late ? units_ : work_width(),
                 step.candidate_weights, 2 * units_, units_);
        for (int64_t row = 0; row < step.rows; ++row) {
            const T* kept = step.work + row * work_width();
            T* candidate = step.work + row * work_width() + 2 * units_;
            if (is_late && step.extra != nullptr) add(candidate, step.extra, units_);
            for (int64_t j = 0; is_late && j < units_; ++j) candidate[j] *= kept[units_ + j];
            add(candidate, step.sums + row * width_ + 2 * units_, units_);
            activate(candidate_, candidate, candidate, units_);
            for (int64_t j = 0; j < units_; ++j)
                step.after[row * units_ + j] = (1 - kept[j]) * candidate[j] + kept[j] * step.before[row * units_ + j];
        }
    }

    op::Recurrent options_;
    int64_t units_;
    int64_t width_;
    int64_t state_width_;
    Gemm<T> gemm_;
    Activation gate_;
    Activation candidate_;
    Activation output_;
};

template <class T>
void plan_cells(const Request& request, const op::Recurrent& options, const Operand& result) {
    Planner& planner = request.planner;
    const Operand sums = contiguous(planner, request.inputs[op::recurrent_sums]);
    const Operand first = contiguous(planner, request.inputs[op::recurrent_first]);
    const Operand extra = contiguous(planner, request.inputs[op::recurrent_extra]);
    const Operand& weights = request.inputs[op::recurrent_weights];
    const int64_t units = weights.shape()[1];
    const CellKernel<T> kernel(options, units);
    const auto packed = [&](int64_t gate, int64_t gates) {
        return pack_matrices(planner, kernel.gemm(),
                             weights.viewed_as(weights.layout.sliced(2, gate * units, gates * units)));
    };
    const Operand gate_weights = packed(0, kernel.is_gru() ? 2 : options.gates());
    const Operand candidate_weights = kernel.is_gru() ? packed(2, 1) : Operand{};

    // Threads take whole layers and rows: to share a step, they would have to meet every few microseconds.
    const int64_t layers = sums.shape()[0];
    const int64_t steps = sums.shape()[1];
    const int64_t batch = sums.shape()[2];
    const int64_t parts = std::min(ceil_div(request.threads(), layers), ceil_div(batch, tile_rows / 2));
    const Split split(layers * parts, std::min<int64_t>(steps, 1 << 16) * units * options.gates() * ceil_div(units, 8),
                      request.threads());
    const Operand work = planner.allocate(result.dtype, Layout::contiguous({layers, batch, kernel.work_width()}));
    launch(planner, op::Recurrent::name, {sums, gate_weights, candidate_weights, first, extra}, {result, work},
           [=, width = sums.shape()[3], state_width = result.shape()[3]](Arguments arguments) {
               split.run([&](Range tasks, int) {
                   for (int64_t task = tasks.begin; task < tasks.end; ++task) {
                       const int64_t layer = task / parts;
                       const Range rows = part_of(batch, parts, task % parts);
                       const auto of_layer = [&](size_t argument, const Operand& operand) {
                           return operand ? arguments.at<const T>(argument) + layer * operand.shape()[-1] : nullptr;
                       };
                       const int64_t row = layer * steps * batch + rows.begin;
                       typename CellKernel<T>::Step step{
                           .rows = rows.size(),
                           .sums = arguments.at<const T>(0) + row * width,
                           .gate_weights = of_layer(1, gate_weights),
                           .candidate_weights = of_layer(2, candidate_weights),
                           .extra = of_layer(4, extra),
                           .before = arguments.at<const T>(3) + (layer * batch + rows.begin) * state_width,
                           .after = arguments.at<T>(5) + row * state_width,
                           .work = arguments.at<T>(6) + (layer * batch + rows.begin) * kernel.work_width()};
                       for (int64_t done = 0; done < steps; ++done) {
                           if (done > 0) {
                               step.before = std::exchange(step.after, step.after + batch * state_width);
                               step.sums += batch * width;
                           }
                           check_cancelled();
                           kernel.run(step);
                       }
                   }
               });
           });
}

}  // namespace

Operand plan(const Request& request, const op::Recurrent& options) {
    const Operand result = request.allocate_result();
    visit_float(result.dtype, [&]<class T>(T) { plan_cells<T>(request, options, result); });
    return result;
}

}  // namespace muster::cpu
