// Kernels for tensor cores and vendors' libraries depend on the card, the driver and the compiler far more than plain
// tiles do. So none is used on a device until it has given their result there.

#include "plan/trial.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/key.hpp"
#include "runtime/run_limit.hpp"

namespace muster::plan {
namespace {

/// Eighths from -1 to 1, whose products and sums are exact in any order, and in TF32 and bf16. The first input ends
/// with a NaN, which must reach the same results and no others.
std::vector<StridedTensor> draw_inputs(const gpu::Trial& trial, runtime::Device& device) {
    std::minstd_rand random(1);
    std::vector<StridedTensor> inputs;
    for (const std::optional<op::Type>& type : trial.inputs) {
        inputs.emplace_back();
        if (!type) continue;
        std::vector<std::byte> bytes(type->bytes());
        const int64_t count = type->shape.numel();
        for (int64_t i = 0; i < count; ++i)
            store_element(type->dtype, bytes.data(), i, static_cast<double>(random() % 17) / 8 - 1);
        if (inputs.size() == 1) store_element(type->dtype, bytes.data(), count - 1, double{NAN});
        inputs.back() = StridedTensor::from_host(device, type->dtype, type->shape, bytes);
    }
    return inputs;
}

/// Empty if they agree.
std::string disagreement(const gpu::Trial& trial, std::span<const std::byte> tried, std::span<const std::byte> plain) {
    // Attention rounds its weights to the dtype of its values, and any result is rounded to its own.
    const DType dtype = trial.result.dtype;
    const DType coarsest = trial.primitive.as<op::Attention>() != nullptr ? trial.inputs[0].value().dtype : dtype;
    const double tolerance = coarsest == DType::bf16 || dtype == DType::bf16 ? 0x1p-7
                             : coarsest == DType::f16                        ? 0x1p-10
                                                                             : 1e-5;
    for (int64_t i = 0; i < trial.result.shape.numel(); ++i) {
        const auto got = load_element<double>(dtype, tried.data(), i);
        const auto wanted = load_element<double>(dtype, plain.data(), i);
        const bool is_close = std::abs(got - wanted) <= tolerance * std::max(std::abs(wanted), 1.0);
        if (!is_close && got != wanted && !(std::isnan(got) && std::isnan(wanted)))
            return fmt::format("element {} is {}, not {}", i, got, wanted);
    }
    return {};
}

}  // namespace

bool passes_trial(const gpu::Trial& trial, runtime::Device& device, op::PlanOptions options,
                  const ir::Evaluator& evaluator) {
    Key key;
    key << trial.form << trial.primitive << options.precision << trial.result.dtype << trial.result.shape;
    for (const std::optional<op::Type>& type : trial.inputs) key << type.has_value() << type.value_or(op::Type()).dtype;

    return device.kernels().passes(key.bytes(), [&]() -> std::string {
        const runtime::RunLimit none(std::nullopt);  // this is not the model's doing
        const std::vector<StridedTensor> inputs = draw_inputs(trial, device);
        const auto run = [&](op::GpuForm form) {
            options.form = form;
            // Filled, or a kernel that writes nothing could pass on what the other left in this memory.
            const StridedTensor result = StridedTensor::from_host(device, trial.result.dtype, trial.result.shape,
                                                                  std::vector(trial.result.bytes(), std::byte{0x7f}));
            evaluator.run(trial.primitive, inputs, result, options);
            return evaluator.read(result);
        };
        const std::vector<std::byte> plain = run(op::GpuForm::small_tiles);
        std::string fault;
        try {
            fault = disagreement(trial, run(trial.form), plain);
        } catch (const Error& error) {
            if (error.code() != ErrorCode::device_error) throw;
            fault = error.what();
        }
        if (fault.empty()) return {};
        return fmt::format("{} does without {} for a {} of {}, which failed its trial: {}", device.info().key,
                           gpu::name_of(trial.form), trial.primitive.name(), trial.inputs[0].value().dtype, fault);
    });
}

}  // namespace muster::plan
