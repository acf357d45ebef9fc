"""Runs the `muster` command, and makes the small models and images that its tests feed it."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

ROOT = Path(__file__).parents[2]


def muster(*words, status=0, **options):
    """Runs the command and checks its exit status."""
    options.setdefault("stdout", subprocess.PIPE)
    command = [os.environ["MUSTER_COMMAND"], *map(str, words)]
    result = subprocess.run(command, stderr=subprocess.PIPE, encoding="utf-8", errors="replace", timeout=120, **options)
    assert result.returncode == status, result.stderr
    return result


def refusal(*words, **options):
    """The message of a run that must end with status 2, one line on stderr and nothing on stdout."""
    result = muster(*words, status=2, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("muster: error: ") and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def outputs_of(*words):
    """Runs `muster run` in the current folder and returns what it saved."""
    muster("run", *words, "-o", "out.npz")
    with np.load("out.npz") as saved:
        return dict(saved)


def value(name, shape=None, dtype="float32"):
    code = dtype if isinstance(dtype, int) else helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, code, shape)


def save_model(nodes, inputs, outputs, weights=None, path="model.onnx"):
    initializers = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, initializers)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def identity_model(shape, dtype="float32"):
    """Its output y shows what the command fed to its input x."""
    return save_model([helper.make_node("Identity", "x", "y")], [value("x", shape, dtype)], [value("y", shape, dtype)])


def difference_model():
    inputs = [value("a", ["batch", "width"]), value("b", ["batch", "width"])]
    return save_model([helper.make_node("Sub", "ab", "y")], inputs, [value("y", ["batch", "width"])])


def noise(width, height, seed=0, channels=3):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, channels), dtype=np.uint8)
    return Image.fromarray(pixels[..., 0] if channels == 1 else pixels)


def unit(image):
    """[3, height, width] in 0..1."""
    return np.asarray(image.convert("RGB")).transpose(2, 0, 1) / 255
