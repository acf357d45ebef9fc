"""muster.onnxruntime. What both runtimes are given here, they must answer alike."""

import os
import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import floats, load, parse

import muster
import muster.onnxruntime
from muster.onnxruntime.capi import onnxruntime_pybind11_state as our_errors

GRAPH = """(float[N, 2] x, int64 k, float[2] w, optional(seq(float[?])) s) => (float[N, 2] y, float[N, 2] z, bool has)
    <float[2] w = {1, 2}> { y = Add(x, w) f = Cast<to = 1>(k) z = Mul(x, f) has = OptionalHasElement(s) }"""
X = floats(3, 2)
FEED = {"x": X, "k": np.array(3)}


def model_bytes(text=GRAPH):
    model = parse(text)
    model.producer_name, model.doc_string, model.graph.doc_string = "tests", "Sums", "Two of them"
    onnx.helper.set_model_props(model, {"names": "é\n{0: 'cat'}", "long": "x" * (2 << 20)})
    return model.SerializeToString()


@pytest.fixture(params=[onnxruntime, muster.onnxruntime], ids=["theirs", "ours"])
def ort(request):
    return request.param


@pytest.fixture
def session(ort):
    return ort.InferenceSession(model_bytes(), providers=["CPUExecutionProvider"])


def errors_of(ort):
    return ort.capi.onnxruntime_pybind11_state


def test_a_session_describes_its_model(session):
    described = [(value.name, value.type, value.shape) for value in session.get_inputs()]
    assert described[:2] == [("x", "tensor(float)", ["N", 2]), ("k", "tensor(int64)", [])]
    assert described[2] == ("s", "optional(seq(tensor(float)))", [])
    assert [value.name for value in session.get_outputs()] == ["y", "z", "has"]
    assert [value.name for value in session.get_overridable_initializers()] == ["w"]
    assert session.get_providers() == ["CPUExecutionProvider"]
    session.get_inputs()[0].shape.pop()
    assert session.get_inputs()[0].shape == ["N", 2]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.description, meta.graph_name) == ("tests", "Sums", "test")
    assert (meta.graph_description, meta.domain, meta.version) == ("Two of them", "", 2**63 - 1)
    assert meta.custom_metadata_map == {"names": "é\n{0: 'cat'}", "long": "x" * (2 << 20)}


def test_runs_take_lists_values_and_initializers_and_give_the_outputs_asked_for(ort, session):
    np.testing.assert_array_equal(session.run(None, FEED)[0], X + np.float32([1, 2]))
    z, y, again = session.run(["z", "y", "z"], {"x": [[1, 2]], "k": np.array([2]), "w": np.zeros(2, "f")})
    assert (z.tolist(), y.tolist(), again.tolist(), z.dtype) == ([[2, 4]], [[1, 2]], [[2, 4]], np.float32)
    assert session.run(["has"], {**FEED, "s": [X[0]]}) == [True]
    values = {name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in FEED.items()}
    np.testing.assert_array_equal(session.run_with_ort_values(["z"], values)[0].numpy(), 3 * X)


@pytest.mark.parametrize(
    ("names", "feed", "kind", "message"),
    [
        (None, {"x": X.astype(float)}, "InvalidArgument", r"Actual: \(tensor\(double\)\) , expected: \(tensor\(float"),
        (None, {"x": X[0]}, "InvalidArgument", "Invalid rank for input: x Got: 1 Expected: 2 Please"),
        (None, {"x": X.T}, "InvalidArgument", "index: 1 Got: 3 Expected: 2\n Please"),
        (None, {"q": X}, "InvalidArgument", "2 : INVALID_ARGUMENT : Invalid input name: q"),
        (["q"], {}, "InvalidArgument", "Invalid output name:q"),
        (None, {"k": 3}, RuntimeError, "Unable to handle object of type <class 'int'>"),
    ],
)
def test_bad_inputs_raise_the_same_errors(ort, session, names, feed, kind, message):
    with pytest.raises(getattr(errors_of(ort), kind) if isinstance(kind, str) else kind, match=message):
        session.run(names, FEED | feed)
    with pytest.raises(ValueError, match=r"Required inputs \(\['k'\]\) are missing from input feed \(\['x'\]\)"):
        session.run(None, {"x": X})


def test_bad_models_and_options_raise_the_same_errors(ort, tmp_path):
    with pytest.raises(errors_of(ort).NoSuchFile, match="3 : NO_SUCHFILE"):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors_of(ort).InvalidProtobuf):
        ort.InferenceSession(b"abc")
    with pytest.raises(TypeError, match="Unable to load from type"):
        ort.InferenceSession(3)
    with pytest.raises(AttributeError):
        ort.SessionOptions().intra_op_threads = 1
    lookup = ort.InferenceSession(model_bytes("(float[3, 2] x, int64 k) => (y) { y = Gather(x, k) }"))
    with pytest.raises(errors_of(ort).InvalidArgument):
        lookup.run(None, FEED)


def test_an_absent_provider_warns_and_falls_back(ort):
    with pytest.warns(UserWarning, match="Specified provider 'CUDAExecutionProvider' is not in available"):
        session = ort.InferenceSession(model_bytes(), providers=[("CUDAExecutionProvider", {"device_id": 99})])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_terminate_stops_a_run_from_another_thread_until_it_is_cleared(ort):
    text = """(int64 k) => (int64 y) { y = Loop(k, "", k)
        <body = b (int64 i, bool c, int64 s) => (bool d, int64 t) { d = Identity(c) t = Add(s, i) }> }"""
    session, options = ort.InferenceSession(model_bytes(text)), ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(errors_of(ort).Fail, match="terminate flag"):
        session.run(None, {"k": np.array(2**62)}, options)
    options.terminate = False
    assert session.run(None, {"k": np.array(3)}, options) == [6]


def test_bound_buffers_are_read_and_written_where_they_lie(ort, session):
    x, y, z = X.copy(), np.zeros_like(X), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    k = ort.OrtValue.ortvalue_from_numpy(np.array(1))
    binding.bind_ortvalue_input("k", k)
    binding.bind_ortvalue_output("z", ort.OrtValue.ortvalue_from_numpy(z))
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_output("has")
    x += 1
    k.update_inplace(np.array(5))
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal([y, z], [x + np.float32([1, 2]), 5 * x])
    assert [value.shape() for value in binding.get_outputs()] == [[3, 2], [3, 2], []]
    assert binding.get_outputs()[0].data_ptr() == z.ctypes.data
    assert binding.copy_outputs_to_cpu()[2].tolist() is False


def test_one_buffer_may_be_an_input_and_an_output(ort):
    session = ort.InferenceSession(model_bytes("(float[2] x) => (float[2] y) { y = Add(x, x) }"))
    state = ort.OrtValue.ortvalue_from_shape_and_type([2], np.float32)
    state.update_inplace(np.float32([1, 2]))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", state)
    binding.bind_ortvalue_output("y", state)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert (state.numpy().tolist(), state.data_type(), state.element_type()) == ([8, 16], "tensor(float)", 1)


def test_options_that_change_results_are_honoured(ort, tmp_path):
    options = ort.SessionOptions()
    weight = ort.OrtValue.ortvalue_from_numpy(np.float32([10, 20]))
    options.add_initializer("w", weight)
    options.add_free_dimension_override_by_name("N", 3)
    session = ort.InferenceSession(model_bytes(), options)
    assert session.get_inputs()[0].shape == [3, 2]
    np.testing.assert_array_equal(session.run(["y"], FEED)[0], X + np.float32([10, 20]))

    options = ort.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    ort.InferenceSession(model_bytes(), options)
    np.testing.assert_array_equal(ort.InferenceSession(tmp_path / "saved.onnx").run(["z"], FEED)[0], 3 * X)


def test_those_that_muster_cannot_honour_are_refused():
    options = muster.onnxruntime.SessionOptions()
    options.add_initializer("w", muster.onnxruntime.OrtValue.ortvalue_from_numpy(X))
    fixed = model_bytes("(float[2] x) => (y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    with pytest.raises(our_errors.NotImplemented, match="not also inputs: w"):
        muster.onnxruntime.InferenceSession(fixed, options)
    with pytest.raises(our_errors.NotImplemented, match="custom operators"):
        options.register_custom_ops_library("library.so")


def test_a_run_in_the_background_calls_back(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, done, seen = ort.InferenceSession(model_bytes(), options), threading.Event(), []
    session.run_async(["z"], FEED, lambda *given: (seen.extend(given), done.set()), "mine")
    assert done.wait(60)
    assert (seen[0][0].tolist(), *seen[1:]) == ((3 * X).tolist(), "mine", "")


def test_a_model_has_the_files_metadata():
    assert muster.Model(model_bytes()).metadata["names"] == "é\n{0: 'cat'}"
    assert load(parse(GRAPH)).metadata == {}


PROGRAM = """
import importlib.metadata, multiprocessing, subprocess, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, SessionOptions

def where(_=None):
    session = onnxruntime.InferenceSession("model.onnx", SessionOptions(), ["CPUExecutionProvider"])
    return f"{session.run(None, {'x': [1, 2]})[0]} on {session._InferenceSession__model.report['devices'][0]['key']}"

if __name__ == "__main__":
    print(sys.argv[1:], importlib.metadata.version("onnxruntime") == onnxruntime.__version__)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(where(), *pool.map(where, [0]), flush=True)
    subprocess.run([sys.executable, "-c", "import app; print(app.where())"], check=True)
    sys.exit(7)
"""


@pytest.mark.parametrize(
    ("words", "device"), [(["app.py"], "cpu"), (["--devices", "opencl:0", "-m", "app"], "opencl:0")]
)
def test_a_program_and_its_children_run_unchanged(tmp_path, words, device):
    (tmp_path / "app.py").write_text(PROGRAM)
    (tmp_path / "model.onnx").write_bytes(model_bytes("(float[2] x) => (y) { y = Neg(x) }"))
    command = [sys.executable, "-m", "muster.onnxruntime", *words, "--devices", "--", "-m"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    answer = f"[-1. -2.] on {device}"
    assert ran.stdout.splitlines() == ["['--devices', '--', '-m'] True", f"{answer} {answer}", answer], ran.stderr
    assert ran.returncode == 7


def test_install_replaces_a_runtime_that_is_already_imported():
    script = (
        "import onnxruntime, muster.onnxruntime as ours; ours.install(); import onnxruntime.capi._pybind_state as c"
    )
    check = "import onnxruntime; assert onnxruntime is ours and c.InferenceSession is ours.InferenceSession"
    subprocess.run([sys.executable, "-c", f"{script}; {check}"], check=True)


@pytest.mark.parametrize(
    ("setting", "expected"), [("opencl:0", "['opencl:0'] ['cpu']"), ("cuda:99", "MUSTER_DEVICES:")]
)
def test_muster_devices_is_what_auto_means(tmp_path, setting, expected):
    (tmp_path / "m.onnx").write_bytes(model_bytes())
    script = "import muster; print(muster.Model('m.onnx').devices, muster.Model('m.onnx', 'cpu').devices)"
    env = os.environ | {"MUSTER_DEVICES": setting}
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert expected in ran.stdout + ran.stderr
