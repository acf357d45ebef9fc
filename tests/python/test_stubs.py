"""The stubs must declare what the native module defines, with the same parameters and defaults."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import muster
from muster import _core

# Python calls these itself; type checkers gain nothing from them.
IMPLIED = {"__new__", "__repr__", "__str__", "__reduce__", "__getstate__", "__setstate__"}


def declarations(body):
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def native_members(scope):
    return {
        name: member
        for name, member in vars(scope).items()
        if name not in IMPLIED and (hasattr(member, "__nb_signature__") or isinstance(member, type | property))
    }


def parameters(arguments):
    """Names and defaults, without types. Positional-only names mean nothing to a caller."""
    names = [None] * len(arguments.posonlyargs) + [argument.arg for argument in arguments.args]
    defaults = [ast.literal_eval(default) for default in arguments.defaults]
    keywords = [(a.arg, ast.literal_eval(d)) for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)]
    return [None if name == "self" else name for name in names], defaults, keywords


def native_parameters(function):
    text, _, defaults = function.__nb_signature__[0]
    # nanobind leaves a numbered gap for each default.
    text = re.sub(r"\\=?(\d+)", lambda gap: repr(defaults[int(gap[1])]), text)
    return parameters(ast.parse(text + ": ...").body[0].args)


def differences(scope, body, prefix=""):
    declared, defined = declarations(body), native_members(scope)
    public = {name for name in declared if not re.match("_[A-Z]", name)}
    yield from (f"{prefix}{name} is on one side only" for name in public ^ defined.keys())
    for name in public & defined.keys():
        member, node = defined[name], declared[name]
        if inspect.isclass(member):
            yield from differences(member, node.body, f"{name}.")
        elif isinstance(member, property) != ("property" in map(ast.unparse, node.decorator_list)):
            yield f"{prefix}{name} is a property on one side only"
        elif not isinstance(member, property) and native_parameters(member) != parameters(node.args):
            yield f"{prefix}{name} has other parameters"


STUB = "\n".join(path.read_text() for path in Path(muster.__file__).with_name("_core").glob("*.pyi"))


def test_the_stub_matches_the_module():
    assert list(differences(_core, ast.parse(STUB).body)) == []


@pytest.mark.parametrize(("old", "new"), [("def trim", "def prune"), ("threads:", "cores:"), ('= "auto"', '= "cpu"')])
def test_a_wrong_stub_is_noticed(old, new):
    assert list(differences(_core, ast.parse(STUB.replace(old, new)).body))


def test_all_lists_the_public_names():
    public = {name for name, value in vars(muster).items() if not name.startswith("_") and not inspect.ismodule(value)}
    assert public <= set(muster.__all__) <= set(dir(muster))
