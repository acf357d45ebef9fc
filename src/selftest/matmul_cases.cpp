#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using enum DType;

void add_plain_matmul_cases(OpCases& cases) {
    const auto matmul = [](CaseInputs in) { return op::matmul(in[0], in[1]); };
    const auto add_layer = [&](int64_t m, int64_t k, int64_t n, DType dtype, op::Function activation) {
        cases.push_back({fmt::format("layer {} x {} x {}, {}", m, k, n, dtype),
                         {{{m, k}, dtype}, weight({k, n}, dtype), weight({n}, dtype), {{m, n}, dtype}},
                         [=](CaseInputs in) { return op::unary(activation, matmul(in) + in[2] + in[3], -1, 2); }});
    };
    // Every number of rows in a tile, against every number of vectors, whole and partial, up to 16 lanes.
    const std::vector<int64_t> widths = {1, 4, 7, 8, 13, 16, 19, 32, 43, 48, 61, 64, 67};
    for (size_t i = 0; i < widths.size(); ++i) {
        for (int64_t m = 1; m <= 6; ++m) add_layer(m, 3 + m, widths[i], i % 3 == 0 ? f64 : f32, op::Function::clamp);
    }
    add_layer(13, 1100, 21, f32, op::Function::gelu);  // several blocks of depth
    add_layer(7, 300, 330, f32, op::Function::leaky_relu);
    add_layer(800, 9, 40, f32, op::Function::clamp);
    add_layer(9, 300, 11, f64, op::Function::leaky_relu);
    add_layer(5, 0, 9, f32, op::Function::clamp);

    cases.push_back({"broadcast batches", {{{2, 1, 7, 5}}, weight({3, 5, 18})}, matmul});
    cases.push_back({"batches against one matrix", {{{2, 3, 7, 5}}, weight({1, 5, 18})}, matmul});
    cases.push_back({"matrix by vector", {{{9, 33}}, {{33}}}, matmul});
    cases.push_back({"vector by matrices", {{{33}}, {{2, 33, 5}}}, matmul});
    cases.push_back({"few rows by transposed matrix",
                     {{{3, 1, 37}}, {{45, 37}}, {{45}}, {{3, 1, 45}}},
                     [](CaseInputs in) { return op::relu(op::matmul(in[0], op::transpose(in[1])) + in[2] + in[3]); }});
    cases.push_back({"half floats", {{{5, 40}, f16}, weight({40, 9}, f16)}, matmul});
    cases.push_back({"half floats in several blocks", {{{7, 600}, bf16}, weight({600, 75}, bf16)}, matmul});
    for (const DType dtype : {f16, bf16}) {
        for (const int64_t rows : {1, 2, 3, 20}) {
            cases.push_back({fmt::format("{} rows by {} weights of an odd depth", rows, dtype),
                             {{{rows, 43}}, weight({141, 43}, dtype)},
                             [](CaseInputs in) { return op::matmul(in[0], op::cast(op::transpose(in[1]), f32)); }});
        }
    }
    cases.push_back({"integers", {{{2, 5, 7}, i16, -50, 50}, {{7, 9}, i16, -50, 50}}, matmul});
    cases.push_back({"transposed weights", {{{8, 37}}, weight({45, 37})}, [](CaseInputs in) {
                         return op::matmul(in[0], op::transpose(in[1]));
                     }});
    cases.push_back({"NaN passes a clamp",
                     {{.shape = {2, 2}, .values = {NAN, 1, 1, 2}}, weight({2, 20})},
                     [=](CaseInputs in) { return op::relu(matmul(in)); }});
}

void add_attention_cases(OpCases& cases) {
    const auto add = [&](const char* name, const op::Attention& options, std::vector<CaseInput> inputs) {
        cases.push_back({name, std::move(inputs), [=](CaseInputs in) {
                             const op::Value seed = op::full(in[0].builder(), {}, 42, i64);
                             return op::attention(options, in[0], in[1], in[2], in.size() > 3 ? in[3] : op::Value{},
                                                  seed, in.size() > 4 ? in[4] : op::Value{});
                         }});
    };
    add("attention", {0.3}, {{{2, 3, 17, 8}}, {{2, 3, 21, 8}}, {{2, 3, 21, 19}}});
    add("attention in f64", {-0.3}, {{{13, 5}, f64}, {{7, 5}, f64}, {{7, 3}, f64}});
    add("shared keys", {1}, {{{2, 2, 5, 4}}, {{2, 1, 6, 4}}, {{6, 4}}});
    add("several tiles of keys", {2}, {{{14, 4}}, {{600, 4}}, {{600, 5}}, {{600}}});
    add("causal over tiles", {1, true}, {{{290, 2}}, {{270, 2}}, {{270, 2}}});
    add("causal with spare keys", {1, true}, {{{5, 4}}, {{300, 4}}, {{300, 4}}});
    add("boolean mask", {1}, {{{2, 2, 9, 4}}, {{2, 2, 3, 4}}, {{2, 2, 3, 4}}, {{2, 1, 9, 3}, boolean, 0, 2}});
    add("mask of whole rows", {1}, {{{9, 4}}, {{3, 4}}, {{3, 4}}, {{9, 1}, boolean, 0, 2}});
    add("masked rows as NaN", {.scale = 1, .undefined = op::Attention::Undefined::nan},
        {{{9, 4}}, {{3, 4}}, {{3, 4}}, {{9, 1}, boolean, 0, 2}});
    const CaseInput spoilt_keys{.shape = {300, 2}, .values = {1, -1, NAN, 0, 0.5, 2, INFINITY, 1, 3e38, 3e38}};
    const CaseInput sound_keys{.shape = {300}, .dtype = boolean, .values = {1, 0, 1, 0, 0}};
    add("hidden keys that are not finite", {0.1},
        {{{2, 7, 2}}, spoilt_keys, {{300, 3}}, {.shape = {300}, .values = {0, -2, 1, -INFINITY, -3e38}}, sound_keys});
    add("keys hidden from some queries", {1}, {{{2, 9, 4}}, {{5, 4}}, {{5, 4}}, {{5}}, {{2, 9, 5}, boolean, 0, 2}});
    add("a matmul that overflows unless it is scaled", {0.1},
        {{{3, 2}, f32, 1, 2}, {.shape = {2, 2}, .values = {1, 2, 3e38, 3e38}}, {{2, 3}}, given({0, -INFINITY})});
    add("NaN weights cleared", {.scale = 1, .undefined = op::Attention::Undefined::zero_weights},
        {{.shape = {6, 2}, .values = {1, 2, NAN, 1, -1, 0.5, INFINITY, 1}},
         {{300, 2}},
         {{300, 3}},
         {.shape = {6, 1}, .values = {0, 0, -INFINITY, 0, 1, 0}}});
    add("dropout", {1, false, 0.4}, {{{2, 7, 4}}, {{2, 300, 4}}, {{2, 300, 4}}});
    add("no keys", {1}, {{{3, 4}}, {{0, 4}}, {{0, 5}}});
    std::vector<double> late(600, -INFINITY);
    late[590] = 0;
    add("tiles that are all masked", {1}, {{{3, 4}}, {{600, 4}}, {{600, 4}}, given(late)});
    add("few queries with hidden keys that are not finite", {0.1},
        {{{2, 1, 2}}, spoilt_keys, {{300, 3}}, {.shape = {300}, .values = {0, -2, 1, -INFINITY, -3e38}}, sound_keys});
    for (const auto undefined : {op::Attention::Undefined::nan, op::Attention::Undefined::zero_weights}) {
        add(undefined == op::Attention::Undefined::nan ? "few queries that give NaN" : "few queries with NaN cleared",
            {.scale = 1, .undefined = undefined},
            {{.shape = {4, 2}, .values = {1, 2, NAN, 1, -1, 0.5, INFINITY, 1}},
             {{9000, 2}},
             {{9000, 3}},
             {.shape = {4, 1}, .values = {0, 0, -INFINITY, 0}}});
    }
}

/// The keys and values past the greatest length are NaN.
void add_cache_cases(OpCases& cases) {
    const auto add = [&](const Shape& query, int64_t capacity, const Shape& shape, const std::vector<double>& lengths) {
        Shape keys = query;
        keys[-3] = 1;
        keys[-2] = capacity;
        cases.push_back({fmt::format("queries {} of a cache of {}, with lengths {}", query, capacity, shape),
                         {{query}, {keys}, {keys}, {.shape = shape, .dtype = i64, .values = lengths}},
                         [longest = std::ranges::max(lengths)](CaseInputs in) {
                             const op::Value filled = op::full(in[0].builder(), {}, longest, i64);
                             return op::attention({0.4}, in[0], op::fill_tail(in[1], -2, filled, NAN),
                                                  op::fill_tail(in[2], -2, filled, NAN), {}, {}, {}, in[3]);
                         }});
    };
    add({1, 3, 1, 64}, 300, {}, {270});
    add({3, 2, 4, 1, 21}, 70, {3, 1, 1, 1, 1}, {66, 0, 5});
    add({2, 7, 3, 5}, 20, {3, 1}, {8, 9, 10});
    add({1, 1, 2, 3}, 9, {2, 1}, {-4, 100});
    add({2, 2, 14, 6}, 600, {14, 1}, {0, 1, 255, 257, 530, 3, 300});
    add({1, 1, 13, 4}, 5, {}, {0});
}

void add_recurrent_cases(OpCases& cases) {
    using enum op::Recurrent::Cell;
    const auto add = [&](const char* name, const op::Recurrent& options, const Shape& size, int64_t extras,
                         DType dtype = f32) {
        const int64_t units = size[3];
        const int64_t width = options.gates() * units;
        std::vector<CaseInput> inputs{{{size[0], size[1], size[2], width}, dtype},
                                      weight({size[0], units, width}, dtype, -0.3, 0.3),
                                      {{size[0], size[2], options.parts() * units}, dtype}};
        if (extras > 0) inputs.push_back(weight({size[0], extras * units}, dtype));
        cases.push_back({name, std::move(inputs), [=](CaseInputs in) {
                             return op::emit(options, {in[0], in[1], in[2], in.size() > 3 ? in[3] : op::Value{}});
                         }});
    };
    add("rnn", {.candidate = {op::Function::leaky_relu, 0.1}}, {2, 3, 2, 5}, 0);
    add("gru", {gru}, {2, 4, 7, 19}, 0);
    add("gru that resets late", {gru_late_reset}, {1, 3, 8, 9}, 1);
    add("gru in f64", {gru}, {1, 2, 1, 3}, 0, f64);
    add("lstm", {lstm}, {1, 5, 13, 17}, 0);
    add("lstm with peepholes", {lstm, {op::Function::hard_sigmoid, 0.2, 0.5}}, {2, 3, 1, 4}, 3);
    add("lstm, clipped and coupled", {.cell = lstm, .clip = 0.5, .is_coupled = true}, {2, 3, 2, 4}, 0);
}

}  // namespace

void add_matmul_cases(OpCases& cases) {
    add_plain_matmul_cases(cases);
    add_attention_cases(cases);
    add_cache_cases(cases);
    add_recurrent_cases(cases);
    add_matmul_edges(cases);
    add_library_matmuls(cases);
}

}  // namespace muster::selftest
