"""Memory grows in step with the work, comes back, and is bounded for a tiny model. `make compare` has the times."""

import subprocess
import sys
import textwrap
import time

import numpy as np
import onnx
import pytest
from cli_support import muster as command
from onnx_models import assert_like_onnx_runtime, floats, load, make_model

import muster

MIB = 1 << 20


def mebibytes_added(work):
    """To the resident size of a fresh process: at its peak, at the end, and after a trim."""
    script = f"""
import muster, numpy as np
def status(field):
    return int(open("/proc/self/status").read().partition(field + ":")[2].split()[0]) / 1024
vectors = [muster.tensor(np.full(8, i, np.float32)) for i in range(5000)]
start = status("VmRSS")
{textwrap.dedent(work)}
peak, end = status("VmHWM"), status("VmRSS")
muster.trim()
print(peak - start, end - start, status("VmRSS") - start)
"""
    return [float(word) for word in subprocess.check_output([sys.executable, "-c", script]).split()]


def active():
    return muster.memory_stats("cpu")["active"]


@pytest.mark.parametrize("function", ["muster.ops.stack", "muster.capture(lambda *v: muster.ops.stack(v), *vectors)"])
def test_stacking_takes_memory_in_proportion_to_the_operands(function):
    given = "*vectors" if "capture" in function else "vectors"
    peak, _, _ = mebibytes_added(f"assert (np.asarray({function}({given})).T == np.arange(5000)).all()")
    assert peak < 60


def test_eager_plans_are_bounded_in_bytes_and_go_with_a_trim():
    peak, end, trimmed = mebibytes_added("for count in range(1, 600): muster.ops.stack(vectors[:count])")
    assert peak < 60 and trimmed < min(8, end / 2)


def test_the_constants_of_a_models_plans_are_bounded_in_bytes_and_go_with_a_trim():
    body = """size = Shape(x) sides = Concat<axis=0>(size, size) ones = ConstantOfShape<value=float[1] {1}>(sides)
              mask = Trilu(ones) masked = Mul(mask, x) y = ReduceSum<keepdims=0>(masked)"""
    model = load(make_model(body, {"x": floats(1)}), devices="cpu")
    muster.trim()
    before = active()
    for size in range(2000, 2016):  # each mask takes 16 MB
        assert model.run({"x": np.eye(1, size, size - 1, np.float32)[0]})["y"] == size
    assert 64 * MIB < active() - before < 150 * MIB
    muster.trim()
    assert active() - before < 20 * MIB


def test_a_busy_device_gives_back_its_peak():
    small = muster.tensor(floats(8))
    muster.trim()
    muster.set_idle_trim(0.05)
    try:
        muster.ops.neg(muster.tensor(np.zeros(16 * MIB, np.float32)))
        deadline = time.monotonic() + 60
        while muster.memory_stats("cpu")["reserved"] > active() + MIB:
            assert time.monotonic() < deadline
            muster.ops.neg(small)
    finally:
        muster.set_idle_trim(10)


def test_the_layers_of_a_stacked_weight_are_read_one_by_one():
    layers = 40
    body = " ".join(f"w{i} = Gather(stacked, i{i}) v{i + 1} = MatMul(v{i}, w{i})" for i in range(layers))
    constants = {"stacked": floats(layers, 64, 64) / 8} | {f"i{i}": i for i in range(layers)}
    model = make_model(body, {"v0": floats(2, 64)}, constants, outputs=f"v{layers}")
    assert_like_onnx_runtime(model, {"v0": floats(2, 64)}, tolerance=1e-4)
    before = active()
    muster.reset_peak_stats("cpu")
    load(model, devices="cpu").run({"v0": floats(2, 64)})
    assert muster.memory_stats("cpu")["peak_active"] - before < 1.3 * constants["stacked"].nbytes


GREEDY = {
    "an output": "y = Expand(x, sizes)",
    "an intermediate": "wide = Expand(x, sizes) s = Softmax(wide) y = ReduceMax(s)",
    "a constant": "wide = ConstantOfShape<value=float[1] {1}>(sizes) s = Softmax(wide) m = ReduceMax(s) y = Add(x, m)",
    "a size in the data": "n = Cast<to=7>(x) all = Mul(n, sizes) flat = Squeeze(all) y = Expand(x, flat)",
}


def greedy_model(kind, columns):
    return make_model(GREEDY[kind], {"x": floats(1, 1)}, {"sizes": [1024, columns]})


@pytest.mark.parametrize("kind", GREEDY)
def test_a_tiny_model_is_refused_five_gibibytes_before_it_takes_them(kind):
    model = load(greedy_model(kind, 5 << 18), devices="cpu")
    muster.reset_peak_stats("cpu")
    with pytest.raises(muster.OutOfMemoryError, match="MUSTER_RUN_LIMIT"):
        model.run({"x": np.ones((1, 1), np.float32)})
    assert muster.memory_stats("cpu")["peak_active"] < active() + MIB


def test_the_limit_of_a_run_grows_with_its_inputs_and_gives_way_to_that_of_the_device(monkeypatch):
    monkeypatch.setenv("MUSTER_RUN_LIMIT", "0")
    model = load(make_model("y = Expand(x, sizes)", {"x": floats(1, 1), "sizes": np.array([1, 1])}), devices="cpu")
    assert model.run({"x": floats(4000, 1), "sizes": np.array([1, 500])})["y"].shape == (4000, 500)
    greedy = {"x": floats(1, 1), "sizes": np.array([4000, 500])}
    with pytest.raises(muster.OutOfMemoryError, match="set_memory_limit"):
        model.run(greedy)
    muster.set_memory_limit("cpu", active() + 64 * MIB)
    try:
        assert model.run(greedy)["y"].shape == (4000, 500)
    finally:
        muster.set_memory_limit("cpu", None)


def test_a_batch_beyond_the_limit_runs_in_parts_unless_its_outputs_are_beyond_it(monkeypatch):
    monkeypatch.setenv("MUSTER_RUN_LIMIT", str(8 * MIB))
    body = "wide = Expand(x, sizes) s = Softmax(wide) y = ReduceMax(s, last)"
    model = make_model(body, {"x": floats(1, 1)}, {"sizes": [1, 1 << 16], "last": [1]})
    inputs = {"x": floats(100, 1)}
    np.testing.assert_array_equal(load(model, devices="cpu").run(inputs)["y"], np.full((100, 1), 2.0**-16))
    with pytest.raises(muster.OutOfMemoryError, match="MUSTER_RUN_LIMIT"):
        load(model, devices="cpu", outputs=["s"]).run(inputs)


@pytest.mark.usefixtures("in_empty_folder")
def test_the_command_takes_the_limit_from_the_environment(monkeypatch):
    onnx.save(greedy_model("an intermediate", 1024), "model.onnx")
    np.save("x.npy", floats(1, 1))
    for limit, status, words in [("1000000", 1, "MUSTER_RUN_LIMIT"), ("100000000", 0, ""), ("8 GB", 2, "not '8 GB'")]:
        monkeypatch.setenv("MUSTER_RUN_LIMIT", limit)
        assert words in command("run", "model.onnx", "x.npy", "--devices", "cpu", status=status).stderr


def test_a_host_without_memory_raises_the_error_of_muster():
    script = """
import resource, muster
model = bytes(200 << 20)
used = int(open("/proc/self/status").read().partition("VmData:")[2].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (used + (100 << 20),) * 2)
try:
    muster.Model(model, devices="cpu")
except muster.OutOfMemoryError as error:
    print(error)
"""
    assert "out of memory" in subprocess.check_output([sys.executable, "-c", script], text=True)
