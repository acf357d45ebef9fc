"""How tensors are stored, external data, and files that are damaged or are no models."""

import io
import os
import pickle
import random
import resource
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper
from onnx_models import floats, load, make_model, whole

import muster

X = {"x": floats(2, 3)}
WEIGHT = floats(3, 4)


def layer():
    return make_model("p = MatMul(x, w) y = Add(p, b)", X, {"w": WEIGHT, "b": floats(4)})


def assert_is_the_layer(path):
    np.testing.assert_allclose(muster.Model(path).run(X)["y"], X["x"] @ WEIGHT + floats(4), rtol=1e-5, atol=1e-6)


def save_with_external_data(path, location="weights.bin"):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(layer(), path, save_as_external_data=True, location=location, size_threshold=0)
    return path


def set_external(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == key).value = value
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("rows", [2, 900])  # large tensors stay in the file
@pytest.mark.parametrize("dtype", [str(dtype) for dtype in muster.DType])
def test_tensors_may_be_stored_in_typed_fields(dtype, rows):
    array = whole(rows, 3, dtype=dtype)
    model = make_model("y = Identity(w)", {})
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    model.graph.initializer.append(helper.make_tensor("w", element, array.shape, array.flatten()))
    assert not model.graph.initializer[0].HasField("raw_data")
    np.testing.assert_array_equal(load(model).run({})["y"], array, strict=True)


def test_large_tensors_may_lie_in_nodes_branches_and_functions():
    constant = f"Constant<value=float[500, 1, 1] {{{', '.join(map(str, range(500)))}}}>()"
    branch = f"b () => (c) {{ c = {constant} }}"
    function = f'<domain: "local", opset_import: ["" : 18]> F () => (c) {{ c = {constant} }}'
    choice = f"If(flag) <then_branch = {branch}, else_branch = {branch}>"
    body = f"a = {constant} i = {choice} f = local.F() y = Sum(x, a, i, f)"
    result = load(make_model(body, X, {"flag": True}, functions=function)).run(X)["y"]
    np.testing.assert_allclose(result, X["x"] + 3 * np.arange(500).reshape(500, 1, 1), rtol=1e-6)


def test_external_data_is_found_beside_the_model_from_any_working_folder(tmp_path, monkeypatch):
    (tmp_path / "model" / "data").mkdir(parents=True)
    assert_is_the_layer(save_with_external_data(tmp_path / "model" / "layer.onnx", "data/weights.bin"))
    monkeypatch.chdir(tmp_path / "model")
    assert_is_the_layer("layer.onnx")


def test_external_data_is_found_through_the_links_of_a_hugging_face_cache(tmp_path):
    save_with_external_data(tmp_path / "blobs" / "1a2b")
    (tmp_path / "blobs" / "weights.bin").rename(tmp_path / "blobs" / "3c4d")
    snapshot = tmp_path / "snapshots" / "main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/1a2b")
    (snapshot / "weights.bin").symlink_to("../../blobs/3c4d")
    assert_is_the_layer(snapshot / "model.onnx")


def test_external_data_is_found_beside_the_target_of_a_link(tmp_path):
    (tmp_path / "link.onnx").symlink_to(save_with_external_data(tmp_path / "real" / "layer.onnx"))
    assert_is_the_layer(tmp_path / "link.onnx")


@pytest.mark.parametrize("location", ["../model-2/weights.bin", "a/../../model-2/weights.bin", "{outside}", "link"])
def test_external_data_outside_the_folder_is_refused(tmp_path, location):
    path = save_with_external_data(tmp_path / "model" / "layer.onnx")
    outside = save_with_external_data(tmp_path / "model-2" / "layer.onnx").with_name("weights.bin")
    path.with_name("link").symlink_to(outside)
    set_external(path, "location", location.format(outside=outside))
    with pytest.raises(muster.InvalidFileError, match="outside the model's folder"):
        muster.Model(path)


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("offset", "60", "'weights.bin', which is truncated: it has 64 bytes"),
        ("offset", str(2**64 - 1), "which is truncated"),
        ("offset", "-1", "has the offset '-1'"),
        ("length", "4", r"float32\[3, 4\], which takes 48 bytes, but has 4"),
        ("location", "", "no valid location"),
    ],
)
def test_external_data_that_does_not_fit_is_refused(tmp_path, key, value, words):
    path = save_with_external_data(tmp_path / "layer.onnx")
    set_external(path, key, value)
    with pytest.raises(muster.InvalidFileError, match=words):
        muster.Model(path)


def test_missing_external_data_is_named_but_does_not_stop_inspection(tmp_path):
    path = save_with_external_data(tmp_path / "layer.onnx")
    with pytest.raises(muster.InvalidArgumentError, match="must be loaded from its path"):
        muster.Model(path.read_bytes())
    path.with_name("weights.bin").unlink()
    with pytest.raises(muster.FileAccessError, match=r"weights\.bin', but there is no such file"):
        muster.Model(path)
    assert muster.inspect(path)["weight_bytes"] == 64


def test_a_git_lfs_pointer_in_the_place_of_external_data_is_called_what_it_is(tmp_path):
    path = save_with_external_data(tmp_path / "layer.onnx")
    path.with_name("weights.bin").write_bytes(FOREIGN_FILES["is a Git LFS pointer"])
    with pytest.raises(muster.InvalidFileError, match=r"'weights\.bin', which is a Git LFS pointer"):
        muster.Model(path)


def test_there_may_be_more_files_of_weights_than_a_process_may_hold_open(tmp_path):
    weights = {f"w{i}": np.full(3, i, np.float32) for i in range(1500)}
    model = make_model(f"y = Sum(x, {', '.join(weights)})", X, weights)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        first, second = muster.Model(path), muster.Model(path)
        np.testing.assert_allclose(first.run(X)["y"], X["x"] + sum(range(1500)), rtol=1e-5)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    (tmp_path / "w1499").write_bytes(b"")
    with pytest.raises(muster.InvalidFileError, match="w1499' was rewritten"):
        second.run(X)


@pytest.mark.parametrize("name", ["a b", "é 模型", "100% {0} [x] *?", "'\"\\", "-\n", os.fsdecode(b"\xff")])
def test_a_path_may_hold_any_characters(tmp_path, name):
    save_with_external_data(tmp_path / "plain" / "layer.onnx", "wé ight.bin").rename(tmp_path / "plain" / name)
    path = (tmp_path / "plain").rename(tmp_path / name) / name
    assert_is_the_layer(path)
    assert_is_the_layer(str(path))
    path.with_name("wé ight.bin").unlink()
    with pytest.raises(muster.FileAccessError, match="no such file"):
        muster.Model(path)


def test_a_newer_ir_version_with_unknown_fields_is_read(tmp_path):
    model = layer()
    model.ir_version = 99
    unknown_field = b"\xfa\x07\x03new"
    for message in (model, model.graph, model.graph.node[0], model.graph.initializer[0], model.graph.input[0]):
        message.MergeFromString(unknown_field)
    assert_is_the_layer(model.SerializeToString())


def pytorch_checkpoint(weights_first=0):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number in range(weights_first):
            archive.writestr(f"model/data/{number}", bytes(100_000))
        archive.writestr("model/data.pkl", pickle.dumps({}, 2))
    return file.getvalue()


FOREIGN_FILES = {
    "is an empty file": b"",
    "is a Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
    "is an HTML page": b"\n<!DOCTYPE html><html><body>Not found</body></html>",
    "is a JSON file": b'{"architectures": ["BertModel"]}',
    "is a text file": b"Entry not found",
    r"is a PyTorch checkpoint \(export": pytorch_checkpoint(),
    "is a PyTorch checkpoint": pytorch_checkpoint(weights_first=2),
    "is a PyTorch checkpoint or another pickle": pickle.dumps({"weight": 1}, 2),
    "is a safetensors file": safetensors.numpy.save({"w": WEIGHT}),
    "is not an ONNX model": random.Random(0).randbytes(500),
}


@pytest.mark.parametrize("words", FOREIGN_FILES)
def test_a_file_of_another_kind_is_called_what_it_is(tmp_path, words):
    path = tmp_path / "model.onnx"
    path.write_bytes(FOREIGN_FILES[words])
    for read in (muster.Model, muster.inspect):
        with pytest.raises(muster.InvalidFileError, match=rf"model\.onnx' {words}"):
            read(path)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ([2**40], "takes 4398046511104 bytes, but has 4"),
        ([2**40, 2**40], "too many elements"),
        ([-1], "negative size"),
        ([1] * 13, "rank 13"),
    ],
)
def test_a_tensor_that_claims_more_than_it_has_is_refused(sizes, words):
    model = make_model("y = Neg(w)", {})
    model.graph.initializer.append(TensorProto(name="w", data_type=TensorProto.FLOAT, dims=sizes, float_data=[1]))
    with pytest.raises(muster.Error, match=words):
        load(model)


def test_graphs_nested_without_end_are_refused():
    def field(number, payload):
        length = TensorProto(dims=[len(payload)]).SerializeToString()[1:]
        return bytes([number << 3 | 2]) + length + payload

    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    with pytest.raises(muster.InvalidFileError, match="nests graphs more than 64 deep"):
        muster.Model(b"\x08\x08" + field(7, graph))


def small_network():
    body = """
        a = Conv<pads=[1, 1, 1, 1], strides=[2, 2], group=1>(x, w)
        b = MaxPool<kernel_shape=[2, 2]>(a)
        c = Resize<mode="linear">(b, , scales)
        d = local.Rows(c, shape)
        y = If(flag) <then_branch = t () => (e) { e = Softmax<axis=-1>(d) }, else_branch = f () => (g) { g = Neg(d) }>
    """
    functions = '<domain: "local", opset_import: ["" : 18]> Rows (a, s) => (b) { b = Reshape(a, s) }'
    constants = {"w": floats(2, 1, 3, 3), "scales": [1.0, 1.0, 2.0, 2.0], "shape": [2, -1], "flag": True}
    inputs = {"x": floats(1, 1, 6, 6)}
    return make_model(body, inputs, constants, functions=functions), inputs


def test_a_file_cut_at_any_length_is_refused():
    model, _ = small_network()
    whole_file = model.SerializeToString()
    # A file that ends just before its functions is a sound model that calls an operator nobody knows.
    del model.functions[:]
    sound_lengths = {model.ByteSize(), model.ByteSize() - model.opset_import[1].ByteSize() - 2}
    for length in range(1, len(whole_file)):
        with pytest.raises(muster.Error, match=r"local\.Rows" if length in sound_lengths else "is truncated"):
            muster.Model(whole_file[:length])


def test_a_file_with_flipped_bits_runs_or_is_refused():
    model, inputs = small_network()
    sound = model.SerializeToString()
    generator = random.Random(1)
    outcomes = set()
    for _ in range(2000):
        damaged = bytearray(sound)
        for _ in range(generator.randint(1, 2)):
            damaged[generator.randrange(len(sound))] ^= 1 << generator.randrange(8)
        try:
            muster.Model(bytes(damaged)).run(inputs)
            outcomes.add(None)
        except muster.Error as error:
            outcomes.add(type(error))
    assert {None, muster.InvalidFileError, muster.UnsupportedError, muster.InvalidArgumentError} <= outcomes
    assert muster.InternalError not in outcomes
