"""Naming values, `run --expect`, `verify`, and the nodes of `bench`."""

import json
import re

import mocks
import numpy as np
import pytest
from cli_support import ROOT, muster, outputs_of, refusal, save_model, value
from onnx import helper

pytestmark = pytest.mark.usefixtures("in_empty_folder")

DIGITS = ROOT / "examples" / "digits"
LAYERS = "dcba"  # so that the graph's order is not the alphabet's
WEIGHTS = {name: np.random.default_rng(seed).normal(size=(16, 16)).astype("f4") / 4 for seed, name in enumerate(LAYERS)}
X = np.random.default_rng(9).normal(size=(5, 16)).astype("f4")


def network(weights=WEIGHTS):
    """Its nodes are stored last to first."""
    nodes, last = [], "x"
    for name in LAYERS:
        nodes.append(helper.make_node("MatMul", [last, name], [f"{name}/product"], f"/{name}/MatMul"))
        nodes.append(helper.make_node("Tanh", [f"{name}/product"], [last := f"{name}/result"], f"/{name}/Tanh"))
    np.save("x.npy", X)
    return save_model(nodes[::-1], [value("x", ["rows", 16])], [value(last, ["rows", 16])], weights)


def by_numpy():
    values, last = {}, X.astype("f8")
    for name in LAYERS:
        values[f"{name}/product"] = last @ WEIGHTS[name]
        values[f"{name}/result"] = last = np.tanh(values[f"{name}/product"])
    return values


def test_inspect_lists_the_values_in_the_order_of_their_computation():
    values = json.loads(muster("inspect", network(), "--values", "--json").stdout)["values"]
    assert [each["name"] for each in values] == list(by_numpy())
    assert values[-1] == {
        "name": "a/result",
        "dtype": "float32",
        "shape": ["rows", 16],
        "op": "Tanh",
        "node": "/a/Tanh",
    }
    assert re.search(r"^MatMul +c/product +/c/MatMul +-$", muster("inspect", network(), "--values").stdout, re.M)


@pytest.mark.parametrize(
    ("name", "values"),
    [("/c/Tanh", ["c/result"]), ("[ab]/product", ["a/product", "b/product"]), ("/d/*", ["d/product", "d/result"])],
)
def test_output_takes_nodes_and_patterns(name, values):
    saved = outputs_of(network(), "x.npy", "--output", name)
    assert sorted(saved) == values
    for each in values:
        np.testing.assert_allclose(saved[each], by_numpy()[each], atol=1e-5)


def test_a_values_own_name_comes_before_a_pattern():
    nodes = [helper.make_node("Neg", ["x"], ["y[0]"]), helper.make_node("Abs", ["x"], ["y0"])]
    np.save("x.npy", X)
    assert list(outputs_of(save_model(nodes, [value("x")], [value("y0")]), "x.npy", "--output", "y[0]")) == ["y[0]"]


@pytest.mark.parametrize(("name", "hint"), [("c/prodcut", "'c/product'"), ("b/tanh", "'/b/Tanh'"), ("logits*", None)])
def test_a_wrong_name_gets_its_near_misses(name, hint):
    message = refusal("run", network(), "x.npy", "--output", name)
    assert f"no value named '{name}'" in message and "inspect --values" in message
    assert f"did you mean {hint}" in message if hint else "did you mean" not in message


def test_expect_agrees_with_values_from_elsewhere_beside_the_inputs():
    np.savez("saved.npz", x=X, spare=X, **by_numpy())
    result = muster("run", network(), "saved.npz", "--expect", "saved.npz")
    assert re.fullmatch(r"agree +8 of 8 values, with an error of at most \S+\n", result.stdout)
    assert "1 saved values were not compared" in result.stderr


@pytest.mark.parametrize("layer", LAYERS)
def test_expect_names_the_layer_with_a_planted_fault(layer):
    np.savez("saved.npz", **by_numpy())
    faulty = WEIGHTS[layer].copy()
    faulty[3, 7] += 0.1
    words = ["run", network(WEIGHTS | {layer: faulty}), "x.npy", "--expect", "saved.npz"]
    text = muster(*words, status=1).stdout
    assert text.startswith(f"first to differ  '{layer}/product' (MatMul '/{layer}/MatMul')\n")

    first = next(each for each in json.loads(muster(*words, "--json", status=1).stdout)["expect"] if not each["agrees"])
    assert (first["name"], first["index"][1]) == (f"{layer}/product", 7)
    assert first["expected"] == by_numpy()[first["name"]][tuple(first["index"])]
    assert 1 <= first["wrong_elements"] <= 5
    muster(*words, "--tolerance", 0.5)


@pytest.mark.parametrize(
    ("given", "saved", "agrees"),
    [
        ([np.nan, np.inf, 1.0], [np.nan, np.inf, 1.0], True),
        ([np.nan, 1.0], [0.0, 1.0], False),
        ([0.0, 1.0], [np.nan, 1.0], False),
        ([np.inf], [-np.inf], False),
        ([-3e38, 1.1], [-3e38, 1.0], False),
        ([2e-9, 1e-9], [1e-9, 1e-9], False),
        ([1e-7, 1.0], [0.0, 1.0], True),
        ([2**60 + 1], [2**60], False),
        ([[1.0, 2.0]], [[1.0], [2.0]], False),
        ([[1.0, 2.0]], [1.0, 2.0], True),
        ([], [], True),
    ],
)
def test_what_counts_as_agreeing(given, saved, agrees):
    np.save("x.npy", given)
    np.save("y.npy", saved)
    dtype = np.array(given).dtype
    model = save_model([helper.make_node("Identity", "x", "y")], [value("x", None, dtype)], [value("y", None, dtype)])
    muster("run", model, "x.npy", "--expect", "y.npy", status=0 if agrees else 1)


def test_expect_never_passes_without_comparing_or_loses_its_file():
    np.savez("saved.npz", other=X)
    assert "holds no value" in refusal("run", network(), "x.npy", "--expect", "saved.npz")
    assert "holds none" in refusal("run", network(), "x.npy", "--expect", "saved.npz", "--output", "b/*")
    np.savez("saved.npz", **by_numpy())
    assert "would overwrite" in refusal("run", network(), "x.npy", "--expect", "saved.npz", "-o", "saved.npz")


def test_what_a_run_over_images_saved_is_expected_of_the_next():
    words = ["run", DIGITS / "digits.onnx", DIGITS / "pictures", "--preprocess", "unit", "--batch-size", 3]
    muster(*words, "--output", "*", "-o", "all.npz")
    assert "7 of 7 values" in muster(*words, "--expect", "all.npz").stdout


def test_verify_passes_a_sound_device_on_files_and_on_made_up_inputs():
    for inputs in (["x.npy"], ["--shape", "rows=3"]):
        text = muster("verify", network(), *inputs, "--devices", "cpu,opencl:0").stdout
        assert re.findall(r"^(\S+) +agrees with the strict CPU", text, re.M) == ["cpu", "opencl:0"]
    assert "is what others are compared with" in refusal(
        "verify", network(), "--devices", "cpu", "--precision", "strict"
    )


@pytest.mark.parametrize("layers_before", [0, 3, 40])
def test_verify_names_the_node_that_a_device_gets_wrong(layers_before, tmp_path):
    """This card's compiler takes cos for sin."""
    ops = ["Tanh"] * layers_before + ["Sin", "Exp", "Neg"]
    nodes = [helper.make_node(op, [f"v{i}"], [f"v{i + 1}"], f"node{i}") for i, op in enumerate(ops)]
    model = save_model(nodes, [value("v0", ["rows", 16])], [value(f"v{len(ops)}")])
    environment = mocks.environment(tmp_path / "cache", cards=[{}], MOCK_MISCOMPILE="sin=cos")
    text = muster("verify", model, "--devices", "cuda:0", env=environment, status=1).stdout
    assert f"first to differ: 'v{layers_before + 1}' (Sin 'node{layers_before}')" in text


def test_bench_takes_files_and_rates_each_node_of_warm_runs():
    report = json.loads(muster("bench", network(), "x.npy", "--devices", "cpu", "--trace", "t.json", "--json").stdout)
    assert report["shapes"] == {"x": [5, 16]}
    assert report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["p99_ms"] <= report["max_ms"]
    (peak,) = (
        each["f32_gflops"] for each in json.loads(muster("calibrate", "--devices", "cpu", "--json").stdout)["devices"]
    )
    products = [node for node in report["nodes"] if "MatMul" in node["name"]]
    assert len(products) == len(LAYERS)
    for node in products:
        assert node["gflops"] * node["ms"] * 1e6 == pytest.approx(2 * 5 * 16 * 16, rel=0.1)
        assert node["share_of_peak"] == pytest.approx(node["gflops"] / peak)
    traced = json.loads(muster("trace", "t.json", "--json").stdout)["nodes"]
    assert len({each["count"] for each in traced}) == 1  # nothing that only a first run does
    assert "--trace" in refusal("bench", network(), "x.npy", "--trace", "x.npy")


def test_bench_takes_sizes_by_the_names_of_axes_and_adds_them_up():
    inputs = [
        value("ids", ["batch", "new"]),
        value("mask", ["batch", "past + new"]),
        value("keys", ["batch", "past + 1"]),
    ]
    model = save_model([helper.make_node("Concat", ["ids", "mask", "keys"], "y", axis=1)], inputs, [value("y")])
    assert refusal("bench", model).endswith("as --shape new=<size> --shape past=<size>\n")
    report = json.loads(muster("bench", model, "--shape", "new=3", "past=7", "batch=2", "--json").stdout)
    assert report["shapes"] == {"ids": [2, 3], "mask": [2, 10], "keys": [2, 8]}
    assert "takes one size" in refusal("bench", model, "--shape", "new=3x2")
