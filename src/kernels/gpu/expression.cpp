#include "kernels/gpu/expression.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace muster::gpu {
namespace {

#include "kernels/gpu/source/map.cl"

using op::Function;

bool computes(Function function) { return function != Function::cast && function != Function::where; }

bool divides(Function function) {
    return function == Function::div || function == Function::fmod || function == Function::remainder;
}

/// The type of a value's variable. A half float is held as the f32 that it stands for.
const char* value_type(DType dtype) { return is_float(dtype) ? real_name(dtype) : "Word"; }

const char* stored_type(DType dtype) { return is_half_float(dtype) ? "u32" : value_type(dtype); }

/// The macro for an element of f32 or f64.
const char* element_of(DType real) { return real == DType::f64 ? "F64_AT" : "F32_AT"; }

std::string dtype_of_value(size_t value) { return fmt::format("DTYPE_OF({})", value); }

}  // namespace

Expression::Expression(const Planner& planner, const op::Map& map, Operands inputs) {
    if (inputs.size() + map.steps.size() > map_values) fail(ErrorCode::internal, "an expression is too long");
    for (const Operand& input : inputs) dtypes_.push_back(input.dtype);
    write_inputs(inputs.size());

    const auto step_computes = [](const op::Map::Step& step) { return computes(step.formula.function); };
    if (can_outline(planner) && std::ranges::count_if(map.steps, step_computes) == 1) {
        open_function_ = std::ranges::find_if(map.steps, step_computes)->formula.function;
    }
    for (const op::Map::Step& step : map.steps) write_step(step, &step == &map.steps.back());
    write_store();

    source_.define("BUFFERS(INPUT, OUTPUT)",
                   bindings_ + (takes_fault_record_ ? "OUTPUT(result) OUTPUT(fault)" : "OUTPUT(result)"));
    source_.define("LAYOUTS", std::ssize(inputs) + 1).define("STEPS", std::ssize(map.steps));
    source_.define("FINISH(stored, at)", finish_);
}

void Expression::include_helpers_for(DType dtype) {
    if (dtype == DType::f64) source_.use_f64();
    if (is_half_float(dtype)) source_.include("halves");
    if (!is_float(dtype)) source_.include("integers");
}

void Expression::write_inputs(size_t count) {
    std::string fields;
    std::string loads;
    for (size_t i = 0; i < count; ++i) {
        const DType dtype = dtypes_[i];
        include_helpers_for(dtype);
        bindings_ += fmt::format("INPUT(x{}) ", i);
        fields += fmt::format("{} s{}; ", stored_type(dtype), i);
        if (is_float(dtype)) {
            const char* load = is_half_float(dtype) ? "load_u16" : element_of(dtype);
            loads += fmt::format("stored.s{0} = {1}(x{0}, at[{2}]); ", i, load, i + 1);
        } else {
            loads += fmt::format("stored.s{0} = load_bits(x{0}, at[{1}], {2}); ", i, i + 1, dtype_of_value(i));
        }
        std::string value = fmt::format("stored.s{}", i);
        if (is_half_float(dtype)) value = fmt::format("f32_of_half({}, {})", value, dtype_of_value(i));
        if (!is_float(dtype)) value = fmt::format("wrapped({}, {})", value, dtype_of_value(i));
        finish_ += fmt::format("\\\n    const {} v{} = {}; ", value_type(dtype), i, value);
    }
    source_.append(fmt::format("STRUCT(Stored) {{ {}}};\n", fields)).define("LOAD(stored, at)", loads);
}

void Expression::write_step(const op::Map::Step& step, bool is_last) {
    const size_t to = dtypes_.size();
    dtypes_.push_back(step.dtype);
    include_helpers_for(step.dtype);
    const auto [x, y, z] = step.arguments;
    constants_.push_back(scalar_bits(dtypes_[x], step.formula.alpha));
    constants_.push_back(scalar_bits(dtypes_[x], step.formula.beta));

    const Function function = step.formula.function;
    const char* zero = is_float(dtypes_[x]) ? "0" : "word(0)";
    std::string value = computes(function)           ? call(step, to)
                        : function == Function::cast ? cast(x, to, is_last)
                                                     : fmt::format("v{} != {} ? v{} : v{}", x, zero, y, z);
    if (is_float(step.dtype)) value = fmt::format("{}({})", real_name(step.dtype), value);
    if (op::is_comparison(function) && is_float(dtypes_[x])) value = fmt::format("word(int({}))", value);
    finish_ += fmt::format("\\\n    const {} v{} = {}; ", value_type(step.dtype), to, value);
}

std::string Expression::cast(size_t from, size_t to, bool is_last) {
    const DType source = dtypes_[from];
    const DType target = dtypes_[to];
    if (is_float(source) != is_float(target)) {
        source_.include_for(source == DType::f64 || target == DType::f64 ? DType::f64 : DType::f32, "casts");
    }
    if (!is_float(target)) {
        const std::string helper = is_float(source) ? fmt::format("integer_of_{}", real_name(source)) : "wrapped";
        return fmt::format("{}(v{}, {})", helper, from, dtype_of_value(to));
    }
    const std::string value =
        is_float(source) ? fmt::format("v{}", from)
                         : fmt::format("{}_of_integer(v{}, {})", real_name(target), from, dtype_of_value(from));
    if (!is_half_float(target) || is_last) return value;  // storing rounds it
    return fmt::format("f32_of_half(half_of_f32(f32({0}), {1}), {1})", value, dtype_of_value(to));
}

std::string Expression::call(const op::Map::Step& step, size_t to) {
    const Function function = step.formula.function;
    const int x = step.arguments[0];
    const int y = step.arguments[op::arity(function) - 1];
    const DType dtype = dtypes_[x];
    if (is_float(dtype)) {
        source_.include_for(dtype, "activations").include_for(dtype, "real_functions");
    } else {
        source_.include("integer_functions");
    }

    std::string start = helper_name(function, dtype) + "(";
    if (open_function_) {
        // A comparison of floats differs from their other functions in its kind of result, and so in its text.
        append_switch(source_, "chosen", dtype, [&](Function other) {
            return computes(other) && op::arity(other) == op::arity(function) &&
                   op::accepts(other, is_float(dtype), !is_float(dtype)) &&
                   (!is_float(dtype) || op::is_comparison(other) == op::is_comparison(function));
        });
        start = "chosen(int(p.header.function), ";
    }
    if (is_float(dtype)) {
        return fmt::format("{0}v{1}, v{2}, scalar_{3}(p.constants[{4}]), scalar_{3}(p.constants[{5}]))", start, x, y,
                           real_name(dtype), constants_.size() - 2, constants_.size() - 1);
    }

    may_fault_ |= divides(function);
    if (divides(function) || (open_function_ && op::arity(function) == 2)) {
        takes_fault_record_ = true;
        source_.include("faults");
        finish_ += fmt::format(
            "\\\n    if (fault != NO_POINTER && v{0} == word(0)) report(fault, fault_division_by_zero, v{0}, v{0}); ",
            y);
    }
    return fmt::format("wrapped({}v{}, v{}, {}), {})", start, x, y, dtype_of_value(x), dtype_of_value(to));
}

void Expression::write_store() {
    const size_t last = dtypes_.size() - 1;
    const DType dtype = dtypes_[last];
    finish_ += "\\\n    ";
    if (is_half_float(dtype)) {
        finish_ += fmt::format("store_u16(result, at[0], half_of_f32(v{}, {}));", last, dtype_of_value(last));
    } else if (is_float(dtype)) {
        finish_ += fmt::format("{}(result, at[0]) = v{};", element_of(dtype), last);
    } else {
        finish_ += fmt::format("store_bits(result, at[0], {}, v{});", dtype_of_value(last), last);
    }
}

KernelPointer Expression::kernel(Planner& planner, const StridedIterator& iterator, int64_t reach) const {
    MapHeader header{.iterator = iterator, .function = static_cast<i64>(open_function_.value_or(Function::cast))};
    for (size_t i = 0; i < dtypes_.size(); ++i) header.dtypes[i / 4] |= static_cast<u32>(dtypes_[i]) << i % 4 * 8;

    std::vector<std::byte> bytes(sizeof header + constants_.size() * sizeof(u64));
    std::memcpy(bytes.data(), &header, sizeof header);
    std::memcpy(bytes.data() + sizeof header, constants_.data(), constants_.size() * sizeof(u64));
    return Compiled(planner, source_, reach).for_each(ceil_div(iterator.count, map_run), Parameters(bytes));
}

}  // namespace muster::gpu
