"""`muster run` on tensor files, against NumPy and safetensors."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from cli_support import difference_model, identity_model, muster, outputs_of, refusal, save_model, value
from onnx import TensorProto, helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DTYPES = [
    "float32",
    "float64",
    "float16",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
]
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def copying_model(arrays):
    nodes = [helper.make_node("Identity", [name], [f"{name}/copy"]) for name in arrays]
    inputs = [value(name, array.shape, array.dtype.name) for name, array in arrays.items()]
    outputs = [value(f"{name}/copy", array.shape, array.dtype.name) for name, array in arrays.items()]
    return save_model(nodes, inputs, outputs)


def save_big_endian_fortran(arrays, path):
    np.savez(path, **{name: np.array(a, dtype=a.dtype.newbyteorder(">"), order="F") for name, a in arrays.items()})


@pytest.mark.parametrize(
    ("name", "save", "load"),
    [
        ("npz", lambda arrays, path: np.savez(path, **arrays), np.load),
        ("npz", lambda arrays, path: np.savez_compressed(path, **arrays), np.load),
        ("npz", save_big_endian_fortran, np.load),
        (
            "safetensors",
            lambda arrays, path: safetensors.numpy.save_file(arrays, path, {"a": "b"}),
            safetensors.numpy.load_file,
        ),
    ],
)
def test_every_type_and_shape_comes_back_as_it_went_in(name, save, load):
    arrays = {dtype: (X % 7).astype(dtype) for dtype in DTYPES}
    arrays |= {"scalar": np.array(2.5, np.float32), "empty": np.zeros((0, 3), np.int64), "größe": np.ones(3, np.uint8)}
    save(arrays, f"in.{name}")
    muster("run", copying_model(arrays), f"in.{name}", "-o", f"out.{name}")
    saved = load(f"out.{name}")
    assert len(saved) == len(arrays)
    for key, array in arrays.items():
        np.testing.assert_array_equal(saved[f"{key}/copy"], array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_npy_version_is_read(version):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, X, version=version)
    muster("run", identity_model(["n", 3, 4]), "x.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), X, strict=True)


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez_compressed)])
def test_a_big_endian_fortran_array_is_read_in_batches(name, save):
    x = np.arange(84, dtype=np.float32).reshape(7, 3, 4)
    save(name, np.array(x, ">f4", order="F"))
    saved = outputs_of(identity_model(["n", 3, 4]), name, "--batch-size", 3)
    np.testing.assert_array_equal(saved["y"], x, strict=True)


@pytest.mark.parametrize("name", ["a b", "é 模型", "100% {0} [x] *?", "'\"\\", "a=b,c\n", "\udcff"])
def test_every_path_of_a_run_may_hold_any_characters(name):
    Path(name).mkdir()
    model = Path(identity_model(["n", 3, 4])).rename(Path(name, f"{name}.onnx"))
    given, out = Path(name, f"{name}.npy"), Path(name, f"{name}.npz")
    np.save(given, X)
    for words in [[given], ["-i", f"x={given}"]]:
        muster("run", model, *words, "-o", out)
        np.testing.assert_array_equal(np.load(out)["y"], X)
        out.unlink()


def test_a_compressed_array_larger_than_one_read_is_whole():
    large = (np.arange(700_000) % 1000).astype(np.float32)
    np.savez_compressed("x.npz", x=large)
    np.testing.assert_array_equal(outputs_of(identity_model(["n"]), "x.npz")["y"], large)


def test_bfloat16_goes_to_numpy_as_float32():
    header = json.dumps({"x": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    Path("x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"\xc0\x3f\x00\xc0")
    saved = outputs_of(identity_model([2], TensorProto.BFLOAT16), "x.safetensors")["y"]
    np.testing.assert_array_equal(saved, np.array([1.5, -2], np.float32), strict=True)


@pytest.mark.parametrize(
    "words",
    [
        ["-i", "a=a.npy", "-i", "b=b.npy"],
        ["-i", "b=b.npy", "a=a.npy"],
        ["-i", "b=b.npy", "a.npy"],
        ["-i", "a=both.npz", "--input=b=both.npz"],
        ["both.npz"],
        ["both.npz", "--batch-size", "2"],
    ],
)
def test_inputs_are_matched_by_name(words):
    a, b = X.reshape(3, 8), X.reshape(3, 8) ** 2
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("both.npz", b=b, a=a)
    np.testing.assert_array_equal(outputs_of(difference_model(), *words)["y"], a - b)


def test_a_lone_array_of_another_name_and_spare_arrays_are_noted():
    model = identity_model(["n", 3, 4])
    np.savez("lone.npz", X)
    np.savez("spare.npz", x=X, targets=X)
    assert "fed 'arr_0' in 'lone.npz' to input 'x'" in muster("run", model, "lone.npz").stderr
    assert "no input for 'targets'" in muster("run", model, "spare.npz").stderr


@pytest.mark.parametrize("spare", [np.array(["cat", "dog"]), np.array([{}], object), np.ones(2, np.complex64)])
def test_a_spare_array_that_is_no_tensor_is_left_out(spare):
    model = identity_model(["n", 3, 4])
    np.savez("named.npz", x=X, names=spare)
    np.savez("unnamed.npz", spare, X)
    for words in [["named.npz"], ["-i", "x=named.npz"], ["unnamed.npz"]]:
        np.testing.assert_array_equal(outputs_of(model, *words)["y"], X)
    assert "left out: 'named.npz' array 'names' holds" in muster("run", model, "named.npz").stderr

    np.savez("wanted.npz", x=spare, other=X)
    for words in [["wanted.npz"], ["-i", "x=wanted.npz"]]:
        assert "'wanted.npz' array 'x' holds" in refusal("run", model, *words)


def test_float64_and_a_missing_batch_axis_are_mended_with_a_note():
    np.save("x.npy", X[0].astype(np.float64))
    result = muster("run", identity_model(["n", 3, 4]), "x.npy", "-o", "y.npy", "--json")
    notes = json.loads(result.stdout)["notes"]
    assert "float64" in " ".join(notes) and "batch" in " ".join(notes)
    assert all(note in result.stderr for note in notes)
    np.testing.assert_array_equal(np.load("y.npy"), X[:1], strict=True)


def test_json_reports_the_whole_run():
    np.save("x.npy", X.reshape(6, 4))
    words = ["--json", "--batch-size", 4, "--devices", "cpu", "--threads", 1, "--precision", "strict"]
    report = json.loads(muster("run", identity_model(["n", 4]), "x.npy", *words).stdout)
    assert report.pop("seconds") > 0
    assert report == {
        "version": 1,
        "devices": [{"key": "cpu", "items": 6}],
        "skipped": [],
        "notes": [],
        "preprocess": None,
        "outputs": [{"name": "y", "dtype": "float32", "shape": [6, 4]}],
    }


def test_a_batch_size_feeds_a_model_of_that_fixed_size():
    np.save("x.npy", X.reshape(6, 4))
    np.testing.assert_array_equal(outputs_of(identity_model([2, 4]), "x.npy", "--batch-size", 2)["y"], X.reshape(6, 4))


def test_output_picks_inner_values():
    nodes = [helper.make_node("Neg", "x", "u"), helper.make_node("Add", "uu", "v"), helper.make_node("Relu", "v", "y")]
    model = save_model(nodes, [value("x", X.shape)], [value("y", X.shape)])
    np.save("x.npy", X)
    saved = outputs_of(model, "--output", "u", "v", "x.npy")
    assert saved.keys() == {"u", "v"}
    np.testing.assert_array_equal(saved["v"], -2 * X)


def test_an_input_that_output_prunes_may_still_be_given():
    nodes = [helper.make_node("Neg", "a", "u"), helper.make_node("Add", "ub", "y")]
    model = save_model(nodes, [value("a", X.shape), value("b", X.shape)], [value("y", X.shape)])
    np.save("x.npy", X)
    np.testing.assert_array_equal(outputs_of(model, "-i", "a=x.npy", "b=x.npy", "--output", "u")["u"], -X)


def test_without_a_destination_the_outputs_are_summarised():
    np.save("x.npy", np.array([[1, np.nan, 4]], np.float32))
    result = muster("run", identity_model([1, 3]), "x.npy")
    assert result.stdout == "y  float32[1, 3]  min 1, mean 2.5, max 4, 1 NaN\n  1 nan 4\n"
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}], dtype=object), "pickled Python objects"),
        (np.array(["cat"]), "text"),
        (np.ones(1, np.complex64), "complex numbers"),
        (np.zeros(1, [("a", "f4")]), "records"),
    ],
)
def test_arrays_of_other_things_are_called_what_they_are(array, words):
    np.save("x.npy", array)
    assert f"'x.npy' holds {words}" in refusal("run", identity_model([1]), "x.npy")


def test_a_pytorch_checkpoint_is_called_what_it_is():
    with zipfile.ZipFile("x.pt", "w") as archive:
        archive.writestr("x/data.pkl", b"")
    assert "'x.pt' is a PyTorch checkpoint" in refusal("run", identity_model([1]), "x.pt")
