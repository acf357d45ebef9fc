#include "ir/row_proof.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "base/error.hpp"
#include "exec/eager.hpp"
#include "exec/executable.hpp"
#include "ops/constants.hpp"
#include "ops/elementwise.hpp"
#include "ops/layers.hpp"
#include "ops/reducing.hpp"
#include "ops/shaping.hpp"
#include "runtime/registry.hpp"

namespace muster::exec {
namespace {

using ir::Obstacle;
using ir::RowProof;
using op::Function;
using op::Value;
using ::testing::HasSubstr;
using ::testing::StartsWith;

/// A step 'Step' of x [rows, 2, 3, 4] and the shared [4, 4], between two that do nothing of note.
using Body = std::function<Value(Value x, Value shared)>;

ir::Function function_of(const Body& body) {
    const auto negate = [](op::Builder&, std::span<const Value> in) { return op::Values{-in[0]}; };
    const auto step = [body](op::Builder&, std::span<const Value> in) { return op::Values{body(in[0], in[1])}; };
    return {5,
            {0, 1},
            {4},
            {{"Before", {0}, {2}, ir::Op{negate}},
             {"Step", {2, 1}, {3}, ir::Op{step}},
             {"After", {3}, {4}, ir::Op{negate}}}};
}

RowProof prove(const ir::Function& function, int64_t rows) {
    return {function, {{DType::f64, {rows, 2, 3, 4}}, {DType::f64, {4, 4}}}, {true, false}, evaluator()};
}

std::string obstacle_to(int64_t part, int64_t rows, const Body& body) {
    const ir::Function function = function_of(body);
    return prove(function, rows).obstacle_to(part).reason;
}

Value row_numbers(Value x) {
    return op::reshape(op::cast(op::arange(x.builder(), x.size(0)), x.dtype()), {-1, 1, 1, 1});
}

TEST(RowProof, FollowsRowsThatAreMergedWithOtherAxesAndMovedAbout) {
    const Body heads_after_tokens = [](Value x, Value shared) {
        const Value tokens = op::reshape(op::permute(op::matmul(x, shared), {2, 0, 1, 3}), {3, -1, 4});
        const Value heads = op::transpose(tokens, 0, 1);
        const Value mixed = op::matmul(op::softmax(op::matmul(heads, op::transpose(heads)), -1), heads);
        return op::reshape(mixed, {x.size(0), -1});
    };
    const Body with_class_token = [](Value x, Value shared) {
        return op::concat({op::expand(shared, {x.size(0), 4, 4}), op::reshape(x, {-1, 6, 4})}, 1);
    };
    for (const int64_t rows : {2, 3, 4, 12, 1'000'000'000}) {
        for (const int64_t part : {1, 2, 3, 4}) {
            EXPECT_EQ(obstacle_to(part, rows, heads_after_tokens), "");
            EXPECT_EQ(obstacle_to(part, rows, with_class_token), "");
        }
    }
    const ir::Function function = function_of(with_class_token);
    EXPECT_EQ(prove(function, 7).row_outputs(), (std::vector<op::Type>{{DType::f64, {1, 10, 4}}}));
}

TEST(RowProof, NamesTheStepThatMixesRows) {
    for (const Body& body : std::vector<Body>{
             [](Value x, Value) { return op::softmax(x, 0); },
             [](Value x, Value) { return x - op::mean(x, {0}); },
             [](Value x, Value) { return op::flip(x, 0); },
             [](Value x, Value) { return op::matmul(op::flatten(x, 1), op::transpose(op::flatten(x, 1))); },
             [](Value x, Value) { return x + op::transpose(x, 0, 3); },
         }) {
        EXPECT_EQ(obstacle_to(4, 4, body), "Step mixes the rows of the batch");
    }
    EXPECT_THAT(obstacle_to(4, 4, [](Value x, Value) { return op::transpose(x, 0, 3); }),
                HasSubstr("whose first axis is not the batch"));
}

TEST(RowProof, RefusesValuesThatDifferByRowButNotThoseRepeatedForEach) {
    const auto plus = [](std::vector<double> values) {
        return [values](Value x, Value) { return x + op::reals(x.builder(), values, {4, 1, 1, 1}, x.dtype()); };
    };
    const std::string differs = "Step treats each row of the batch differently";
    EXPECT_EQ(obstacle_to(4, 4, plus({5, 5, 5, 5})), "");
    EXPECT_EQ(obstacle_to(4, 4, plus({5, 5, 5, 6})), differs);
    EXPECT_EQ(obstacle_to(4, 4, [](Value x, Value) { return x + row_numbers(x); }), differs);
    EXPECT_EQ(obstacle_to(4, 4, [](Value x, Value shared) { return x + op::reshape(shared, {4, 1, 1, 4}); }), differs);
}

TEST(RowProof, SeesTheBatchSizeInValuesAtExactlyTheSizesWhereItMatters) {
    const Body divided = [](Value x, Value) { return x / static_cast<double>(std::min<int64_t>(x.size(0), 50)); };
    EXPECT_EQ(obstacle_to(50, 80, divided), "");
    EXPECT_EQ(obstacle_to(49, 80, divided), "Step depends on the size of the batch: it differs between 80 and 49 rows");

    const Body odd_when_alone = [](Value x, Value) { return x.size(0) == 1 ? x * 2 : x; };
    EXPECT_EQ(obstacle_to(2, 5, odd_when_alone), "");
    EXPECT_THAT(obstacle_to(1, 5, odd_when_alone), StartsWith("Step depends on the size of the batch"));
    EXPECT_THAT(obstacle_to(2, 5, [](Value x, Value) { return op::reshape(x, {5, 24}); }),
                StartsWith("a batch of 2 fails: [Step] cannot reshape"));
}

TEST(RowProof, LeavesUndecidedWhatDependsOnData) {
    for (const Body& body : std::vector<Body>{
             [](Value x, Value) { return x * x.read_reals()[0]; },
             [](Value x, Value) { return op::gather(x, op::cast(op::mean(x, {1, 2, 3}, false), DType::i64), 0); },
         }) {
        const ir::Function function = function_of(body);
        const Obstacle obstacle = prove(function, 4).obstacle();
        EXPECT_THAT(obstacle.reason, StartsWith("Step "));
        EXPECT_TRUE(obstacle.is_undecided);
    }
}

/// Picks from the flattened rows, each from `stride` elements after the one before.
Value picked(Value x, int64_t stride) {
    const Value starts = op::unsqueeze(op::arange(x.builder(), x.size(0)), 1) * static_cast<double>(stride);
    return op::gather(op::flatten(x), starts + op::arange(x.builder(), 3), 0);
}

TEST(RowProof, LetsEachRowIndexItself) {
    for (const int64_t part : {1, 2}) EXPECT_EQ(obstacle_to(part, 5, [](Value x, Value) { return picked(x, 24); }), "");
    for (const int64_t stride : {0, 23, 25})
        EXPECT_THAT(obstacle_to(5, 5, [=](Value x, Value) { return picked(x, stride); }), StartsWith("Step "));
}

/// Grows a graph of tensors with four axes, as careless of the batch axis as of any other.
class RandomModel {
public:
    RandomModel(unsigned seed, Value x, Value shared) : random_(seed), shared_(shared), values_{x} {}

    Value grow() {
        values_.push_back(op::transpose(values_[0], 0, static_cast<int64_t>(random_() % 4)));
        for (auto steps = 1 + random_() % 4; steps > 0; --steps) {
            // As many numbers are drawn whatever the shapes, so that most seeds make one model at every batch size.
            const Value other = values_[random_() % values_.size()];
            const auto kind = random_() % 26;
            axis_ = static_cast<int64_t>(random_() % 4);
            flag_ = random_() % 2 == 0;
            try {
                const Value next = step(kind, values_.back(), other);
                if (next.shape().numel() <= 400 * values_[0].size(0)) values_.push_back(next);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a step that the shapes do not suit is left out
            }
        }
        // Any axis may be taken for the batch in the end.
        Value result = values_.back();
        const auto* rows = std::ranges::find(result.shape(), values_[0].size(0));
        if (rows != result.shape().end()) result = op::transpose(result, 0, rows - result.shape().begin());
        return result.shape().numel() % values_[0].size(0) == 0 ? op::reshape(result, {values_[0].size(0), -1})
                                                                : result;
    }

private:
    Value step(size_t kind, Value x, Value other) const {
        op::Builder& builder = x.builder();
        const int64_t size = x.size(axis_);
        const auto order = [&] {
            return other == x ? op::top_k_indices(x, axis_, size) : op::full(builder, x.shape(), 0, DType::i64);
        };
        const op::Window window(2, {2, 1, 1, 1, 0});
        switch (kind) {
            case 0:
            case 1: return op::transpose(x, axis_, flag_ ? 0 : 3);
            case 2:
            case 3: return op::unsqueeze(op::flatten(x, axis_ % 3, axis_ % 3 + 1), flag_ ? 0 : 3);
            case 4: return op::reshape(x, other.shape());
            case 5: return x * op::unary(Function::tanh, other);
            case 6: return flag_ ? op::flip(x, axis_) : op::slice(x, axis_, size / 2, size - size / 2);
            case 7: return op::concat({x, flag_ ? other : x * x}, axis_);
            case 8: return flag_ ? op::mean(x, {axis_}) : x - op::reduce(Function::max, x, {axis_});
            case 9: return flag_ ? op::softmax(x, axis_) : op::cumsum(x, axis_);
            case 10: return flag_ ? op::matmul(x, shared_) : op::matmul(shared_, x);
            case 11: return op::matmul(x, op::transpose(other));
            case 12: return op::attention({0.5, flag_}, x, other, other);
            case 13: return op::attention({0.5, flag_}, x, shared_, shared_);
            case 14: return op::layer_norm(x, axis_, {}, {}, 1);
            case 15:
                return op::conv(x, op::expand(op::reshape(shared_, {4, 1, 2, 2}), {4, x.size(1), 2, 2}), {}, window);
            case 16: return op::pool(op::Pooling::average, x, window);
            case 17: return op::gather_elements(flag_ ? x : op::concat({x, -x}, 0), order(), axis_);
            case 18: return op::scatter_elements(flag_ ? x : op::concat({x, -x}, 0), order(), x, axis_, Function::add);
            case 19: return op::gather(x, op::integers(builder, Ints{-1, 0}, {2}), axis_);
            case 20: return op::resample(x, axis_, 2, {0, size - 1, 0, 0}, {0.25, 0.75, 1, 1});
            case 21: return op::pad(x, {axis_ == 0, axis_ == 1, axis_ == 2, 0}, {0, 0, 0, axis_ == 3});
            case 22: return x / static_cast<double>(flag_ ? size : std::min<int64_t>(size, 2));
            case 23: return x + (flag_ ? row_numbers(x) : op::expand(shared_, {x.size(0), 1, 4, 4}));
            case 24: return op::fold(op::unfold(x, window), window, x.shape().sub(2, 4));
            default: return op::reshape(picked(x, x.shape().numel() / x.size(0) - (flag_ ? 0 : 1)), {-1, 1, 1, 3});
        }
    }

    std::mt19937 random_;
    Value shared_;
    op::Values values_;
    int64_t axis_ = 0;
    bool flag_ = false;
};

/// The output for these rows of a fixed batch, flattened.
std::vector<double> run_rows(Executable& executable, const Ints& rows) {
    const auto tensor = [](const Ints& numbers, const Shape& shape) {
        std::vector<double> values;
        for (const int64_t row : numbers) {
            for (int64_t i = 0; i < shape.numel() / shape[0]; ++i)
                values.push_back(std::sin(static_cast<double>((row * 24 + i) * (row * 24 + i) + 1)));
        }
        return StridedTensor::from_host(runtime::host_device(), DType::f64, shape, std::as_bytes(std::span(values)));
    };
    const std::vector<std::byte> bytes =
        read_bytes(executable.run({tensor(rows, {std::ssize(rows), 2, 3, 4}), tensor({9, 10, 11, 12}, {4, 4})})[0]);
    std::vector<double> values(bytes.size() / sizeof(double));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
}

TEST(RowProof, WheneverItAllowsAPartThatPartGetsWhatTheWholeBatchGets) {
    int allowed = 0;
    int refused = 0;
    for (unsigned seed = 0; seed < 1200; ++seed) {
        const ir::Function function =
            function_of([=](Value x, Value shared) { return RandomModel(seed, x, shared).grow(); });
        const int64_t rows = 2 + seed % 5;  // mostly the size of another axis too
        const RowProof proof = prove(function, rows);
        Executable executable(function, runtime::host_device(), {});
        Ints all(rows);
        std::iota(all.begin(), all.end(), 0);

        for (const int64_t size : {rows, rows - 1, int64_t{1}}) {
            const bool is_refused = static_cast<bool>(proof.obstacle_to(size));
            ++(is_refused ? refused : allowed);
            if (is_refused) continue;
            // The last rows in reverse, so that they have other places and other neighbours.
            const Ints part(all.rbegin(), all.rbegin() + size);
            const std::vector<double> whole = run_rows(executable, all);
            const int64_t width = proof.row_outputs()[0].shape.numel();
            std::vector<double> expected;
            for (const int64_t row : part)
                expected.insert(expected.end(), whole.begin() + row * width, whole.begin() + (row + 1) * width);
            ASSERT_THAT(run_rows(executable, part), ::testing::Pointwise(::testing::DoubleNear(1e-9), expected))
                << "seed " << seed << ", " << size << " of " << rows << " rows";
        }
    }
    EXPECT_GT(allowed, 1000);
    EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace muster::exec
