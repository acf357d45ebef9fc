#include "capi/boundary.hpp"
#include "muster/c/ops.h"
#include "muster/op.hpp"

using namespace muster;
using namespace muster::capi;

namespace {

template <class T>
std::vector<T> list_of(const T* first, const muster_attribute& attribute) {
    const std::span values = elements(first, attribute.count, attribute.name);
    return {values.begin(), values.end()};
}

ops::Argument value_of(const muster_attribute& attribute) {
    const auto& value = attribute.value;
    switch (attribute.kind) {
        case MUSTER_ATTRIBUTE_INTEGER: return value.integer;
        case MUSTER_ATTRIBUTE_REAL: return value.real;
        case MUSTER_ATTRIBUTE_TEXT: return not_null(value.text, attribute.name);
        case MUSTER_ATTRIBUTE_INTEGERS: return list_of(value.integers, attribute);
        case MUSTER_ATTRIBUTE_REALS: return list_of(value.reals, attribute);
        case MUSTER_ATTRIBUTE_TENSOR: return given(value.tensor, attribute.name);
        default: fail(ErrorCode::invalid_argument, "'{}' has the unknown kind {}", attribute.name, attribute.kind);
    }
}

}  // namespace

muster_error* muster_op_run(const char* name, const char* device, const muster_tensor* const* inputs, int input_count,
                            const muster_attribute* attributes, int attribute_count, muster_tensor** outputs,
                            int output_count) {
    return guard(__func__, [&] {
        const std::span places = elements(outputs, output_count, "outputs");
        // Checked first where it can be, because some ops write to their inputs.
        require(ops::Op(not_null(name, "name")).returns_list() || output_count == 1, "[{}] gives 1 output, not {}",
                name, output_count);
        std::vector<Tensor> tensors;
        for (const muster_tensor* input : elements(inputs, input_count, "inputs")) tensors.push_back(optional(input));
        std::vector<ops::Attribute> named;
        for (const muster_attribute& attribute : elements(attributes, attribute_count, "attributes")) {
            named.push_back({not_null(attribute.name, "the name of an attribute"), value_of(attribute)});
        }
        const auto target = device != nullptr ? std::optional<Device>(device) : std::nullopt;
        hand_out(ops::run(name, tensors, named, target), places);
    });
}

muster_error* muster_op_count(int* out) {
    return give(__func__, out, [] { return static_cast<int>(ops::names().size()); });
}

muster_error* muster_op_name(int index, const char** out) {
    return give(__func__, out, [&] {
        // The views are not terminated.
        static const auto names = [] {
            const std::vector<std::string_view> views = ops::names();
            return std::vector<std::string>(views.begin(), views.end());
        }();
        return choice(names, index, "index").c_str();
    });
}
