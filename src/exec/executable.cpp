#include "exec/executable.hpp"

#include <algorithm>

#include "base/cancellation.hpp"
#include "base/key.hpp"
#include "exec/eager.hpp"
#include "exec/interpreter.hpp"
#include "runtime/registry.hpp"
#include "trace/span.hpp"

namespace muster::exec {
namespace {

constexpr CacheCapacity cached_plans{.entries = 128, .bytes = 128 << 20};

/// Contents larger than this are unlikely to come again, and are not worth keeping as a key.
constexpr size_t largest_contents = 64 << 10;

/// Adds all that a segment depends on in the frame, and returns how many bytes of that are contents.
size_t describe(Key& key, const ir::Function& function, size_t start, const plan::Segment& segment,
                const plan::Frame& frame) {
    key << &function << start << segment.reads.size();
    for (const int variable : segment.reads) {
        const plan::Register& value = frame[variable];
        key << variable << static_cast<char>(value.folded ? -1 : value.object.index())
            << value.stands_for.value_or(DType::f32);
        if (value.folded) key << value.folded->constant;
        if (const StridedTensor* tensor = value.tensor()) {
            // Axes of size 1 have any stride, which must not cost a plan.
            const bool is_contiguous = tensor->layout.is_contiguous();
            key << tensor->dtype << tensor->shape() << is_contiguous << tensor->is_aligned();
            if (!is_contiguous) key << tensor->layout.strides;
        }
    }
    const size_t without_contents = key.bytes().size();
    for (const int variable : segment.contents) {
        if (const StridedTensor* tensor = frame[variable].tensor())
            key << variable << std::span<const std::byte>(read_bytes(*tensor));
    }
    return key.bytes().size() - without_contents;
}

void join(std::vector<int>& variables, std::span<const int> others) {
    variables.insert(variables.end(), others.begin(), others.end());
    std::ranges::sort(variables);
    variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
}

template <class T, class Make>
const T& made_once(plan::Folded::Form<T>& form, ForkSafeMutex& mutex, const Make& make) {
    if (form.is_made) return form.value;
    const auto lock = lock_unless_cancelled(mutex);
    if (!form.is_made) form.value = make();
    form.is_made = true;
    return form.value;
}

}  // namespace

Executable::Weights::Weights(runtime::Device& device, const op::PlanOptions& options)
    : target{device, options, ir::ConstantPool(evaluator(), options)} {}

Executable::Executable(std::shared_ptr<const ir::Function> function, const Executable& sibling)
    : function_(std::move(function)),
      weights_(sibling.weights_),
      plans_(cached_plans),
      main_(add_routine(*function_, plan::Role::body)) {}

Executable::Executable(std::shared_ptr<const ir::Function> function, runtime::Device& device,
                       const op::PlanOptions& options)
    : function_(std::move(function)),
      weights_(std::make_shared<Weights>(device, options)),
      plans_(cached_plans),
      main_(add_routine(*function_, plan::Role::main)) {}

Executable::Executable(ir::Function function, runtime::Device& device, const op::PlanOptions& options)
    : Executable(std::make_shared<const ir::Function>(std::move(function)), device, options) {}

Executable::Routine& Executable::add_routine(const ir::Function& function, plan::Role role) {
    for (const ir::Function::Node& node : function.nodes) {
        if (const auto* choice = std::get_if<ir::If>(&node.action)) {
            for (const auto& branch : choice->branches) add_routine(*branch, plan::Role::branch);
        } else if (const auto* loop = std::get_if<ir::Loop>(&node.action)) {
            const std::byte yes{1};
            add_routine(*loop->body, plan::Role::body).truth = std::make_shared<plan::Folded>(
                weights_->target.constants.literal({DType::boolean, loop->condition_shape}, {&yes, 1}));
        }
    }
    return routines_.emplace(&function, Routine{function, {function, role, weights_->target}}).first->second;
}

ir::Objects Executable::call(ir::Objects inputs, const Bindings& bindings) {
    return Interpreter(*this, bindings).run(std::move(inputs));
}

std::vector<StridedTensor> Executable::run(std::vector<StridedTensor> inputs, const Bindings& bindings) {
    ir::Objects outputs = call({std::move_iterator(inputs.begin()), std::move_iterator(inputs.end())}, bindings);
    std::vector<StridedTensor> tensors;
    tensors.reserve(outputs.size());
    for (ir::Object& output : outputs) {
        auto* tensor = std::get_if<StridedTensor>(&output);
        require(tensor != nullptr, "output number {} is not a tensor", tensors.size() + 1);
        tensors.push_back(std::move(*tensor));
    }
    return tensors;
}

std::shared_ptr<const Plan> Executable::plan(const std::vector<StridedTensor>& inputs) try {
    plan::Frame frame(*function_);
    for (size_t i = 0; i < inputs.size(); ++i) frame.set(function_->inputs[i], {inputs[i]});
    return plan_at(main_, 0, frame, false);
} catch (const ir::NeedsData&) {
    return nullptr;
}

std::shared_ptr<const Plan> Executable::latest_at(Routine& routine, size_t start) {
    const std::scoped_lock lock(keeping_);
    const auto found = routine.latest.find(start);
    return found != routine.latest.end() ? found->second : nullptr;
}

std::shared_ptr<const Plan> Executable::keep(Routine& routine, size_t start, std::shared_ptr<const Plan> plan) {
    std::shared_ptr<const Plan> earlier = plan;  // goes after the lock is released
    const std::scoped_lock lock(keeping_);
    routine.latest[start].swap(earlier);
    return plan;
}

/// What a segment depends on shows only when it is planned. So each plan also takes over what the one before it
/// depended on, and the latest tells what to look up the others by.
std::shared_ptr<const Plan> Executable::plan_at(Routine& routine, size_t start, const plan::Frame& frame, bool may_read,
                                                int64_t* plans_made) {
    const auto find = [&](const std::shared_ptr<const Plan>& latest) -> std::shared_ptr<const Plan> {
        if (!latest) return nullptr;
        Key key;
        describe(key, routine.function, start, latest->segment, frame);
        if (key.bytes() == latest->key) return latest;
        const auto other = plans_.find(key.bytes());
        return other ? keep(routine, start, other) : nullptr;
    };
    if (auto known = find(latest_at(routine, start))) return known;

    const auto lock = lock_unless_cancelled(weights_->planning);
    const auto latest = latest_at(routine, start);
    if (auto known = find(latest)) return known;  // planned by whoever held the lock

    const trace::Span span("plan", "plan");
    const auto made = std::make_shared<Plan>(Plan{routine.planner.plan(start, frame, may_read)});
    if (plans_made != nullptr) ++*plans_made;
    plan::Segment& segment = made->segment;
    join(segment.reads, latest ? std::span(latest->segment.reads) : std::span<const int>());
    join(segment.contents, latest ? std::span(latest->segment.contents) : std::span<const int>());
    const bool is_whole = &routine == &main_ && start == 0 && segment.end == function_->nodes.size();
    if (is_whole || !segment.program.commands.empty()) made->instance = std::make_unique<Instance>(segment.program);

    Key key;
    const size_t contents = describe(key, routine.function, start, segment, frame);
    made->key = key.bytes();
    if (contents <= largest_contents) plans_.insert(made->key, made, segment.bytes() + made->key.size());
    return keep(routine, start, made);
}

std::shared_ptr<const Plan> Executable::packed_plan(Routine& routine, size_t start, const plan::Frame& frame,
                                                    const Plan& padded, int64_t most_tokens) {
    Key key;
    key << std::string_view("packed") << std::string_view(padded.key) << most_tokens;
    if (auto known = plans_.find(key.bytes())) return known;
    const auto lock = lock_unless_cancelled(weights_->planning);
    if (auto known = plans_.find(key.bytes())) return known;

    const trace::Span span("plan", "plan");
    const auto made = std::make_shared<Plan>(Plan{routine.planner.plan(start, frame, true, most_tokens)});
    made->instance = std::make_unique<Instance>(made->segment.program);
    plans_.insert(key.bytes(), made, made->segment.bytes() + key.bytes().size());
    return made;
}

const StridedTensor& Executable::tensor_of(plan::Folded& folded) {
    return made_once(folded.tensor, weights_->planning, [&] {
        // As borrowed memory it is never updated in place, even by its last holder.
        const auto storage =
            weights_->target.constants.storage_on(device(), folded.constant, runtime::Lifetime::lasting);
        return StridedTensor{std::make_shared<Storage>(device(), storage->buffer(), [storage] {}),
                             folded.constant.dtype, folded.constant.layout};
    });
}

int64_t Executable::integer_of(plan::Folded& folded) {
    return made_once(folded.integer, weights_->planning,
                     [&] { return read_integer(weights_->target.constants.value(folded.constant)); });
}

}  // namespace muster::exec
