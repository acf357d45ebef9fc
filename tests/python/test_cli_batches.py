"""When `muster run` cuts a batch, what `muster inspect` says of that, and embeddings."""

import json
from pathlib import Path

import mocks
import numpy as np
import onnx
import pytest
from cli_support import muster, noise, outputs_of, refusal, unit
from onnx import numpy_helper
from onnx_models import as_array, floats, whole

pytestmark = pytest.mark.usefixtures("in_empty_folder")

X = floats(7, 4)


def model(body, inputs="float[n, 4] x", outputs="y", **constants):
    parsed = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 18]> m ({inputs}) => ({outputs}) {{{body}}}'
    )
    parsed.graph.initializer.extend(numpy_helper.from_array(as_array(v), name) for name, v in constants.items())
    onnx.save(parsed, "model.onnx")
    return "model.onnx"


def run(path, *words, **arrays):
    """The output y, and the notes."""
    np.savez("in.npz", **arrays)
    report = json.loads(muster("run", path, "in.npz", "--devices", "cpu", "--json", "-o", "out.npz", *words).stdout)
    return np.load("out.npz")["y"], " ".join(report["notes"])


ROWS = "s = Shape<end=1>(x) n = Cast<to=1>(s) "
OBSTACLES = [
    ("[norm] y = Softmax<axis=0>(x)", "Softmax 'norm' mixes the rows", np.exp(X) / np.exp(X).sum(0)),
    (ROWS + "[share] y = Div(x, n)", "Div 'share' depends on the size of the batch", X / 7),
    (
        ROWS + "m = Squeeze(n) r = Range(zero, m, one) c = Unsqueeze(r, last) [count] y = Add(x, c)",
        "Add 'count' treats each row of the batch differently",
        X + np.arange(7)[:, None],
    ),
    ("[turn] y = Transpose(x)", "Transpose 'turn' gives an output of shape [4, ", X.T),
]


@pytest.mark.parametrize(("body", "obstacle", "expected"), OBSTACLES)
def test_rows_that_are_not_independent_run_whole_and_the_node_is_named(body, obstacle, expected):
    path = model(body, zero=0.0, one=1.0, last=[1])
    y, notes = run(path, "--batch-size", 2, x=X)
    np.testing.assert_allclose(y, expected, rtol=1e-5)
    assert f"ran all 7 rows at once: {obstacle}" in notes
    summary = json.loads(muster("inspect", path, "--json").stdout)
    assert not summary["splittable"] and obstacle in summary["batch"]["obstacle"]
    assert f"cannot be split: {obstacle}" in muster("inspect", path).stdout


def test_many_rows_that_mix_are_not_cut_unasked():
    x = floats(5000, 4)
    y, notes = run(model("m = ReduceMean(x, first) y = Sub(x, m)", first=[0]), x=x)
    np.testing.assert_allclose(y, x - x.mean(0), atol=1e-5)
    assert "ran all 5000 rows at once: ReduceMean" in notes


def test_a_batch_size_of_one_or_an_undecided_proof_cuts_with_a_warning():
    y, notes = run(model("y = ReduceSum<keepdims=0>(x)"), "--batch-size", 1, x=X)
    np.testing.assert_allclose(y, X.sum(1), rtol=1e-5)
    assert "ran in batches of 1, on which the results may depend: ReduceSum" in notes

    path = model("p = Greater(w, zero) y = Compress<axis=1>(x, p)", "float[n, 4] x, float[4] w", zero=0.0)
    y, notes = run(path, "--batch-size", 3, x=X, w=np.float32([1, -1, -1, 1]))
    np.testing.assert_array_equal(y, X[:, [0, 3]])
    assert "ran in batches of 3" in notes and "depends on the data" in notes


def test_inputs_without_the_batch_axis_go_whole_to_every_batch():
    path = model("p = MatMul(x, w) y = Add(p, b)", "float[n, 4] x, float[k, m] w, float[1, m] b")
    w, b = floats(4, 5), floats(1, 5)
    y, notes = run(path, "--batch-size", 2, x=X, w=w, b=b)
    np.testing.assert_allclose(y, X @ w + b, rtol=1e-5, atol=1e-6)
    assert notes == ""


def test_several_devices_share_each_batch_and_the_rows_keep_their_order(tmp_path):
    env = mocks.environment(tmp_path / "cache", [{"memory": 2**26}] * 2)
    x = floats(50, 4)
    np.save("x.npy", x)
    words = ["x.npy", "--devices", "cuda:0,cuda:1", "--batch-size", 32, "-o", "y.npy", "--json"]
    shares = json.loads(muster("run", model("y = Neg(x)"), *words, env=env).stdout)["devices"]
    np.testing.assert_array_equal(np.load("y.npy"), -x)
    assert sorted(share["key"] for share in shares) == ["cuda:0", "cuda:1"]
    assert sum(share["items"] for share in shares) == 50


def test_a_model_that_squeezes_gets_no_last_batch_of_one_row():
    y, notes = run(model("m = ReduceMax(x, last) y = Squeeze(m)", last=[1]), "--batch-size", 6, x=X)
    np.testing.assert_array_equal(y, X.max(1), strict=True)
    assert notes == ""


@pytest.mark.parametrize("words", [[], ["--batch-size", 3], ["--batch-size", 2]])
def test_a_model_of_a_fixed_batch_size_takes_any_number_of_rows(words):
    token = np.tile(np.float32([[5, 6]]), (3, 1))
    path = model(
        "f = Reshape(x, flat) r = Reshape(f, back) y = Concat<axis=1>(token, r)",
        "float[3, 4] x",
        flat=[12],
        back=[3, 4],
        token=token,
    )
    y, _ = run(path, *words, x=X)
    np.testing.assert_array_equal(y, np.concatenate([np.tile(token[0], (7, 1)), X], 1))
    summary = json.loads(muster("inspect", path, "--json").stdout)
    assert summary["splittable"] and summary["batch"] == {"inputs": ["x"], "fixed_rows": 3, "obstacle": None}


def test_a_fixed_batch_whose_rows_differ_is_cut_only_when_asked():
    path = model("y = Add(x, w)", "float[3, 4] x", w=X[:3])
    y, notes = run(path, "--batch-size", 3, x=X[:6])
    np.testing.assert_array_equal(y, X[:6] + np.tile(X[:3], (2, 1)))
    assert "treats each row of the batch differently" in notes
    assert "[6, 4]" in refusal("run", path, "in.npz")


def save_set(count):
    Path("set").mkdir()
    for number in range(count):
        noise(2, 2, number).save(f"set/{number}.png")
    return np.stack([unit(noise(2, 2, number)) for number in range(count)])


def run_set(path, *words, status=0):
    words = ["set", "--preprocess", "unit", "--devices", "cpu", "-o", "y.npy", "--trace", "trace.json", *words]
    notes = muster("run", path, *words, status=status).stderr
    return np.load("y.npy"), notes


@pytest.mark.parametrize("count", [2, 9])
@pytest.mark.parametrize(("batch", "words"), [("n", []), ("n", ["--batch-size", 4]), (4, [])])
def test_images_that_would_affect_each_other_run_alone(count, batch, words):
    images = save_set(count)
    y, notes = run_set(model("[peak] m = ReduceMax(x) y = Div(x, m)", f"float[{batch}, 3, 2, 2] x"), *words)
    np.testing.assert_allclose(y, images / images.max((1, 2, 3), keepdims=True), rtol=1e-6)
    assert "ran each image alone: ReduceMax 'peak' mixes" in notes


def test_an_image_does_not_learn_the_size_of_its_batch():
    images = save_set(8)
    y, notes = run_set(model(ROWS + "y = Div(x, n)", "float[n, 3, 2, 2] x"))
    np.testing.assert_allclose(y, images, rtol=1e-6)
    assert "depends on the size of the batch" in notes


def test_independent_images_share_a_run():
    save_set(8)
    _, notes = run_set(model("[turn] y = Neg(x)", "float[n, 3, 2, 2] x"))
    nodes = json.loads(muster("trace", "trace.json", "--json").stdout)["nodes"]
    assert [node["count"] for node in nodes if "turn" in node["name"]] == [1] and "alone" not in notes


@pytest.mark.parametrize("mixes", [False, True])
def test_a_tensor_with_a_row_for_each_image_stays_in_step_with_them(mixes):
    images, gains = np.delete(save_set(10), 3, 0), floats(10, 1, 1, 1)
    Path("set/3.png").write_text("damaged")
    np.save("gains.npy", gains)
    body = "m = ReduceMax(x) u = Div(x, m) y = Mul(u, g)" if mixes else "y = Mul(x, g)"
    y, _ = run_set(model(body, "float[n, 3, 2, 2] x, float[n, 1, 1, 1] g"), "-i", "g=gains.npy", status=1)
    peaks = images.max((1, 2, 3), keepdims=True) if mixes else 1
    np.testing.assert_allclose(y, images / peaks * np.delete(gains, 3, 0), rtol=1e-6)


def test_each_image_meets_all_texts_although_they_are_as_many():
    images, texts = save_set(3), floats(3, 12)
    np.save("texts.npy", texts)
    path = model("f = Flatten(x) y = Gemm<transB=1>(f, t)", "float[n, 3, 2, 2] x, float[m, 12] t")
    y, _ = run_set(path, "-i", "t=texts.npy")
    np.testing.assert_allclose(y, images.reshape(3, 12) @ texts.T, atol=1e-5)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


LOGITS = np.float32([[0.05, 0.95], [5, -3], [0.3, 0.7]])
SOFTMAX = softmax(LOGITS)
SIGMOID = 1 / (1 + np.exp(-LOGITS))
FIRST = "a = Slice(x, start, last, last) "


@pytest.mark.parametrize(
    ("body", "kind", "expected"),
    [
        ("y = Identity(x)", "logits", SOFTMAX),
        (FIRST + "y = Identity(a)", "logits", SIGMOID[:, :1]),
        (FIRST + "y = Squeeze(a, last)", "logits", SIGMOID[:, :1]),
        ("p = Sigmoid(x) y = Mul(p, two)", "logits", softmax(2 * SIGMOID)),
        ("y = Softmax(x)", "probabilities", SOFTMAX),
        ("y = Sigmoid(x)", "probabilities", SIGMOID),
        ("p = Sigmoid(x) h = Cast<to=11>(p) y = Flatten(h)", "probabilities", SIGMOID),
        ("p = Softmax(x) y = Slice(p, start, last, last)", "probabilities", SOFTMAX[:, :1]),
        ("e = Exp(x) s = ReduceSum(e, last) y = Div(e, s)", "probabilities", SOFTMAX),
        ("n = Neg(x) e = Exp(n) s = Add(e, one) y = Div(one, s)", "probabilities", SIGMOID),
        ("p = Sigmoid(x) q = Softmax(x) s = Add(p, q) y = Div(s, two)", "probabilities", (SIGMOID + SOFTMAX) / 2),
        (
            FIRST + "p = Sigmoid(a) q = Sub(one, p) y = Concat<axis=1>(q, p)",
            "probabilities",
            np.stack([1 - SIGMOID[:, 0], SIGMOID[:, 0]], 1),
        ),
        ("p = Softmax(x) y = Mul(p, allowed)", "probabilities", SOFTMAX * [1, 0]),
        ("p = Softmax(x) y = MatMul(p, swap)", "probabilities", SOFTMAX[:, ::-1]),
        ("p = Softmax(x) y = MatMul(p, layer)", "logits", softmax(SOFTMAX * [1, -1])),
        ("s = ReduceLogSumExp(x, last) d = Sub(x, s) y = Exp(d)", "probabilities", SOFTMAX),
        ("e = Exp(x) s = ReduceSum(e, last) t = Add(s, tiny) y = Div(e, t)", "probabilities", SOFTMAX),
        ("e = Exp(x) s = ReduceSum(e, last) r = Reciprocal(s) y = Mul(e, r)", "probabilities", SOFTMAX),
        ("e = Exp(x) y = LpNormalization<p=1>(e)", "probabilities", SOFTMAX),
        ("p = Sigmoid(x) q = Pow(p, two) y = Sqrt(q)", "probabilities", SIGMOID),
        (
            "p = Sigmoid(x) u = Unsqueeze(p, start) c = Concat<axis=0>(u, u) s = ReduceSum<keepdims=0>(c, start) "
            "y = Div(s, two)",
            *("probabilities", SIGMOID),
        ),
        ("y = LogSoftmax(x)", "log_probabilities", SOFTMAX),
        ("p = Sigmoid(x) y = Log(p)", "log_probabilities", SIGMOID),
    ],
)
def test_the_graph_decides_what_kind_of_scores_an_output_holds(body, kind, expected):
    np.save("x.npy", LOGITS)
    tables = {"allowed": [1.0, 0], "swap": [[0, 1.0], [1, 0]], "layer": [[1.0, 0], [0, -1]]}
    path = model(body, "float[n, 2] x", start=[0], last=[1], one=1.0, two=2.0, tiny=1e-7, **tables)
    report = json.loads(muster("run", path, "x.npy", "--top", 2, "--json").stdout)
    rows = [sorted(row["classes"], key=lambda guess: guess["index"]) for row in report["top"]]
    np.testing.assert_allclose([[guess["probability"] for guess in row] for row in rows], expected, rtol=1e-5)
    assert report["scores"] == kind


def test_scores_along_the_first_axis_are_ranked_together_although_they_ran_apart():
    np.save("x.npy", np.float32([1, 5, 2, 9, 3]))
    result = muster("run", model("y = Identity(x)", "float[n] x"), "x.npy", "--batch-size", 2, "--top", 2, "--json")
    assert [[guess["index"] for guess in row["classes"]] for row in json.loads(result.stdout)["top"]] == [[3, 1]]


def test_the_summary_covers_every_batch():
    np.save("x.npy", np.arange(12, dtype=np.float32).reshape(3, 4))
    text = muster("run", model("y = Identity(x)"), "x.npy", "--batch-size", 1).stdout
    assert text == "y  float32[3, 4]  min 0, mean 5.5, max 11\n  0 1 2 3 4 5 6 7 8 9 ...\n"


def test_an_input_that_the_model_never_had_is_refused_beside_output():
    np.save("x.npy", X)
    path = model("u = Neg(x) y = Abs(u)")
    assert "no input 'z'" in refusal("run", path, "-i", "x=x.npy", "z=x.npy", "--output", "u")


TABLE = floats(9, 6)
IDS = whole(5, 3, low=0, high=9)
MASK = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 1, 1], [0, 0, 0]])


def encoder():
    np.savez("tokens.npz", ids=IDS, attention_mask=MASK)
    body = "states = Gather(table, ids) y = Tanh(states) kept = Cast<to=1>(attention_mask)"
    return model(body, "int64[n, t] ids, int64[n, t] attention_mask", "float[n, t, 6] y, float[n, t] kept", table=TABLE)


def masked_mean(states):
    return (states * MASK[..., None]).sum(1) / np.maximum(MASK.sum(1, keepdims=True), 1)


def first_kept(states):
    return states[np.arange(len(MASK)), MASK.argmax(1)]


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(("pool", "reference"), [("cls", first_kept), ("mean", masked_mean)])
def test_pooling_and_normalising_make_embeddings(pool, reference, normalize):
    expected = reference(np.tanh(TABLE[IDS]))
    if normalize:
        expected /= np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 1e-12)
    saved = outputs_of(encoder(), "tokens.npz", "--pool", pool, "--batch-size", 2, *["--normalize"] * normalize)
    np.testing.assert_allclose(saved["y"], expected, atol=1e-6)
    assert saved["kept"].shape == MASK.shape


def test_the_mean_heeds_a_mask_that_the_chosen_output_does_not_need():
    saved = outputs_of(encoder(), "tokens.npz", "--output", "states", "--pool", "mean")
    np.testing.assert_allclose(saved["states"], masked_mean(TABLE[IDS]), atol=1e-6)


def test_the_mean_prefers_the_attention_mask_to_another_that_the_output_needs():
    np.savez("tokens.npz", masked_ids=IDS, attention_mask=MASK)
    body = "states = Gather(table, masked_ids) kept = Cast<to=1>(attention_mask)"
    path = model(body, "int64[n, t] masked_ids, int64[n, t] attention_mask", "float[n, t] kept", table=TABLE)
    saved = outputs_of(path, "tokens.npz", "--output", "states", "--pool", "mean")
    np.testing.assert_allclose(saved["states"], masked_mean(TABLE[IDS]), atol=1e-6)


def test_without_a_mask_every_token_counts_and_pooled_features_keep_their_axes():
    x = floats(2, 3, 4)
    np.testing.assert_allclose(
        run(model("y = Abs(x)", "float[n, 3, 4] x"), "--pool", "mean", x=x)[0], abs(x).mean(1), 1e-6
    )
    y, _ = run(model("y = Identity(x)", "float[n, 4, 1, 1] x"), "--normalize", x=X[..., None, None])
    np.testing.assert_allclose(y[..., 0, 0], X / np.linalg.norm(X, axis=1, keepdims=True), 1e-6)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--pool", "max"], "cls or mean, not 'max'"),
        (["--pool", "cls", "--output", "kept"], "[rows, tokens, features], but 'kept' is float32[n, t]"),
        (["--normalize", "--output", "ids"], "needs an output of floats"),
        (["--trace", "tokens.npz"], "--trace would overwrite 'tokens.npz'"),
    ],
)
def test_options_that_cannot_apply_are_refused(words, expected):
    assert expected in refusal("run", encoder(), "tokens.npz", *words)


def test_a_trace_shows_the_steps_of_the_run():
    muster("run", encoder(), "tokens.npz", "--pool", "mean", "--trace", "trace.json")
    assert "mean pooling" in json.dumps(json.loads(Path("trace.json").read_text())["traceEvents"])
