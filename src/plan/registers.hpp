#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "ir/constant.hpp"
#include "ir/function.hpp"

namespace muster::plan {

/// A constant that passes from one segment to others, which go on folding it. The forms in which the interpreter needs
/// it are made once, and last as long as the plan that gives it.
struct Folded {
    /// Its value is set once, under the lock of the constant's pool.
    template <class T>
    struct Form {
        T value{};
        std::atomic<bool> is_made = false;
    };

    explicit Folded(ir::Constant value) : constant(std::move(value)) {}

    const ir::Constant constant;
    Form<StridedTensor> tensor;
    Form<int64_t> integer;
};

/// What a variable holds between segments: a constant, or else an object.
struct Register {
    const StridedTensor* tensor() const { return std::get_if<StridedTensor>(&object); }
    bool is_list() const { return std::holds_alternative<std::shared_ptr<ir::List>>(object); }
    bool is_empty() const { return !folded && object.index() == 0; }

    ir::Object object;
    std::shared_ptr<Folded> folded;
    std::optional<DType> stands_for;  ///< as in ir::Variable
};

/// The registers of one call of a function. Few variables ever need one, since most live and die within a segment.
class Frame {
public:
    explicit Frame(const ir::Function& function) : places_(static_cast<size_t>(function.variable_count), none) {
        registers_.reserve(function.inputs.size() + function.outputs.size());
    }

    /// Empty for `absent`. The reference lasts until the next `set`.
    const Register& operator[](int variable) const {
        static const Register empty;
        return has(variable) ? registers_[places_[variable]] : empty;
    }

    void set(int variable, Register&& value) {
        if (has(variable)) {
            registers_[places_[variable]] = std::move(value);
        } else if (variable != ir::absent) {
            registers_.push_back(std::move(value));
            places_[variable] = static_cast<int>(registers_.size()) - 1;
        }
    }

    void clear(int variable) {
        if (!has(variable)) return;
        Register& value = registers_[places_[variable]];
        value.object = std::monostate();
        value.folded.reset();
        value.stands_for.reset();
    }

private:
    static constexpr int none = -1;

    bool has(int variable) const { return variable != ir::absent && places_[variable] != none; }

    std::vector<int> places_;  // among the registers, by variable
    std::vector<Register> registers_;
};

}  // namespace muster::plan
