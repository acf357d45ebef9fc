// The rest of the table is too small for a large card to choose any but its smallest tiles. These cases force each form
// of kernel in each precision instead, and cross the edges of the largest tile.

#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "kernels/gpu/planners.hpp"
#include "selftest/op_table.hpp"

namespace muster::selftest {
namespace {

using op::Function;
using op::GpuForm;
using op::Value;

class FormCases {
public:
    FormCases(OpCases& cases, GpuForm form, DType dtype, Precision precision)
        : cases_(cases), form_(form), dtype_(dtype), precision_(precision) {}

    void add_matmuls() {
        add("layer", {data({133, 200}), weights({200, 136}), weights({136}), data({133, 136})},
            [](CaseInputs in) { return op::relu(op::matmul(in[0], in[1]) + in[2] + in[3]); });
        add("layer of odd sizes", {data({2, 19, 77}), weights({77, 43}), weights({43}), data({2, 19, 43})},
            [](CaseInputs in) { return op::unary(Function::gelu, op::matmul(in[0], in[1]) + in[2] + in[3]); });
        add("batches", {data({3, 21, 40}), data({3, 24, 40})},
            [](CaseInputs in) { return op::matmul(in[0], op::transpose(in[1])); });
    }

    void add_convolutions() {
        const auto add_conv = [&](const char* name, const Shape& image, const Shape& taps, const op::WindowAxis& axis) {
            const op::Window window(image.size() - 2, axis);
            Shape result = op::window_positions(window, image);
            result[1] = taps[0];
            add(name, {data(image), weights(taps), weights({taps[0]}), data(result)}, [=](CaseInputs in) {
                return op::relu(op::conv(in[0], in[1], in[2], window, image[1] / taps[1]) + in[3]);
            });
        };
        add_conv("convolution", {2, 16, 9, 8}, {132, 16, 3, 3}, {3, 1, 1, 1, 1});
        add_conv("convolution of three channels", {2, 3, 13, 11}, {20, 3, 5, 5}, {5, 2, 1, 2, 1});
        add_conv("convolution in groups", {2, 32, 4, 3, 5}, {24, 16, 2, 2, 2}, {2, 1, 2, 1, 1});
    }

    void add_attention() {
        for (const auto& [features, value_features] : {std::pair(24, 32), {64, 64}, {77, 128}}) {
            const op::Attention options{1 / std::sqrt(features), features == 64};
            add(fmt::format("attention with {} features", features),
                {data({2, 67, features}), data({1, 131, features}), data({1, 131, value_features}), data({67, 131})},
                [=](CaseInputs in) { return op::attention(options, in[0], in[1], in[2], in[3]); });
        }
    }

    /// What else takes and gives half floats.
    void add_other_layers() {
        const op::Window window(2, {3, 1, 1, 1, 1});
        add("depthwise convolution and pooling", {data({1, 6, 5, 7}), weights({6, 1, 3, 3})},
            [=](CaseInputs in) { return op::pool(op::Pooling::max, op::conv(in[0], in[1], {}, window, 6), window); });
        add("layer norm", {data({5, 70})}, [](CaseInputs in) { return op::layer_norm(in[0], -1, {}, {}, 1e-5); });
        add("attention of one query", {data({2, 1, 16}), data({2, 70, 16}), data({2, 70, 16})},
            [](CaseInputs in) { return op::attention({0.25}, in[0], in[1], in[2]); });
    }

private:
    /// Sixteenths, which TF32 and bf16 hold exactly, so that every form is held to the tolerance of its result alone.
    CaseInput data(const Shape& shape) {
        CaseInput input{shape, dtype_};
        for (int i = 0; i < 1009; ++i) {
            seed_ = seed_ * 48271 % 2147483647;
            input.values.push_back(static_cast<double>(seed_ % 33) / 16 - 1);
        }
        return input;
    }

    CaseInput weights(const Shape& shape) {
        CaseInput input = data(shape);
        input.is_weight = true;
        return input;
    }

    /// As a model has it: in f32 from the inputs to the result.
    void add(std::string_view name, std::vector<CaseInput> inputs, const decltype(OpCase::build)& build) {
        const auto in_f32 = [build, dtype = dtype_](CaseInputs in) {
            op::Values wide;
            for (const Value input : in) wide.push_back(op::widened(input));
            return op::cast(build(wide), dtype);
        };
        const std::string type = precision_ == Precision::fast ? "TF32" : fmt::format("{}", dtype_);
        cases_.push_back({fmt::format("{} in {}, with {}", name, type, gpu::name_of(form_)), std::move(inputs), in_f32,
                          false, form_, precision_});
    }

    OpCases& cases_;
    GpuForm form_;
    DType dtype_;
    Precision precision_;
    std::int64_t seed_ = 1;
};

}  // namespace

OpCases form_cases(hal::TensorCores tensor_cores, bool has_library) {
    using enum GpuForm;
    const bool has_mma = tensor_cores == hal::TensorCores::mma;
    std::vector<std::pair<DType, Precision>> types{{DType::f32, Precision::standard}};
    if (tensor_cores != hal::TensorCores::none)
        types.insert(
            types.end(),
            {{DType::f16, Precision::standard}, {DType::bf16, Precision::standard}, {DType::f32, Precision::fast}});

    OpCases cases;
    for (const auto& [dtype, precision] : types) {
        const bool is_half = is_half_float(dtype);
        std::vector<GpuForm> forms;
        // Where tensor cores take half floats, small tiles are what their trials are judged by.
        if (precision != Precision::fast)
            forms = is_half && has_mma ? std::vector{small_tiles}
                                       : std::vector{large_tiles, medium_tiles, small_tiles, teams};
        if (has_mma && (is_half || precision == Precision::fast))
            forms.insert(forms.end(), {large_mma, medium_mma, small_mma});
        for (const GpuForm form : forms) {
            FormCases of_form(cases, form, dtype, precision);
            of_form.add_matmuls();
            of_form.add_convolutions();
            if (form == medium_tiles || form == small_tiles || (form == medium_mma && is_half)) of_form.add_attention();
            if (form == small_tiles && is_half) of_form.add_other_layers();
        }
        if (has_library) FormCases(cases, library, dtype, precision).add_matmuls();
    }
    if (has_library) FormCases(cases, library, DType::f64, Precision::standard).add_matmuls();
    return cases;
}

}  // namespace muster::selftest
