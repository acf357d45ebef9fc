"""The section that measures how the cost of loading and planning grows with the nodes or operands."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import muster
from muster import ops

from .options import Options
from .table import print_row, start_table

Work = Callable[[], object]
ROW = np.ones((2, 8), np.float32)


def first_run(
    nodes: list[onnx.NodeProto], inputs: dict[str, np.ndarray], weights: dict[str, np.ndarray] | None = None
) -> Work:
    """Loads a model whose outputs are those of its last node, runs it, and lets it go."""
    graph = helper.make_graph(
        nodes,
        "growth",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output],
        [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    return lambda: muster.Model(model, devices="cpu", threads=1).run(inputs)


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{i}" for i in range(count)]


def chain(count: int, *operators: tuple[str, ...]) -> Work:
    """The operators in turn, each with the names of its further inputs."""
    steps = (operators[i % len(operators)] for i in range(count))
    nodes = [helper.make_node(kind, [f"v{i}", *more], [f"v{i + 1}"]) for i, (kind, *more) in enumerate(steps)]
    weights = {"bias": ROW[0], "weight": np.eye(8, dtype=np.float32), "shape": np.array([2, 8])}
    return first_run([helper.make_node("MatMul", ["x", "weight"], ["v0"]), *nodes], {"x": ROW}, weights)


def of_inputs(count: int, kind: str, **attributes: Any) -> Work:
    inputs = names("x", count)
    return first_run([helper.make_node(kind, inputs, ["y"], **attributes)], dict.fromkeys(inputs, ROW))


def split_and_join(count: int) -> Work:
    parts, results = names("part", count), names("result", count)
    nodes = [helper.make_node("Softmax", ["x"], ["whole"]), helper.make_node("Split", ["whole"], parts, axis=1)]
    nodes += [helper.make_node("Softmax", [part], [result]) for part, result in zip(parts, results, strict=True)]
    return first_run([*nodes, helper.make_node("Concat", results, ["y"], axis=1)], {"x": np.tile(ROW, count)})


def stack(count: int) -> Work:
    tensors = [muster.tensor(ROW[0]) for _ in range(count)]
    return lambda: ops.stack(tensors)


def captured_writes(count: int) -> Work:
    rows = muster.tensor(np.zeros((count, 8), np.float32))

    def fill(x: muster.Tensor) -> muster.Tensor:
        for row in ops.split(rows, 1):
            ops.add(x, x, out=row)
        return x

    return lambda: muster.capture(fill, muster.tensor(ROW[:1]))


KINDS: dict[str, Callable[[int], Work]] = {
    "`ops.stack`": stack,
    "Concat of inputs": lambda count: of_inputs(count, "Concat", axis=1),
    "Sum of inputs": lambda count: of_inputs(count, "Sum"),
    "Split, a Softmax each, Concat": split_and_join,
    "A chain of Softmax": lambda count: chain(count, ("Softmax",)),
    "A chain of biases": lambda count: chain(count, ("Add", "bias")),
    "A chain of views": lambda count: chain(count, ("Transpose",), ("Reshape", "shape")),
    "Captured writes": captured_writes,
}
COUNTS = (500, 5_000, 50_000)


def processor_seconds(work: Work) -> float:
    muster.trim()  # so that no plan is known
    start = time.process_time()
    work()
    return time.process_time() - start


def run(_options: Options) -> bool:
    start_table(
        "Many nodes or operands",
        "Milliseconds of processor time to load, plan and run once; the least of three.",
        ["Work", *(f"{count:,}" for count in COUNTS), "The last step"],
    )
    for title, make in KINDS.items():
        seconds = [min(processor_seconds(work) for _ in range(3)) for work in map(make, COUNTS)]
        print_row([title, *(f"{1e3 * each:,.1f}" for each in seconds), f"{seconds[-1] / seconds[-2]:.1f}"])
    return True
