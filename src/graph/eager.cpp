#include "graph/eager.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/key.hpp"
#include "base/lru_cache.hpp"
#include "graph/compile.hpp"
#include "graph/passes/passes.hpp"
#include "kernels/cpu/planners.hpp"
#include "parallel/compute_pool.hpp"
#include "runtime/registry.hpp"

namespace muster::graph {
namespace {

/// Never destroyed, so that ops still work while the process exits.
LruCache<Program>& programs() {
    static auto* const cache = new LruCache<Program>({.entries = 1024, .bytes = 32 << 20});
    return *cache;
}

runtime::Device& common_device(Inputs inputs) {
    runtime::Device* device = nullptr;
    for (const StridedTensor* input : inputs) {
        if (input == nullptr) continue;
        if (device == nullptr) device = &input->device();
        require(device == &input->device(), "inputs must be on one device, not on {} and {}", device->info().key,
                input->device().info().key);
    }
    return device != nullptr ? *device : runtime::current_device();
}

constexpr auto no_label = [](int) { return std::string(); };

using Build = FunctionRef<void(Graph& graph, const op::Values& inputs)>;

std::shared_ptr<const Program> find_or_plan(Key& key, const Compilation& compilation, Build build) {
    key << &compilation.device << compilation.options.threads << compilation.options.precision << cpu::simd_target_id();
    for (const StridedTensor* input : compilation.inputs) key << input;
    if (auto program = programs().find(key.bytes())) return program;

    ConstantPool constants(compilation.options);
    Graph graph(constants);
    op::Values values;
    for (const StridedTensor* input : compilation.inputs) {
        const auto index = static_cast<int>(values.size());
        values.push_back(input != nullptr ? graph.add_input(index, {input->dtype, input->shape()}) : op::Value{});
    }
    build(graph, values);
    auto program = std::make_shared<const Program>(compile(graph, compilation));

    // Large constants would count as memory in use long after the call.
    constexpr size_t most_cached_constants = 512 << 10;
    if (program->generated_bytes <= most_cached_constants) programs().insert(key.bytes(), program, program->bytes());
    return program;
}

std::shared_ptr<const Program> plan_call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes) {
    Key key;
    key << 'o' << &op << attributes;
    runtime::Device& device = common_device(inputs);
    return find_or_plan(key, {device, eager_options(), inputs, true, no_label, op.name},
                        [&](Graph& graph, const op::Values& values) {
                            try {
                                for (const op::Value output : op.lower(graph, values, attributes))
                                    graph.add_output(output);
                            } catch (const NeedsData&) {
                                fail(ErrorCode::unsupported, "the result's shape depends on an input's data");
                            }
                            optimize(graph, device);
                        });
}

template <class Body>
auto naming_errors(const op::NamedOp& op, const Body& body) {
    try {
        return body();
    } catch (const Error& error) {
        rethrow_with(fmt::format("[{}]", op.name), error);
    }
}

}  // namespace

// Strict, because these calls have no way to ask for it: Winograd would spread a NaN to its neighbours.
op::PlanOptions eager_options() { return {parallel::compute_pool().size(), Precision::strict}; }

void check_destination(const StridedTensor& destination, DType dtype, const Shape& shape) {
    require(destination.dtype == dtype && destination.shape() == shape, "cannot write {}{} into {}{}", dtype, shape,
            destination.dtype, destination.shape());
    for (int axis = 0; axis < shape.rank() && shape.numel() > 0; ++axis) {
        require(shape[axis] <= 1 || destination.layout.strides[axis] != 0, "cannot write into a broadcast tensor");
    }
}

StridedTensor copy_of(const StridedTensor& tensor) {
    StridedTensor copy = StridedTensor::empty(tensor.device(), tensor.dtype, tensor.shape());
    copy_into(copy, tensor);
    return copy;
}

Key& operator<<(Key& key, const StridedTensor* input) {
    key << (input != nullptr);
    return input != nullptr ? key << input->dtype << input->shape() << input->layout.strides : key;
}

std::vector<StridedTensor> call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes) {
    return naming_errors(op, [&] { return plan_call(op, inputs, attributes)->replay(inputs); });
}

void call_into(const StridedTensor& destination, const op::NamedOp& op, Inputs inputs,
               const op::Attributes& attributes) {
    naming_errors(op, [&] {
        const auto program = plan_call(op, inputs, attributes);
        require(program->outputs.size() == 1, "has {} outputs, not one", program->outputs.size());
        const Program::Output& output = program->outputs[0];
        check_destination(destination, output.dtype, output.layout.shape);
        const auto overlaps = [&](const StridedTensor* input) { return input && input->may_overlap(destination); };
        if (output.viewed_input < 0 && destination.layout.is_contiguous() && std::ranges::none_of(inputs, overlaps)) {
            program->replay(inputs, &destination);
        } else {
            copy_into(destination, program->replay(inputs)[0]);
        }
    });
}

void run_primitive(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs,
                   const StridedTensor& destination, const op::PlanOptions& options) {
    const auto pointers = pointers_to(inputs);
    Key key;
    key << 'p' << primitive;
    const auto build = [&](Graph& graph, const op::Values& values) {
        graph.add_output(graph.add(primitive, values, {destination.dtype, destination.shape()}));
    };
    find_or_plan(key, {destination.device(), options, pointers, false, no_label}, build)
        ->replay(pointers, &destination);
}

void copy_into(const StridedTensor& destination, const StridedTensor& source) {
    check_destination(destination, source.dtype, source.shape());
    if (source.shape().numel() == 0) return;
    if (source.may_overlap(destination)) return copy_into(destination, copy_of(source));
    const std::array both{&source, &destination};
    runtime::Device& device = common_device(both);
    if (device.is_host()) {
        const auto kernel = cpu::copy_kernel(source.dtype, source.layout, destination.layout, eager_options().threads);
        return run_now("copy", kernel, source, destination);
    }
    Key key;
    key << 'c' << &device << both[0] << both[1];
    std::shared_ptr<const Program> program = programs().find(key.bytes());
    if (!program) {
        program = std::make_shared<const Program>(compile_copy({device, eager_options(), both, false, no_label}));
        programs().insert(key.bytes(), program, program->bytes());
    }
    program->replay(both);
}

StridedTensor contiguous(const StridedTensor& tensor) {
    return tensor.layout.is_contiguous() ? tensor : copy_of(tensor);
}

std::vector<std::byte> read_bytes(const StridedTensor& tensor) {
    const StridedTensor dense = contiguous(tensor);
    std::vector<std::byte> bytes(static_cast<size_t>(tensor.shape().numel()) * size_of(tensor.dtype));
    tensor.device().queue().download(dense.address(), bytes);
    return bytes;
}

}  // namespace muster::graph
