// ONNX models: the importer, then the operators' shape rules and the passes for inputs of the declared sizes, however
// large. A model whose tensors are all small is also checked for independent rows, planned and run on the CPU.

#include <algorithm>

#include "base/elements.hpp"
#include "base/text.hpp"
#include "fuzz/support.hpp"
#include "graph/executable.hpp"
#include "graph/passes/passes.hpp"
#include "graph/rows.hpp"
#include "graph/wide_halves.hpp"
#include "graph/work.hpp"
#include "onnx/import.hpp"
#include "runtime/registry.hpp"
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

/// Makes each step throw rather than leave a large constant, which the next might read, or with `runs` anything large.
graph::Source within_budget(graph::Source source, bool runs) {
    for (graph::Source::Step& step : source.steps) {
        step.lower = [lower = std::move(step.lower), runs](op::Builder& builder, std::span<const Value> inputs) {
            const auto* wide = dynamic_cast<const graph::WideHalves*>(&builder);
            const auto& graph = static_cast<const graph::Graph&>(wide != nullptr ? wide->inner() : builder);
            size_t id = graph.size();
            Values outputs = lower(builder, inputs);
            for (; id < graph.size(); ++id) {
                const graph::Node& node = graph[{builder, static_cast<int>(id)}];
                if ((runs || node.constant) && !is_small(node.type.shape)) throw TooMuchWork{};
                if (runs && node.is_computed() && graph::flops_of(node) > most_flops) throw TooMuchWork{};
            }
            return outputs;
        };
    }
    return source;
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
bool lower_and_optimize(const graph::Source& source, const std::vector<op::Type>& inputs) try {
    graph::ConstantPool constants(options);
    graph::Graph graph(constants);
    graph::Variables variables(source.variable_count);
    for (int i = 0; i < std::ssize(inputs); ++i) variables[source.inputs[i]].stored = graph.add_input(i, inputs[i]);
    for (const graph::Source::Step& step : source.steps) graph::lower_step(graph, step, variables);
    for (const int variable : source.outputs) graph.add_output(variables[variable].rounded());
    graph::optimize(graph, runtime::host_device());
    return true;
} catch (const graph::NeedsData&) {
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
    const bool is_static = lower_and_optimize(within_budget(model.source, false), types);
    if (!std::ranges::all_of(types, is_small, &op::Type::shape)) return;

    std::vector<StridedTensor> inputs(types.size());
    std::ranges::transform(types, inputs.begin(), made_up);
    graph::Executable(within_budget(model.source, true), runtime::host_device(), options).run(inputs);

    if (!is_static || types.empty() || types[0].shape.empty() || types[0].shape[0] == 0) return;
    std::vector<bool> is_batched;
    for (const op::Type& type : types) is_batched.push_back(!type.shape.empty() && type.shape[0] == types[0].shape[0]);
    const graph::RowProof proof(model.source, types, is_batched);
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
