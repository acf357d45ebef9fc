"""Pools and norms over whole planes, at sizes that take the CPU's own kernels for them."""

import numpy as np
import pytest
from onnx_models import assert_like_onnx_runtime, floats, load, make_model

import muster


@pytest.mark.parametrize("seed", range(40))
def test_max_pools_of_wide_planes(seed):
    random = np.random.default_rng(seed)
    rank = 1 + seed % 3
    sizes = random.integers(1, 5, rank)
    attributes = {
        "kernel_shape": sizes,
        "strides": random.integers(1, 6, rank),
        "dilations": random.integers(1, 3, rank),
        "pads": random.integers(0, np.tile(sizes, 2)),
    }
    text = ", ".join(f"{name} = {values.tolist()}" for name, values in attributes.items())
    x = floats(2, 1 + seed % 4, *[8] * (rank - 1), 64 + seed)
    assert_like_onnx_runtime(make_model(f"y = MaxPool<{text}>(x)", {"x": x}), {"x": x}, devices="cpu")


def test_nan_wins_only_its_own_windows():
    x = floats(1, 2, 70)
    x[0, 0, 31] = x[0, 1, 69] = np.nan
    model = load(
        make_model("y = MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>(x)", {"x": x}), devices="cpu"
    )
    expected = np.stack([x[..., start : start + 3].max(-1) for start in range(0, 69, 2)], -1)
    np.testing.assert_array_equal(model.run({"x": x})["y"], expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_global_averages_of_small_planes(dtype):
    model = load(make_model("y = GlobalAveragePool(x)", {"x": floats(1, 1, 1).astype(dtype)}), devices="cpu")
    for length in [*range(14, 51), 127, 128, 129]:
        x = floats(2, 3, length).astype(dtype)
        x[0, 1, -3] = np.inf
        np.testing.assert_allclose(model.run({"x": x})["y"], x.mean(-1, float, keepdims=True), rtol=0, atol=1e-6)


@pytest.mark.parametrize("stored", [(0, 1, 2, 3), (0, 2, 3, 1)])
def test_group_norm_far_from_zero_and_beside_nan(stored):
    x = floats(2, 32, 70, 70) + np.arange(32, dtype=np.float32)[:, None, None] // 8 * 1000
    x[1, 9, 3, 3], x[0, 31, 69, 69] = np.nan, np.inf
    groups = x.reshape(2, 4, -1).astype(float)
    with np.errstate(invalid="ignore"):
        expected = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    laid_out = x.transpose(stored).copy().transpose(np.argsort(stored))
    found = muster.ops.group_norm(muster.from_dlpack(laid_out), 4).numpy()
    np.testing.assert_allclose(found, expected.reshape(x.shape), rtol=0, atol=np.spacing(np.float32(3000)))
