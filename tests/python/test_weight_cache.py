"""`cache=FOLDER` shares packed weights, and nothing that happens to it or to the model gives a stale result."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import outputs_of, refusal
from decoders import add_tokenizer, assert_greedy, embedding_folder, export, prompt_of
from onnx_models import DEVICES, floats, make_model, whole

import muster
from muster.text import Embedder, TextGenerator

pytestmark = pytest.mark.usefixtures("in_empty_folder")

INPUTS = {"x": floats(1, 64, 16, 16), "ids": whole(1, 256, low=0, high=900)}


def network(seed=0):
    """Its weights take each way: Winograd's with a folded scale, Strassen's, plain panels, halves and as they are."""
    random = np.random.default_rng(seed)
    shapes = {"w1": (64, 64, 3, 3), "scale": (64, 1, 1), "w2": (400, 64, 1, 1), "w3": (400, 400), "table": (900, 400)}
    weights = {name: random.normal(0, 0.05, shape).astype("f4") for name, shape in shapes.items()}
    weights |= {"halves": random.normal(0, 0.05, (400, 400)).astype("f2"), "rows": [0, 400, -1]}
    body = """
        a = Conv<pads = [1, 1, 1, 1]>(x, w1)  b = Mul(a, scale)  c = Conv(b, w2)  d = Reshape(c, rows)
        e = Transpose<perm = [0, 2, 1]>(d)  f = Gather(table, ids)  g = Add(e, f)  h = MatMul(g, w3)
        w4 = Cast<to = 1>(halves)  y = MatMul(h, w4)"""
    return make_model(body, INPUTS, weights)


def save(seed=0, is_external=False):
    """Gives the file that has the weights."""
    Path("weights.bin").unlink(missing_ok=True)
    onnx.save(network(seed), "model.onnx", save_as_external_data=is_external, location="weights.bin")
    return Path("weights.bin" if is_external else "model.onnx")


def result(source="model.onnx", **options):
    return muster.Model(source, **{"devices": "cpu"} | options).run(INPUTS)["y"]


def entries(folder="cache"):
    """Each file with what would show that it was written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).iterdir()}


def large_entries(folder="cache"):
    return sorted(path for path in entries(folder) if path.stat().st_size > 4096)


def mapped_inodes(folder="cache", process="self"):
    lines = Path(f"/proc/{process}/maps").read_text().splitlines()
    return {int(line.split()[4]) for line in lines if str(Path(folder).resolve()) in line}


def bytes_read_by(work):
    def count():
        return int(re.search(r"rchar: (\d+)", Path("/proc/self/io").read_text())[1])

    before = count()
    work()
    return count() - before


def start(code="", folder=".", **options):
    """A process that prints its result's checksum, and then stays until its input ends."""
    np.savez(Path(folder, "inputs.npz"), **INPUTS)
    script = f"""
import muster, numpy, os, sys, zlib
inputs = dict(numpy.load("inputs.npz"))
{code}
model = muster.Model("model.onnx", "cpu", cache="cache")
print(zlib.crc32(model.run(inputs)["y"]), flush=True)
sys.stdin.read()"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", script], cwd=folder, text=True, **pipes, **options)


def checksum(array):
    return f"{zlib.crc32(array)}\n"


@pytest.mark.parametrize("is_external", [False, True])
def test_a_second_model_maps_the_weights_and_writes_nothing(is_external):
    save(is_external=is_external)
    expected = result()
    np.testing.assert_array_equal(result(cache="cache"), expected)
    written = entries()
    assert len(large_entries()) == 5

    model = muster.Model("model.onnx", "cpu", cache=Path("cache"))
    np.testing.assert_array_equal(model.run(INPUTS)["y"], expected)
    assert entries() == written
    assert mapped_inodes() == {path.stat().st_ino for path in large_entries()}
    shutil.rmtree("cache")
    np.testing.assert_array_equal(model.run(INPUTS)["y"], expected)
    del model
    assert mapped_inodes() == set()


def test_a_second_model_reads_the_weights_at_most_to_recognise_the_file():
    size = save().stat().st_size
    result(cache="cache")
    kind = subprocess.run(["stat", "-f", "-c", "%T", "."], capture_output=True, text=True, check=True).stdout
    allowed = 0.2 if kind.strip() in ("ext2/ext3", "xfs", "btrfs", "f2fs", "overlayfs") else 1.2
    assert bytes_read_by(lambda: result(cache="cache")) < allowed * size


def test_copies_and_bytes_of_a_model_share_its_entries():
    contents = save().read_bytes()
    expected = result(cache="cache")
    written = large_entries()
    for source in (shutil.copy("model.onnx", "copy.onnx"), contents):
        np.testing.assert_array_equal(result(source, cache="cache"), expected)
    assert large_entries() == written
    other = network(1).SerializeToString()
    np.testing.assert_array_equal(result(other, cache="cache"), result(other))


@pytest.mark.parametrize("is_external", [False, True])
def test_one_changed_weight_misses_although_size_and_time_are_as_they_were(is_external):
    file = save(is_external=is_external)
    before, status = result(cache="cache"), file.stat()
    offset = file.read_bytes().index(network().graph.initializer[3].raw_data) + 40_000
    with file.open("r+b") as opened:
        os.pwrite(opened.fileno(), np.float32(7).tobytes(), offset)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = result(cache="cache")
    np.testing.assert_array_equal(after, result())
    assert not np.array_equal(after, before)


def test_writes_through_a_mapping_miss():
    """Only the first write to a page sets the file's times."""
    weights = np.memmap(save(is_external=True), np.float32)
    for value in (1, 2, 3):
        weights[100] = value
        np.testing.assert_array_equal(result(cache="cache"), result())


def test_a_changed_graph_misses_beside_the_same_external_data():
    save(is_external=True)
    result(cache="cache")
    model = onnx.load("model.onnx", load_external_data=False)
    (scale,) = (tensor for tensor in model.graph.initializer if tensor.name == "scale")
    scale.CopyFrom(onnx.numpy_helper.from_array(floats(64, 1, 1), "scale"))
    Path("model.onnx").write_bytes(model.SerializeToString())
    np.testing.assert_array_equal(result(cache="cache"), result())


def test_another_precision_misses():
    save()
    result(cache="cache")
    np.testing.assert_array_equal(result(cache="cache", precision="strict"), result(precision="strict"))
    assert len(large_entries()) == 10


def test_another_build_misses():
    save()
    expected = result(cache="cache")
    (library,) = set(re.findall(r"/\S*/libmuster\.so\S*", Path("/proc/self/maps").read_text()))
    contents = bytearray(Path(library).read_bytes())
    note = re.search(rb"\x04\0\0\0.\0\0\0\x03\0\0\0GNU\0", contents, re.DOTALL)
    for count, (place, what) in enumerate([(note.end(), "another build id"), (note.start() + 8, "none at all")], 2):
        contents[place] ^= 0x40
        Path("other.so").write_bytes(contents)
        for _ in range(2):
            process = start(env=os.environ | {"LD_PRELOAD": str(Path("other.so").resolve())})
            assert process.communicate(timeout=60)[0] == checksum(expected)
            assert len(large_entries()) == 5 * count, what


def flip_a_bit(contents, position):
    return contents[:position] + bytes([contents[position] ^ 1]) + contents[position:][1:]


DAMAGE = {
    "emptied": lambda own, other: b"",
    "truncated": lambda own, other: own[: len(own) // 2],
    "a byte short": lambda own, other: own[:-1],
    "extended": lambda own, other: own + b"\0",
    "zeroed": lambda own, other: bytes(len(own)),
    "first bit": lambda own, other: flip_a_bit(own, 0),
    "middle bit": lambda own, other: flip_a_bit(own, len(own) // 2),
    "last bit of the contents": lambda own, other: flip_a_bit(own, len(own) - 33),
    "another version": lambda own, other: own.removesuffix(b"muster-weights 1") + b"muster-weights 2",
    "another entry": lambda own, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_made_again(damage):
    save()
    expected = result(cache="cache")
    good = {path: path.read_bytes() for path in entries()}
    for (path, own), other in zip(good.items(), np.roll(list(good), 1), strict=True):
        status = path.stat()
        path.write_bytes(DAMAGE[damage](own, good[other]))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    np.testing.assert_array_equal(result(cache="cache"), expected)
    mended = entries()
    assert {path: path.stat().st_size for path in mended} == {path: len(own) for path, own in good.items()}
    np.testing.assert_array_equal(result(cache="cache"), expected)
    assert entries() == mended


def test_processes_that_start_together_share_one_copy():
    save()
    processes = [start("print(flush=True); sys.stdin.readline()") for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert {process.stdout.readline() for process in processes} == {checksum(result())}
    inodes = [mapped_inodes(process=process.pid) for process in processes]
    assert [process.communicate(timeout=60) for process in processes] == [("", "")] * 4
    assert len(large_entries()) == 5
    assert inodes == [{path.stat().st_ino for path in large_entries()}] * 4
    assert {path.suffix for path in entries()} == {".weights"}


@pytest.mark.parametrize("is_filled", [False, True])
def test_a_folder_that_cannot_be_written(is_filled):
    expected = result(save())
    with tempfile.TemporaryDirectory() as name:  # which, unlike pytest's, another user can reach
        cache = Path(name, "cache")
        cache.mkdir()
        if is_filled:
            result(cache=cache)
        before = entries(cache)
        shutil.copy("model.onnx", name)
        for path in (Path(name), *Path(name).rglob("*")):
            path.chmod(0o555 if path == cache else 0o755)
        process = start("if os.geteuid() == 0: os.seteuid(65534)", name)
        printed, warnings = process.communicate(timeout=60)
        assert printed == checksum(expected)
        assert entries(cache) == before
    assert warnings.count("\n") == warnings.count("Permission denied") == (0 if is_filled else 1), warnings


def test_a_full_disk_leaves_only_whole_entries():
    expected = result(save())
    process = start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))")
    printed, warnings = process.communicate(timeout=60)
    assert (printed, warnings.count("are not kept")) == (checksum(expected), 1)
    assert large_entries() == []


def test_new_shapes_add_no_masks_or_rows_of_tables():
    body = """
        size = Shape<start = 0, end = 1>(x)  length = Squeeze(size)  places = Range(zero, length, one)
        rows = Gather(table, places)  a = Add(x, rows)  b = MatMul(a, w)
        whole = Shape(x)  filled = Expand(bias, whole)  scaled = Sin(filled)  y = Max(b, scaled)"""
    weights = {"table": floats(300, 128), "w": floats(128, 128), "bias": floats(128), "zero": 0, "one": 1}
    source = make_model(body, {"x": floats(1, 128)}, weights).SerializeToString()
    cached, plain = muster.Model(source, "cpu", cache="cache"), muster.Model(source, "cpu")
    for length in (200, 201, 299):
        inputs = {"x": floats(length, 128)}
        np.testing.assert_array_equal(cached.run(inputs)["y"], plain.run(inputs)["y"])
    assert len(large_entries()) == 1


def test_a_weight_at_the_end_of_a_long_chain_is_told_from_another():
    steps = " ".join(f"w{i + 1} = Neg(w{i})" for i in range(100))
    inputs = {"x": floats(3, 80)}
    for scale in (1, 2):
        model = make_model(f"{steps} y = MatMul(x, w100)", inputs, {"w0": scale * floats(80, 80)})
        actual = muster.Model(model.SerializeToString(), "cpu", cache="cache").run(inputs)["y"]
        np.testing.assert_allclose(actual, scale * inputs["x"] @ floats(80, 80), atol=1e-4)
    assert len(large_entries()) == 2


def test_an_output_that_is_a_cached_weight_is_the_callers_own():
    model = make_model("y = Identity(w)", {}, {"w": floats(100, 100)})
    loaded = muster.Model(model.SerializeToString(), "cpu", cache="cache")
    loaded.run({})["y"][:] = 0
    np.testing.assert_array_equal(loaded.run({})["y"], floats(100, 100))


@pytest.mark.parametrize("device", DEVICES[1:])
def test_other_devices_keep_nothing(device):
    save()
    np.testing.assert_allclose(result(devices=device, cache="cache"), result(), atol=1e-5)
    assert entries() == {}


def test_nothing_is_written_unasked():
    save()
    home = Path("home").resolve()
    home.mkdir()
    np.savez("inputs.npz", **INPUTS)
    before = set(Path().rglob("*"))
    places = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "MUSTER_CACHE_DIR"), str(home))
    command = [os.environ["MUSTER_COMMAND"], "run", "model.onnx", "inputs.npz", "--devices", "cpu"]
    subprocess.run(command, env=os.environ | places, check=True, capture_output=True)
    assert set(Path().rglob("*")) == before


def test_what_cannot_be_a_folder_is_refused():
    save()
    for folder in ("model.onnx", "model.onnx/cache"):
        with pytest.raises(OSError, match=f"cannot use '{folder}' as the cache folder"):
            muster.Model("model.onnx", cache=folder)
    with pytest.raises(muster.InvalidArgumentError, match="cache must be a folder"):
        muster.Model("model.onnx", cache="")
    with pytest.raises(TypeError, match="cache"):
        muster.Model("model.onnx", cache=True)
    assert "--cache takes a folder" in refusal("bench", "model.onnx", "--cache", "")


def test_the_command_shares_the_folder_with_python():
    save()
    np.savez("inputs.npz", **INPUTS)
    actual = outputs_of("model.onnx", "inputs.npz", "--devices", "cpu", "--cache", "nested/cache")["y"]
    written = entries("nested/cache")
    np.testing.assert_array_equal(actual, result(cache="nested/cache"))
    assert entries("nested/cache") == written != {}


def test_generators_and_embedders_take_it(tmp_path):
    folder = add_tokenizer(export("optimum", tmp_path / "decoder"))
    prompt = prompt_of(5)
    for _ in range(2):
        assert_greedy(prompt, list(muster.Generator(folder, "cpu", cache="a").generate(prompt, max_new_tokens=4)))
    list(TextGenerator(folder, "cpu", cache="b").complete("Hi", max_new_tokens=2))
    embedder = embedding_folder(tmp_path / "embedder")
    vectors = [Embedder(embedder, devices="cpu", cache=cache).embed("Hi") for cache in (None, "c", "c")]
    np.testing.assert_array_equal(vectors, [vectors[0]] * 3)
    assert all(large_entries(name) for name in "abc")
