"""`muster bench`, `muster inspect` and the help."""

import json
import re

import numpy as np
import pytest
from cli_support import ROOT, difference_model, muster, refusal, save_model, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DIGITS = ROOT / "examples" / "digits" / "digits.onnx"


def test_bench_takes_a_batch_of_one_by_default():
    report = json.loads(muster("bench", DIGITS, "--json", "--threads", 1).stdout)
    assert report["shapes"] == {"image": [1, 1, 8, 8]}
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["max_ms"]
    assert report["first_result_ms"] > 0 and report["runs"] >= 5
    assert report["peak_memory_bytes"] > DIGITS.stat().st_size
    assert re.search(r"float32\[4, 1, 8, 8\]\nmedian +[\d.]+ ms", muster("bench", DIGITS, "--shape", "4x1x8x8").stdout)


def test_bench_asks_for_open_sizes_and_shares_them_by_name():
    model = difference_model()
    assert refusal("bench", model).endswith("give them as --shape width=<size>\n")
    assert json.loads(muster("bench", model, "--shape", "b=2x5", "--json").stdout)["shapes"] == {
        "a": [2, 5],
        "b": [2, 5],
    }


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("image=1x3x8x8", "[1, 3, 8, 8], but it is float32[batch, 1, 8, 8]"),
        ("image=1xx8", "'1xx8'"),
        ("x=1", "no input 'x'"),
    ],
)
def test_bench_refuses_a_wrong_shape(shape, expected):
    assert expected in refusal("bench", DIGITS, "--shape", shape)


def test_bench_makes_up_ids_that_are_in_range():
    sizes = {"input_ids": 2, "token_type_ids": 1, "position_ids": 16}
    tables = {f"{name}_table": np.ones((size, 4), np.float32) for name, size in sizes.items()}
    nodes = [helper.make_node("Gather", [f"{name}_table", name], [f"{name}_rows"]) for name in sizes]
    inputs = [value(name, ["batch", "tokens"], "int64") for name in sizes]
    model = save_model(nodes, inputs, [value(f"{name}_rows") for name in sizes], tables)
    assert "position_ids int64[3, 16]" in muster("bench", model, "--shape", "input_ids=3x16").stdout


def test_inspect_describes_a_model():
    summary = json.loads(muster("inspect", DIGITS, "--json").stdout)
    assert summary["inputs"] == [{"name": "image", "dtype": "float32", "shape": ["batch", 1, 8, 8]}]
    assert summary["outputs"] == [{"name": "logits", "dtype": "float32", "shape": ["batch", 10]}]
    assert summary["ops"] == {"Conv": 2, "Relu": 2, "MaxPool": 1, "Flatten": 1, "Gemm": 1}
    assert summary["weight_bytes"] == 4 * (16 * 10 + 32 * 145 + 10 * 513)
    assert (summary["opset"], summary["unsupported_ops"]) == (17, [])


def test_inspect_lists_unsupported_operators_and_escapes_names():
    model = save_model([helper.make_node("Frobnicate", ["a\nb"], "y")], [value("a\nb", [None, 2])], [value("y")])
    text = muster("inspect", model).stdout
    assert re.search(r"^unsupported +Frobnicate", text, re.MULTILINE)
    assert "a\\nb float32[?, 2]" in text


@pytest.mark.parametrize("command", ["run", "bench", "inspect"])
def test_the_manual_covers_every_option_in_the_help(command):
    assert command in muster("--help").stdout
    options = set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", muster(command, "--help").stdout)) - {"-h"}
    manual = (ROOT / "docs/reference/command.md").read_text()
    assert "--json" in options
    assert [option for option in options if f"`{option}" not in manual] == []


def test_version():
    assert re.fullmatch(r"muster \d+\.\d+\.\d+ \(.+\)\n", muster("--version").stdout)
