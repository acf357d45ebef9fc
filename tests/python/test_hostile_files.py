"""Small files that claim huge things. Each is refused, or read, by a process that may take only 256 MiB."""

import io
import json
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from cli_support import identity_model, muster, noise
from onnx_models import floats, make_model

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def confined(*words, status):
    """Mappings that are only reserved count too, so this is stricter than a limit on resident memory."""

    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))

    return muster(*words, status=status, preexec_fn=confine)


def run_confined(model, *files, status=2):
    return confined("run", model, *files, "--devices", "cpu", "--threads", 1, status=status).stderr


def npy_header(shape, fortran_order=False):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": fortran_order, "shape": shape})
    return file.getvalue()


def npz_of(member):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", member)
    return file.getvalue()


def npz_with_shared_bytes():
    """Its list of members names the same compressed bytes many times."""
    archive = npz_of(npy_header((1000, 1000)) + bytes(4_000_000))
    start, end = archive.index(b"PK\1\2"), archive.index(b"PK\5\6")
    entries = b"".join(archive[start:end].replace(b"x.npy", b"%c.npy" % name) for name in b"abcdefghijklmnopqrstuvwx")
    return archive[:start] + entries + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 24, 24, len(entries), start, 0)


def safetensors_of(header):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text


ARRAYS = {
    "takes 4000000000000 bytes, but 0 are left": npy_header((10**6, 10**6)),
    "takes 4000000000 bytes": npz_of(npy_header((1000, 10**6), fortran_order=True)),
    "overlaps another": npz_with_shared_bytes(),
    "header of 4294967295 bytes; the limit": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "header of 4000000000 bytes; the limit": struct.pack("<Q", 4 * 10**9) + b"{}",
    "'x' is truncated": safetensors_of({"x": {"dtype": "F32", "shape": [10**9, 1], "data_offsets": [0, 4 * 10**9]}}),
}


@pytest.mark.parametrize("words", ARRAYS)
def test_an_array_that_claims_more_than_it_has(words):
    Path("x.bin").write_bytes(ARRAYS[words])
    assert words in run_confined(identity_model(["n", "width"]), "x.bin")


def saved(body, constants):
    np.save("x.npy", floats(1, 1, 2, 2))
    onnx.save(make_model(body, {"x": floats(1, 1, 2, 2)}, constants), "model.onnx")
    return "model.onnx"


@pytest.mark.parametrize(
    "huge",
    ["ConstantOfShape<value=int64[1] {1}>(list)", "Range(zero, count, one)", "Expand(one, list)", "Tile(ones, list)"],
)
def test_a_huge_constant_is_refused_before_it_is_made(huge):
    def constants(count):
        return {"zero": 0, "one": 1, "ones": [1], "count": count, "list": [count]}

    as_sizes = saved(f"h = {huge} y = Reshape(x, h)", constants(2**27))
    assert "expected a list of at most 65536 numbers" in run_confined(as_sizes, "x.npy")
    assert "at most 65536 numbers" in confined("inspect", as_sizes, status=0).stdout
    as_result = saved(f"h = {huge} y = Neg(h)", constants(2**44))
    assert "out of memory" in run_confined(as_result, "x.npy", status=1)


def test_one_element_of_a_long_axis_takes_no_table_of_that_length():
    model = saved("h = Expand(seven, list) y = GatherND(h, last)", {"seven": [7], "list": [2**30], "last": [-1]})
    confined("run", model, "x.npy", "--devices", "cpu", "--threads", 1, "-o", "y.npy", status=0)
    assert np.load("y.npy") == 7


def test_a_huge_resize_is_refused_before_its_tables_are_made():
    model = saved('y = Resize<mode="linear">(x, , scales)', {"scales": [1.0, 1.0, 8e6, 8e6]})
    assert "too many elements" in run_confined(model, "x.npy")


def test_a_long_name_is_not_copied_for_each_output_of_its_node():
    outputs = ", ".join(f"y{i}" for i in range(3000))
    branch = f"b () => ({', '.join(['x'] * 3000)}) {{}}"
    body = f"{outputs} = If(flag) <then_branch = {branch}, else_branch = {branch}>"
    model = make_model(body, {"x": floats(1)}, {"flag": True}, outputs="y0")
    model.graph.node[0].name = "n" * 200_000
    onnx.save(model, "model.onnx")
    assert "1 If" in confined("inspect", "model.onnx", status=0).stdout


def test_a_long_name_is_not_copied_for_each_thread_of_a_trace():
    events = [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "é" * 100_000}}]
    events += [{"ph": "X", "name": "a", "pid": 1, "tid": thread, "ts": 0, "dur": 1} for thread in range(3000)]
    Path("trace.json").write_text(json.dumps(events))
    summary = json.loads(confined("trace", "trace.json", "--json", status=0).stdout)
    assert summary["devices"][0]["key"] == "é" * 500 + "..."


def test_a_trace_keeps_nothing_of_long_lists_within_events():
    many = [{}] * 1_000_000
    event = {"ph": "X", "name": "a", "ts": 0, "dur": 5, "id": many, "args": {str(i): {} for i in range(300_000)}}
    Path("trace.json").write_text(json.dumps({"otherData": {"notes": many}, "traceEvents": [event]}))
    assert json.loads(confined("trace", "trace.json", "--json", status=0).stdout)["critical_path_us"] == 5


def test_a_thin_image_keeps_its_proportions_at_the_largest_size():
    noise(1, 1).resize((1, 1_000_000)).save("thin.png")
    Path("config.json").write_text('{"size": {"shortest_edge": 16384}, "crop_size": 2, "do_rescale": false}')
    muster("run", identity_model([1, 2, 2, 3]), "thin.png", "--preprocess", "config.json", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy")[0], np.asarray(noise(1, 1).resize((2, 2))))


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png_of(side, rest):
    header = png_chunk(b"IHDR", struct.pack(">2I5B", side, side, 1, 3, 0, 0, 0)) + png_chunk(b"PLTE", bytes(6))
    return b"\x89PNG\r\n\x1a\n" + header + rest


def jpeg_of(side, **options):
    file = io.BytesIO()
    noise(8, 8).save(file, "JPEG", **options)
    return file.getvalue().replace(struct.pack(">B2H", 8, 8, 8), struct.pack(">B2H", 8, side, side), 1)


IMAGES = {
    "PNG pixels": png_of(16384, png_chunk(b"IDAT", bytes(40_000))),
    "PNG EXIF": png_of(1, struct.pack(">I", 2**30) + b"eXIfMM"),
    "JPEG": jpeg_of(16384),
    "progressive JPEG": jpeg_of(16384, progressive=True),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_an_image_takes_no_memory_for_what_it_lacks(kind):
    Path("image").write_bytes(IMAGES[kind])
    script = """
import muster
try:
    muster.load_image("image")
except muster.InvalidFileError:
    print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    peak_kibibytes = int(subprocess.check_output([sys.executable, "-c", script]))
    assert peak_kibibytes < 256 << 10
