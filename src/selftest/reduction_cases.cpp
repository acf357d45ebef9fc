#include <cmath>

#include "base/error.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using enum DType;
using op::Function;

void add_reduce_cases(OpCases& cases) {
    for (const Shape& axes : {Shape{0}, Shape{3}, Shape{1, 2}, Shape{0, 3}, Shape{0, 1, 2, 3}}) {
        for (const Function combine : {Function::add, Function::min, Function::max}) {
            for (const DType dtype : {f32, f64, i32}) {
                cases.push_back({fmt::format("reduce {} of {} along {}", static_cast<int>(combine), dtype, axes),
                                 {{{3, 5, 1, 37}, dtype, -20, 90}},
                                 [=](CaseInputs in) { return op::reduce(combine, in[0], axes, false); }});
            }
        }
        cases.push_back({fmt::format("mean along {}", axes), {{{2, 19, 7, 7}, f32, 0, 1}}, [=](CaseInputs in) {
                             return op::mean(in[0], axes);
                         }});
    }
    const auto along = [](Function combine, int64_t axis) {
        return [=](CaseInputs in) { return op::reduce(combine, in[0], {axis}); };
    };
    for (const int64_t axis : {0, 1}) {
        cases.push_back({"product", {{{11, 13}, f32, 0.5, 1.5}}, along(Function::mul, axis)});
        cases.push_back({"any", {{{4, 3}, boolean, 0, 1.3}}, along(Function::max, axis)});
        cases.push_back({"all", {{{4, 3}, boolean, 0.7, 2}}, along(Function::min, axis)});
        cases.push_back({"NaN wins",
                         {{.shape = {5, 20}, .values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4,   5, 6,
                                                        7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9, NAN, 0}}},
                         along(Function::max, axis)});
    }
    cases.push_back({"sum of nothing", {{{3, 0, 2}}}, along(Function::add, 1)});
    cases.push_back({"maximum of nothing", {{{3, 0}}}, along(Function::max, 1)});
    cases.push_back({"long sum", {{{40000}, f32, 0, 1}}, along(Function::add, 0)});
    cases.push_back({"tall mean", {{{600, 11}, f32, 0, 1}}, [](CaseInputs in) { return op::mean(in[0], {0}); }});
    cases.push_back({"wide sum", {{{3, 1100}}}, along(Function::add, 0)});
}

void add_row_cases(OpCases& cases, const CaseInput& x, int axis) {
    const auto add = [&](const char* name, decltype(OpCase::build) build) {
        cases.push_back({fmt::format("{} of {}{} along {}", name, x.dtype, x.shape, axis), {x}, std::move(build)});
    };
    add("softmax", [=](CaseInputs in) { return op::softmax(in[0], axis); });
    add("log softmax", [=](CaseInputs in) { return op::log_softmax(in[0], axis); });
    add("cumsum", [=](CaseInputs in) { return op::cumsum(in[0], axis); });
    add("largest", [=](CaseInputs in) { return op::top_k_indices(in[0], axis, 3); });
    add("smallest", [=](CaseInputs in) { return op::top_k_indices(in[0], axis, 1, false); });
}

}  // namespace

void add_reduction_cases(OpCases& cases) {
    add_reduce_cases(cases);
    add_reduction_edges(cases);
    for (const int axis : {0, 1}) {
        for (const DType dtype : {f32, f64, bf16}) add_row_cases(cases, {{5, 83}, dtype, -30, 30}, axis);
        add_row_cases(cases,
                      {.shape = {4, 4},
                       .values = {0, -INFINITY, 2, 2, -INFINITY, -INFINITY, -INFINITY, -INFINITY, 1, -INFINITY, NAN, 0,
                                  3, -INFINITY, 1, INFINITY}},
                      axis);
    }
    // Over channels: more columns than one block takes, and columns that are masked, wholly masked or NaN.
    const auto over_channels = [](CaseInputs in) { return op::softmax(in[0], 1); };
    cases.push_back({"softmax of planes", {{{2, 7, 9, 31}, f32, -30, 30}}, over_channels, true});
    cases.push_back({"softmax of masked planes",
                     {{.shape = {1, 3, 19}, .values = {0, -INFINITY, -INFINITY, -INFINITY, NAN, 2, 90, INFINITY, 1}}},
                     over_channels,
                     true});
    for (const DType dtype : {f32, f64}) {
        cases.push_back({"layer norm",
                         {{{2, 3, 75}, dtype, 5, 9}, weight({75}, dtype), weight({75}, dtype)},
                         [](CaseInputs in) { return op::layer_norm(in[0], -1, in[1], in[2], 1e-5); }});
    }
    cases.push_back({"layer norm of planes", {{{2, 50, 50}}}, [](CaseInputs in) {
                         return op::layer_norm(in[0], 1, {}, {}, 1e-5);
                     }});
    cases.push_back(
        {"RMS norm", {{{6, 3}}, weight({3})}, [](CaseInputs in) { return op::rms_norm(in[0], 1, in[1], 1e-6); }});
    cases.push_back({"group norm", {{{2, 6, 5, 3}}, weight({6}), weight({6})}, [](CaseInputs in) {
                         return op::group_norm(in[0], 3, in[1], in[2], 1e-5);
                     }});
}

}  // namespace muster::selftest
