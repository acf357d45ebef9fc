"""Tensors, ops and models on an OpenCL device. The kernels themselves are checked in tests/gpu."""

import json
import os
import pickle
import subprocess
import time

import numpy as np
import pytest

import muster
from muster import ops

GPU = "opencl:0"
ARRAY = np.arange(12, dtype=np.float32).reshape(3, 4) - 5
DIGITS = "examples/digits/digits.onnx"


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_transfer_holds_what_its_source_held_at_the_call(non_blocking):
    source = ARRAY.copy()
    there = muster.from_dlpack(source).to(GPU, non_blocking)
    source[:] = 0
    back = there.to("cpu", non_blocking)
    assert (there.device, back.device) == (GPU, "cpu")
    del there
    np.testing.assert_array_equal(back.numpy(), ARRAY)


def test_arrays_are_copies_and_memory_is_not_shared():
    x = ops.transpose(muster.tensor(ARRAY, GPU), 0, 1)
    x.numpy()[:] = 0
    for array in (x.numpy(), np.asarray(x), x.tolist(), np.from_dlpack(x, device="cpu"), pickle.loads(pickle.dumps(x))):
        np.testing.assert_array_equal(array, ARRAY.T)
    assert x.__dlpack_device__() == (4, 0)
    with pytest.raises(BufferError, match=r"opencl:0 cannot be shared; copy it with \.to\('cpu'\)"):
        np.from_dlpack(x)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)


def test_ops_stay_on_the_device_and_write_into_views():
    x = muster.tensor(ARRAY, GPU)
    out = muster.tensor(np.zeros((3, 3), np.float32), GPU)
    ops.matmul(x + 1, ops.transpose(x, 0, 1), out=ops.transpose(out, 0, 1))
    np.testing.assert_array_equal(out.numpy(), ((ARRAY + 1) @ ARRAY.T).T)
    ops.matmul(out, out, out=out)
    np.testing.assert_array_equal(out.numpy(), np.linalg.matrix_power(ARRAY @ (ARRAY + 1).T, 2))
    with pytest.raises(ValueError, match=r"\[add\] inputs must be on one device, not on opencl:0 and cpu"):
        x + ARRAY


@pytest.mark.parametrize(("here", "there"), [("cpu", GPU), (GPU, "cpu")])
def test_an_op_never_writes_to_another_device(here, there):
    x, out = muster.tensor(ARRAY, here), muster.tensor(ARRAY, there)
    for call in (lambda: ops.add(x, x, out=out), lambda: ops.run("add", out, out, out=out, device=here)):
        with pytest.raises(ValueError, match=rf"\[add\] out must be on {here}, where the op runs, not on {there}"):
            call()
    with pytest.raises(ValueError, match=rf"\[relu\] cannot run in place on {here}: its input is on {there}"):
        ops.run("relu", out, inplace=True, device=here)
    np.testing.assert_array_equal(out.numpy(), ARRAY)

    assert ops.run("relu", out, inplace=False, device=here).device == here
    ops.run("relu", out, inplace=True, device=there)
    np.testing.assert_array_equal(out.numpy(), np.maximum(ARRAY, 0))


def test_a_bad_index_is_the_same_error_as_on_the_cpu():
    messages = []
    for device in ("cpu", GPU):
        with pytest.raises(muster.InvalidArgumentError) as raised:
            ops.index_select(muster.tensor(ARRAY, device), 0, muster.tensor([1, 7], device))
        messages.append(str(raised.value))
    assert messages[0] == messages[1]
    assert ops.index_select(muster.tensor(ARRAY, GPU), 0, muster.tensor([1], GPU)).tolist() == [ARRAY[1].tolist()]


def test_native_handles_name_the_queue_and_the_place_of_a_view():
    x = muster.tensor(ARRAY, GPU)
    assert muster.native_buffer(ops.narrow(x, 0, 1, 2)) == (muster.native_buffer(x)[0], 16)
    assert all(muster.native_device(GPU))
    assert muster.native_device("cpu") == (0, 0)


def test_a_limit_is_a_typed_error_after_which_the_device_works():
    x = muster.tensor(np.ones(1 << 18, np.float32), GPU)
    muster.set_memory_limit(GPU, muster.memory_stats(GPU)["active"] + (1 << 19))
    try:
        with pytest.raises(muster.OutOfMemoryError, match="opencl:0 is out of memory"):
            x + 1
        assert (muster.tensor(ARRAY, GPU) + 1).tolist() == (ARRAY + 1).tolist()
    finally:
        muster.set_memory_limit(GPU, None)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_cached_memory_goes_back_by_itself_while_a_model_stays_loaded(device):
    inputs = {"image": np.random.default_rng(0).random((3, 1, 8, 8), np.float32)}
    model = muster.Model(DIGITS, devices=device)
    expected = muster.Model(DIGITS, devices="cpu").run(inputs)["logits"]
    try:
        muster.set_idle_trim(None)
        model.run(inputs)
        assert (stats := muster.memory_stats(device))["reserved"] > stats["active"] > 0
        muster.set_idle_trim(0.01)
        deadline = time.monotonic() + 60
        while (stats := muster.memory_stats(device))["reserved"] > stats["active"] and time.monotonic() < deadline:
            time.sleep(0.01)
        assert stats["reserved"] == stats["active"] > 0
        np.testing.assert_allclose(model.run(inputs)["logits"], expected, rtol=1e-4, atol=1e-4)
    finally:
        muster.set_idle_trim(10)


@pytest.mark.parametrize("seconds", [-1, float("nan")])
def test_an_idle_time_must_be_one(seconds):
    with pytest.raises(ValueError, match="at least 0 seconds"):
        muster.set_idle_trim(seconds)


def selftest(*options):
    return subprocess.run([os.environ["MUSTER_COMMAND"], "selftest", *options], capture_output=True, text=True)


def test_the_selftest_reports_each_device():
    result = selftest("--quick", "--json", "--devices", f"cpu,{GPU}")
    reports = json.loads(result.stdout)["devices"]
    assert [(report["key"], report["failed"]) for report in reports] == [("cpu", []), (GPU, [])]
    assert reports[1]["passed"] > reports[0]["passed"] > 20  # a GPU also has cases for the forms of its kernels
    assert result.returncode == 0


def test_the_selftest_refuses_a_device_that_is_not_there():
    result = selftest("--devices", "opencl:99")
    assert (result.returncode, result.stdout) == (2, "")
    assert "opencl:99" in result.stderr
