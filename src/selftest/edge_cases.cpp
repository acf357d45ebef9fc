#include "selftest/op_table.hpp"

#include <cmath>
#include <vector>

#include "base/error.hpp"
#include "base/layout.hpp"
#include "ops/layers.hpp"

namespace muster::selftest {
namespace {

using enum DType;
using op::Function;

op::Value with_axes_reversed(op::Value x) {
    Shape axes;
    for (int axis = x.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
    return op::permute(x, axes);
}

void add_long_rows(OpCases& cases, const Shape& shape, int axis) {
    const auto add = [&](const char* name, const CaseInput& x, decltype(OpCase::build) build) {
        cases.push_back({fmt::format("{} of {} along {}", name, shape, axis), {x}, std::move(build)});
    };
    // The first part of each row is all masked.
    std::vector<double> masked(static_cast<size_t>(shape.numel()), -INFINITY);
    for (size_t i = masked.size() * 2 / 3; i < masked.size(); ++i) masked[i] = static_cast<double>(i % 17);
    add("softmax", {.shape = shape, .values = masked}, [=](CaseInputs in) { return op::softmax(in[0], axis); });
    add("log softmax", {.shape = shape, .values = masked}, [=](CaseInputs in) { return op::log_softmax(in[0], axis); });
    add("mean", {shape, f32, 0, 1}, [=](CaseInputs in) { return op::mean(in[0], {axis}); });
    add("cumsum", {shape, i32, -9, 20}, [=](CaseInputs in) { return op::cumsum(in[0], axis); });
    add("best", {shape, i16, -900, 900}, [=](CaseInputs in) { return op::top_k_indices(in[0], axis, 1); });
    add("layer norm", {.shape = shape, .low = 2, .high = 9},
        [=](CaseInputs in) { return op::layer_norm(op::transpose(in[0], axis, -1), -1, {}, {}, 1e-5); });
}

void add_layer(OpCases& cases, const Shape& left, const Shape& right, Function activation) {
    Shape result = left;
    result[-1] = right[-1];
    cases.push_back(
        {fmt::format("layer of {} by {}", left, right),
         {{left}, weight(right), weight({right[-1]}), {result}},
         [=](CaseInputs in) { return op::unary(activation, op::matmul(in[0], in[1]) + in[2] + in[3], -1, 20); }});
}

}  // namespace

void add_movement_edges(OpCases& cases) {
    for (const DType dtype : {f32, u8}) {
        cases.push_back({fmt::format("transposed tiles of {}", dtype),
                         {{{2, 33, 37}, dtype, 0, 200}},
                         [](CaseInputs in) { return op::flatten(op::transpose(in[0])); }});
    }
    cases.push_back({"twelve axes reversed", {{Shape::filled(max_rank, 2)}}, [](CaseInputs in) {
                         return op::flatten(with_axes_reversed(in[0]));
                     }});
    const CaseInput many_axes{Shape::filled(10, 2)};
    cases.push_back({"many inputs with many axes", std::vector(5, many_axes),
                     [](CaseInputs in) { return (in[0] + with_axes_reversed(in[1])) * in[2] - in[3] * in[4]; }});
    cases.push_back(
        {"gather of rows", {{{9, 37}}, indices({8}, 9)}, [](CaseInputs in) { return op::gather(in[0], in[1], 0); }});
    cases.push_back({"resample at both ends", {{{5, 3}}}, [](CaseInputs in) {
                         return op::resample(in[0], 0, 2, {0, 1, 3, 4}, {0.25, 0.75, 0, 1});
                     }});
    for (const Function combine : {Function::cast, Function::add}) {
        for (const int64_t updates : {9, 150}) {
            cases.push_back({fmt::format("scatter {} of {} updates", static_cast<int>(combine), updates),
                             {{{7, 3}, i16, -9, 9}, indices({updates, 2}, 7), {{updates, 2}, i16, -99, 99}},
                             [=](CaseInputs in) { return op::scatter_elements(in[0], in[1], in[2], 0, combine); }});
        }
    }
}

void add_reduction_edges(OpCases& cases) {
    add_long_rows(cases, {1, 16400}, 1);
    add_long_rows(cases, {4100, 3}, 0);
    add_long_rows(cases, {11, 70}, 1);
    cases.push_back({"sum along axes that are apart", {{{5, 3, 37}}}, [](CaseInputs in) {
                         return op::reduce(Function::add, in[0], {0, 2});
                     }});
    const auto add_best = [&](const CaseInput& x, int64_t k, bool largest) {
        cases.push_back({fmt::format("best {} of {}{}", k, x.dtype, x.shape), {x}, [=](CaseInputs in) {
                             return op::top_k_indices(in[0], -1, k, largest);
                         }});
    };
    add_best({{1100}}, 3, true);                    // sorted twice
    add_best({{2050}, i8, -128, 128}, 300, false);  // merged, with ties and a run left over
    add_best({{2048}, boolean, 0, 2}, 2048, true);
    add_best({.shape = {70, 19}, .values = {0, -0.0, NAN, -1, INFINITY, -NAN, 2, -INFINITY}}, 19, false);
}

void add_matmul_edges(OpCases& cases) {
    add_layer(cases, {33, 17}, {17, 35}, Function::sin);  // which is not fused
    add_layer(cases, {60, 17}, {17, 125}, Function::leaky_relu);
    add_layer(cases, {121, 9}, {9, 250}, Function::clamp);
    add_layer(cases, {2, 5, 260}, {2, 260, 7}, Function::gelu);  // in slices

    const auto add_attention = [&](const op::Attention& options, int64_t queries, int64_t keys, int64_t features,
                                   int64_t value_features) {
        cases.push_back(
            {fmt::format("attention of {} to {}, with {} and {} features", queries, keys, features, value_features),
             {{{queries, features}}, {{keys, features}}, {{keys, value_features}}, {{queries, keys}}},
             [=](CaseInputs in) {
                 return op::attention(options, in[0], in[1], in[2], in[3], op::full(in[0].builder(), {}, 5, i64));
             }});
    };
    add_attention({0.5}, 61, 100, 9, 66);
    add_attention({0.5, true, 0.25}, 33, 35, 17, 67);
    add_attention({1}, 3, 4, 0, 2);
    add_attention({0.5}, 2, 70, 9, 66);  // in parts
}

void add_library_matmuls(OpCases& cases) {
    add_layer(cases, {46, 1025}, {1025, 47}, Function::silu);  // so deep that its epilogue follows
    cases.push_back({"batches by transposed batches", {{{3, 90, 89}}, {{3, 91, 89}}}, [](CaseInputs in) {
                         return op::matmul(in[0], op::transpose(in[1]));
                     }});
}

void add_spatial_edges(OpCases& cases) {
    const auto add_conv = [&](const Shape& image, const Shape& weights, const op::WindowAxis& axis) {
        const op::Window window(image.size() - 2, axis);
        Shape result = op::window_positions(window, image);
        result[1] = weights[0];
        cases.push_back({fmt::format("conv of {} by {}", image, weights),
                         {{image}, weight(weights), weight({weights[0]}), {result}},
                         [=](CaseInputs in) {
                             return op::relu(op::conv(in[0], in[1], in[2], window, image[1] / weights[1]) + in[3]);
                         }});
    };
    const op::WindowAxis three{3, 1, 1, 1, 1};
    add_conv({2, 1, 11, 11}, {125, 1, 3, 3}, three);
    add_conv({1, 2, 11, 11}, {60, 2, 3, 3}, three);
    add_conv({1, 30, 3, 3}, {5, 30, 3, 3}, three);  // in slices
    add_conv({1, 4, 3, 4, 5}, {18, 2, 2, 2, 2}, {2, 2, 2, 1, 2});
    add_conv({2, 6, 5, 7}, {12, 1, 3, 3}, three);
    add_conv({1, 6, 19}, {4, 3, 3}, {3, 2, 2, 3, 0});

    const op::Window window(2, {3, 2, 2, 3, 1});
    cases.push_back({"pool beyond the edges", {{{2, 3, 6, 7}}}, [=](CaseInputs in) {
                         return op::pool(op::Pooling::average_with_padding, in[0], window, true);
                     }});
    cases.push_back(
        {"fold beyond the edges", {{{1, 2, 9, 3, 4}}}, [=](CaseInputs in) { return op::fold(in[0], window, {6, 7}); }});
    cases.push_back({"samples beyond the edges", {{{1, 2, 3, 4}}, {{1, 4, 5, 2}, f32, -2, 2}}, [](CaseInputs in) {
                         return op::grid_sample({op::GridSample::Filter::cubic}, in[0], in[1]);
                     }});
}

}  // namespace muster::selftest
