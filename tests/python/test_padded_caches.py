"""Decoders whose caches are passed by hand or kept by a session: padding them must save plans and change nothing."""

import numpy as np
import onnxruntime
import pytest
from decoders import BOOL, CACHES, FLOAT, HEAD, INT64, KEY_HEADS, Graph, declared, decoder, logits, prompt_of
from onnx import numpy_helper
from onnx_models import DEVICES, floats, load, plans_in

import muster


def step_inputs(model, tokens, start, end):
    inputs = {
        "input_ids": tokens[:, start:end],
        "attention_mask": np.ones((len(tokens), end), np.int64),
        "position_ids": np.tile(np.arange(start, end), (len(tokens), 1)),
        "use_cache_branch": np.array([start > 0]),
    }
    return {value.name: inputs[value.name] for value in model.inputs if value.name in inputs}


def empty_past(rows):
    return {f"past_key_values.{name}": np.zeros((rows, KEY_HEADS, 0, HEAD), np.float32) for name in CACHES}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("arguments", [["optimum"], ["genai"], ["operator"], ["by_length"], ["optimum", "branch"]])
def test_a_cache_that_is_passed_back_costs_no_plan_for_each_token(arguments, device, tmp_path):
    model = load(decoder(*arguments), devices=device)
    tokens = np.array([prompt_of(262, seed) for seed in range(2)])
    expected = np.array([logits(row) for row in tokens])
    past = empty_past(2)

    def run(start, end):
        given = {name: array.copy() for name, array in past.items()}
        results = model.run(step_inputs(model, tokens, start, end) | given)
        np.testing.assert_allclose(results["logits"], expected[:, start:end], atol=2e-4)
        for name in CACHES:
            np.testing.assert_array_equal(given[f"past_key_values.{name}"], results[f"present.{name}"][:, :, :start])
            past[f"past_key_values.{name}"] = results[f"present.{name}"]
        assert results["present.0.key"].shape[2] == end and model.report["notes"] == []

    run(0, 245)
    run(245, 250)
    assert plans_in(lambda: [run(start, start + 1) for start in range(250, 262)], tmp_path) == 2


@pytest.mark.parametrize("style", ["optimum", "genai"])
def test_a_session_extends_its_caches_in_place_and_a_failed_run_leaves_them(style, tmp_path):
    model = load(decoder(style), devices="cpu")
    session = model.session()
    tokens = np.array([prompt_of(12)])
    expected = logits(tokens[0])

    def run(start, end, **options):
        results = session.run(step_inputs(model, tokens, start, end), **options)
        np.testing.assert_allclose(results["logits"][0], expected[start:end], atol=1e-4)
        return results

    run(0, 3)
    assert plans_in(lambda: [run(start, start + 1) for start in range(3, 9)], tmp_path) == 1
    with pytest.raises(muster.InvalidArgumentError, match="out 'logits'"):
        session.run(step_inputs(model, tokens[:, ::-1], 9, 10), out={"logits": np.zeros(1, np.float32)})
    with pytest.raises(muster.InvalidArgumentError, match="Gather"):
        session.run(step_inputs(model, tokens + 1000, 9, 10))
    seen = run(9, 10, out={"present.0.key": np.zeros((1, KEY_HEADS, 10, HEAD), np.float32)})["present.0.key"]
    assert seen.all()
    seen[:] = np.nan
    run(10, 12)


def test_a_shorter_row_of_grouped_attention_shows_no_stale_memory():
    model = load(decoder("genai"), devices="cpu")
    past = {f"past_key_values.{name}": floats(2, KEY_HEADS, 5, HEAD) for name in CACHES}
    inputs = {"input_ids": np.array([[1], [2]]), "attention_mask": np.ones((2, 6), np.int64), **past}
    model.run(inputs)
    inputs["attention_mask"][1, 3:] = 0
    keys = model.run(inputs)["present.0.key"]
    assert keys[0, :, 5].all() and not keys[1, :, 5].any()
    assert (keys[1, :, 2] != past["past_key_values.0.key"][1, :, 2]).all()


# Graphs that compute y from what grows with the cache: the past and the present [2, length, 4], and the mask.


def growing_model(compute, opset=18):
    g = Graph()
    g.Concat("past", "inputs_embeds", axis=1, out="present")
    past, total = g.size("past", 1), g.size("attention_mask", 1)
    g.Cast(compute(g, past, total), to=FLOAT, out="y")
    inputs = [declared("inputs_embeds", [2, "new", 4]), declared("attention_mask", [2, "all"], INT64)]
    return g.model([*inputs, declared("past", [2, "past", 4])], [declared("y"), declared("present")], opset=opset)


def notes_beside_onnx_runtime(model, steps=((1, 1), (2, 1), (7, 3), (254, 2), (255, 1), (256, 1), (300, 2))):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    loaded, notes = load(model, devices="cpu"), set()
    for past, new in steps:
        mask = (floats(2, past + new) > -1).astype(np.int64)
        inputs = {"inputs_embeds": floats(2, new, 4), "attention_mask": mask, "past": floats(2, past, 4)}
        for actual, expected in zip(loaded.run(inputs).values(), session.run(None, inputs), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=2e-4, strict=True, err_msg=f"{past} + {new}")
        notes.update(loaded.report["notes"])
    return notes


def by_place(g, x, axis):
    """A sum along an axis in which each place counts differently."""
    places = g.Sin(g.Cast(g.Range(0, g.size(x, axis), 1), to=FLOAT))
    return g.ReduceSum(g.Mul(g.Cast(x, to=FLOAT), g.Reshape(places, [-1] + [1] * (-1 - axis))), [axis], keepdims=0)


def in_list(g, size):
    return g.Unsqueeze(size, [0])


def written_into(g, past, total):
    """As PyTorch exports x[:, :past] = y."""
    rows, columns = g.Unsqueeze(g.Range(0, 2, 1), [1]), g.Range(0, past, 1)
    indices = g.Concat(*(g.Unsqueeze(g.Expand(each, g.shape(2, past)), [2]) for each in (rows, columns)), axis=2)
    return by_place(g, g.ScatterND("present", indices, g.Neg("past")), -2)


def fused(name, *inputs, **attributes):
    def compute(g, past, total):
        mask = g.Unsqueeze(g.Log(g.Add(g.Cast("attention_mask", to=FLOAT), 0.1)), [1, 2])
        named = {"heads": g.Transpose(g.Reshape("present", [2, -1, 2, 2]), perm=[0, 2, 1, 3])}
        named["mask"] = g.Expand(mask, g.shape(2, 1, g.size("inputs_embeds", 1), total))
        named["queries"] = g.Transpose(g.Reshape("inputs_embeds", [2, -1, 2, 2]), perm=[0, 2, 1, 3])
        return getattr(g, name)(*(named.get(each, each) for each in inputs), **attributes)

    return compute


TABLE = floats(600, 3)
ONE = numpy_helper.from_array(np.ones(1, np.float32))

PADDABLE = {
    "positions": lambda g, past, total: g.Gather(TABLE, g.Range(past, total, 1)),
    "a window of a table": lambda g, past, total: g.Slice(TABLE, in_list(g, past), in_list(g, total)),
    "the start of a table": lambda g, past, total: by_place(g, g.Slice(TABLE, [0], in_list(g, total)), -2),
    "the last position": lambda g, past, total: g.Slice("present", [-1], [2**62], [1]),
    "all but the first": lambda g, past, total: by_place(g, g.Slice("present", [1], [2**62], [1]), -2),
    "an index from the end": lambda g, past, total: g.Gather("present", [-2, 0], axis=1),
    "a size as a number": lambda g, past, total: g.Sqrt(g.Cast(g.Mul(total, g.Sub(g.Mul(past, 3), 1)), to=FLOAT)),
    "a comparison that turns": lambda g, past, total: g.Where(g.Or(g.Equal(past, 7), g.Greater(total, 255)), 1.0, 2.0),
    "a bound that turns": lambda g, past, total: g.Max(g.Sub(past, 5), g.Min(total, 4)),
    "a size as a flag": lambda g, past, total: g.Cast(g.Sub(past, 2), to=BOOL),
    "rows joined": lambda g, past, total: by_place(g, g.Reshape("present", [-1]), -1),
    "rows joined and parted": lambda g, past, total: by_place(g, g.Reshape(g.Reshape("present", [-1]), [4, -1, 2]), -2),
    "parts before and after": lambda g, past, total: by_place(
        g, g.Concat("inputs_embeds", "past", "inputs_embeds", "present", axis=1), -2
    ),
    "sums from the end": lambda g, past, total: by_place(g, g.CumSum("attention_mask", 1, reverse=1), -1),
    "a triangle": lambda g, past, total: by_place(
        g, g.Trilu(g.ConstantOfShape(g.shape(3, total), value=ONE), past), -1
    ),
    "a square": lambda g, past, total: by_place(
        g, by_place(g, g.MatMul("present", g.Transpose("present", perm=[0, 2, 1])), -1), -1
    ),
    "a product over positions": lambda g, past, total: g.MatMul(g.Transpose("past", perm=[0, 2, 1]), "past"),
    "a softmax": lambda g, past, total: by_place(g, g.Softmax(g.Cast("attention_mask", to=FLOAT), axis=1), -1),
    "features split": lambda g, past, total: by_place(g, g.Split("present", [1, 3], axis=2, out=["", "rest"]), -2),
    "an assignment": written_into,
    "Attention": fused("Attention", "queries", "heads", "heads", "mask"),
    "capped Attention": fused("Attention", "queries", "heads", "heads", softcap=0.7),
    "MultiHeadAttention": fused(
        "MultiHeadAttention", "inputs_embeds", "present", "present", "", "", "mask", num_heads=2, domain="com.microsoft"
    ),
}

UNPADDABLE = {
    "ReduceMean": lambda g, past, total: g.ReduceMean("present", [1]),
    "Slice": lambda g, past, total: by_place(g, g.Slice("present", [-5], [2**62], [1]), -2),
    "has steps": lambda g, past, total: by_place(g, g.Slice("present", [-1], [-(2**62)], [1], [-1]), -2),
    "Tile": lambda g, past, total: by_place(g, g.Tile("present", [1, 2, 1]), -2),
    "Range": lambda g, past, total: by_place(g, g.Range(0, total, 2), -1),
    "Softmax": lambda g, past, total: by_place(g, g.Softmax("present", axis=1), -2),
    "joins axes": lambda g, past, total: by_place(
        g, g.Reshape(g.Mul(g.Unsqueeze("attention_mask", [1]), g.Unsqueeze("attention_mask", [2])), [-1]), -1
    ),
    "needs the data": lambda g, past, total: by_place(g, g.Range(0, g.Mod(total, 8), 1), -1),
    "no fixed shape": lambda g, past, total: g.Neg("present"),
}


@pytest.mark.parametrize("name", PADDABLE)
def test_padding_changes_nothing(name):
    assert notes_beside_onnx_runtime(growing_model(PADDABLE[name], 23)) == set()


@pytest.mark.parametrize("reason", UNPADDABLE)
def test_what_padding_would_change_is_planned_for_each_length(reason):
    notes = notes_beside_onnx_runtime(growing_model(UNPADDABLE[reason]))
    assert notes and all(reason in note and "planned anew for each length" in note for note in notes)


def test_an_index_beyond_the_true_length_is_still_an_error():
    model = load(growing_model(lambda g, past, total: g.Gather("present", [9], axis=1)), devices="cpu")
    with pytest.raises(muster.InvalidArgumentError, match=r"9.* 4\b"):
        model.run({"inputs_embeds": floats(2, 1, 4), "attention_mask": np.ones((2, 4), int), "past": floats(2, 3, 4)})


def random_chain(random):
    """From the present, through steps that each keep the form [2, any, 4]."""

    def compute(g, past, total):
        def bound():
            choices = [past, total, g.Neg(past), g.Sub(total, 1), g.Mul(past, 2), 0, 1, -1, -2, 300, 2**62, 2**62]
            return in_list(g, choices[random.integers(len(choices))])

        steps = [
            lambda x: g.Slice(x, bound(), bound(), [1]),
            lambda x: g.Slice(x, [0], bound(), [1]),
            lambda x: g.Concat(*random.permutation([x, random.choice([x, "past", "inputs_embeds"])]), axis=1),
            lambda x: g.Transpose(g.Reshape(x, g.shape(g.size(x, 1), 2, 4), allowzero=1), perm=[1, 0, 2]),
            lambda x: g.Reshape(g.Transpose(x, perm=[0, 2, 1]), g.Shape(x), allowzero=1),
            lambda x: g.Gather(x, g.Sub(-1, g.Range(0, g.size(x, 1), 1)), axis=1),
            lambda x: g.Sin(g.Add(x, g.Cast(g.size(x, 1), to=FLOAT))),
            lambda x: g.Mul(g.CumSum(x, 1, reverse=int(random.integers(2))), 0.01),
            lambda x: g.Sub(x, g.Mul(g.ReduceSum(x, [1]), 0.01)),
        ]
        x = random.choice(["past", "present"])
        for _ in range(random.integers(1, 6)):
            x = steps[random.integers(len(steps))](x)
        return by_place(g, x, -2)

    return compute


def test_random_graphs_are_padded_rightly_or_not_at_all():
    padded = [
        not notes_beside_onnx_runtime(growing_model(random_chain(np.random.default_rng(seed)))) for seed in range(60)
    ]
    assert sum(padded) > 30
