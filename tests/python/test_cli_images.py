"""How `muster run` finds, batches and ranks images."""

import json
from pathlib import Path

import numpy as np
import pytest
from cli_support import ROOT, identity_model, muster, noise, outputs_of, refusal, save_model, unit, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DIGITS = ROOT / "examples" / "digits"


def save_images(*names):
    """Each is different. Returns them as a model would get them."""
    images = [noise(5, 4, seed) for seed in range(len(names))]
    for name, image in zip(names, images, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        image.save(name, "PNG")
    return np.stack([unit(image) for image in images]).astype(np.float32)


def rows():
    return Path("out.rows.txt").read_text().splitlines()


def test_the_demo_names_each_image():
    words = [DIGITS / "pictures", "--preprocess", "unit", "--top", 1, "--labels", DIGITS / "labels.txt"]
    result = muster("run", DIGITS / "digits.onnx", *words)
    names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
    lines = [line.rsplit(maxsplit=2) for line in result.stdout.splitlines()]
    assert [(Path(path).name, label) for path, _, label in lines] == [(f"{i}.png", n) for i, n in enumerate(names)]
    assert "unit: grey" in result.stderr


def test_rows_follow_the_arguments_and_then_the_names_in_a_folder():
    names = ["z.png", "[set]/A.PNG", "[set]/b c.JPeG", "[set]/no_extension", "[set]/é\n.png", "a.png"]
    expected = save_images(*names)
    for stray in ["notes.txt", "._b c.JPeG"]:
        Path("[set]", stray).write_text("stray")
    Path("[set]/more").mkdir()
    result = muster(
        "run", identity_model(["n", 3, 4, 5]), "z.png", "[set]", "a.png", "--preprocess", "unit", "-o", "out.npz"
    )
    np.testing.assert_array_equal(np.load("out.npz")["y"], expected)
    assert [row.removeprefix("./") for row in rows()] == [name.replace("\n", "\\n") for name in names]
    assert "._b c.JPeG, notes.txt" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("batch", "words"), [("n", []), ("n", ["--batch-size", 3]), (1, []), (4, ["--batch-size", 3])])
def test_batching_does_not_show_in_the_results(batch, words):
    expected = save_images(*[f"set/{i:02}.png" for i in range(10)])
    result = muster(
        "run", identity_model([batch, 3, 4, 5]), "set", "--preprocess", "unit", "-o", "y.npy", "--json", *words
    )
    np.testing.assert_array_equal(np.load("y.npy"), expected)
    assert json.loads(result.stdout)["devices"] == [{"key": "cpu", "items": 10}]


def test_a_model_without_a_batch_axis_takes_one_image_at_a_time():
    expected = save_images("set/a.png", "set/b.png", "set/c.png")
    np.testing.assert_array_equal(outputs_of(identity_model([3, 4, 5]), "set", "--preprocess", "unit")["y"], expected)


def test_images_of_different_sizes_run_apart():
    images = [noise(5, 4), noise(6, 7), noise(6, 7, seed=1)]
    for i, image in enumerate(images):
        image.save(f"{i}.png")
    words = ["0.png", "1.png", "2.png", "--preprocess", "unit"]
    shape = ["n", 3, "h", "w"]
    model = save_model([helper.make_node("GlobalAveragePool", "x", "y")], [value("x", shape)], [value("y")])
    means = [unit(image).mean((1, 2), keepdims=True) for image in images]
    np.testing.assert_allclose(outputs_of(model, *words)["y"], means, rtol=1e-5)
    assert "[2, 3, 7, 6] for '1.png'" in refusal("run", identity_model(shape), *words)


def test_two_inputs_take_an_image_each():
    a, b = save_images("a.png", "b.png")
    inputs = [value(name, ["n", 3, 4, 5]) for name in "ab"]
    model = save_model([helper.make_node("Sub", "ab", "y")], inputs, [value("y")])
    saved = outputs_of(model, "-i", "a=a.png", "-i", "b=b.png", "--preprocess", "unit")
    np.testing.assert_array_equal(saved["y"], [a - b])


@pytest.mark.parametrize("named", [["a=set", "b=one.png"], ["b=one.png", "a=set"]])
def test_a_folder_and_a_single_image_may_come_in_either_order(named):
    images = save_images("one.png", "set/a.png", "set/b.png")
    inputs = [value("a", ["n", 3, 4, 5]), value("b", [1, 3, 4, 5])]
    model = save_model([helper.make_node("Sub", "ab", "y")], inputs, [value("y")])
    saved = outputs_of(model, "-i", *named, "--preprocess", "unit")
    np.testing.assert_array_equal(saved["y"], images[1:] - images[0])
    assert rows() == ["set/a.png", "set/b.png"]


def test_corrupt_images_are_skipped_and_the_rest_written():
    expected = save_images("set/a.png", "set/e.png")
    noise(64, 64).save("set/b.jpg")
    Path("set/b.jpg").write_bytes(Path("set/b.jpg").read_bytes()[:-400])
    Path("set/c.png").write_text("<html>Not found</html>")
    Path("set/d.png").symlink_to("gone.png")
    model = identity_model(["n", 3, 4, 5])
    result = muster("run", model, "set", "--preprocess", "unit", "-o", "out.npz", "--json", status=1)
    assert json.loads(result.stdout)["skipped"] == ["set/b.jpg", "set/c.png", "set/d.png"]
    assert "'set/c.png' is an HTML page" in result.stderr
    assert rows() == ["set/a.png", "set/e.png"]
    np.testing.assert_array_equal(np.load("out.npz")["y"], expected)


@pytest.mark.parametrize(
    "contents",
    [
        "set/é b.png\nset/a.png".encode(),
        "\ufeff# photos\r\nset/é b.png \r\n\r\nset/a.png\r\n\r\n".encode(),
        '"set\\é b.png"\r\n"set\\a.png"\r\n'.encode(),
        "é b.png\na.png\n".encode(),
    ],
)
def test_a_list_names_the_files(contents):
    expected = save_images("set/é b.png", "set/a.png")
    Path("set/list.txt").write_bytes(contents)
    saved = outputs_of(identity_model(["n", 3, 4, 5]), "--files-from", "set/list.txt", "--preprocess", "unit")
    np.testing.assert_array_equal(saved["y"], expected)
    assert rows() == ["set/é b.png", "set/a.png"]


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", "UTF-16"), ("cp1252", "not UTF-8: line 2")])
def test_a_list_in_another_encoding_is_refused_with_the_cause(encoding, cause):
    save_images("a.png", "é.png")
    Path("list.txt").write_text("a.png\né.png\n", encoding)
    assert cause in refusal("run", identity_model(["n", 3, 4, 5]), "--files-from", "list.txt")


def test_each_output_has_its_own_rows_file_which_goes_when_it_goes():
    images = save_images("npz.png", "npy.png", "safetensors.png")
    model = identity_model(["n", 3, 4, 5])
    rows_files = {"npz": "u.rows.txt", "npy": "u.npy.rows.txt", "safetensors": "u.safetensors.rows.txt"}
    for kind in rows_files:
        muster("run", model, f"{kind}.png", "--preprocess", "unit", "-o", f"u.{kind}")
    np.save("x.npy", images)
    for kind, name in rows_files.items():
        assert Path(name).read_text() == f"{kind}.png\n"
        muster("run", model, "x.npy", "-o", f"u.{kind}")
        assert not Path(name).exists()
    Path("new.rows.txt").write_text("my own")
    muster("run", model, "x.npy", "-o", "new.npz")
    assert Path("new.rows.txt").read_text() == "my own"


@pytest.mark.parametrize("words", [["--top", 1], ["--top", 1, "--json"]])
def test_names_cannot_steer_the_terminal(words):
    name = "set/a\u009b2J\u202egnp.png"
    save_images(name)
    Path("set/\u2066.txt").touch()
    result = muster("run", DIGITS / "digits.onnx", "set", "--preprocess", "unit", *words)
    assert (result.stdout + result.stderr).isascii()
    assert r"a\u009b2J\u202egnp.png" in result.stdout and r"\u2066.txt" in result.stderr


def test_a_list_on_stdin_with_a_missing_file_names_the_line():
    save_images("a.png")
    message = refusal("run", identity_model(["n", 3, 4, 5]), "--files-from", "-", input="a.png\nb.png\n")
    assert "line 2" in message and "'b.png'" in message


def test_top_gives_the_softmax_of_logits():
    np.save("x.npy", np.array([np.log([2, 12, 6]), np.log([7, 1, 2])], np.float32))
    Path("config.json").write_text('{"id2label": {"0": "ant", "1": "bee", "2": "cat"}}')
    model = identity_model(["n", 3])
    assert muster("run", model, "x.npy", "--top", 2, "--labels", "config.json").stdout.splitlines() == [
        "row 0   60.0%  bee",
        "row 0   30.0%  cat",
        "row 1   70.0%  ant",
        "row 1   20.0%  cat",
    ]
    top = json.loads(muster("run", model, "x.npy", "--top", 9, "--json").stdout)["top"]
    assert [guess["index"] for guess in top[0]["classes"]] == [1, 2, 0]
    assert top[0]["classes"][0] == {
        "index": 1,
        "label": None,
        "score": pytest.approx(np.log(12)),
        "probability": pytest.approx(0.6),
    }


def test_a_single_score_per_image_is_not_ranked_across_images():
    sums = save_images("a.png", "b.png").sum((1, 2, 3))
    nodes = [helper.make_node("ReduceSum", ["x", "axes"], "y", keepdims=0)]
    model = save_model(nodes, [value("x", ["n", 3, 4, 5])], [value("y", ["n"])], {"axes": np.array([1, 2, 3])})
    top = json.loads(muster("run", model, "a.png", "b.png", "--preprocess", "unit", "--top", 5, "--json").stdout)["top"]
    assert [row["picture"] for row in top] == ["a.png", "b.png"]
    np.testing.assert_allclose([guess["score"] for row in top for guess in row["classes"]], sums, rtol=1e-5)


def test_a_path_that_is_not_utf8_stays_text_in_json():
    name = b'set/"\xff.png'.decode(errors="surrogateescape")
    save_images(name)
    result = muster("run", DIGITS / "digits.onnx", "set", "--preprocess", "unit", "--top", 1, "--json")
    assert json.loads(result.stdout)["top"][0]["picture"] == 'set/"\ufffd.png'
