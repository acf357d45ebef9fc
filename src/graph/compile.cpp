#include "graph/compile.hpp"

#include <algorithm>
#include <deque>

#include "base/error.hpp"
#include "base/key.hpp"
#include "graph/arena.hpp"
#include "kernels/cpu/planners.hpp"
#include "kernels/gpu/planners.hpp"

namespace muster::graph {
namespace {

using op::Operand;
using op::Operands;

/// Memory that operands view. Until the end, bindings name these rather than slots.
struct Buffer {
    int slot = hal::Binding::absent;  // known for inputs, outputs and residents; the rest go into the arena
    ArenaBuffer place;
    Constant constant;                 // becomes resident only if a command reads it as it is
    std::shared_ptr<Storage> storage;  // of a resident
    bool is_fault_record = false;
};

hal::Binding binding_of(const Operand& operand, bool writes) {
    return operand ? bind(operand.buffer, operand.dtype, operand.layout, writes) : hal::Binding{};
}

class Compiler final : public gpu::Planner {
public:
    Compiler(const Graph& graph, const Compilation& job) : graph_(graph), job_(job), operands_(graph.size()) {
        program_.device = &job.device;
        program_.name = job.name;
    }

    Program compile() && {
        for (const op::Value value : graph_.ancestry(graph_.outputs())) {
            turn_to(graph_[value]);
            try {
                operands_[value.id()] = plan(*node_);
            } catch (const Error& error) {
                if (node_->origins.empty()) throw;
                rethrow_with("[" + job_.label(node_->origins.front()) + "]", error);
            }
        }
        for (const op::Value value : graph_.outputs()) {
            turn_to(graph_[value]);
            add_output(operands_[value.id()]);
        }
        assign_slots();
        return std::move(program_);
    }

    /// The graph is empty, and the second input is written.
    Program compile_copy() && {
        const Node nameless{.type = {job_.inputs[0]->dtype, job_.inputs[0]->shape()}};
        turn_to(nameless);
        plan_copy(input(0), input(1));
        assign_slots();
        return std::move(program_);
    }

    const op::PlanOptions& options() const override { return job_.options; }
    const hal::DeviceInfo& device() const override { return job_.device.info(); }

    std::shared_ptr<const hal::Function> load(const std::string& source, const std::string& entry) override {
        return job_.device.kernels().load(source, entry);
    }

    std::shared_ptr<const hal::Kernel> vendor_gemm(const hal::Gemm& gemm) override {
        return job_.device.backend().vendor_gemm(gemm);
    }

    Operand fault_record() override {
        constexpr int64_t bytes = sizeof(gpu::FaultRecord);
        const ArenaBuffer place{.bytes = bytes, .offset = bytes * std::ssize(program_.fallible_commands)};
        program_.fallible_commands.push_back(static_cast<int>(program_.commands.size()));
        return add_buffer({.place = place, .is_fault_record = true}, DType::i64,
                          Layout::contiguous({std::tuple_size_v<gpu::FaultRecord>}));
    }

    bool is_constant(const Operand& operand) const override { return bool(buffers_[operand.buffer].constant); }

    Operand allocate(DType dtype, const Layout& layout) override {
        const int64_t bytes = layout.shape.numel() * static_cast<int64_t>(size_of(dtype));
        return add_buffer({.place = {bytes}}, dtype, layout);
    }

    void launch(const char* name, std::shared_ptr<const hal::Kernel> kernel, Operands reads, Operands writes) override {
        hal::Command command{name, std::move(kernel)};
        command.bindings.reserve(reads.size() + writes.size());
        for (const Operand& operand : reads) command.bindings.push_back(binding_of(operand, false));
        for (const Operand& operand : writes) command.bindings.push_back(binding_of(operand, true));
        for (const hal::Binding& binding : command.bindings) {
            if (binding.slot != hal::Binding::absent) use(buffers_[binding.slot]);
        }
        for (const int origin : node_->origins) command.origins.push_back(job_.label(origin));
        program_.commands.push_back(std::move(command));
        program_.signatures.push_back(signature());
    }

    Operand prepare(const char* name, const Operand& source, const Layout& layout, const Key& format,
                    FunctionRef<std::shared_ptr<const hal::Kernel>()> make) override {
        if (!is_constant(source)) {
            const Operand result = allocate(source.dtype, layout);
            launch(name, make(), {&source, 1}, {&result, 1});
            return result;
        }
        const Constant constant{buffers_[source.buffer].constant.data, source.dtype, source.layout};
        const Key key = Key(format) << std::string_view(name) << layout;
        auto storage = graph_.constants().prepared(job_.device, constant, key, [&](const StridedTensor& value) {
            const auto result =
                StridedTensor::empty(job_.device, source.dtype, layout.shape, runtime::Lifetime::lasting);
            run_now(name, make(), value, result);
            return result.storage;
        });
        hold(constant);
        return add_buffer({.storage = std::move(storage)}, source.dtype, layout);
    }

private:
    void turn_to(const Node& node) {
        node_ = &node;
        signature_ = nullptr;
    }

    /// Made once, since a concatenation has as many commands as inputs.
    const std::shared_ptr<Program::Signature>& signature() {
        if (signature_) return signature_;
        signature_ = std::make_shared<Program::Signature>(Program::Signature{.output = node_->type});
        signature_->inputs.reserve(node_->inputs.size());
        for (const op::Value value : node_->inputs) {
            if (value) signature_->inputs.push_back(value.type());
        }
        return signature_;
    }

    void hold(const Constant& constant) {
        program_.constants.push_back(constant.data);
        program_.generated_bytes += ConstantPool::claim_bytes(constant);
    }

    Operand add_buffer(Buffer buffer, DType dtype, const Layout& layout) {
        buffers_.push_back(std::move(buffer));
        return {static_cast<int>(buffers_.size()) - 1, dtype, layout};
    }

    void use(Buffer& buffer) {
        if (buffer.constant && !buffer.storage) {
            buffer.storage = graph_.constants().storage_on(job_.device, buffer.constant, runtime::Lifetime::lasting);
            hold(buffer.constant);
        }
        const auto now = std::ssize(program_.commands);
        Range& lifetime = buffer.place.lifetime;
        lifetime = {lifetime.size() > 0 ? lifetime.begin : now, now + 1};
    }

    Operand input(int index) {
        const StridedTensor& tensor = *job_.inputs[index];
        return add_buffer({.slot = index}, tensor.dtype, {tensor.shape(), tensor.layout.strides});
    }

    Operand plan(const Node& node) {
        const auto& [dtype, shape] = node.type;
        if (node.input_index >= 0) return input(node.input_index);
        if (node.constant) return add_buffer({.constant = node.constant}, dtype, node.constant.layout);
        if (shape.numel() == 0) return allocate(dtype, Layout::contiguous(shape));

        std::vector<Operand> inputs;
        inputs.reserve(node.inputs.size());
        for (const op::Value value : node.inputs) inputs.push_back(value ? operands_[value.id()] : Operand{});
        if (!node.primitive.is_view()) {
            return job_.device.is_host() ? cpu::plan(*this, node.primitive, inputs, node.type)
                                         : gpu::plan(*this, node.primitive, inputs, node.type);
        }
        if (const auto layout = node.primitive.view(inputs[0].layout)) return inputs[0].viewed_as(*layout);
        return contiguous_copy(inputs[0]).viewed_as(Layout::contiguous(shape));
    }

    void plan_copy(const Operand& source, const Operand& destination) {
        if (source.shape().numel() == 0) return;
        job_.device.is_host() ? cpu::plan_copy(*this, source, destination) : gpu::plan_copy(*this, source, destination);
    }

    Operand contiguous_copy(const Operand& source) {
        const Operand result = allocate(source.dtype, Layout::contiguous(source.shape()));
        plan_copy(source, result);
        return result;
    }

    /// The command that makes an output writes it straight into the caller's memory wherever it can.
    void add_output(const Operand& operand) {
        const Buffer& buffer = buffers_[operand.buffer];
        const bool is_input = buffer.slot >= 0 && buffer.slot < std::ssize(job_.inputs);
        if (is_input && job_.allows_views) {
            program_.outputs.push_back({operand.dtype, operand.layout, buffer.slot});
            return;
        }
        const bool is_temporary = buffer.slot == hal::Binding::absent && !buffer.constant && !buffer.storage;
        const bool is_whole =
            operand.layout.is_contiguous() && binding_of(operand, true).touched.size() == buffer.place.bytes;
        const Operand result = is_temporary && is_whole ? operand : contiguous_copy(operand);
        buffers_[result.buffer].slot = static_cast<int>(job_.inputs.size() + program_.outputs.size());
        program_.outputs.push_back({operand.dtype, Layout::contiguous(operand.shape())});
    }

    void assign_slots() {
        const auto arena_slot = static_cast<int>(job_.inputs.size() + program_.outputs.size());
        std::vector<ArenaBuffer*> temporaries;
        for (Buffer& buffer : buffers_) {
            if (buffer.storage) {
                program_.residents.push_back(buffer.storage);
                buffer.slot = arena_slot + static_cast<int>(program_.residents.size());
            } else if (buffer.slot == hal::Binding::absent && !buffer.is_fault_record &&
                       buffer.place.lifetime.size() > 0) {
                temporaries.push_back(&buffer.place);
                buffer.slot = arena_slot;
            }
        }
        program_.arena_bytes = temporaries.empty() ? 0 : std::max<int64_t>(place_in_arena(temporaries), 1);
        const int fault_slot = arena_slot + static_cast<int>(program_.residents.size()) + 1;

        for (hal::Command& command : program_.commands) {
            for (hal::Binding& binding : command.bindings) {
                if (binding.slot == hal::Binding::absent) continue;
                const Buffer& buffer = buffers_[binding.slot];
                const int64_t shift = buffer.place.offset;
                binding.slot = buffer.is_fault_record ? fault_slot : buffer.slot;
                binding.offset += shift;
                binding.touched = {binding.touched.begin + shift, binding.touched.end + shift};
            }
        }
    }

    const Graph& graph_;
    const Compilation& job_;
    const Node* node_ = nullptr;                     // being planned
    std::shared_ptr<Program::Signature> signature_;  // its own
    std::vector<Operand> operands_;                  // by value
    std::deque<Buffer> buffers_;
    Program program_;
};

}  // namespace

Program compile(const Graph& graph, const Compilation& compilation) { return Compiler(graph, compilation).compile(); }

Program compile_copy(const Compilation& compilation) {
    ConstantPool constants(compilation.options);
    const Graph empty(constants);
    return Compiler(empty, compilation).compile_copy();
}

}  // namespace muster::graph
