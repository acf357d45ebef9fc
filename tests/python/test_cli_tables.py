"""Results as .csv and .jsonl, read back by Python's own modules."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from cli_support import identity_model, muster, noise, refusal, save_model, unit, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NAMES = ["=1+1.png", 'a, "b".png', "é\nf.png"]


def table(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file)) if name.endswith(".csv") else [json.loads(line) for line in file]


def test_each_image_gets_a_line_with_its_name_and_exact_values():
    for seed, name in enumerate(NAMES):
        noise(2, 1, seed).save(name)
    expected = np.float32([unit(noise(2, 1, seed)) for seed in range(3)])
    for out in ("y.csv", "y.jsonl"):
        muster("run", identity_model(["n", 3, 1, 2]), *NAMES, "--preprocess", "unit", "--batch-size", 2, "-o", out)
    header, *rows = table("y.csv")
    assert header == ["file", *(f"y[{index}]" for index in range(6))]
    assert [row[0] for row in rows] == ["'=1+1.png", *NAMES[1:]]
    np.testing.assert_array_equal(np.float32([row[1:] for row in rows]), expected.reshape(3, 6))
    assert [(line["version"], line["file"]) for line in table("y.jsonl")] == [(1, name) for name in NAMES]
    np.testing.assert_array_equal(np.float32([line["outputs"]["y"] for line in table("y.jsonl")]), expected)
    assert not [name for name in os.listdir() if "rows" in name]


def test_a_ranking_keeps_its_labels_as_text():
    labels = ["@SUM(A1)", '"cat", tabby', "-2+3"]
    Path("labels.json").write_text(json.dumps(labels))
    np.save("x.npy", np.log(np.float32([[1, 2, 5], [4, 3, 1]])))
    for out in ("y.csv", "y.jsonl"):
        muster("run", identity_model(["n", 3]), "x.npy", "--labels", "labels.json", "--top", 2, "-o", out)
    header, *rows = table("y.csv")
    assert header == ["row", "rank", "index", "label", "probability", "score"]
    assert [row[:4] for row in rows[:3]] == [
        ["0", "1", "2", "'-2+3"],
        ["0", "2", "1", labels[1]],
        ["1", "1", "0", "'@SUM(A1)"],
    ]
    assert [float(row[4]) for row in rows] == pytest.approx([5 / 8, 2 / 8, 4 / 8, 3 / 8])
    assert [[each["label"] for each in line["classes"]] for line in table("y.jsonl")] == [labels[:0:-1], labels[:2]]


def test_outputs_without_a_common_first_axis_make_one_row():
    nodes = [helper.make_node("Size", "x", ["size"]), helper.make_node("Log", "x", "y")]
    model = save_model(nodes, [value("x")], [value("size", [], "int64"), value("y")])
    np.save("x.npy", np.float32([1, 0, -1]))
    for out in ("y.csv", "y.jsonl"):
        muster("run", model, "x.npy", "-o", out)
    assert table("y.csv") == [["row", "size", "y[0]", "y[1]", "y[2]"], ["0", "3", "0", "-inf", "nan"]]
    assert table("y.jsonl") == [{"version": 1, "row": 0, "outputs": {"size": 3, "y": [0, None, None]}}]


def test_a_table_never_replaces_the_list_of_files():
    noise(2, 1).save("a.png")
    Path("list.csv").write_text("a.png\n")
    words = ["run", identity_model(["n", 3, 1, 2]), "--files-from", "list.csv", "--preprocess", "unit"]
    assert "would overwrite" in refusal(*words, "-o", "list.csv")
    assert ".csv or .jsonl" in refusal(*words, "-o", "y.xlsx")
