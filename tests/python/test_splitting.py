"""One batch on several devices: OpenCL's in this process, and mock cards that fail in others."""

import functools
import json
import subprocess
import sys

import mocks
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import floats, load, make_model
from small_networks import cnn, encoder, images, texts

import muster

DEVICES = ["cpu", "opencl:0", "opencl:1"]


def reference(model, inputs):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)[0]


def shares(model):
    return {share["key"]: share["items"] for share in model.report["devices"]}


@functools.cache
def spread(network):
    return load(network(), devices=",".join(DEVICES))


@pytest.mark.parametrize("rows", [1, 2, 7, 257])
@pytest.mark.parametrize(("network", "batch"), [(cnn, images), (encoder, texts)])
def test_three_devices_give_what_one_does(network, batch, rows):
    model, inputs = spread(network), batch(rows)
    output = model.run(inputs)["y"]
    for expected in (load(network(), devices="cpu").run(inputs)["y"], reference(network(), inputs)):
        np.testing.assert_allclose(output, expected, rtol=1e-4, atol=1e-4)
    assert sum(shares(model).values()) == rows
    assert model.devices == DEVICES
    assert list(model.report["device_seconds"]) == list(shares(model))
    if rows == 257:
        assert list(shares(model)) == DEVICES and model.report["notes"] == []


@pytest.mark.parametrize(("network", "batch"), [(cnn, images), (encoder, texts)])
def test_small_batches_are_right_without_the_host_too(network, batch):
    model = load(network(), devices=DEVICES[1:])
    for inputs in map(batch, (1, 2, 7)):
        np.testing.assert_allclose(model.run(inputs)["y"], reference(network(), inputs), rtol=1e-4, atol=1e-4)
        assert "cpu" not in shares(model)


def test_inputs_may_be_strided_or_on_another_device():
    x = images(40)["x"]
    for given in (x[::-1].copy()[::-1], muster.tensor(x, "opencl:1")):
        output = spread(cnn).run({"x": given})["y"]
        np.testing.assert_allclose(output, reference(cnn(), {"x": x}), rtol=1e-4, atol=1e-4)


def test_bad_data_fails_the_run_and_no_device():
    inputs = texts(40)
    inputs["ids"][:, 0] = 99
    with pytest.raises(ValueError, match="99"):
        spread(encoder).run(inputs)
    spread(encoder).run(texts(40))
    assert list(shares(spread(encoder))) == DEVICES


def test_rows_that_meet_run_whole_and_the_report_says_why():
    inputs = {"x": floats(64, 3)}
    proto = make_model("y = Softmax<axis = 0>(x)", inputs)
    model = load(proto, devices=DEVICES)
    np.testing.assert_allclose(model.run(inputs)["y"], reference(proto, inputs), rtol=1e-5)
    assert list(shares(model).values()) == [64]
    assert "ran whole" in model.report["notes"][0] and "Softmax" in model.report["notes"][0]


def fixed(body, size, **constants):
    model = make_model(body, {"x": floats(size, 6)}, constants)
    for axis, length in zip(model.graph.input[0].type.tensor_type.shape.dim, (size, 6), strict=True):
        axis.dim_value = length
    return model


@pytest.mark.parametrize("size", [1, 4])
def test_a_fixed_batch_size_takes_any_number_of_rows(size):
    model = load(fixed("r = Reshape(x, shape)  y = Neg(r)", size, shape=[size, 2, 3]), devices="cpu")
    model.warm({"x": (9, 6)})
    for rows in (1, 3, 4, 9):
        np.testing.assert_array_equal(model.run({"x": floats(rows, 6)})["y"], -floats(rows, 6).reshape(rows, 2, 3))
        assert shares(model) == {"cpu": rows}


def test_a_fixed_batch_whose_rows_meet_takes_only_its_own_size():
    model = load(fixed("y = Softmax<axis = 0>(x)", 4), devices="cpu")
    model.run({"x": floats(4, 6)})
    with pytest.raises(ValueError, match=r"must be float32\[4, 6\], but is float32\[8, 6\]; .*Softmax"):
        model.run({"x": floats(8, 6)})


def test_inspect_says_whether_a_batch_can_be_split(tmp_path):
    onnx.save(fixed("y = Softmax<axis = 0>(x)", 4), tmp_path / "whole.onnx")
    summary = muster.inspect(tmp_path / "whole.onnx")
    assert (
        not summary["splittable"] and summary["batch"]["fixed_rows"] == 4 and "Softmax" in summary["batch"]["obstacle"]
    )
    assert muster.inspect("examples/digits/digits.onnx")["batch"] == {
        "inputs": ["image"],
        "fixed_rows": None,
        "obstacle": None,
    }


def test_pooling_and_normalising_are_options_of_the_model():
    inputs = texts(5)
    hidden = reference(encoder(), inputs)[:, 0]
    output = load(encoder(), devices="cpu", pool="cls", normalize=True).run(inputs)["y"]
    np.testing.assert_allclose(output, hidden / np.linalg.norm(hidden, axis=1, keepdims=True), atol=1e-5)


# A card that is lost stays so, so each trial has a process of its own, forked before any driver is loaded.
TRIALS = """
import ctypes, json, os, sys, traceback, numpy as np, muster
x = np.arange(24 * 4, dtype="f").reshape(24, 4)

def is_reached(rule):
    model = muster.Model(sys.argv[1], devices="cpu,cuda:0")
    cuda = ctypes.CDLL("libcuda.so.1")
    cuda.mockFail(rule.encode())
    assert np.array_equal(model.run({"x": x})["y"], x * 2 + np.arange(4)), (rule, model.report)
    assert sum(share["items"] for share in model.report["devices"]) == len(x), (rule, model.report)
    assert cuda.mockCount(b"violations") == 0, rule
    return cuda.mockCount(b"injected") > 0

def in_child(rule):
    if os.fork() == 0:
        try:
            os._exit(0 if is_reached(rule) else 3)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    assert status in (0, 3), (rule, status)
    return status == 0

if len(sys.argv) == 2:
    muster.calibrate("cpu,cuda:0")
    is_reached("")
reached = []
for call in sys.argv[2:]:
    for code in (2, 700, 999):  # out of memory, a lost card, an unknown error
        for nth in (1, 2, 5):
            if not in_child(f"{call}:{code}:{nth}"):
                break
            reached.append(call)
print(json.dumps(reached))
"""


def test_a_card_failing_in_any_driver_function_loses_no_row(tmp_path):
    proto = make_model("a = Add(x, x)  y = Add(a, w)", {"x": floats(1, 4)}, {"w": np.arange(4, dtype="f")})
    onnx.save(proto, tmp_path / "model.onnx")
    env = mocks.environment(tmp_path, [{"memory": 2**19}], OPENBLAS_NUM_THREADS=1)

    def trials(*calls):
        arguments = [sys.executable, "-c", TRIALS, tmp_path / "model.onnx", *calls]
        result = subprocess.run(arguments, env=env, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        return set(json.loads(result.stdout))

    trials()  # measures, and then shows which functions a run calls
    (tmp_path / "mocks.log").unlink()
    trials()
    calls = [name for name in mocks.counts(env) if name.startswith("cu")]
    assert {"cuLaunchKernel", "cuMemAlloc_v2", "cuEventRecord", "cuDevicePrimaryCtxRetain"} <= trials(*calls)
