// An expression runs step by step over pieces that stay in the first-level cache, so memory is passed over once.

#include <algorithm>
#include <optional>

#include "kernels/cpu/planning.hpp"
#include "kernels/cpu/strided_iterator.hpp"

namespace muster::cpu {
namespace {

/// Long enough to pay for a call per step, and short enough for eight values to share 32 KiB.
constexpr int64_t buffer_bytes = 4096;

class Expression {
public:
    Expression(const op::Map& map, Operands inputs, const Operand& result)
        : iterator_(layouts_of(inputs, result), piece_elements(map, inputs, result)) {
        std::vector<DType> dtypes;
        places_.push_back(place_of(result.dtype));
        for (const Operand& input : inputs) {
            dtypes.push_back(input.dtype);
            places_.push_back(place_of(input.dtype));
        }
        for (const op::Map::Step& step : map.steps) {
            steps_.push_back({find_loop(step.formula.function, dtypes[step.arguments[0]], step.dtype), step});
            dtypes.push_back(step.dtype);
        }
    }

    const StridedIterator& iterator() const { return iterator_; }

    void run(Arguments arguments, Range range) const {
        const size_t input_count = places_.size() - 1;
        // The spare lines keep the buffers from all starting in the same sets of the cache.
        alignas(64) std::byte buffers[StridedIterator::max_layouts][buffer_bytes + 576];
        std::array<const void*, StridedIterator::max_layouts> values;
        std::array<Gathered, StridedIterator::max_layouts> gathered;
        std::fill_n(gathered.begin(), input_count, Gathered{});

        iterator_.run(range, [&](StridedIterator::Piece piece, const int64_t* offsets) {
            const Steps dense{piece.columns, 1};
            for (size_t i = 0; i < input_count; ++i) {
                const std::byte* first = arguments.at(i) + offsets[i + 1] * places_[i + 1].element;
                const bool is_usable = is_dense(iterator_.steps(i + 1), piece);
                values[i] = is_usable ? first : buffers[i];
                // What is broadcast is the same for many pieces in a row.
                if (is_usable || gathered[i].holds(first, piece)) continue;
                places_[i + 1].copy(first, iterator_.steps(i + 1), buffers[i], dense, piece.rows, piece.columns);
                gathered[i] = {first, piece.rows, piece.columns};
            }

            std::byte* output = arguments.at(input_count) + offsets[0] * places_[0].element;
            const bool writes_directly = is_dense(iterator_.steps(0), piece);
            size_t next = input_count;
            for (const auto& [loop, step] : steps_) {
                const auto [x, y, z] = step.arguments;
                std::byte* result = writes_directly && &step == &steps_.back().step ? output : buffers[next];
                loop(std::array{values[x], values[y], values[z]}.data(), result, piece.rows * piece.columns,
                     step.formula);
                values[next++] = result;
            }
            if (!writes_directly)
                places_[0].copy(values[next - 1], dense, output, iterator_.steps(0), piece.rows, piece.columns);
        });
    }

private:
    struct Place {
        int64_t element;
        MatrixCopy copy;
    };
    struct Step {
        Loop loop;
        op::Map::Step step;
    };
    struct Gathered {
        const std::byte* first;
        int64_t rows;
        int64_t columns;

        bool holds(const std::byte* start, StridedIterator::Piece piece) const {
            return start == first && piece.rows <= rows &&
                   (piece.rows == 1 ? piece.columns <= columns : piece.columns == columns);
        }
    };

    static Place place_of(DType dtype) { return {static_cast<int64_t>(size_of(dtype)), matrix_copy(size_of(dtype))}; }

    static bool is_dense(Steps steps, StridedIterator::Piece piece) {
        return (piece.columns == 1 || steps.column == 1) && (piece.rows == 1 || steps.row == piece.columns);
    }

    static int64_t piece_elements(const op::Map& map, Operands inputs, const Operand& result) {
        const auto is_alike = [&](const Operand& input) { return input.layout.steps_like(result.layout); };
        if (map.steps.size() == 1 && std::ranges::all_of(inputs, is_alike)) return 8 << 10;  // no buffer is used
        size_t widest = 1;
        for (const Operand& input : inputs) widest = std::max(widest, size_of(input.dtype));
        for (const op::Map::Step& step : map.steps) widest = std::max(widest, size_of(step.dtype));
        return buffer_bytes / static_cast<int64_t>(widest);
    }

    static std::vector<Layout> layouts_of(Operands inputs, const Operand& result) {
        std::vector<Layout> layouts{result.layout};
        for (const Operand& input : inputs) layouts.push_back(input.layout.broadcast_to(result.shape()));
        return layouts;
    }

    StridedIterator iterator_;
    std::vector<Place> places_;  // the result, then the inputs
    std::vector<Step> steps_;
};

/// Arithmetic on half floats comes as casts around a step in f32. Where one loop does all of that, this is its step.
std::optional<op::Map> as_one_step_of_halves(const op::Map& map, Operands inputs) {
    const DType dtype = map.steps.back().dtype;
    if (!is_half_float(dtype) || inputs.size() != 2 || map.steps.size() != 4) return std::nullopt;
    const auto input_widened_by = [&](int value) -> std::optional<int> {
        if (value < 2) return std::nullopt;
        const op::Map::Step& step = map.steps[value - 2];
        const int from = step.arguments[0];
        const bool widens = step.formula.function == op::Function::cast && step.dtype == DType::f32;
        return widens && from < 2 && inputs[from].dtype == dtype ? std::optional(from) : std::nullopt;
    };
    const op::Map::Step& arithmetic = map.steps[2];
    const op::Map::Step& last = map.steps[3];
    const auto x = input_widened_by(arithmetic.arguments[0]);
    const auto y = input_widened_by(arithmetic.arguments[1]);
    const bool narrows = last.formula.function == op::Function::cast && last.arguments[0] == 4;
    if (!x || !y || !narrows || vector_loop(arithmetic.formula.function, dtype) == nullptr) return std::nullopt;
    return op::Map{{{arithmetic.formula, dtype, {*x, *y, *x}}}};
}

}  // namespace

Operand plan(const Request& request, const op::Map& map) {
    const auto stored = [](const Operand& input) {
        return std::min(input.layout.extent().size(), input.shape().numel());
    };
    const Layout& largest = std::ranges::max_element(request.inputs, {}, stored)->layout;
    const Operand result = request.allocate_result(largest.broadcast_to(request.result.shape).order());

    const std::optional<op::Map> one_step = as_one_step_of_halves(map, request.inputs);
    Expression expression(one_step ? *one_step : map, request.inputs, result);
    const StridedIterator& iterator = expression.iterator();
    const Split split(iterator.pieces(), iterator.piece_elements() * std::ssize(map.steps), request.threads());
    const auto kernel = std::make_shared<HostKernel>([split, expression = std::move(expression)](Arguments arguments) {
        split.run([&](Range range, int) { expression.run(arguments, range); });
    });
    request.planner.launch(op::Map::name, kernel, request.inputs, {&result, 1});
    return result;
}

}  // namespace muster::cpu
