"""Convolutions whose taps lie far apart or mostly in the padding, against the sum that defines them."""

import itertools

import numpy as np
import pytest
from onnx_models import load, make_model

import muster


def by_definition(x, weight, strides, dilations, pads):
    axes = len(strides)
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *zip(pads[:axes], pads[axes:], strict=True)])
    spans = (np.array(weight.shape[2:]) - 1) * dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, 2 + axes))
    taps = windows[(..., *(slice(None, None, step) for step in [*strides, *dilations]))]
    return np.moveaxis(np.tensordot(taps, weight, ([1, *range(-axes, 0)], range(1, axes + 2))), -1, 1)


def kernels_after_checking(size, taps, strides, dilations, pads, tmp_path):
    random = np.random.default_rng(0)
    x, weight = random.normal(size=(2, 67, *size)).astype("f4"), random.normal(size=(50, 67, *taps)).astype("f4") / 20
    bias = random.normal(size=50).astype("f4")
    plain = by_definition(x, weight, strides, dilations, pads)
    inputs = {"x": x, "r": random.normal(size=plain.shape).astype("f4")}
    body = f"c = Conv<strides={strides}, dilations={dilations}, pads={pads}>(x, w, b)\ns = Add(c, r)\ny = Relu(s)"
    with muster.profile(tmp_path / "trace.json"):
        actual = load(make_model(body, inputs, {"w": weight, "b": bias}), devices="cpu", threads=2).run(inputs)["y"]
    expected = np.maximum(plain + bias.reshape(-1, *[1] * len(size)) + inputs["r"], 0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=5e-5)
    return (tmp_path / "trace.json").read_text()


@pytest.mark.parametrize(
    ("size", "dilations", "kernel"),
    [
        ((28, 28), [2, 2], "split_phases"),
        ((31, 29), [4, 2], "split_phases"),
        ((24, 23), [1, 3], "split_phases"),
        ((28, 28), [12, 12], "conv_by_taps"),
        ((9, 30), [36, 24], "conv_by_taps"),
    ],
)
def test_a_dilated_layer_takes_its_own_kernel(size, dilations, kernel, tmp_path):
    assert kernel in kernels_after_checking(size, (3, 3), [1, 1], dilations, dilations * 2, tmp_path)


def test_windows_that_lie_mostly_in_the_padding(tmp_path):
    random = np.random.default_rng(1)
    taken = 0
    for axes, _ in itertools.product((1, 2, 3), range(12)):
        taps, strides, dilations = (random.integers(1, 4, axes).tolist() for _ in range(3))
        pads = random.integers(0, 5, 2 * axes).tolist()
        least = np.maximum((np.array(taps) - 1) * dilations + 1 - pads[:axes] - pads[axes:], 1)
        size = least + random.integers(0, 4, axes)
        taken += "conv_by_taps" in kernels_after_checking(size, taps, strides, dilations, pads, tmp_path)
    assert taken > 24
