// The passes and the choice of layouts, on graphs that nobody thought of.

#include <algorithm>
#include <random>

#include "base/layout.hpp"
#include "selftest/op_table.hpp"
#include "support/case_runner.hpp"
#include "support/guarded_device.hpp"

namespace muster::testing {
namespace {

using op::Function;
using op::Value;

/// Grows a graph of tensors with four axes. The same seed gives the same graph in any builder.
class RandomGraph {
public:
    RandomGraph(unsigned seed, CaseInputs inputs) : random_(seed), weights_(inputs[2]), values_{inputs[0], inputs[1]} {}

    Value grow(int steps) {
        while (steps-- > 0) {
            const Value next = step(below(4) == 0 ? any_value() : values_.back());
            if (next.shape().numel() <= 2000) values_.push_back(next);
        }
        // A graph may cancel to almost nothing, so an input goes along to give errors the scale of the data.
        return op::concat({op::flatten(values_.back()), op::flatten(values_.front())}, 0);
    }

private:
    int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }
    Value any_value() { return values_[below(std::ssize(values_))]; }

    Value weight(const Shape& shape) { return op::reshape(op::slice(weights_, 0, below(100), shape.numel()), shape); }

    /// Something that broadcasts to x: an earlier value if one does, or a weight that varies along some axes.
    Value partner(Value x) {
        if (const Value earlier = any_value(); below(3) > 0 && broadcasts_to(earlier.shape(), x.shape()))
            return earlier;
        Shape shape = x.shape();
        for (int64_t& size : shape) size = below(3) == 0 ? size : 1;
        return weight(shape.sub(static_cast<int>(below(4)), 4));
    }

    Value shuffled(Value x, bool as_permutation) {
        Shape order = as_permutation ? identity_axes(4) : x.shape();
        std::ranges::shuffle(order, random_);
        return as_permutation ? op::permute(x, order) : op::reshape(x, order);
    }

    Value convolved(Value x) {
        const int64_t size = x.size(1) > 12 ? 1 : 1 + 2 * below(2);
        const int64_t groups = below(2) == 0 ? x.size(1) : 1;
        const int64_t outputs = x.size(1) > 40 && groups == 1 ? 4 : x.size(1);
        const Value kernel = weight({outputs, x.size(1) / groups, size, size});
        return op::conv(x, kernel, {}, op::Window(2, {size, 1, 1, size / 2, size / 2}), groups);
    }

    Value attended(Value x) {
        const Value scores = op::matmul(x, op::transpose(x)) * 0.1;
        if (scores.shape().numel() > 2000) return x;
        values_.push_back(scores);
        return op::matmul(op::softmax(below(2) == 0 ? scores : scores + partner(scores), -1), x);
    }

    Value step(Value x) {
        const int64_t axis = below(4);
        const bool flag = below(2) == 0;
        switch (below(16)) {
            case 0:
            case 1: return convolved(x);
            case 2:
            case 3: return op::matmul(x, weight({x.size(3), x.size(3) > 40 ? 4 : x.size(3)}));
            case 4:
            case 5: return flag ? x + partner(x) : partner(x) + x;
            case 6: return flag ? x * partner(x) : partner(x) - x;
            case 7: return flag ? op::clamp(x, -1, 2) : op::unary(Function::tanh, x);
            case 8: return x * op::unary(Function::sigmoid, flag ? x : partner(x));
            case 9:
            case 10: return shuffled(x, flag);
            case 11: return flag ? op::flip(x, axis) : op::slice(x, axis, 0, (x.size(axis) + 1) / 2, 2);
            case 12: return op::concat({x, flag ? x : op::expand(partner(x), x.shape())}, axis);
            case 13: return flag ? op::mean(x, {axis}) : op::softmax(x, axis);
            case 14: {
                const Value centred = flag ? x - op::mean(x, {axis}) : x;
                values_.push_back(centred);
                return centred / op::unary(Function::sqrt, op::mean(centred * centred, {axis}) + 1);
            }
            default: return attended(x);
        }
    }

    std::mt19937 random_;
    Value weights_;
    op::Values values_;
};

TEST(RandomGraphs, GiveWhatTheirReferencesGive) {
    // In f64, where rounding cannot build up to the tolerance. Activations are recognised only in f32, and have their
    // own tests.
    const CaseInput image{{2, 4, 4, 3}, DType::f64};
    for (unsigned seed = 0; seed < 400; ++seed) {
        const OpCase graph{"", {image, image, weight({9000}, DType::f64, -0.6, 0.6)}, [=](CaseInputs inputs) {
                               return RandomGraph(seed, inputs).grow(12);
                           }};
        const CaseRunner runner(graph);
        ASSERT_TRUE(runner.check_replayed(guarded_device(), {.threads = 2})) << "seed " << seed;
        ASSERT_TRUE(runner.check_eager(guarded_device(), CaseRunner::Inputs::strided)) << "seed " << seed;
    }
}

}  // namespace
}  // namespace muster::testing
