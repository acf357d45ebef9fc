import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import muster

# Small whole numbers, so that every result is exact.
WEIGHT = np.arange(-3, 3, dtype=np.float32).reshape(3, 2)
LAYER = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "test">
layer (float[batch, 3] x) => (float[batch, 2] y, float[?, 2] before) <float[3, 2] w = {-3, -2, -1, 0, 1, 2}> {
    before = MatMul(x, w)
    hidden = Neg(before)
    y = Relu(hidden)
}
"""


def serialise(text):
    return onnx.parser.parse_model(text).SerializeToString()


def rows(count):
    return np.arange(3 * count, dtype=np.float32).reshape(count, 3) - 4


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "layer é.onnx"
    file.write_bytes(serialise(LAYER))
    return file


@pytest.mark.parametrize("source", [str, lambda p: p, lambda p: p.read_bytes(), lambda p: memoryview(p.read_bytes())])
def test_a_model_loads_from_a_path_or_bytes_and_returns_arrays_in_its_own_order(path, source):
    outputs = muster.Model(source(path)).run({"x": rows(4)})
    assert list(outputs) == ["y", "before"]
    assert_array_equal(outputs["before"], rows(4) @ WEIGHT, strict=True)
    assert_array_equal(outputs["y"], np.maximum(-rows(4) @ WEIGHT, 0), strict=True)


@pytest.mark.parametrize(
    "form",
    [muster.tensor, np.asfortranarray, np.ndarray.tolist, lambda a: a.astype(">f4"), lambda a: a[::-1].copy()[::-1]],
)
def test_an_input_may_come_in_any_form(path, form):
    assert_array_equal(muster.Model(path).run({"x": form(rows(4))})["before"], rows(4) @ WEIGHT, strict=True)


def test_outputs_outlive_later_runs_and_the_model(path):
    model = muster.Model(path)
    first = model.run({"x": rows(2)})["before"]
    model.run({"x": -rows(2)})
    del model
    assert first.flags.writeable
    assert_array_equal(first, rows(2) @ WEIGHT)


def test_inputs_and_outputs_are_described(path):
    model = muster.Model(path)
    assert [(value.name, value.dtype, value.shape) for value in model.inputs] == [("x", "float32", ("batch", 3))]
    assert [value.shape for value in model.outputs] == [("batch", 2), (None, 2)]
    assert repr(model.inputs) == "[<x: float32[batch, 3]>]"


def test_options_choose_devices_threads_and_any_value_of_the_graph(path):
    model = muster.Model(path, devices=muster.devices()[:1], threads=1, precision="strict", outputs=["hidden"])
    model.warm({"x": (2, 3)})
    outputs = model.run({"x": rows(2)})
    assert list(outputs) == ["hidden"]
    assert_array_equal(outputs["hidden"], -rows(2) @ WEIGHT)


def test_the_report_is_the_calling_threads_and_notes_mended_inputs(path):
    model = muster.Model(path)
    assert model.report is None
    model.run({"x": rows(5).astype(np.float64)})
    with ThreadPoolExecutor(1) as other:
        assert other.submit(lambda: model.report).result() is None
    report = model.report
    assert (report["devices"], report["skipped"]) == ([{"key": "cpu", "items": 5}], [])
    assert report["seconds"] > 0
    assert "float64" in report["notes"][0]


def test_threads_share_one_model(path):
    model = muster.Model(path)
    counts = [1 + number % 7 for number in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for count, outputs in zip(counts, pool.map(lambda n: model.run({"x": rows(n)}), counts), strict=True):
            assert_array_equal(outputs["before"], rows(count) @ WEIGHT)


def test_inspect_describes_a_model_that_cannot_run(path):
    path.write_bytes(serialise(LAYER.replace("Neg", "Frobnicate")))
    summary = muster.inspect(path)
    assert (summary["producer"], summary["opset"], summary["weight_bytes"]) == ("test", 17, WEIGHT.nbytes)
    assert summary["ops"] == {"MatMul": 1, "Frobnicate": 1, "Relu": 1}
    assert summary["unsupported_ops"] == ["Frobnicate"]
    assert summary["inputs"][0].name == "x"


@pytest.mark.parametrize(
    ("call", "builtin", "code", "words"),
    [
        (lambda p: muster.Model(p.with_name("gone\udcff.onnx")), OSError, "IO", "gone"),
        (lambda p: muster.Model(p.read_bytes()[:-30]), ValueError, "INVALID_FILE", ""),
        (lambda p: muster.Model(serialise(LAYER.replace("Neg", "Frob"))), NotImplementedError, "UNSUPPORTED", "Frob"),
        (lambda p: muster.Model(p, devices="cuda:99"), RuntimeError, "DEVICE_UNAVAILABLE", "cuda:99"),
        (lambda p: muster.Model(p, precision="exact"), ValueError, "INVALID_ARGUMENT", "exact"),
        (lambda p: muster.Model(p, threads=0), ValueError, "INVALID_ARGUMENT", "threads"),
        (lambda p: muster.Model(p, outputs=["nowhere"]), ValueError, "INVALID_ARGUMENT", "nowhere"),
        (lambda p: muster.Model(p).run({}), ValueError, "INVALID_ARGUMENT", "'x'"),
        (lambda p: muster.Model(p).run({"x": rows(2).T}), ValueError, "INVALID_ARGUMENT", r"'x'.*\[3, 2\]"),
        (lambda p: muster.Model(p).run({"x": rows(2) * 1j}), ValueError, "INVALID_ARGUMENT", "'x'.*complex"),
        (lambda p: muster.Model(p).warm({"x": (-1, 3)}), ValueError, "INVALID_ARGUMENT", "-1"),
    ],
)
def test_an_error_has_a_code_and_is_the_builtin_that_python_code_expects(path, call, builtin, code, words):
    with pytest.raises(builtin, match=words or None) as caught:
        call(path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, muster.Error)
    assert (error.code, str(error)) == (muster.ErrorCode[code], str(caught.value))


def test_a_traceback_cannot_steer_the_terminal(tmp_path):
    with pytest.raises(OSError) as caught:
        muster.Model(tmp_path / "é\x1b\x9b\u202e.onnx")
    assert r"é\x1b\x9b\u202e.onnx" in str(caught.value)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda p: muster.Model(3), "must be a path, not int"),
        (lambda p: muster.Model(p, threads=1.5), "threads must be an integer"),
        (lambda p: muster.Model(p).run(rows(1)), "a dict by input name"),
        (lambda p: muster.Model(p).run({0: rows(1)}), "name must be a str"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(path, call, words):
    with pytest.raises(TypeError, match=words):
        call(path)
