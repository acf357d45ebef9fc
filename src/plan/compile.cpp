#include "plan/compile.hpp"

#include <algorithm>
#include <deque>
#include <unordered_map>

#include "base/cancellation.hpp"
#include "base/error.hpp"
#include "base/key.hpp"
#include "kernels/cpu/planners.hpp"
#include "kernels/gpu/planners.hpp"
#include "plan/arena.hpp"
#include "plan/trial.hpp"

namespace muster::plan {
namespace {

using ir::Constant;
using ir::ConstantPool;
using ir::Graph;
using ir::Node;
using op::Operand;
using op::Operands;

/// Memory that operands view. Until the end, bindings name these rather than slots.
struct Buffer {
    int slot = hal::Binding::absent;  // known for inputs, outputs and residents; the rest go into the arena
    ArenaBuffer place;
    Constant constant;                 // becomes resident only if a command reads it as it is
    std::shared_ptr<Storage> storage;  // of a resident
    bool is_fault_record = false;
    size_t last_use = 0;  // of any value that views it, as a position in the order of planning
};

/// Where a value goes in a concatenation.
struct ConcatPart {
    const Node* concat;
    int64_t channel;
};

hal::Binding binding_of(const Operand& operand, bool writes) {
    return operand ? bind(operand.buffer, operand.dtype, operand.layout, writes) : hal::Binding{};
}

class Compiler final : public gpu::Planner {
public:
    Compiler(const Graph& graph, const Compilation& job) : graph_(graph), job_(job), operands_(graph.size()) {
        program_.device = &job.device;
        program_.name = job.name;
        program_.reads_input.resize(job.inputs.size());
    }

    Program compile() && {
        const op::Values order = graph_.ancestry(graph_.roots());
        find_last_uses(order);
        find_parts(order);
        for (const op::Value effect : graph_.effects()) {
            while (!operands_[effect.id()]) add(order[position_]);
            const Operand& operand = operands_[effect.id()];
            turn_to(graph_[effect]);
            pinned_.push_back(is_input(operand) && !is_assignment(*node_) ? contiguous_copy(operand) : operand);
        }
        while (position_ < order.size()) add(order[position_]);
        for (const op::Value value : graph_.outputs()) {
            turn_to(graph_[value]);
            add_output(operands_[value.id()]);
        }
        assign_slots();
        return std::move(program_);
    }

    const op::PlanOptions& options() const override { return job_.options; }
    const hal::DeviceInfo& device() const override { return job_.device.info(); }

    std::shared_ptr<const hal::Function> load(const std::string& source, const std::string& entry) override {
        return job_.device.kernels().load(source, entry);
    }

    hal::LibraryKernel vendor_gemm(const hal::Gemm& gemm) override { return job_.device.backend().vendor_gemm(gemm); }

    bool passes(const gpu::Trial& trial) override {
        return passes_trial(trial, job_.device, job_.options, graph_.constants().evaluator());
    }

    bool is_aligned(const Operand& operand) const override {
        if (!operand) return true;
        if (is_input(operand) && !job_.inputs[buffers_[operand.buffer].slot]->is_aligned()) return false;
        return operand.layout.offset * static_cast<int64_t>(size_of(operand.dtype)) % hal::vector_bytes == 0;
    }

    Operand fault_record() override {
        constexpr int64_t bytes = sizeof(gpu::FaultRecord);
        const ArenaBuffer place{.bytes = bytes, .offset = bytes * std::ssize(program_.fallible_commands)};
        program_.fallible_commands.push_back(static_cast<int>(program_.commands.size()));
        return add_buffer({.place = place, .is_fault_record = true}, DType::i64,
                          Layout::contiguous({std::tuple_size_v<gpu::FaultRecord>}));
    }

    bool is_constant(const Operand& operand) const override { return bool(buffers_[operand.buffer].constant); }

    DType stored_dtype(const Operand& operand) const override {
        return is_constant(operand) ? ConstantPool::stored_dtype(buffers_[operand.buffer].constant) : operand.dtype;
    }

    int64_t inspect(const char* name, const Operand& constant, FunctionRef<int64_t(const std::byte*)> look) override {
        return graph_.constants().inspected(constant_of(constant), name, [&](const StridedTensor& value) {
            inspected_ = value.storage;
            return look(value.host_data());
        });
    }

    Operand allocate(DType dtype, const Layout& layout) override {
        const int64_t bytes = layout.shape.numel() * static_cast<int64_t>(size_of(dtype));
        return add_buffer({.place = {bytes}}, dtype, layout);
    }

    Operand allocate_image(DType dtype, const Layout& layout) override {
        const auto part = parts_.find(node_);
        if (part == parts_.end()) return allocate(dtype, layout);
        const auto [concat, channel] = part->second;
        Operand& whole = begun_[concat];
        if (!whole) whole = allocate(dtype, Layout::channels_last(concat->type.shape));
        return whole.viewed_as(whole.layout.sliced(1, channel, layout.shape[1]));
    }

    Operand begun_result() const override { return begun_.contains(node_) ? begun_.at(node_) : Operand{}; }

    void launch(const char* name, std::shared_ptr<const hal::Kernel> kernel, Operands reads, Operands writes) override {
        hal::Command command{name, std::move(kernel)};
        command.bindings.reserve(reads.size() + writes.size());
        for (const Operand& operand : reads) command.bindings.push_back(binding_of(operand, false));
        for (const Operand& operand : writes) {
            command.bindings.push_back(binding_of(operand, true));
            command.bindings.back().updates = operand && operand.buffer == updated_;
        }
        for (const hal::Binding& binding : command.bindings) {
            if (binding.slot != hal::Binding::absent) use(buffers_[binding.slot]);
        }
        for (const int origin : node_->origins) command.origins.push_back(std::string(graph_.label_of(origin)));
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
        const Constant constant = constant_of(source);
        const Key key = Key(format) << std::string_view(name) << layout;
        auto storage = graph_.constants().prepared(job_.device, constant, key, [&](const StridedTensor& value) {
            const auto result =
                StridedTensor::empty(job_.device, source.dtype, layout.shape, runtime::Lifetime::lasting);
            graph_.constants().evaluator().run(name, make(), value, result);
            return result.storage;
        });
        hold(constant);
        return add_buffer({.storage = std::move(storage)}, source.dtype, layout);
    }

private:
    Constant constant_of(const Operand& operand) const {
        return {buffers_[operand.buffer].constant.data, operand.dtype, operand.layout};
    }

    void find_last_uses(const op::Values& order) {
        last_uses_.resize(graph_.size());
        for (size_t position = 0; position < order.size(); ++position) {
            for (const op::Value input : graph_[order[position]].inputs) {
                if (input) last_uses_[input.id()] = position;
            }
        }
        for (const op::Value root : graph_.roots()) last_uses_[root.id()] = SIZE_MAX;
    }

    /// The values that only a concatenation along their channels uses. Any other reader would want them dense.
    void find_parts(const op::Values& order) {
        std::vector<int> uses(graph_.size());
        for (const op::Value root : graph_.roots()) ++uses[root.id()];
        for (const op::Value value : order) {
            for (const op::Value input : graph_[value].inputs) {
                if (input) ++uses[input.id()];
            }
        }
        for (const op::Value value : order) {
            const Node& node = graph_[value];
            const auto* concat = node.primitive.as<op::Concat>();
            for (size_t i = 0; concat != nullptr && value.rank() > 2 && i < node.inputs.size(); ++i) {
                Shape widened = node.inputs[i].shape();
                widened[1] = value.size(1);
                if (widened == value.shape() && uses[node.inputs[i].id()] == 1)
                    parts_[&graph_[node.inputs[i]]] = {&node, concat->corners[i][1]};
            }
        }
    }

    void add(op::Value value) {
        check_cancelled();
        turn_to(graph_[value]);
        const size_t first = program_.commands.size();
        try {
            const Operand& operand = operands_[value.id()] = plan(*node_);
            size_t& last_use = buffers_[operand.buffer].last_use;
            last_use = std::max(last_use, last_uses_[value.id()]);
        } catch (const Error& error) {
            if (node_->origins.empty()) throw;
            rethrow_with(fmt::format("[{}]", graph_.label_of(node_->origins.front())), error);
        }
        for (size_t i = first; (node_->callback || is_assignment(*node_)) && i < program_.commands.size(); ++i)
            program_.barriers.push_back(static_cast<int>(i));
        if (const size_t count = program_.commands.size() - first; count > 0) {
            const double flops = node_->flops() / static_cast<double>(count);
            for (hal::Command& command : std::span(program_.commands).last(count)) command.flops = flops;
        }
        ++position_;
    }

    void turn_to(const Node& node) {
        node_ = &node;
        signature_ = nullptr;
        updated_ = -1;
        inspected_ = nullptr;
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
        if (buffer.slot >= 0 && buffer.slot < std::ssize(job_.inputs)) program_.reads_input[buffer.slot] = true;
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
        if (node.pinned_index >= 0) return pinned_[node.pinned_index];
        if (node.callback) return add_callback(node);
        if (node.constant) return add_buffer({.constant = node.constant}, dtype, node.constant.layout);
        if (shape.numel() == 0) return allocate(dtype, Layout::contiguous(shape));

        std::vector<Operand> inputs;
        inputs.reserve(node.inputs.size());
        for (const op::Value value : node.inputs) inputs.push_back(value ? operands_[value.id()] : Operand{});
        if (node.primitive.updates_input()) inputs[0] = to_update(node, inputs);
        if (!node.primitive.is_view()) {
            return job_.device.is_host() ? cpu::plan(*this, node.primitive, inputs, node.type)
                                         : gpu::plan(*this, node.primitive, inputs, node.type);
        }
        if (const auto layout = node.primitive.view(inputs[0].layout)) return inputs[0].viewed_as(*layout);
        return contiguous_copy(inputs[0]).viewed_as(Layout::contiguous(shape));
    }

    bool is_input(const Operand& operand) const {
        const int slot = buffers_[operand.buffer].slot;
        return slot >= 0 && slot < std::ssize(job_.inputs);
    }

    static bool is_assignment(const Node& node) {
        const auto* update = node.primitive.as<op::UpdateSlice>();
        return update != nullptr && update->is_assignment;
    }

    /// The first input of a primitive that updates it: itself if nothing else will read it, and otherwise a copy.
    Operand to_update(const Node& node, Operands inputs) {
        Operand target = inputs[0];
        if (is_assignment(node)) return target;
        const Buffer& buffer = buffers_[target.buffer];
        const bool is_dense = target.layout.steps_like(Layout::in_order(target.shape(), target.layout.order()));
        const bool is_ours =
            is_input(target) ? job_.input_use == InputUse::consume && job_.inputs[buffer.slot]->layout.is_contiguous()
                             : !buffer.constant && !buffer.storage;
        if (is_ours && is_dense && buffer.last_use == position_ &&
            std::ranges::count(inputs, target.buffer, &Operand::buffer) == 1) {
            if (is_input(target) && std::ranges::count(program_.consumed_inputs, buffer.slot) == 0)
                program_.consumed_inputs.push_back(buffer.slot);
        } else {
            target = allocate(target.dtype, Layout::in_order(target.shape(), target.layout.order()));
            plan_copy(inputs[0], target);
        }
        updated_ = target.buffer;
        return target;
    }

    Operand add_callback(const Node& node) {
        program_.commands.push_back({"host", node.callback, {}, {std::string(graph_.label_of(node.origins.front()))}});
        program_.signatures.emplace_back();
        return allocate(DType::u8, Layout::contiguous({0}));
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
        if (is_input(operand) && job_.input_use != InputUse::read) {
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
        inspected_ = nullptr;
        for (Buffer& buffer : buffers_) {
            // Only now, when what was read to prepare the other weights has gone, so that the peak is lower.
            if (buffer.constant && buffer.place.lifetime.size() > 0) {
                check_cancelled();
                buffer.storage =
                    graph_.constants().storage_on(job_.device, buffer.constant, runtime::Lifetime::lasting);
                hold(buffer.constant);
            }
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
    std::vector<size_t> last_uses_;                  // by value
    std::vector<Operand> pinned_;                    // by effect
    size_t position_ = 0;                            // of the node in the order of planning
    int updated_ = -1;                               // the buffer that it updates
    std::shared_ptr<Storage> inspected_;             // held, so that preparing it need not read it again
    std::unordered_map<const Node*, ConcatPart> parts_;
    std::unordered_map<const Node*, Operand> begun_;  // by concatenation
    std::deque<Buffer> buffers_;
    Program program_;
};

}  // namespace

Program compile(const Graph& graph, const Compilation& compilation) { return Compiler(graph, compilation).compile(); }

}  // namespace muster::plan
