"""Small ONNX models written as text, and their comparison with ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import muster

DEVICES = ["cpu", "opencl:0"]


def floats(*shape):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(np.float32)


def whole(*shape, dtype=np.int64, low=-9, high=10):
    return np.random.default_rng([len(shape), *shape]).integers(low, high, shape).astype(dtype)


def as_array(value):
    """Plain numbers and lists become int64 or float32, as models have them."""
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 and not hasattr(value, "dtype") else array


def make_model(body, inputs, constants=None, *, opset=18, outputs="y", functions=""):
    """The inputs take their type and rank from these arrays; their sizes are left open."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]> test () => ({outputs}) {{ {body} }} {functions}'
    )
    for name, array in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, [None] * array.ndim))
    for name, value in (constants or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), name))
    return model


def parse(graph, constants=None, *, opset=18):
    """A model of a graph's whole text, but for its name."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> test {graph}')
    model.graph.initializer.extend(
        numpy_helper.from_array(as_array(value), name) for name, value in (constants or {}).items()
    )
    return model


def load(model, **options):
    return muster.Model(model.SerializeToString(), **options)


def kernels_of(loaded, inputs, folder):
    """What a run launches once the model is planned, in order."""
    loaded.run(inputs)
    return kernels_during(lambda: loaded.run(inputs), folder)


def kernels_during(work, folder):
    with muster.profile(folder / "trace.json"):
        work()
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    kernels = sorted((event for event in events if event.get("cat") == "kernel"), key=lambda event: event["ts"])
    return [name for kernel in kernels for name in kernel["args"]["kernels"]]


def plans_in(work, folder):
    """How many segments are planned during `work`."""
    with muster.profile(folder / "plans.json"):
        work()
    return sum(event["name"] == "plan" for event in json.loads((folder / "plans.json").read_text())["traceEvents"])


def assert_like_onnx_runtime(model, *runs, tolerance=1e-5, devices="auto"):
    """Runs one loaded model on each dict of inputs in turn."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    loaded = load(model, devices=devices)
    for inputs in runs:
        for actual, expected in zip(loaded.run(inputs).values(), session.run(None, inputs), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
            else:
                np.testing.assert_array_equal(actual, expected)
