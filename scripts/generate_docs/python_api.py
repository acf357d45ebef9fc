"""The Python API in Sphinx's markup.

Autodoc would see the native module's parameters as plain objects, and would need PyTorch and Ray. So signatures come
from the source and the stubs, and only the native module's docstrings from the built package.
"""

import ast
import textwrap
from collections.abc import Iterator
from typing import Any

from .lists import ROOT

# Each public module's own file, and then those whose definitions it exports. The first definition of a name counts.
MODULES = {
    "muster": ["__init__.py", "_*.py", "_core/*.pyi"],
    "muster.text": ["text/__init__.py", "text/*.py"],
    "muster.ops": ["ops.pyi"],
    "muster.onnxruntime": ["onnxruntime/__init__.py", "onnxruntime/*.py"],
    "muster.onnx_backend": ["onnx_backend.py"],
    "muster.ray": ["ray.py"],
    "muster.torch": ["torch.py"],
}

Definition = ast.FunctionDef | ast.ClassDef


def _definitions(body: list[ast.stmt]) -> dict[str, Definition]:
    return {node.name: node for node in body if isinstance(node, Definition)}


def _exports(module: ast.Module) -> list[str]:
    for node in module.body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    return [name for name in _definitions(module.body) if not name.startswith("_")]


def _parameters(function: Definition | None) -> str:
    if not isinstance(function, ast.FunctionDef):
        return ""
    return "(" + ast.unparse(function.args).removeprefix("self").removeprefix("cls").removeprefix(", ") + ")"


def _native_docstring(native: Any) -> str:
    """Without the signature that nanobind begins it with."""
    text = (native.__doc__ or "") if native else ""
    return text.partition("\n\n")[2] if " -> " in text.partition("\n")[0] else text


def _markup(node: Definition, native: Any, is_member: bool = False) -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        members = _definitions(node.body)
        yield f".. py:class:: {node.name}{_parameters(members.get('__init__'))}"
    elif any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list):
        yield f".. py:property:: {node.name}\n   :type: {ast.unparse(node.returns or ast.Name('Any'))}"
    else:
        result = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        yield f".. py:{'method' if is_member else 'function'}:: {node.name}{_parameters(node)}{result}"
    yield textwrap.indent(ast.get_docstring(node) or _native_docstring(native), "   ")
    if isinstance(node, ast.ClassDef):
        for name, member in members.items():
            if not name.startswith("_"):
                yield from (textwrap.indent(text, "   ") for text in _markup(member, getattr(native, name, None), True))


def python_api(native_module: Any) -> str:
    parts = []
    for name, patterns in MODULES.items():
        paths = [path for pattern in patterns for path in sorted((ROOT / "python/muster").glob(pattern))]
        files = [ast.parse(path.read_text()) for path in paths]
        found = {word: node for file in reversed(files) for word, node in _definitions(file.body).items()}
        parts += [f"{name}\n{'-' * len(name)}", f".. py:module:: {name}", ast.get_docstring(files[0]) or ""]
        for word in _exports(files[0]):
            native = getattr(native_module, word, None) if name == "muster" else None
            if word in found:
                parts += _markup(found[word], native)
            elif f"{name}.{word}" not in MODULES:
                parts.append(f".. py:data:: {word}")
    return "\n\n".join(parts)
