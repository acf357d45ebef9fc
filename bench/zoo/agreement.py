"""How far apart two runtimes' results are."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import muster
from compare.catalog import Arrays

from .catalog import outputs_of


def distance(actual: Any, expected: Any) -> float:
    """The largest relative L2 distance between the numbers of two results; infinite if anything else differs."""
    if isinstance(expected, list | tuple) and len(actual) == len(expected):
        return max(map(distance, actual, expected), default=0)
    if not isinstance(expected, np.ndarray | np.floating | float):
        return 0 if actual == expected else np.inf
    ours, theirs = np.asarray(actual), np.asarray(expected)
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return np.inf
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    if not differs.any():
        return 0
    if theirs.dtype == np.int64:  # sizes and indices
        return np.inf
    exact = theirs.astype(np.float64)
    error = np.linalg.norm(ours[differs] - exact[differs]) / np.linalg.norm(exact[np.isfinite(exact)])
    return float(error) if np.isfinite(error) else np.inf


def unoptimised(model: str | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def worst_node(path: Path, feed: Arrays) -> tuple[float, str]:
    """The largest distance of a node that is given ONNX Runtime's own inputs to it, and that node's operator."""
    model = onnx.load(path)
    nodes = {name: node for node in model.graph.node for name in node.output if name and node.op_type != "Constant"}
    del model.graph.output[:]
    model.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, nodes))
    values = outputs_of(unoptimised(model.SerializeToString()), feed)
    expected = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}

    # Each tensor becomes an input, and what its node computes goes to an output of another name.
    del model.graph.output[:], model.graph.value_info[:]
    for name, value in expected.items():
        outputs = nodes[name].output
        outputs[list(outputs).index(name)] = f"{name} again"
        model.graph.output.append(onnx.helper.make_empty_tensor_value_info(f"{name} again"))
        element = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.shape))
    actual = muster.Model(model.SerializeToString(), "cpu").run(feed | expected)
    return max((distance(actual[f"{name} again"], value), nodes[name].op_type) for name, value in expected.items())
