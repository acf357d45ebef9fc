"""Whatever happens to a file while it is in use, the results are those of one version of it, or an error says so."""

import contextlib
import io
import itertools
import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from cli_support import identity_model
from onnx_models import make_model

import muster

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SIDE = 256
X = {"x": np.ones((1, SIDE), np.float32)}


def summing_model(value):
    """Every output is 8 * SIDE * value, unless weights of different versions meet."""
    weights = {f"w{i}": np.full((SIDE, SIDE), value, np.float32) for i in range(8)}
    products = " ".join(f"p{name} = MatMul(x, {name})" for name in weights)
    return make_model(f"{products} y = Sum({', '.join('p' + name for name in weights)})", X, weights)


def export(value, is_external):
    """Gives the file that has the weights."""
    Path("weights.bin").unlink(missing_ok=True)
    onnx.save(summing_model(value), "model.onnx", save_as_external_data=is_external, location="weights.bin")
    return Path("weights.bin" if is_external else "model.onnx")


def version_of(model, rows=1):
    (value,) = np.unique(model.run({"x": np.ones((rows, SIDE), np.float32)})["y"] / (8 * SIDE))
    return value


def overwrite(path, contents):
    with path.open("r+b", buffering=0) as file:
        file.write(contents)


def replace(path, contents):
    Path("new").write_bytes(contents)
    Path("new").replace(path)


def truncate_and_write(path, contents):
    path.write_bytes(contents)


@contextlib.contextmanager
def rewritten_meanwhile(path, versions, write):
    is_done = threading.Event()

    def rewrite():
        for turn, contents in enumerate(itertools.cycle(versions)):
            write(path, contents)
            if is_done.wait(turn % 8 * 0.004):
                return

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        yield
    finally:
        is_done.set()
        writer.join()


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("write", [overwrite, truncate_and_write])
def test_weights_that_were_rewritten_before_the_first_run_are_an_error(is_external, write):
    newer = export(2, is_external).read_bytes()
    path = export(1, is_external)
    times = path.stat()
    model = muster.Model("model.onnx", devices="cpu")
    write(path, newer)
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises(muster.InvalidFileError, match=f"{path}' was rewritten after it was opened; load it again"):
        model.run(X)
    assert version_of(muster.Model("model.onnx", devices="cpu")) == 2


@pytest.mark.parametrize("is_external", [False, True])
def test_a_replaced_file_leaves_the_old_model(is_external):
    newer = export(2, is_external).read_bytes()
    path = export(1, is_external)
    model = muster.Model("model.onnx", devices="cpu")
    replace(path, newer)
    assert version_of(model) == 1


def test_a_model_that_has_run_keeps_its_weights_through_a_rewrite_and_a_trim():
    path = export(1, is_external=False)
    model = muster.Model(path, devices="cpu")
    assert version_of(model) == 1
    path.write_bytes(b"")
    muster.trim()
    assert [version_of(model, rows) for rows in (2, 1, 3)] == [1, 1, 1]


@pytest.mark.parametrize("is_external", [False, True])
@pytest.mark.parametrize("write", [overwrite, truncate_and_write, replace])
def test_a_model_may_be_rewritten_at_any_moment(is_external, write):
    versions = [export(value, is_external).read_bytes() for value in (1, 2)]
    with rewritten_meanwhile(export(1, is_external), versions, write):
        results = 0
        while results < 15:
            with contextlib.suppress(muster.InvalidFileError):
                assert version_of(muster.Model("model.onnx", devices="cpu")) in (1, 2)
                results += 1


def saved(save, array):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


FORMATS = {
    "x.npy": lambda array: saved(np.save, array),
    "x.npz": lambda array: saved(np.savez, array),
    "x.safetensors": lambda array: safetensors.numpy.save({"x": array}),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("write", [overwrite, truncate_and_write])
def test_a_file_of_tensors_may_be_rewritten_at_any_moment(name, write):
    versions = [FORMATS[name](np.full((4, 1 << 18), value, np.float32)) for value in (1, 2)]
    Path(name).write_bytes(versions[0])
    model = identity_model(["rows", 1 << 18])
    with rewritten_meanwhile(Path(name), versions, write):
        for _ in range(6):
            words = [os.environ["MUSTER_COMMAND"], "run", model, name, "--devices", "cpu", "-o", "y.npy"]
            result = subprocess.run(words, capture_output=True, text=True)
            assert result.returncode in (0, 2)
            assert name in result.stderr if result.returncode else np.ptp(np.load("y.npy")) == 0
