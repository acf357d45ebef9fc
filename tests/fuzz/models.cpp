// ONNX models: the importer, then the operators' shape rules and the passes for inputs of the declared sizes, however
// large. A model whose tensors are all small is also checked for independent rows, planned and run on the CPU.

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/elements.hpp"
#include "base/text.hpp"
#include "exec/eager.hpp"
#include "exec/executable.hpp"
#include "fuzz/support.hpp"
#include "ir/row_proof.hpp"
#include "ir/wide_halves.hpp"
#include "onnx/import.hpp"
#include "passes/passes.hpp"
#include "runtime/registry.hpp"
#include "runtime/run_limit.hpp"
#include "support/temporary_folder.hpp"

namespace muster::fuzz {
namespace {

using op::Value;
using op::Values;

// A model may rightly ask for any amount of work, so what would be slow is left out.
constexpr int64_t most_elements = 1 << 14;
constexpr double most_flops = 1 << 20;
struct TooMuchWork {};

constexpr int64_t open_size = 2;
constexpr op::PlanOptions options;

/// Empty axes count as 1, since loops over the others may still run.
bool is_small(Shape shape) {
    std::ranges::replace(shape, 0, 1);
    return shape.numel() <= most_elements;
}

/// Makes each op throw rather than leave a large constant, which the next might read, or with `runs` anything large.
ir::Function within_budget(ir::Function function, bool runs) {
    const auto limit = [runs](std::shared_ptr<const ir::Function>& child) {
        child = std::make_shared<const ir::Function>(within_budget(*child, runs));
    };
    for (ir::Function::Node& node : function.nodes) {
        if (auto* choice = std::get_if<ir::If>(&node.action)) std::ranges::for_each(choice->branches, limit);
        if (auto* loop = std::get_if<ir::Loop>(&node.action)) limit(loop->body);
        auto* operation = std::get_if<ir::Op>(&node.action);
        if (operation == nullptr) continue;
        operation->lower = [lower = std::move(operation->lower), runs](op::Builder& builder,
                                                                       std::span<const Value> inputs) {
            const auto* wide = dynamic_cast<const ir::WideHalves*>(&builder);
            const auto& graph = static_cast<const ir::Graph&>(wide != nullptr ? wide->inner() : builder);
            size_t id = graph.size();
            Values outputs = lower(builder, inputs);
            for (; id < graph.size(); ++id) {
                const ir::Node& made = graph[{builder, static_cast<int>(id)}];
                if ((runs || made.constant) && !is_small(made.type.shape)) throw TooMuchWork{};
                if (runs && made.flops() > most_flops) throw TooMuchWork{};
            }
            return outputs;
        };
    }
    return function;
}

op::Type type_for(const ValueInfo& input) {
    op::Type type{input.dtype.value_or(DType::f32), {}};
    for (const Dimension& axis : input.shape.value_or(std::vector<Dimension>{})) {
        type.shape.push_back(axis.size.value_or(open_size));
    }
    type.shape.numel();  // throws if no tensor can have it
    return type;
}

/// Returns false where the model needs data to go on.
bool lower_and_optimize(const ir::Function& function, const std::vector<op::Type>& inputs) try {
    ir::ConstantPool constants(exec::evaluator(), options);
    ir::Graph graph(constants);
    ir::Variables given;
    for (int i = 0; i < std::ssize(inputs); ++i) given.push_back({graph.add_input(i, inputs[i])});
    for (const ir::Variable& output : ir::lower_function(graph, function, given, [](const ir::Function::Node&) {})) {
        if (output.stored) graph.add_output(output.rounded());
    }
    passes::optimize(graph, runtime::host_device());
    return true;
} catch (const ir::NeedsData&) {
    return false;
}

/// Zeros, ones and twos, which also make sense as indices and sizes.
StridedTensor made_up(const op::Type& type) {
    const auto tensor = StridedTensor::empty(runtime::host_device(), type.dtype, type.shape);
    const int64_t count = type.shape.numel();
    for (int64_t i = 0; i < count; ++i) store_element(type.dtype, tensor.host_data(), i, (i + 1) % 3);
    return tensor;
}

void use(const onnx::Imported& model) try {
    std::vector<op::Type> types(model.inputs.size());
    std::ranges::transform(model.inputs, types.begin(), type_for);
    const bool is_static = lower_and_optimize(within_budget(model.function, false), types);
    if (!std::ranges::all_of(types, is_small, &op::Type::shape)) return;

    std::vector<StridedTensor> inputs(types.size());
    std::ranges::transform(types, inputs.begin(), made_up);
    {
        // A loop may be endless, and may grow what it carries.
        const StopOptions stop{.timeout = 0.2};
        const Cancellation cancellation(stop);
        const runtime::RunLimit limit(runtime::RunLimit::Terms{.base_bytes = 64 << 20});
        exec::Executable(within_budget(model.function, true), runtime::host_device(), options)
            .call({inputs.begin(), inputs.end()});
    }

    if (!is_static || types.empty() || types[0].shape.empty() || types[0].shape[0] == 0) return;
    std::vector<bool> is_batched;
    for (const op::Type& type : types) is_batched.push_back(!type.shape.empty() && type.shape[0] == types[0].shape[0]);
    const ir::RowProof proof(model.function, types, is_batched, exec::evaluator());
} catch (const TooMuchWork&) {
    return;
}

/// As `muster inspect` reads a model, and with external data beside it.
void read_from_file(std::string_view contents) {
    static const testing::TemporaryFolder folder;
    static const std::filesystem::path weights = folder.write("weights", std::string(256, '\1'));
    const std::filesystem::path path = folder.write("model.onnx", contents);
    onnx::summarize(path);
    use(onnx::import_file(path, {}));
}

}  // namespace
}  // namespace muster::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace muster::fuzz;
    const std::string_view contents = muster::as_text(bytes_of(data, size));
    if (contents.find("location") != std::string_view::npos) {
        accepts([&] { read_from_file(contents); });
    } else {
        accepts([&] { use(muster::onnx::import_bytes(bytes_of(data, size), {})); });
    }
    return 0;
}
