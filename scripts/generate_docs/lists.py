"""The manual's lists of operators, ops and models, read from the source that defines them."""

import ast
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# For each table in src/onnx/operators, by the name of the function that returns it. Tables may share a title.
OPERATOR_TOPICS = {
    "elementwise": "Arithmetic, comparisons and casts",
    "activation": "Activations",
    "constant": "Constants",
    "shape": "Shapes",
    "indexing": "Indexing",
    "reduction": "Reductions and softmax",
    "matmul": "Matmuls and attention",
    "attention": "Matmuls and attention",
    "convolution": "Convolutions and pools",
    "pool": "Convolutions and pools",
    "normalization": "Normalisation",
    "image": "Images and regions",
    "region": "Images and regions",
    "recurrent": "Recurrent layers",
    "linear_attention": "Recurrent layers",
    "quantization": "Quantisation",
    "signal": "Signals",
    "random": "Random numbers",
    "loss": "Losses",
    "control_flow": "Control flow",
    "sequence": "Sequences and optionals",
    "serial": "Others",
    "experimental": "Dropped from the standard",
    "microsoft": "`com.microsoft`, fused",
    "microsoft_attention": "`com.microsoft`, fused",
    "microsoft_quantization": "`com.microsoft`, quantised",
    "microsoft_recurrent": "`com.microsoft`, quantised",
}


def _filled(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 120, subsequent_indent=indent, break_on_hyphens=False)


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _by_topic(topics: dict[str, str]) -> str:
    return "\n".join(_filled(f"- **{title}:** {names}", "  ") for title, names in topics.items())


def operator_tables() -> dict[str, list[str]]:
    tables = {}
    for path in ROOT.glob("src/onnx/operators/*.cpp"):
        source = path.read_text()
        arrays = dict(re.findall(r"^constexpr Operator (\w+)\[\] = \{(.*?)\};$", source, re.MULTILINE | re.DOTALL))
        for topic, array in re.findall(
            r"^Operators (\w+)_operators\(\) \{ return \w+::(\w+); \}", source, re.MULTILINE
        ):
            tables[topic] = re.findall(r'(?:\{|>\()"([A-Z]\w*)"', arrays[array])
    return tables


def operators() -> str:
    topics: dict[str, list[str]] = {title: [] for title in OPERATOR_TOPICS.values()}
    for topic, names in operator_tables().items():
        topics[OPERATOR_TOPICS[topic]] += names
    return _by_topic({title: ", ".join(sorted(names, key=str.lower)) for title, names in topics.items()})


def ops() -> str:
    _, *parts = re.split(r"\n# (.*)", (ROOT / "python/muster/ops.pyi").read_text())
    topics = zip(parts[::2], parts[1::2], strict=True)
    return _by_topic({title: _codes(re.findall(r"^def (\w+)", stubs, re.MULTILINE)) for title, stubs in topics})


def keys_of(path: str, name: str) -> str:
    """Of a dict in a module, which is read and not imported because it needs the rivals."""
    for node in ast.parse((ROOT / path).read_text()).body:
        match node:
            case ast.AnnAssign(target=ast.Name(id=found), value=ast.Dict(keys=keys)) if found == name:
                return _filled(_codes(sorted(ast.literal_eval(key) for key in keys if key)))
    raise LookupError(f"{path} has no dict {name}")


def networks() -> str:
    from compare.catalog import HEADLINE, OTHERS

    return _filled(_codes(sorted(entry.name for entry in HEADLINE + OTHERS)))
