#include "base/error.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {

void add_movement_cases(OpCases& cases) {
    using enum DType;
    using op::Function;
    for (const DType dtype : {f32, f64, f16, u8}) {
        const auto data = [&](const Shape& shape) { return CaseInput{shape, dtype, 0, 100}; };
        const auto add = [&](const char* name, std::vector<CaseInput> inputs, decltype(OpCase::build) build) {
            cases.push_back({fmt::format("{}, {}", name, dtype), std::move(inputs), std::move(build)});
        };
        add("transpose", {data({131, 70})}, [](CaseInputs in) { return op::flatten(op::transpose(in[0])); });
        add("permute", {data({2, 3, 17, 9})},
            [](CaseInputs in) { return op::flatten(op::permute(in[0], {0, 2, 3, 1})); });
        add("slice and flip", {data({9, 40})},
            [](CaseInputs in) { return op::flip(op::slice(in[0], 1, 3, 12, 3), 0); });
        add("expand", {data({3, 1, 1})}, [](CaseInputs in) { return op::flatten(op::expand(in[0], {2, 3, 4, 19})); });
        add("concat", {data({2, 3, 11}), data({2, 0, 11}), data({2, 5, 11})},
            [](CaseInputs in) { return op::concat({in[0], in[1], in[2]}, 1); });
        for (const op::Padding mode :
             {op::Padding::constant, op::Padding::reflect, op::Padding::edge, op::Padding::wrap}) {
            add("pad", {data({2, 5, 6})}, [=](CaseInputs in) { return op::pad(in[0], {0, 2, -1}, {0, 7, 3}, mode); });
        }
        for (const int axis : {0, 1, 2}) {
            add("gather", {data({7, 7, 7}), indices({2, 5}, 7)},
                [=](CaseInputs in) { return op::gather(in[0], in[1], axis); });
            add("gather elements", {data({7, 7, 7}), indices({3, 6, 5}, 7)},
                [=](CaseInputs in) { return op::gather_elements(in[0], in[1], axis); });
            Shape update{7, 7, 7};
            update[axis] = 3;
            add("update slice", {data({7, 7, 7}), data(update), {{axis == 0 ? 1 : 7}, DType::i64, 0, 4}},
                [=](CaseInputs in) { return op::update_slice(in[0], in[1], axis, in[2]); });
            add("scatter elements", {data({7, 7, 7}), indices({3, 6, 5}, 7), data({3, 6, 5})},
                [=](CaseInputs in) { return op::scatter_elements(in[0], in[1], in[2], axis); });
        }
    }
    cases.push_back(
        {"large transpose", {{{300, 203}}}, [](CaseInputs in) { return op::flatten(op::transpose(in[0])); }});
    add_movement_edges(cases);
    cases.push_back({"large transposed operand", {{{190, 180}}, {{180, 190}}}, [](CaseInputs in) {
                         return in[0] + op::transpose(in[1]);
                     }});
    cases.push_back({"embedding", {weight({50, 384}), indices({2, 64}, 50)}, [](CaseInputs in) {
                         return op::gather(in[0], in[1], 0);
                     }});
    for (const Function combine : {Function::add, Function::mul, Function::min, Function::max}) {
        cases.push_back({"scatter that combines", {{{4, 5}}, indices({9, 5}, 4), {{9, 5}}}, [=](CaseInputs in) {
                             return op::scatter_elements(in[0], in[1], in[2], 0, combine);
                         }});
    }
    for (const int axis : {0, 1}) {
        cases.push_back({"resample with many taps", {{{19, 21}}}, [=](CaseInputs in) {
                             return op::resample(in[0], axis, 40, Ints(40, 3), std::vector(40, 0.125));
                         }});
        cases.push_back({"resample", {{{19, 21}}}, [=](CaseInputs in) {
                             return op::resample(in[0], axis, 2, {0, 1, 5, 6, 18, 18}, {0.25, 0.75, -0.5, 1.5, 1, 0});
                         }});
    }
}

}  // namespace muster::selftest
