#include "ops/primitive.hpp"

#include "base/key.hpp"

namespace muster::op {
namespace {

template <class T>
void write(Key& key, const T& value) {
    if constexpr (requires { value.fields(); }) {
        std::apply([&](const auto&... field) { (write(key, field), ...); }, value.fields());
    } else if constexpr (std::ranges::range<T>) {
        key << value.size();
        for (const auto& element : value) write(key, element);
    } else {
        key << value;
    }
}

}  // namespace

Primitive::Primitive() = default;
Primitive::Primitive(const Primitive& other) = default;
Primitive::Primitive(Primitive&& other) noexcept = default;
Primitive& Primitive::operator=(const Primitive& other) = default;
Primitive& Primitive::operator=(Primitive&& other) noexcept = default;
Primitive::~Primitive() = default;

const char* Primitive::name() const {
    return apply([](const auto& primitive) { return primitive.name; });
}

bool Primitive::is_view() const {
    return apply([]<class T>(const T&) { return View<T>; });
}

Type Primitive::infer(Types inputs) const {
    const Type type = apply([&](const auto& primitive) { return primitive.infer(inputs); });
    type.shape.numel();  // throws if it is too large
    return type;
}

std::optional<Layout> Primitive::view(const Layout& input) const {
    return apply([&]<class T>(const T& primitive) -> std::optional<Layout> {
        if constexpr (View<T>) return primitive.view(input);
        return std::nullopt;
    });
}

Array Primitive::reference(Arrays inputs) const {
    std::vector<const Type*> types;
    for (const Array* input : inputs) types.push_back(input != nullptr ? &input->type : nullptr);
    Array output(infer(types));
    apply([&]<class T>(const T& primitive) {
        if constexpr (View<T>) {
            const Layout layout = primitive.view(Layout::contiguous(inputs[0]->shape())).value();
            int64_t position = 0;
            for (double& value : output.values) value = inputs[0]->values[layout.offset_of(position++)];
        } else {
            primitive.reference(inputs, output);
        }
    });
    return output;
}

bool Primitive::only_moves_elements() const {
    return apply([]<class T>(const T& primitive) {
        if constexpr (requires { primitive.only_moves_elements(); }) return primitive.only_moves_elements();
        return View<T>;
    });
}

bool Primitive::updates_input() const {
    return apply([]<class T>(const T&) { return requires { requires T::updates_input; }; });
}

double Primitive::flops(Types inputs, const Shape& output) const {
    if (is_view() || output.numel() == 0) return 0;
    return apply([&](const auto& primitive) {
        if constexpr (requires { primitive.flops(inputs, output); }) return primitive.flops(inputs, output);
        return std::max(element_count(output), element_count(inputs[0]->shape));
    });
}

Places Primitive::for_one_row(const RowSplit& split) {
    const auto ask = [&](auto& primitive) -> Places {
        if constexpr (requires { primitive.for_one_row(split); }) return primitive.for_one_row(split);
        return std::nullopt;
    };
    return std::visit(ask, static_cast<variant&>(*this));
}

Key& operator<<(Key& key, const Primitive& primitive) {
    key << primitive.index();
    primitive.apply([&](const auto& attributes) { write(key, attributes); });
    return key;
}

}  // namespace muster::op
