#include "api/op_binding.hpp"

#include <algorithm>
#include <array>
#include <random>

#include "base/error.hpp"
#include "ops/named/arguments.hpp"

namespace muster::ops {
namespace {

using Kind = Parameter::Kind;
using Content = op::Attributes::Content;

template <class T>
const T* get(const Argument& argument) {
    return std::get_if<T>(&argument.content());
}

[[noreturn]] void refuse(const Parameter& parameter, const Argument& argument, const char* expected) {
    constexpr std::array given{"None",    "a tensor", "a list of tensors",  "a bool",           "an integer",
                               "a float", "text",     "a list of integers", "a list of floats", "a dtype"};
    fail(ErrorCode::invalid_argument, "{} must be {}, not {}", parameter.name, expected,
         given.at(argument.content().index()));
}

/// The argument as the first of the types that it holds.
template <class... Types>
Content one_of(const Parameter& parameter, const Argument& argument, const char* expected) {
    std::optional<Content> content;
    ((get<Types>(argument) != nullptr ? void(content.emplace(*get<Types>(argument))) : void()), ...);
    if (!content) refuse(parameter, argument, expected);
    return std::move(*content);
}

bool as_flag(const Parameter& parameter, const Argument& argument) {
    if (const bool* flag = get<bool>(argument)) return *flag;
    return std::get<int64_t>(one_of<int64_t>(parameter, argument, "a bool")) != 0;
}

DType as_dtype(const Parameter& parameter, const Argument& argument) {
    const DType* given = get<DType>(argument);
    const std::string name = given != nullptr
                                 ? std::string(name_of(*given))
                                 : std::get<std::string>(one_of<std::string>(parameter, argument, "a dtype"));
    const std::optional<DType> dtype = parse_dtype(name);
    if (!dtype) fail(ErrorCode::invalid_argument, "'{}' is not a dtype", name);
    return *dtype;
}

Content as_attribute(const Parameter& parameter, const Argument& argument) {
    switch (parameter.kind) {
        case Kind::flag: return int64_t{as_flag(parameter, argument) ? 1 : 0};
        case Kind::integer: return one_of<int64_t>(parameter, argument, "an integer");
        case Kind::real: return one_of<int64_t, double>(parameter, argument, "a number");
        case Kind::text: return one_of<std::string>(parameter, argument, "text");
        case Kind::integers: return one_of<int64_t, Ints>(parameter, argument, "an integer or a list of them");
        case Kind::integers_or_text: return one_of<int64_t, Ints, std::string>(parameter, argument, "integers or text");
        case Kind::dtype: return static_cast<int64_t>(as_dtype(parameter, argument));
        default: return one_of<int64_t, double, Ints, std::vector<double>>(parameter, argument, "one or more numbers");
    }
}

const Tensor& as_tensor(const Parameter& parameter, const Argument& argument) {
    static const Tensor absent;
    if (const auto* tensor = get<Tensor>(argument)) return *tensor;
    if (!argument.empty()) refuse(parameter, argument, "a tensor");
    return absent;
}

/// A number as a tensor without axes: beside the tensors of the call, and in the precision that they will be computed
/// in, so that no kernel has to convert it again.
template <class T>
Tensor number_beside(std::span<const Argument> arguments, T number) {
    std::optional<Device> device;
    bool has_floats = std::is_floating_point_v<T>;
    bool has_doubles = false;
    for (const Argument& argument : arguments) {
        const auto* tensor = get<Tensor>(argument);
        if (tensor == nullptr) continue;
        device = device.value_or(tensor->device());
        has_floats |= is_float(tensor->dtype()) && !std::is_same_v<T, bool>;
        has_doubles |= tensor->dtype() == DType::f64;
    }
    const auto held = [&](auto value) { return tensor(std::array{value}, {}, device ? *device : current_device()); };
    return !has_floats   ? held(number)
           : has_doubles ? held(static_cast<double>(number))
                         : held(static_cast<float>(number));
}

/// The attribute of a number. Unless that is enough, `input` is set to the number too.
Content bind_number(const Parameter& parameter, const Argument& argument, std::span<const Argument> all,
                    Tensor& input) {
    if (const auto* whole = get<int64_t>(argument)) {
        if (op::named::is_planned_for(static_cast<double>(*whole))) return *whole;
        input = number_beside(all, *whole);
    } else if (const auto* real = get<double>(argument)) {
        if (op::named::is_planned_for(*real)) return *real;
        input = number_beside(all, *real);
    } else if (const auto* flag = get<bool>(argument)) {
        input = number_beside(all, *flag);
    } else {
        refuse(parameter, argument, parameter.kind == Kind::number ? "a number" : "a tensor or a number");
    }
    return int64_t{0};
}

}  // namespace

Tensor new_seed(const Device& device) {
    thread_local std::mt19937_64 generator(std::random_device{}());
    return tensor(std::array{static_cast<int64_t>(generator())}, {}, device);
}

Binding::Binding(const op::named::Definition& definition, std::span<const Argument> arguments) {
    const std::vector<Parameter>& parameters = definition.parameters;
    require(arguments.size() <= parameters.size(), "takes at most {} arguments, not {}", parameters.size(),
            arguments.size());
    inputs.reserve(parameters.size());
    const Argument none;
    for (size_t i = 0; i < parameters.size(); ++i) {
        const Parameter& parameter = parameters[i];
        const Argument& argument = i < arguments.size() ? arguments[i] : none;
        require(!argument.empty() || !parameter.default_value.empty(), "the argument '{}' is missing", parameter.name);
        std::optional<Content> attribute = definition.defaults[i];
        switch (parameter.kind) {
            case Kind::updated:
                if (!argument.empty()) updated.push_back(as_tensor(parameter, argument));
                [[fallthrough]];
            case Kind::tensor: inputs.push_back(as_tensor(parameter, argument)); break;
            case Kind::tensors:
                if (get<std::vector<Tensor>>(argument) == nullptr) refuse(parameter, argument, "a list of tensors");
                inputs = *get<std::vector<Tensor>>(argument);
                break;
            case Kind::operand:
            case Kind::number:
                if (parameter.kind == Kind::operand && get<Tensor>(argument) != nullptr) {
                    inputs.push_back(*get<Tensor>(argument));
                } else if (Tensor& input = inputs.emplace_back(); !argument.empty()) {
                    attribute = bind_number(parameter, argument, arguments, input);
                }
                break;
            case Kind::out: destination = as_tensor(parameter, argument); break;
            case Kind::inplace:
                if (!argument.empty() && as_flag(parameter, argument)) destination = inputs.front();
                continue;
            default:
                if (!argument.empty()) attribute = as_attribute(parameter, argument);
        }
        if (attribute) attributes.set(op::named::attribute_name(i), std::move(*attribute));
    }
    if (definition.takes_seed) inputs.push_back(new_seed(inputs.front().device()));
}

}  // namespace muster::ops
