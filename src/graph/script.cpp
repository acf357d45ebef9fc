#include "graph/script.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "base/error.hpp"
#include "graph/arena.hpp"
#include "graph/compile.hpp"
#include "graph/segment.hpp"
#include "kernels/gpu/planners.hpp"

namespace muster::graph {
namespace {

Source::Step source_step(const std::string& label, const Script::Call& call) {
    return {label, call.inputs, call.outputs, [&call](op::Builder& builder, std::span<const op::Value> inputs) {
                op::Values outputs = call.op->lower(builder, inputs, call.attributes);
                require(outputs.size() == call.outputs.size(),
                        "gives {} tensors for this shape, and gave {} in capture", outputs.size(), call.outputs.size());
                return outputs;
            }};
}

/// Numbers a part's variables from zero, so that planning it takes no time for those of the other parts.
void renumber(Source& source, Frontier& start) {
    std::unordered_map<int, int> numbers;
    const auto change = [&](int& variable) {
        if (variable != Script::absent)
            variable = numbers.try_emplace(variable, static_cast<int>(numbers.size())).first->second;
    };
    for (LiveVariable& live : start.variables) change(live.variable);
    for (Source::Step& step : source.steps) {
        std::ranges::for_each(step.inputs, change);
        std::ranges::for_each(step.outputs, change);
    }
    std::ranges::for_each(source.outputs, change);
    source.variable_count = static_cast<int>(numbers.size());
}

/// For each variable, the last step that reads it. The outputs are read after them all.
std::vector<int64_t> last_uses(const Script& script) {
    std::vector<int64_t> last(script.variable_count, -1);
    for (int64_t i = 0; i < std::ssize(script.steps); ++i) {
        if (const auto* write = std::get_if<Script::Write>(&script.steps[i].action)) last[write->source] = i;
        const auto* call = std::get_if<Script::Call>(&script.steps[i].action);
        if (call == nullptr) continue;
        for (const int variable : call->inputs) {
            if (variable != Script::absent) last[variable] = i;
        }
    }
    for (const int variable : script.outputs) last[variable] = std::ssize(script.steps);
    return last;
}

/// Joins the programs of a script's parts. What passes between them lies in the arena, as their own arenas do.
class Linker {
public:
    Linker(const Script& script, Inputs inputs, ConstantPool& constants, runtime::Device& device,
           const op::PlanOptions& options)
        : script_(script),
          constants_(constants),
          options_(options),
          last_uses_(last_uses(script)),
          variables_(script.variable_count),
          arena_slot_(static_cast<int>(inputs.size() + script.outputs.size())) {
        program_.device = &device;
        for (int i = 0; i < std::ssize(inputs); ++i) variables_[script.inputs[i]] = {inputs[i], {i}};
    }

    Program link() && {
        const auto end = std::ssize(script_.steps);
        for (int64_t begin = 0, step = 0; step <= end; ++step) {
            if (step < end && std::holds_alternative<Script::Call>(script_.steps[step].action)) continue;
            if (begin < step || step == end) add_calls({begin, step});
            if (step < end) add_effect(step);
            begin = step + 1;
        }
        place();
        return std::move(program_);
    }

private:
    /// Where one of a part's slots lies in the whole.
    struct Place {
        int slot = fault_slot;
        const ArenaBuffer* buffer = nullptr;
        int64_t offset = 0;
    };

    struct Variable {
        const StridedTensor* type = nullptr;
        Place place;
    };

    static constexpr int fault_slot = -2;  // until the residents before it are known

    Place in_arena(int64_t bytes, Range steps) {
        return {arena_slot_, &buffers_.emplace_back(ArenaBuffer{bytes, steps})};
    }

    void add_calls(Range steps) {
        const bool is_last = steps.end == std::ssize(script_.steps);
        Source source;
        std::vector<int> needed;
        if (is_last) needed = source.outputs = script_.outputs;
        for (const Script::Step& step : std::span(script_.steps).subspan(steps.begin, steps.size())) {
            const auto& call = std::get<Script::Call>(step.action);
            source.steps.push_back(source_step(step.label, call));
            needed.insert(needed.end(), call.inputs.begin(), call.inputs.end());
            for (const int variable : call.outputs) {
                if (!is_last && variable != Script::absent && last_uses_[variable] >= steps.end)
                    source.outputs.push_back(variable);
            }
        }
        std::ranges::sort(needed);
        needed.erase(std::unique(needed.begin(), needed.end()), needed.end());

        Frontier start;
        std::vector<const StridedTensor*> inputs;
        std::vector<Place> places;
        for (const int variable : needed) {
            if (variable == Script::absent || variables_[variable].type == nullptr) continue;
            start.variables.push_back({variable, {}, static_cast<int>(inputs.size())});
            inputs.push_back(variables_[variable].type);
            places.push_back(variables_[variable].place);
        }
        const std::vector<int> outputs = source.outputs;
        renumber(source, start);
        Segment segment = SegmentPlanner(source, constants_, *program_.device, options_).plan(start, inputs);
        if (!segment.is_last) fail(ErrorCode::unsupported, "a result's shape depends on an input's data");

        for (size_t i = 0; i < outputs.size(); ++i) {
            const Program::Output& output = segment.program.outputs[i];
            if (is_last) {
                places.push_back({static_cast<int>(script_.inputs.size() + i)});
                continue;
            }
            const int variable = outputs[i];
            const auto bytes = static_cast<int64_t>(op::Type{output.dtype, output.layout.shape}.bytes());
            places.push_back(in_arena(bytes, {steps.begin, last_uses_[variable] + 1}));
            variables_[variable] = {&types_.emplace_back(StridedTensor{nullptr, output.dtype, output.layout}),
                                    places.back()};
        }
        if (is_last) program_.outputs = segment.program.outputs;
        append(std::move(segment.program), std::move(places), {steps.begin, steps.end + (is_last ? 1 : 0)});
    }

    void add_effect(int64_t position) {
        const Script::Step& step = script_.steps[position];
        const size_t first = program_.commands.size();
        if (const auto* write = std::get_if<Script::Write>(&step.action)) {
            const Variable& source = variables_[write->source];
            const Variable& destination = variables_[write->destination];
            const std::array both{source.type, destination.type};
            const auto no_label = [](int) { return std::string(); };
            append(compile_copy({*program_.device, options_, both, false, no_label}), {source.place, destination.place},
                   {position, position + 1});
        } else {
            program_.commands.push_back({"host", std::get<std::shared_ptr<const HostStep>>(step.action)});
            program_.signatures.emplace_back();
        }
        for (size_t i = first; i < program_.commands.size(); ++i) {
            program_.commands[i].origins = {step.label};
            program_.barriers.push_back(static_cast<int>(i));
        }
    }

    /// `places` are those of the part's inputs and outputs.
    void append(Program part, std::vector<Place> places, Range steps) {
        places.push_back(in_arena(part.arena_bytes, steps));
        for (auto& resident : part.residents) {
            program_.residents.push_back(std::move(resident));
            places.push_back({arena_slot_ + static_cast<int>(program_.residents.size())});
        }
        places.push_back({.offset = std::ssize(program_.fallible_commands) * int64_t{sizeof(gpu::FaultRecord)}});

        const auto first = static_cast<int>(program_.commands.size());
        for (const int command : part.fallible_commands) program_.fallible_commands.push_back(first + command);
        std::ranges::move(part.commands, std::back_inserter(program_.commands));
        std::ranges::move(part.signatures, std::back_inserter(program_.signatures));
        std::ranges::move(part.constants, std::back_inserter(program_.constants));
        program_.generated_bytes += part.generated_bytes;
        parts_.push_back({{first, std::ssize(program_.commands)}, std::move(places)});
    }

    void place() {
        std::vector<ArenaBuffer*> buffers;
        for (ArenaBuffer& buffer : buffers_) buffers.push_back(&buffer);
        // Even an empty value that passes between parts is bound to the arena, so that must exist.
        program_.arena_bytes = std::max<int64_t>(place_in_arena(buffers), types_.empty() ? 0 : 1);

        const int after_residents = arena_slot_ + static_cast<int>(program_.residents.size()) + 1;
        for (const auto& [commands, places] : parts_) {
            for (hal::Command& command : std::span(program_.commands).subspan(commands.begin, commands.size())) {
                for (hal::Binding& binding : command.bindings) {
                    if (binding.slot == hal::Binding::absent) continue;
                    const Place& where = places[binding.slot];
                    const int64_t shift = where.buffer != nullptr ? where.buffer->offset : where.offset;
                    binding = {where.slot == fault_slot ? after_residents : where.slot,
                               binding.offset + shift,
                               {binding.touched.begin + shift, binding.touched.end + shift},
                               binding.writes};
                }
            }
        }
    }

    const Script& script_;
    ConstantPool& constants_;
    const op::PlanOptions& options_;
    std::vector<int64_t> last_uses_;
    std::vector<Variable> variables_;  // known for the inputs, and for what earlier parts hand on
    int arena_slot_;

    std::deque<StridedTensor> types_;
    std::deque<ArenaBuffer> buffers_;
    std::vector<std::pair<Range, std::vector<Place>>> parts_;
    Program program_;
};

}  // namespace

Program plan_script(const Script& script, Inputs inputs, ConstantPool& constants, runtime::Device& device,
                    const op::PlanOptions& options) {
    return Linker(script, inputs, constants, device, options).link();
}

}  // namespace muster::graph
