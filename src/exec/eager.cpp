#include "exec/eager.hpp"

#include <algorithm>

#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/key.hpp"
#include "base/lru_cache.hpp"
#include "kernels/cpu/planners.hpp"
#include "ops/elementwise.hpp"
#include "parallel/compute_pool.hpp"
#include "passes/passes.hpp"
#include "plan/compile.hpp"
#include "runtime/registry.hpp"

namespace muster::exec {
namespace {

using ir::Graph;
using plan::InputUse;

// Strict by default, so that an op alone gives what its definition does.
std::atomic<Precision> eager_precision = Precision::strict;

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

class Eager final : public ir::Evaluator {
public:
    void run(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs, const StridedTensor& destination,
             const op::PlanOptions& options) const override {
        run_primitive(primitive, inputs, destination, options);
    }

    void run(const char* name, std::shared_ptr<const hal::Kernel> kernel, const StridedTensor& source,
             const StridedTensor& destination) const override {
        run_now(name, std::move(kernel), source, destination);
    }

    std::vector<std::byte> read(const StridedTensor& tensor) const override { return read_bytes(tensor); }
};

using Build = FunctionRef<void(Graph& graph, const op::Values& inputs)>;

std::shared_ptr<const Program> find_or_plan(Key& key, const plan::Compilation& compilation, Build build) {
    key << &compilation.device << compilation.options.threads << compilation.options.precision
        << compilation.options.form << cpu::simd_target_id();
    for (const StridedTensor* input : compilation.inputs) {
        key << (input != nullptr);
        if (input != nullptr) key << input->dtype << input->shape() << input->layout.strides << input->is_aligned();
    }
    if (auto program = programs().find(key.bytes())) return program;

    ir::ConstantPool constants(evaluator(), compilation.options);
    Graph graph(constants);
    op::Values values;
    for (const StridedTensor* input : compilation.inputs) {
        const auto index = static_cast<int>(values.size());
        values.push_back(input != nullptr ? graph.add_input(index, {input->dtype, input->shape()}) : op::Value{});
    }
    build(graph, values);
    auto program = std::make_shared<const Program>(plan::compile(graph, compilation));

    // Large constants would count as memory in use long after the call.
    constexpr size_t most_cached_constants = 512 << 10;
    if (program->generated_bytes <= most_cached_constants) programs().insert(key.bytes(), program, program->bytes());
    return program;
}

std::shared_ptr<const Program> plan_call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes) {
    Key key;
    key << 'o' << &op << attributes;
    runtime::Device& device = common_device(inputs);
    const op::PlanOptions options = eager_options();
    return find_or_plan(key, {device, options, inputs, InputUse::view, op.name},
                        [&](Graph& graph, const op::Values& values) {
                            try {
                                for (const op::Value output : op.lower(graph, values, attributes))
                                    graph.add_output(output);
                            } catch (const ir::NeedsData&) {
                                fail(ErrorCode::unsupported, "the result's shape depends on an input's data");
                            }
                            passes::optimize(graph, device, options);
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

const op::NamedOp cast_op{"to", [](op::Builder&, std::span<const op::Value> inputs, const op::Attributes& attributes) {
                              return op::Values{op::cast(inputs[0], static_cast<DType>(attributes.integer("dtype")))};
                          }};

op::PlanOptions eager_options() { return {parallel::compute_pool().size(), eager_precision}; }

void set_eager_precision(Precision precision) { eager_precision = precision; }

const ir::Evaluator& evaluator() {
    static const auto* const instance = new Eager;
    return *instance;
}

void check_destination(const StridedTensor& destination, DType dtype, const Shape& shape) {
    require(destination.dtype == dtype && destination.shape() == shape, "cannot write {}{} into {}{}", dtype, shape,
            destination.dtype, destination.shape());
    for (int axis = 0; axis < shape.rank() && shape.numel() > 0; ++axis) {
        require(shape[axis] <= 1 || destination.layout.strides[axis] != 0, "cannot write into a broadcast tensor");
    }
}

void fill_with_zeros(const StridedTensor& destination) {
    const std::vector<std::byte> zero(size_of(destination.dtype));
    StridedTensor element = StridedTensor::from_host(destination.device(), destination.dtype, {}, zero);
    element.layout = element.layout.broadcast_to(destination.shape());
    copy_into(destination, element);
}

StridedTensor zeros(runtime::Device& device, DType dtype, const Shape& shape) {
    StridedTensor tensor = StridedTensor::empty(device, dtype, shape);
    fill_with_zeros(tensor);
    return tensor;
}

StridedTensor copy_of(const StridedTensor& tensor) {
    StridedTensor copy = StridedTensor::empty(tensor.device(), tensor.dtype, tensor.shape());
    copy_into(copy, tensor);
    return copy;
}

std::vector<StridedTensor> call(const op::NamedOp& op, Inputs inputs, const op::Attributes& attributes) {
    return naming_errors(op, [&] { return replay(*plan_call(op, inputs, attributes), inputs); });
}

void call_into(const StridedTensor& destination, const op::NamedOp& op, Inputs inputs,
               const op::Attributes& attributes) {
    naming_errors(op, [&] {
        const auto program = plan_call(op, inputs, attributes);
        require(program->outputs.size() == 1, "has {} outputs, not one", program->outputs.size());
        const Program::Output& output = program->outputs[0];
        check_destination(destination, output.dtype, output.layout.shape);
        const auto overlaps = [&](const StridedTensor* input) { return input && input->may_overlap(destination); };
        if (output.viewed_input < 0 && destination.layout.is_contiguous() && destination.is_aligned() &&
            std::ranges::none_of(inputs, overlaps)) {
            replay(*program, inputs, {std::array{&destination}});
        } else {
            copy_into(destination, replay(*program, inputs)[0]);
        }
    });
}

void run_primitive(const op::Primitive& primitive, const std::vector<StridedTensor>& inputs,
                   const StridedTensor& destination, const op::PlanOptions& options) {
    const auto pointers = pointers_to(inputs);
    Key key;
    key << 'p' << primitive << destination.dtype;
    const auto build = [&](Graph& graph, const op::Values& values) {
        graph.add_output(graph.add(primitive, values, {destination.dtype, destination.shape()}));
    };
    replay(*find_or_plan(key, {destination.device(), options, pointers}, build), pointers, {std::array{&destination}});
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
    key << 'c';
    const auto build = [](Graph& graph, const op::Values& values) { graph.add_write(values[1], values[0]); };
    replay(*find_or_plan(key, {device, eager_options(), both}, build), both);
}

StridedTensor contiguous(const StridedTensor& tensor) {
    return tensor.layout.is_contiguous() ? tensor : copy_of(tensor);
}

std::vector<std::byte> read_bytes(const StridedTensor& tensor) {
    const StridedTensor dense = contiguous(tensor);
    std::vector<std::byte> bytes(static_cast<size_t>(tensor.shape().numel()) * size_of(tensor.dtype));
    finish_unless_cancelled(tensor.device(), tensor.device().queue());
    dense.storage->before_reading();
    tensor.device().queue().download(dense.address(), bytes);
    return bytes;
}

int64_t read_integer(const StridedTensor& tensor) {
    require(tensor.shape().numel() == 1, "expected a single value, not a tensor of shape {}", tensor.shape());
    if (tensor.device().is_host()) return load_element<int64_t>(tensor.dtype, tensor.host_data(), 0);
    return load_element<int64_t>(tensor.dtype, read_bytes(tensor).data(), 0);
}

StridedTensor cast(const StridedTensor& tensor, DType dtype) {
    return dtype == tensor.dtype ? tensor
                                 : call(cast_op, std::array{&tensor}, {{"dtype", static_cast<int64_t>(dtype)}})[0];
}

StridedTensor moved_to(const StridedTensor& tensor, runtime::Device& device) {
    if (&tensor.device() == &device) return tensor;
    finish_unless_cancelled(tensor.device(), tensor.device().queue());
    return transfer(contiguous(tensor), device, device.is_host());
}

}  // namespace muster::exec
