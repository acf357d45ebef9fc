"""What the command does with files, scores and traces, from Python."""

import json
import shutil

import numpy as np
import onnx
import pytest
from cli_support import ROOT
from cli_support import muster as command
from onnx_models import floats, load, parse

import muster

DIGITS = ROOT / "examples/digits"


def test_a_folder_is_classified_and_what_cannot_be_read_is_left_out(tmp_path):
    folder = shutil.copytree(DIGITS / "pictures", tmp_path / "digits")
    (folder / "4.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    model = muster.Model(DIGITS / "digits.onnx")
    results = muster.run_files(model, folder, preprocess="unit", batch_size=4, top=1, labels=DIGITS / "labels.txt")
    digits = [0, 1, 2, 3, 5, 6, 7, 8, 9]
    assert results["images"] == [str(folder / f"{digit}.png") for digit in digits]
    assert results["outputs"]["logits"].argmax(1).tolist() == digits
    assert [row[0]["index"] for row in results["top"]] == digits
    assert results["top"][2][0]["label"] == (DIGITS / "labels.txt").read_text().splitlines()[2]
    assert results["skipped"] == [str(folder / "4.png")]
    assert "4.png" in results["skip_reasons"][0]


def test_batches_of_a_tensor_file_go_to_a_callback(tmp_path):
    model = load(parse("(float[N, 2] x, float[N, 2] w) => (float[N, 2] y) { y = Sub(x, w) }"))
    x = floats(5, 2)
    np.save(tmp_path / "a.npy", x)
    np.save(tmp_path / "b.npy", 3 * x)
    named = {"x": tmp_path / "a.npy", "w": tmp_path / "b.npy"}
    batches = []
    results = muster.run_files(
        model, named_files=named, batch_size=2, on_batch=lambda batch: batches.append(batch["y"])
    )
    assert ([len(batch) for batch in batches], results["outputs"]) == ([2, 2, 1], {})
    np.testing.assert_array_equal(np.concatenate(batches), x - 3 * x)
    with pytest.raises(ZeroDivisionError):
        muster.run_files(model, named_files=named, on_batch=lambda _: 1 / 0)
    with pytest.raises(muster.InvalidArgumentError, match=r"could feed any of .* as in named_files"):
        muster.run_files(model, tmp_path / "a.npy")


def test_the_command_replaces_an_initializer_that_is_named(in_empty_folder):
    onnx.save(
        parse("(float[N, 2] x, float[2] w) => (float[N, 2] y) { y = Mul(x, w) }", {"w": [1.0, 1.0]}), "model.onnx"
    )
    np.save("x.npy", floats(3, 2))
    np.save("w.npy", floats(2))
    command("run", "model.onnx", "x.npy", "-i", "w=w.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), floats(3, 2) * floats(2))


def test_scores_are_ranked_by_their_kind():
    scores = np.log(np.array([[1, 5, 2], [4, 1, 3]], "float32"))
    rows = muster.rank(scores, top=2, labels=["a", "b", "c"])
    assert [[guess["label"] for guess in row] for row in rows] == [["b", "c"], ["a", "c"]]
    assert [guess["probability"] for guess in rows[0]] == pytest.approx([5 / 8, 2 / 8])
    assert muster.rank(scores.T[0], kind="log_probabilities")[0][0]["probability"] == pytest.approx(4)
    assert muster.score_kind(load(parse("(float[N] x) => (y) { y = Sigmoid(x) }")), "y") == "probabilities"
    with pytest.raises(muster.InvalidArgumentError, match="there are 2 labels, but the scores have 3 classes"):
        muster.rank(scores, labels=["a", "b"])


def test_a_trace_is_summarised_and_drawn_as_the_command_does(in_empty_folder, tmp_path):
    with muster.profile("trace.json"):
        muster.Model(DIGITS / "digits.onnx").run({"image": floats(2, 1, 8, 8)})
    expected = json.loads(command("trace", "trace.json", "--json", "--svg", "trace.svg").stdout)
    summary = muster.summarize_trace("trace.json")
    assert summary.keys() == expected.keys() - {"version"}
    assert summary["critical_path"] == expected["critical_path"] != []
    assert [op["total_us"] for op in summary["ops"]] == pytest.approx(
        [op["total_us"] for op in expected["ops"]], abs=1e-3
    )
    assert muster.draw_trace("trace.json") == (tmp_path / "trace.svg").read_text()
