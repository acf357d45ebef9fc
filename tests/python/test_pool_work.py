"""The pool with real work on Muster's own devices."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import muster

EXAMPLES = Path(__file__).parents[2] / "examples"
GPU = "opencl:0"


def test_a_sweep_during_a_capture_or_between_replays_harms_neither():
    values = np.arange(4096, dtype=np.float32)
    with muster.DevicePool(GPU) as pool:

        def add_twice(x):
            once = x + x
            pool.trim()
            return once + x

        graph = muster.capture(add_twice, muster.tensor(values, GPU))
        for n in range(3):
            result = pool.call(GPU, lambda n=n: graph(muster.tensor(values + n, GPU)))
            pool.trim()
            np.testing.assert_array_equal(result.numpy(), 3 * (values + n))
        assert pool.snapshot()["passes"] == 4


def test_a_sweep_returns_the_cached_memory():
    with muster.DevicePool(GPU) as pool:
        pool.call(GPU, lambda: muster.tensor(np.ones(1 << 18, np.float32), muster.current_device()).shape)
        pool.synchronize()
        before = muster.memory_stats(GPU)["reserved"]
        pool.trim()
        assert muster.memory_stats(GPU)["reserved"] <= before - (1 << 20)


def test_the_example_quantises_every_layer_better_than_plain_rounding(tmp_path):
    weights = {f"layer{n}": np.random.default_rng(n).standard_normal((8, 64 + n), np.float32) for n in range(5)}
    save_file({**weights, "bias": np.ones(8, np.float32)}, tmp_path / "model.safetensors")
    files = [tmp_path / "model.safetensors", tmp_path / "out.npz"]
    subprocess.run([sys.executable, EXAMPLES / "quantize.py", *files, "--devices", "cpu"], check=True, timeout=120)
    saved = np.load(tmp_path / "out.npz")
    assert len(saved) == 10
    for name, weight in weights.items():
        scale = np.abs(weight).max(1, keepdims=True) / 7
        plain = np.linalg.norm(np.round(weight / scale) * scale - weight)
        assert saved[name].min() >= -8 and saved[name].max() <= 7
        assert np.linalg.norm(saved[name] * saved[f"{name}.scale"][:, None] - weight) < plain
