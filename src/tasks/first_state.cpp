#include "tasks/first_state.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "exec/eager.hpp"

namespace muster::tasks {
namespace {

constexpr int most_attempts = 64;

/// The open axes of the inputs that were given.
struct GivenSizes {
    GivenSizes(const LoadedModel& model, const ir::Objects& inputs) {
        for (size_t i = 0; i < inputs.size(); ++i) {
            const auto* tensor = std::get_if<StridedTensor>(&inputs[i]);
            const auto& axes = model.input_at(i).shape;
            if (tensor == nullptr || !axes || axes->size() != tensor->shape().size()) continue;
            for (int axis = 0; axis < tensor->shape().rank(); ++axis) {
                const Dimension& declared = (*axes)[axis];
                if (declared.size) continue;
                all.insert(tensor->shape()[axis]);
                if (!declared.name.empty()) by_name.emplace(declared.name, tensor->shape()[axis]);
            }
        }
    }

    std::set<int64_t> all;
    std::map<std::string, int64_t> by_name;
};

/// One choice of sizes after another. Axes share a choice if they have a given input's name, or else the same place in
/// shapes that are declared alike, as those of a decoder's layers are.
class ShapeSearch {
public:
    explicit ShapeSearch(const GivenSizes& given) : given_(given) {}

    Shape shape_of(const ValueInfo& state) {
        require(state.shape.has_value(),
                "the model does not declare the shape of state '{}', so the first run must give it", state.name);
        std::string pattern;
        for (const Dimension& axis : *state.shape) pattern += fmt::format(" {}", axis.size.value_or(-1));
        Shape shape;
        for (const Dimension& axis : *state.shape)
            shape.push_back(axis.size ? *axis.size : choice_for(axis, fmt::format("{} of{}", shape.rank(), pattern)));
        return shape;
    }

    /// False after the last.
    bool advance() {
        for (auto& [key, choice] : choices_) {
            choice.position = (choice.position + 1) % choice.sizes.size();
            if (choice.position != 0) return true;
        }
        return false;
    }

private:
    struct Choice {
        std::vector<int64_t> sizes;
        size_t position = 0;
    };

    int64_t choice_for(const Dimension& axis, const std::string& place) {
        const auto named = given_.by_name.find(axis.name);
        const bool is_named = named != given_.by_name.end();
        Choice& choice = choices_[{is_named, is_named ? axis.name : place}];
        if (choice.sizes.empty() && is_named) choice.sizes = {named->second, 0};
        if (choice.sizes.empty()) {
            std::set<int64_t> sizes = given_.all;
            sizes.insert({0, 1});
            choice.sizes.assign(sizes.begin(), sizes.end());
        }
        return choice.sizes[choice.position];
    }

    const GivenSizes& given_;
    std::map<std::pair<bool, std::string>, Choice> choices_;  // those without a name turn first
};

enum class Fit : std::uint8_t { wrong, doubtful, right };

Fit fit_of(const ValueInfo& declared, const Shape& start, const ir::Object& output) {
    const auto* next = std::get_if<StridedTensor>(&output);
    if (next == nullptr || next->shape().rank() != start.rank()) return Fit::right;
    bool has_batch = false;
    for (int axis = 0; axis < start.rank(); ++axis) {
        if ((*declared.shape)[axis].size || start[axis] == 0) continue;
        if (next->shape().numel() > 0 && next->shape()[axis] != start[axis]) return Fit::wrong;
        has_batch = true;
    }
    // Arithmetic on an empty batch succeeds too, and leaves it empty.
    return start.numel() == 0 && next->shape().numel() == 0 && !has_batch ? Fit::doubtful : Fit::right;
}

}  // namespace

ir::Objects run_from_zeros(const LoadedModel& model, runtime::Device& device, std::span<const StateLink> fresh,
                           ir::Objects& inputs, FunctionRef<ir::Objects()> run) {
    const GivenSizes given(model, inputs);
    ShapeSearch search(given);
    std::optional<ir::Objects> doubtful_inputs;
    std::exception_ptr first_error;
    int attempts = 0;
    do {
        for (const StateLink& state : fresh) {
            const ValueInfo& declared = model.input_at(state.input);
            inputs[state.input] = exec::zeros(device, declared.dtype.value(), search.shape_of(declared));
        }
        try {
            ir::Objects outputs = run();
            Fit fit = Fit::right;
            for (const StateLink& state : fresh) {
                const Shape& start = std::get<StridedTensor>(inputs[state.input]).shape();
                fit = std::min(fit, fit_of(model.input_at(state.input), start, outputs[state.output]));
            }
            if (fit == Fit::right || (fit == Fit::doubtful && given.all.contains(0))) return outputs;
            if (fit == Fit::doubtful && !doubtful_inputs) doubtful_inputs = inputs;
        } catch (const Error& error) {
            if (error.code() != ErrorCode::invalid_argument) throw;
            if (!first_error) first_error = std::current_exception();
        }
    } while (++attempts < most_attempts && search.advance());

    if (!doubtful_inputs && first_error) std::rethrow_exception(first_error);
    require(doubtful_inputs.has_value(), "no empty or zero start suits state '{}', so the first run must give it",
            model.input_at(fresh.front().input).name);
    inputs = std::move(*doubtful_inputs);
    return run();
}

}  // namespace muster::tasks
