"""Muster in one process with PyTorch and ONNX Runtime, which bring their own protobuf, OpenMP and C++ libraries."""

import itertools
import os
import subprocess
import sys

import pytest

from manual import ROOT, blocks

# Each library runs a convolution or the digits' model as soon as it is imported, and again after the others.
WORK = """
import importlib, sys
import numpy as np

path = "examples/digits/digits.onnx"
image = np.random.default_rng(0).random((4, 1, 8, 8), "float32")
weight = np.random.default_rng(1).random((6, 1, 3, 3), "float32")


def with_muster(muster):
    assert muster.load_image("examples/digits/pictures/7.png", "unit").shape == (3, 8, 8)
    logits = muster.Model(path, devices="cpu").run({"image": image})["logits"]
    return {"logits": logits, "layer": muster.ops.conv2d(image, weight).numpy()}


def with_onnxruntime(onnxruntime):
    return {"logits": onnxruntime.InferenceSession(path).run(None, {"image": image})[0]}


def with_torch(torch):
    return {"layer": torch.conv2d(torch.from_numpy(image), torch.from_numpy(weight)).numpy()}


results = {}
for name in sys.argv[1:] * 2:
    for key, array in globals()[f"with_{name}"](importlib.import_module(name)).items():
        np.testing.assert_allclose(array, results.setdefault(key, array), rtol=1e-4, atol=1e-5)
        print(name, key)
"""


def run(*arguments):
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-c", *arguments]
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("order", list(itertools.permutations(["muster", "torch", "onnxruntime"])), ids="-".join)
def test_all_three_agree_in_any_order_of_import(order):
    assert len(run(WORK, *order).splitlines()) == 8


@pytest.mark.parametrize("example", [block for block in blocks() if "import torch" in block.text], ids=str)
def test_the_manuals_examples_with_pytorch(example):
    example.check(run(example.text))
