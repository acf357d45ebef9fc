"""Bad input gives status 2 and one message, and no failure touches an existing output file."""

import json
import os
import re
import resource
from pathlib import Path

import numpy as np
import pytest
from cli_support import ROOT, difference_model, identity_model, muster, noise, refusal, save_model, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DIGITS = ROOT / "examples" / "digits" / "digits.onnx"


@pytest.fixture
def files():
    np.save("good.npy", np.zeros((1, 1, 8, 8), np.float32))
    np.save("wide.npy", np.zeros((1, 1, 8, 9), np.float32))
    np.save("ints.npy", np.zeros((1, 1, 8, 8), np.int64))
    np.savez("others.npz", p=[1], q=[2])
    noise(8, 8).save("good.png")
    Path("cut.npy").write_bytes(Path("good.npy").read_bytes()[:-1])
    Path("cut.npz").write_bytes(Path("others.npz").read_bytes()[:-30])
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:-30])
    Path("cut.onnx").write_bytes(DIGITS.read_bytes()[:5000])
    Path("two.txt").write_text("cat\ndog\n")
    Path("noted.json").write_text('// classes\n["cat", "dog"]')
    Path("empty").mkdir()
    nodes = [helper.make_node("Frobnicate", "x", "u"), helper.make_node("Twiddle", "u", "y")]
    save_model(nodes, [value("x", [1])], [value("y", [1])], path="strange.onnx")
    difference_model()
    Path("out.npz").write_text("old")
    Path("out.rows.txt").write_text("old")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["cut.onnx", "good.npy"], ["cut.onnx", "truncated"]),
        (["two.txt", "good.npy"], ["two.txt", "ONNX"]),
        (["absent.onnx", "good.npy"], ["absent.onnx", "No such file"]),
        (["strange.onnx", "good.npy"], ["Frobnicate", "Twiddle"]),
        ([DIGITS, "wide.npy"], ["'image'", "batch, 1, 8, 8", "1, 1, 8, 9"]),
        ([DIGITS, "ints.npy"], ["'image'", "float32", "int64"]),
        ([DIGITS], ["no data for input 'image' float32[batch, 1, 8, 8]"]),
        ([DIGITS, "cut.npy"], ["'cut.npy' is truncated"]),
        ([DIGITS, "cut.npz"], ["'cut.npz' is a damaged or truncated archive"]),
        ([DIGITS, "cut.png", "--preprocess", "unit"], ["'cut.png' is a truncated PNG"]),
        ([DIGITS, "two.txt"], ["'two.txt' is a text file, not a .npy"]),
        ([DIGITS, "good.png", "absent.png"], ["absent.png", "No such file"]),
        ([DIGITS, "empty"], ["'empty' has no JPEG, PNG"]),
        ([DIGITS, "others.npz"], ["holds 'p', 'q'", "takes 'image'"]),
        ([DIGITS, "good.npy", "good.npy"], ["no input is left for 'good.npy'"]),
        ([DIGITS, "-i", "img=good.npy"], ["no input 'img'", "takes 'image'"]),
        ([DIGITS, "-i", "image=good.npy", "image=good.npy"], ["given twice"]),
        ([DIGITS, "good.npy", "--output", "nowhere"], ["nowhere"]),
        ([DIGITS, "good.npy", "--labels", "two.txt"], ["2 labels", "10 classes"]),
        ([DIGITS, "good.npy", "--labels", "noted.json"], ["'noted.json' has invalid JSON", "line 1"]),
        ([DIGITS, "good.npy", "--output", "image", "--top", "1"], ["--top needs", "[1, 1, 8, 8]"]),
        ([DIGITS, "good.png", "--preprocess", "imgnet"], ["imagenet, unit or", "'imgnet'"]),
        ([DIGITS, "good.npy", "--devices", "abacus:0"], ["abacus"]),
        ([DIGITS, "good.npy", "--precision", "rough"], ["strict, standard or fast"]),
        ([DIGITS, "good.npy", "--threads", "0"], ["--threads", "'0'"]),
        ([DIGITS, "good.npy", "--batch-size", "2.5"], ["--batch-size", "'2.5'"]),
        ([DIGITS, "good.npy", "--tpo", "5"], ["--tpo", "muster run --help"]),
        (["model.onnx", "good.npy"], ["'a'", "'b'", "-i NAME=good.npy"]),
        (["model.onnx", "-i", "a=good.npy", "good.png"], ["'b'", "cannot take images"]),
    ],
)
def test_bad_input_is_named_and_leaves_the_output_alone(files, words, expected):
    before = set(os.listdir())
    message = refusal("run", *words, "-o", "out.npz")
    assert all(part in message for part in expected), message
    assert Path("out.npz").read_text() == Path("out.rows.txt").read_text() == "old"
    assert set(os.listdir()) == before


@pytest.mark.parametrize(
    ("out", "expected"),
    [("out.xlsx", "must end in .npz"), ("absent/out.npz", "No such file"), ("./good.npy", "overwrite the input")],
)
def test_a_bad_destination_is_refused(files, out, expected):
    assert expected in refusal("run", DIGITS, "good.npy", "-o", out)


@pytest.mark.parametrize(
    ("first", "taken"), [("model.onnx", "good.png"), ("model.onnx", "good.npy"), ("good.npy", "model.onnx")]
)
def test_an_input_that_trace_takes_for_its_value_is_kept(files, first, taken):
    before = Path(taken).read_bytes()
    assert f"--trace would overwrite '{taken}'" in refusal("run", first, "--trace", taken)
    assert Path(taken).read_bytes() == before


@pytest.mark.parametrize("taken", ["model.onnx", "good.png", "good.npy", "two.txt", "config.json"])
@pytest.mark.parametrize("words", [["run", DIGITS, "good.npy", "--trace"], ["trace", "trace.json", "--svg"]])
def test_a_trace_or_its_image_replaces_only_its_own_kind(files, words, taken):
    Path("trace.json").write_text("[]")
    Path("config.json").write_text('{"size": 32}')
    before = Path(taken).read_bytes()
    assert f"{words[-1]} would overwrite '{taken}'" in refusal(*words, taken)
    assert Path(taken).read_bytes() == before
    for _ in range(2):
        muster(*words, "any.name")


@pytest.mark.parametrize(
    "words",
    [
        ["run", DIGITS, "good.npy"],
        ["bench", DIGITS],
        ["inspect", DIGITS],
        ["devices"],
        ["doctor"],
        ["calibrate"],
        ["selftest", "--quick"],
        ["top", "--once"],
        ["trace", "trace.json"],
    ],
    ids=lambda words: words[0],
)
def test_all_json_has_a_version(files, words, monkeypatch):
    monkeypatch.setenv("MUSTER_DRIVERS", "cpu")
    Path("trace.json").write_text("[]")
    assert json.loads(muster(*words, "--json").stdout)["version"] == 1


@pytest.mark.parametrize(
    ("out", "rows"), [("out.npz", "out.rows.txt"), ("out.safetensors", "out.safetensors.rows.txt")]
)
def test_a_write_that_runs_out_of_room_keeps_the_old_files(out, rows):
    noise(8, 8).save("x.png")
    model = identity_model(["n", 3, 64, 64])
    for name in [out, rows]:
        Path(name).write_text("old")
    before = set(os.listdir())
    result = muster(
        "run",
        model,
        "x.png",
        "-o",
        out,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert f"cannot write '{out}'" in result.stderr and "File too large" in result.stderr
    assert Path(out).read_text() == Path(rows).read_text() == "old"
    assert set(os.listdir()) == before


PRINTING = [
    ["--help"],
    ["--version"],
    ["run", "--help"],
    ["run", DIGITS, "good.npy"],
    ["run", DIGITS, "good.png", "--preprocess", "unit", "--top", 1],
    ["run", DIGITS, "good.npy", "--json"],
    ["bench", DIGITS],
    ["inspect", DIGITS],
    ["devices"],
    ["doctor"],
    ["calibrate"],
    ["selftest"],
    ["top"],
    ["top", "--json"],
    ["trace", "trace.json"],
]


@pytest.mark.parametrize("words", PRINTING, ids=lambda words: " ".join(w for w in words if isinstance(w, str)))
def test_a_closed_pipe_ends_it_quietly_and_a_full_disk_is_an_error(files, words, monkeypatch):
    monkeypatch.setenv("MUSTER_DRIVERS", "cpu")
    Path("trace.json").write_text("[]")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed, open("/dev/full", "w") as full:
        assert "error" not in muster(*words, stdout=closed, status=1).stderr
        assert "cannot write the results: No space left on device" in muster(*words, stdout=full, status=1).stderr


@pytest.mark.parametrize("words", [["run", DIGITS, "good.npy", "--trace"], ["trace", "trace.json", "--svg"]])
def test_a_trace_or_its_image_that_runs_out_of_room_keeps_the_old_file(files, words):
    Path("trace.json").write_text("[]")
    Path("old").write_text("old")
    before = set(os.listdir())
    result = muster(*words, "old", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)))
    assert re.search(r"cannot write '(.*/)?old': File too large", result.stderr)
    assert Path("old").read_text() == "old"
    assert set(os.listdir()) == before


@pytest.mark.parametrize("words", [[], ["walk"], ["run"], ["inspect", "a", "b"]])
def test_bad_usage_points_to_the_help(words):
    assert "--help" in refusal(*words)
