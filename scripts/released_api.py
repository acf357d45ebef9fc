"""Lists what programs may rely on in the C API, the Python API and the command, one fact a line.

released_api.py adds today's facts to tests/released_api.txt. A test fails when a line of that file stops being true.
"""

import ast
import enum
import importlib
import inspect
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests" / "released_api.txt"


def output_of(*command: str | Path, given: str | None = None) -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True).stdout


def without_names(parameters: str) -> str:
    """A parameter's name is no part of the ABI."""
    return re.sub(r"(?<=[\w*]) \w+(?=(\[\d*\])?[,)])|(?<=\(\*)\w+", "", parameters)


def enumerators(body: str) -> Iterator[str]:
    value = -1
    for item in filter(str.strip, body.split(",")):
        name, _, given = item.partition("=")
        value = int(given, 0) if given else value + 1
        yield f"{name.strip()} = {value}"


def c_facts(header: str) -> Iterator[str]:
    """A struct's fields are numbered, so that it may grow only at its end, and only if it begins with its size."""
    preprocess = ("cc", "-E", "-P", "-I", ROOT / "include", "-x", "c", "-")
    yield from re.findall(r"#define (MUSTER_(?!API)\w+ .+)", output_of(*preprocess, "-dM", given=header))
    text = " ".join(output_of(*preprocess, given=header).split())
    for body in re.findall(r"enum (?:\w+ )?\{( MUSTER_[^}]*)\}", text):
        yield from enumerators(body)
    for name, body in re.findall(r"struct (muster_\w+) \{(.*?)\} \1;", text):
        fields = body.split(";")[:-1]
        yield from (f"{name} field {number}:{field}" for number, field in enumerate(fields))
        if fields[0] != " size_t size":
            yield f"{name} has {len(fields)} fields"
    yield from (without_names(typedef) for typedef in re.findall(r"typedef [^;{]*\bmuster_\w+[^;{]*;", text))
    for result, name, parameters in re.findall(r'"default"\)\)\) ([^;]*?)(muster_\w+)(\([^;]*\));', text):
        yield f"{result}{name}{without_names(parameters)}"


def c_sizes(header: str) -> Iterator[str]:
    """On a 64-bit system. A struct that begins with its size may grow, so for that it is where each field lies."""
    compiler = ("cc", "-I", ROOT / "include", "-x", "c", "-")
    text = " ".join(output_of(*compiler, "-E", "-P", given=header).split())
    measures = []
    for name, body in re.findall(r"struct (muster_\w+) \{(.*?)\} \1;", text):
        fields = [re.findall(r"(\w+)(?:\)\(|\[|,|$)", field)[0] for field in body.split(";")[:-1]]
        measures += [f"offsetof({name}, {field})" for field in fields] if fields[0] == "size" else [f"sizeof({name})"]
    prints = "".join(f'printf("{measure} is %zu\\n", {measure});' for measure in measures)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "sizes")
        output_of(*compiler, "-o", program, given=f"{header}\n#include <stdio.h>\nint main(void) {{ {prints} }}")
        yield from output_of(program).splitlines()


def c_symbols(folder: Path) -> Iterator[str]:
    for library in ("libmuster.so", "libmuster_image.so"):
        symbols = output_of("nm", "--dynamic", "--defined-only", "--just-symbols", folder / library).split()
        yield from (f"{library} exports {symbol}" for symbol in symbols if symbol.startswith("muster_"))


def parameter_facts(name: str, signature: str) -> Iterator[str]:
    """More parameters may follow, if they have defaults."""
    function = ast.parse(f"def f{signature}: ...").body[0]
    assert isinstance(function, ast.FunctionDef)
    arguments = function.args
    positional = [*("_" for _ in arguments.posonlyargs), *(argument.arg for argument in arguments.args)]
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults]
    keywords = [
        (argument.arg if default else f"{argument.arg}=", default)
        for argument, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    parameters = [*zip(positional, defaults, strict=True), *keywords]
    yield f"{name} needs ({', '.join(word for word, default in parameters if default is None)})"
    for number, (word, default) in enumerate(parameters):
        if default is not None:
            yield f"{name} {'keyword' if number >= len(positional) else number}: {word}={ast.unparse(default)}"


def signature_of(function: object) -> str | None:
    if native := getattr(function, "__nb_signature__", None):
        text, _, defaults = native[0]
        # nanobind leaves a numbered gap for each default.
        return re.sub(r"\\=?(\d+)", lambda gap: repr(repr(defaults[int(gap[1])])), text[text.index("(") :])
    if not inspect.isfunction(function):
        return None
    plain = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else repr(each.default))
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(plain))


def is_own_special_method(word: str, member: object) -> bool:
    """Those that dataclasses and enums add differ between versions of Python."""
    is_written_here = inspect.isfunction(member) and "muster" in Path(member.__code__.co_filename).parent.name
    is_constructor = word == "__init__" and inspect.isfunction(member)
    return word.endswith("__") and (hasattr(member, "__nb_signature__") or is_written_here or is_constructor)


def python_facts(name: str, thing: object) -> Iterator[str]:
    if signature := signature_of(thing):
        yield from (fact.replace("'", "").replace('"', "") for fact in parameter_facts(name, signature))
    elif isinstance(thing, enum.Enum):
        yield f"{name} = {thing.value!r}"
    else:
        yield name
    if inspect.isclass(thing):
        if issubclass(thing, Exception):
            yield from (f"{name} is caught as {kind.__name__}" for kind in thing.__bases__)
        ours = [kind for kind in thing.__mro__ if kind.__module__.startswith("muster")]
        members = {word: member for kind in reversed(ours) for word, member in vars(kind).items()}
        for word, member in members.items():
            if not word.startswith("_") or is_own_special_method(word, member):
                yield from python_facts(f"{name}.{word}", member)


def module_facts() -> Iterator[str]:
    module = importlib.import_module("muster")
    for word in module.__all__:
        yield from python_facts(f"muster.{word}", getattr(module, word))
    # The ops and the modules that need other packages are read, not imported.
    for stub in ("ops.pyi", "onnx_backend.py", "ray.py", "torch.py"):
        yield from declared_facts(
            f"muster.{Path(stub).stem}", ast.parse((ROOT / "python/muster" / stub).read_text()).body
        )


def declared_facts(prefix: str, body: list[ast.stmt]) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
            yield from declared_facts(f"{prefix}.{node.name}", node.body)
        elif isinstance(node, ast.FunctionDef) and (not node.name.startswith("_") or node.name.endswith("__")):
            yield from parameter_facts(f"{prefix}.{node.name}", f"({ast.unparse(node.args)})")
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            yield from (f"{prefix}.{word}" for word in ast.literal_eval(node.value))


def command_facts(command: str) -> Iterator[str]:
    subcommands = output_of(command, "--help").partition("Subcommands:")[2]
    for subcommand in re.findall(r"^  ([a-z]+)  ", subcommands, re.MULTILINE):
        for options in re.findall(r"^  (-\S+)", output_of(command, subcommand, "--help"), re.MULTILINE):
            yield from (f"muster {subcommand} {option}" for option in options.split(","))


def facts() -> set[str]:
    return {
        *(f"c: {fact}" for fact in c_facts("#include <muster/muster.h>")),
        *(f"c: {fact}" for fact in c_sizes("#include <muster/muster.h>")),
        *(f"c: {fact}" for fact in c_symbols(Path(os.environ["MUSTER_COMMAND"]).parent.parent / "lib")),
        *(f"python: {fact}" for fact in module_facts()),
        *(f"command: {fact}" for fact in command_facts(os.environ["MUSTER_COMMAND"])),
    }


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(facts() | set(RECORD.read_text().splitlines()))))
