// Scales are powers of two, so that every result is exact in floats, and rounds alike however it is computed.

#include "base/error.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using enum DType;
using op::Function;
using op::Value;

CaseInput bytes(const Shape& shape, DType dtype, bool is_weight = false) {
    return {shape, dtype, dtype == u8 ? 0. : -128., dtype == u8 ? 256. : 128., is_weight};
}

Value dequantized(Value codes, double zero, double step) {
    return (op::cast(codes, f32) - op::cast(op::scalar_like(codes, zero), f32)) * step;
}

Value quantized(Value real, double zero, double step, DType dtype) {
    const double low = dtype == u8 ? 0 : -128;
    return op::cast(op::clamp(op::unary(Function::round, real / step) + zero, low, low + 255), dtype);
}

void add_integer_sums(OpCases& cases) {
    const auto add = [&](const std::string& name, const op::QuantizedLayer& layer, const Shape& data,
                         const Shape& weight, DType data_dtype, DType weight_dtype, bool has_weight_zeros) {
        cases.push_back({fmt::format("sums of {} and {}: {}", data_dtype, weight_dtype, name),
                         {bytes(data, data_dtype), bytes(weight, weight_dtype, true), bytes({}, data_dtype),
                          bytes({weight[0]}, weight_dtype, true)},
                         [=](CaseInputs in) {
                             return op::integer_sums(layer, in[0], in[2], in[1], has_weight_zeros ? in[3] : Value{});
                         }});
    };
    // Every number of rows in a tile, and depths and widths on either side of a step and a vector.
    const int64_t depths[] = {1, 3, 4, 17, 32, 64, 67, 130};
    const int64_t widths[] = {1, 7, 8, 19, 32, 48, 65, 270};
    for (int64_t i = 0; i < 8; ++i) {
        add(fmt::format("{} rows", i + 1), {}, {i + 1, depths[i]}, {widths[7 - i], depths[i]}, i % 2 == 0 ? u8 : i8,
            i % 4 < 2 ? i8 : u8, i % 3 == 0);
    }
    add("many rows", {}, {2, 203, 21}, {10, 21}, u8, i8, false);
    add("no depth", {}, {2, 0}, {3, 0}, u8, i8, true);

    const op::Window same(2, {3, 1, 1, 1, 1});
    add("3 x 3", {same}, {2, 19, 5, 7}, {37, 19, 3, 3}, i8, i8, false);
    add("3 x 3 in several tasks", {op::Window(2, {3, 1, 1, 0, 2})}, {1, 16, 12, 13}, {16, 16, 3, 3}, u8, i8, false);
    add("3 x 3 with zero points", {same}, {1, 16, 4, 5}, {17, 16, 3, 3}, u8, u8, true);
    add("strided and dilated", {{{3, 2, 1, 1, 0}, {2, 1, 2, 2, 1}}}, {2, 3, 7, 6}, {9, 3, 3, 2}, u8, i8, false);
    add("1 x 1 in groups", {op::Window(2), 3}, {1, 30, 3, 5}, {33, 10, 1, 1}, i8, i8, true);
    add("narrow groups", {same, 4}, {1, 8, 4, 4}, {12, 2, 3, 3}, u8, i8, false);
    add("depthwise", {same, 21}, {2, 21, 5, 6}, {21, 1, 3, 3}, u8, i8, false);
    add("depthwise, wide and long", {same, 70}, {2, 70, 3, 37}, {70, 1, 3, 3}, i8, i8, false);
    add("depthwise, strided and dilated", {{{5, 2, 1, 3, 1}, {4, 3, 2, 0, 5}}, 64}, {1, 64, 9, 11}, {64, 1, 5, 4}, u8,
        i8, false);
    add("depthwise with zero points", {same, 21}, {1, 21, 4, 3}, {21, 1, 3, 3}, u8, i8, true);
    add("depthwise over volumes", {op::Window(3, {2, 1, 2, 2, 1}), 17}, {2, 17, 3, 4, 5}, {17, 1, 2, 2, 2}, u8, i8,
        false);
    add("1 x 1 in groups of whole quads", {op::Window(2), 2}, {1, 24, 3, 5}, {110, 12, 1, 1}, u8, i8, false);
    add("depthwise in 3-D", {op::Window(3, {2, 2, 2, 1, 1}), 5}, {1, 5, 4, 5, 6}, {5, 1, 2, 2, 2}, i8, u8, true);
    add("depthwise beyond floats", {{{300}}, 2}, {1, 2, 302}, {2, 1, 300}, u8, u8, true);

    // Data that is mostly near its zero point, with ever more that is not.
    for (const double zero : {0, 100}) {
        for (const double spread : {9, 40, 70}) {
            CaseInput data{{19, 200}, u8};
            for (int i = 0; i < 211; ++i)
                data.values.push_back(i % 71 == 0 ? 255 - i
                                                  : zero + (zero > 0 && i % 3 == 0 ? -1 : 1) *
                                                               (i * 37 % static_cast<int>(spread)));
            cases.push_back(
                {fmt::format("sums of data within {} of {}", spread, zero),
                 {data, {{99, 200}, i8, 0, 0, true, {127, -128, -128, 127, 127, 5, -128}}},
                 [=](CaseInputs in) { return op::integer_sums({}, in[0], op::scalar_like(in[0], zero), in[1], {}); }});
        }
    }

    // Any two of these products overflow 16 bits.
    for (const double extreme : {127, -128}) {
        const auto filled = [](const Shape& shape, DType dtype, double value) {
            return CaseInput{shape, dtype, 0, 0, dtype == i8, {value}};
        };
        cases.push_back({fmt::format("sums of 255 by {}", extreme),
                         {filled({7, 4100}, u8, 255), filled({9, 4100}, i8, extreme)},
                         [](CaseInputs in) { return op::integer_sums({}, in[0], {}, in[1], {}); }});
        cases.push_back({fmt::format("3 x 3 sums of 255 by {}", extreme),
                         {filled({1, 70, 4, 4}, u8, 255), filled({16, 70, 3, 3}, i8, extreme)},
                         [=](CaseInputs in) { return op::integer_sums({same}, in[0], {}, in[1], {}); }});
    }
}

/// As a file spells them, in floats.
void add_requantized_layers(OpCases& cases) {
    const op::Window same(2, {3, 1, 1, 1, 1});
    for (const DType dtype : {u8, i8}) {
        for (const int64_t groups : {1, 82}) {
            cases.push_back({fmt::format("residual block of {} in {} groups", dtype, groups),
                             {bytes({1, 82, 5, 4}, dtype), bytes({82, 82 / groups, 3, 3}, i8, true),
                              weight({82}, i32, -9000, 9000)},
                             [=](CaseInputs in) {
                                 const Value x = dequantized(in[0], 3, 0.25);
                                 const Value image = op::conv(x, dequantized(in[1], 0, 0x1p-8),
                                                              op::cast(in[2], f32) * 0x1p-10, same, groups);
                                 const Value branch =
                                     dequantized(quantized(op::clamp(image, -90.2, 70), 100, 1, dtype), 100, 1);
                                 return quantized(op::relu(branch + x), 5, 2, dtype);
                             }});
        }
        cases.push_back({fmt::format("pooling and joining {}", dtype),
                         {bytes({1, 19, 5, 6}, dtype), bytes({1, 2, 3, 3}, u8)},
                         [=](CaseInputs in) {
                             const Value largest =
                                 op::pool(op::Pooling::max, dequantized(in[0], 7, 0.5), op::Window(2, {3, 2, 1, 1, 1}));
                             return quantized(op::concat({largest, dequantized(in[1], 200, 0.125)}, 1), 7, 0.5, dtype);
                         }});
    }
    cases.push_back({"dequantised layer",
                     {bytes({2, 7, 33}, u8), bytes({33, 85}, i8, true), weight({85}), weight({85}), {{2, 7, 85}}},
                     [](CaseInputs in) {
                         const Value product =
                             op::matmul(dequantized(in[0], 128, 0.01), op::cast(in[1], f32) * (in[2] * 0.01));
                         return op::unary(Function::gelu, product + in[3] + in[4]);
                     }});
}

void add_block_matmuls(OpCases& cases) {
    const auto add = [&](op::BlockMatMul options, int64_t rows, int64_t depth, int64_t columns, bool has_zeros) {
        const int64_t blocks = ceil_div(depth, options.block);
        CaseInput data{{rows, depth}};
        // Every run of these has 127 for its largest, so rounding them loses nothing.
        if (options.may_round_data) data.values = {127, -3, 58, 0, -127, 19, -101};
        cases.push_back({fmt::format("{} x {} x {} in blocks of {} by {} bits{}", rows, depth, columns, options.block,
                                     options.bits, options.may_round_data ? ", rounded" : ""),
                         {data,
                          bytes({columns, blocks * options.block * options.bits / 8}, u8, true),
                          weight({columns, blocks}),
                          weight({columns, blocks}, u8, 0, 1 << options.bits),
                          weight({columns}),
                          {{rows, columns}}},
                         [=](CaseInputs in) {
                             return op::relu(
                                 op::emit(options, {in[0], in[1], {}, {}, in[2], has_zeros ? in[3] : Value{}}) + in[4] +
                                 in[5]);
                         }});
    };
    for (const bool rounds : {false, true}) {
        for (int64_t rows = 1; rows <= 5; ++rows)
            add({4, int64_t{8} << std::min<int64_t>(rows, 4), rounds}, rows, 40 * rows + 32, 17 * rows, rows % 2 == 0);
        add({4, 32, rounds}, 21, 555, 75, rounds);
        for (const int64_t rows : {6, 15}) add({4, 32, rounds}, rows, 64, 17, false);
    }
    add({8, 16}, 3, 37, 9, true);
    add({8, 64}, 13, 70, 33, false);
}

}  // namespace

void add_quantized_cases(OpCases& cases) {
    add_integer_sums(cases);
    add_requantized_layers(cases);
    add_block_matmuls(cases);
}

}  // namespace muster::selftest
