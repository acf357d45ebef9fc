#include "onnx/padded/site.hpp"

#include <numeric>

#include "onnx/operators/common.hpp"
#include "onnx/padded/padded.hpp"

namespace muster::onnx::padded {

void refuse(std::string reason) { throw Unpaddable{std::move(reason)}; }

bool is_among(std::string_view name, std::string_view names) {
    for (size_t at = names.find(name); at != std::string_view::npos && !name.empty(); at = names.find(name, at + 1)) {
        const size_t end = at + name.size();
        if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
    }
    return false;
}

Shape Ranged::growing_axes() const {
    Shape axes;
    for (int axis = 0; kind == Kind::padded && axis < high.stored.rank(); ++axis) {
        if (grows(axis)) axes.push_back(axis);
    }
    return axes;
}

int64_t Length::slope(int64_t high, int64_t low) const {
    if ((high - low) % (most - least) != 0) refuse("has a size that is not proportional to the length");
    return (high - low) / (most - least);
}

Value Length::between(int64_t high, int64_t low) {
    Value& value = known_[{high, low}];
    if (value) return value;
    op::Builder& builder = given_.builder();
    const int64_t factor = slope(high, low);
    value = factor == 0 ? int64_scalar(builder, 0) : factor == 1 ? given_ : given_ * int64_scalar(builder, factor);
    if (low != factor * least) value = value + int64_scalar(builder, low - factor * least);
    return value;
}

Ranged Length::as_data(const Ranged& x) {
    if (x.kind != Ranged::Kind::sizes) return x;
    const Value low = cast(x.low.stored, DType::i64);
    const Value slopes = (cast(x.high.stored, DType::i64) - low) / int64_scalar(low.builder(), most - least);
    return ir::Variable{cast(slopes * between(most - least, 0) + low, x.low.dtype())};
}

const Ranged& Site::operator[](size_t input) const {
    static const Ranged absent;
    return input < inputs.size() ? inputs[input] : absent;
}

ir::Variables Site::all(ir::Variable Ranged::* end) const {
    ir::Variables variables;
    for (const Ranged& input : inputs) variables.push_back(input.*end);
    return variables;
}

ir::Variables Site::lower(ir::Variables given, Value key_length) const {
    given.push_back({key_length});
    const auto with_length = [this](op::Builder& wrapped, std::span<const Value> values) {
        return lowering(wrapped, values.first(values.size() - 1), values.back());
    };
    ir::Function::Node copy{node.label, std::vector<int>(given.size()), node.outputs, ir::Op{with_length, true}};
    std::iota(copy.inputs.begin(), copy.inputs.end(), 0);
    for (int& output : copy.outputs) {
        if (output != ir::absent) output = static_cast<int>(given.size());
        given.emplace_back();
    }
    ir::lower_node(builder, copy, given, [](const ir::Function::Node&) {});
    return {given.begin() + std::ssize(copy.inputs), given.end()};
}

}  // namespace muster::onnx::padded
