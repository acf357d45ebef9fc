// Writes the typed C++ functions and the Python stubs from the table of ops. Run it in the project's folder, then
// `make format`. With --check it only tells whether the files are up to date.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include "ops/named/table.hpp"

namespace {

using muster::op::named::Definition;
using muster::ops::Parameter;

struct Spelling {
    std::string_view cpp;
    std::string_view python;
};

Spelling type_of(Parameter::Kind kind) {
    using enum Parameter::Kind;
    switch (kind) {
        case tensor:
        case updated:
        case out: return {"const Tensor&", "_Array"};
        case tensors: return {"const std::vector<Tensor>&", "Sequence[_Array]"};
        case operand: return {"const Operand&", "_Array"};
        case number: return {"const Number&", "float"};
        case inplace:
        case flag: return {"bool", "bool"};
        case integer: return {"std::int64_t", "int"};
        case real: return {"double", "float"};
        case text: return {"std::string_view", "str"};
        case integers: return {"const Integers&", "_Ints"};
        case reals: return {"const Reals&", "float | Sequence[float]"};
        case integers_or_text: return {"const IntegersOrText&", "_Ints | str"};
        case dtype: break;
    }
    return {"DType", "DTypeLike"};
}

std::string in_cpp(const Parameter& parameter) {
    std::string type(type_of(parameter.kind).cpp);
    std::string value(parameter.default_value);
    if (value == "None" && !type.ends_with('&')) type = "std::optional<" + type + ">";
    value = value == "None" ? "{}" : value == "True" ? "true" : value == "False" ? "false" : value;
    std::ranges::replace(value, '\'', '"');
    return fmt::format("{} {}{}{}", type, parameter.name, value.empty() ? "" : " = ", value);
}

std::string in_python(const Parameter& parameter) {
    std::string value(parameter.default_value);
    std::ranges::replace(value, '\'', '"');
    return fmt::format("{}: {}{}{}{}", parameter.name, type_of(parameter.kind).python, value == "None" ? " | None" : "",
                       value.empty() ? "" : " = ", value);
}

void append(std::string& list, std::string_view item) { list.append(list.empty() ? "" : ", ").append(item); }

std::string cpp_function(const Definition& op) {
    std::string parameters;
    std::string arguments;
    for (const Parameter& parameter : op.parameters) {
        append(parameters, in_cpp(parameter));
        append(arguments, parameter.name);
    }
    return fmt::format("inline {} {}({}) {{ return detail::{}(\"{}\", {{{}}}); }}\n",
                       op.returns_list ? "std::vector<Tensor>" : "Tensor", op.op.name, parameters,
                       op.returns_list ? "list" : "one", op.op.name, arguments);
}

std::string python_stub(const Definition& op) {
    std::string parameters;
    for (const Parameter& parameter : op.parameters) {
        if (parameter.keyword_only && parameters.find('*') == std::string::npos) append(parameters, "*");
        append(parameters, in_python(parameter));
    }
    return fmt::format("def {}({}) -> {}: ...\n", op.op.name, parameters,
                       op.returns_list ? "tuple[Tensor, ...]" : "Tensor");
}

std::string declarations(std::string_view comment, std::string (*declare)(const Definition&)) {
    std::string text;
    std::string_view topic;
    for (const Definition& op : muster::op::named::definitions()) {
        if (op.topic != topic) text += fmt::format("\n{} {}\n\n", comment, topic = op.topic);
        text += declare(op);
    }
    return text;
}

constexpr std::string_view cpp_start = R"(#pragma once

// Written by scripts/declare_ops.cpp from the definitions in src/ops/named. Include muster/ops.hpp.

#include "muster/op.hpp"

namespace muster::ops {
)";

constexpr std::string_view python_start = R"(# Written by scripts/declare_ops.cpp from the definitions in src/ops/named.

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import ArrayLike, DTypeLike

from ._core import Device, Tensor
from ._core.aliases import _SupportsDLPack

_Array: TypeAlias = Tensor | ArrayLike | _SupportsDLPack
_Ints: TypeAlias = int | Sequence[int | None]

def names() -> list[str]: ...
def run(name: str, /, *inputs: _Array | None, device: Device | str | None = None, **attributes: Any) -> Any: ...
)";

/// Leaves out what formatters add and move.
std::string essence(std::string text) {
    std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == ','; });
    return text;
}

bool bring_up_to_date(const char* path, const std::string& wanted, bool only_check) {
    std::ifstream file(path);
    if (essence({std::istreambuf_iterator(file), {}}) == essence(wanted)) return true;
    if (!only_check) return static_cast<bool>(std::ofstream(path) << wanted << std::flush);
    fmt::print(stderr, "{} is out of date: run declare_ops, then make format\n", path);
    return false;
}

}  // namespace

int main(int count, char** arguments) {
    const bool only_check = count > 1 && arguments[1] == std::string_view("--check");
    const std::string cpp =
        fmt::format("{}{}\n}}  // namespace muster::ops\n", cpp_start, declarations("//", cpp_function));
    const std::string python = fmt::format("{}{}", python_start, declarations("#", python_stub));
    const bool cpp_is_done = bring_up_to_date("include/muster/op_functions.hpp", cpp, only_check);
    return bring_up_to_date("python/muster/ops.pyi", python, only_check) && cpp_is_done ? 0 : 1;
}
