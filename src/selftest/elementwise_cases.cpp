#include <cmath>

#include "base/error.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using enum DType;
using op::Function;

const std::vector<double> awkward = {0,     -0.0,  1e-40,  1e-20,  -1e-6,    0.34,      -0.35, 0.5,  0.55,
                                     -0.75, 1,     -1,     1.5,    2.5,      -6,        6.1,   20,   -20,
                                     -86.9, -88,   88.7,   89,     -104,     200,       -200,  1e10, -1e10,
                                     3e38,  -3e38, 0.7071, 1.4143, INFINITY, -INFINITY, NAN};

void add_function_cases(OpCases& cases, Function function) {
    const auto name = [&](const char* what) {
        return fmt::format("function {}, {}", static_cast<int>(function), what);
    };
    const auto build = [=](CaseInputs in) {
        return op::arity(function) == 1 ? op::unary(function, in[0], 0.25, 0.5) : op::binary(function, in[0], in[1]);
    };
    if (op::accepts(function, true, false)) {
        for (const DType dtype : {f32, f64, f16}) {
            cases.push_back({name("floats"), {{{3, 43}, dtype, -7, 7}, {{43}, dtype, -3, 3}}, build, true});
        }
        const std::vector<double> others = {0, -1, 2, NAN, INFINITY};
        cases.push_back({name("awkward values"), {given(awkward), {.shape = {5, 1}, .values = others}}, build, true});
    }
    if (op::accepts(function, false, true)) {
        cases.push_back({name("int8"), {{{2, 35}, i8, -128, 128}, {{35}, i8, 1, 5}}, build});
        cases.push_back({name("int64"), {{{2, 35}, i64, -50, 50}, {{35}, i64, 1, 5}}, build});
        cases.push_back({name("uint16"), {{{2, 35}, u16, 0, 200}, {{35}, u16, 1, 5}}, build});
    }
    if (op::accepts(function, false, false)) {
        cases.push_back({name("bool"), {{{2, 35}, boolean, 0, 2}, {{35}, boolean, 0, 2}}, build});
    }
}

}  // namespace

void add_elementwise_cases(OpCases& cases) {
    for (int number = 0; number < op::function_count; ++number) {
        const auto function = static_cast<Function>(number);
        if (function != Function::cast && function != Function::where) add_function_cases(cases, function);
    }
    for (const DType dtype : {f64, f16, bf16, i8, u8, i32, boolean}) {
        const auto there_and_back = [=](CaseInputs in) { return op::cast(op::cast(in[0], dtype), f32); };
        cases.push_back({fmt::format("cast to {}", dtype), {given(awkward)}, there_and_back, true});
    }
    const auto select = [](CaseInputs in) { return op::where(in[0], in[1], in[2]); };
    cases.push_back({"where", {{{4, 1, 9}, boolean, 0, 2}, {{4, 5, 9}}, {{}}}, select});
    cases.push_back({"where of bytes", {{{33}, boolean, 0, 2}, {{33}, u8, 0, 255}, {{2, 1}, u8, 0, 255}}, select});

    const auto add = [](CaseInputs in) { return in[0] + in[1]; };
    cases.push_back({"scalars", {{{}}, {{}}}, add});
    cases.push_back({"nothing", {{{3, 0}}, {{3, 1}}}, add});
    cases.push_back({"many pieces", {{{7, 5000}}, {{7, 1}}}, add});
    cases.push_back({"tiny inner axes", {{{70, 3, 2, 2}}, {{70, 1, 2, 1}}}, add});
    cases.push_back(
        {"transposed operand", {{{45, 70}}, {{70, 45}}}, [](CaseInputs in) { return in[0] + op::transpose(in[1]); }});
    cases.push_back({"long expression", {{{5, 131}}, weight({131}), {{5, 1}}}, [](CaseInputs in) {
                         op::Value x = in[0];
                         for (int round = 0; round < 12; ++round)
                             x = op::unary(Function::tanh, x * x - in[1]) + in[2] * 0.1;
                         return x;
                     }});
}

}  // namespace muster::selftest
