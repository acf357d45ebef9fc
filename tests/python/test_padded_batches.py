"""Padded tokens are skipped where no result depends on them, and only there. ONNX Runtime computes them all."""

import itertools

import numpy as np
import pytest
from onnx_models import assert_like_onnx_runtime, kernels_of, load, make_model, plans_in

FEATURES, HEADS, TOKENS, LAYERS = 128, 4, 24, 2

# Each gives `bias`, for scores [sentences, heads, queries, keys].
MASKS = {
    "lowest": "hidden = Sub(one, keys)  bias = Mul(hidden, lowest)",
    "ten thousand": "hidden = Sub(one, keys)  bias = Mul(hidden, ten_thousand)",
    "infinite": "seen = Cast<to = 9>(keys)  bias = Where(seen, zero, infinite)",
    "with positions": "hidden = Sub(one, keys)  far = Mul(hidden, lowest)  bias = Add(far, by_distance)",
    "of queries too": """queries = Transpose<perm = [0, 1, 3, 2]>(keys)  both = Mul(queries, keys)
        hidden = Sub(one, both)  bias = Mul(hidden, lowest)""",
    "in a window": "near = Mul(keys, window)  hidden = Sub(one, near)  bias = Mul(hidden, lowest)",
}
LEAKY_MASKS = {
    "mild": "hidden = Sub(one, keys)  bias = Mul(hidden, minus_five)",
    "reversed": "bias = Mul(keys, lowest)",
    "only a window": "hidden = Sub(one, window)  bias = Mul(hidden, lowest)",
    "none": "bias = Identity(by_distance)",
}

# Each gives `y` from the last `states`.
POOLINGS = {
    "mean": """weights = Unsqueeze(kept, axis2)  masked = Mul(states, weights)  total = ReduceSum(masked, axis1)
        count = ReduceSum(weights, axis1)  some = Max(count, one)  y = Div(total, some)""",
    "max": """weights = Unsqueeze(kept, axis2)  chosen = Cast<to = 9>(weights)
        masked = Where(chosen, states, minus_five)  y = ReduceMax(masked, axis1)""",
    "first": "y = Gather<axis = 1>(states, first)",
    "masked states": "weights = Unsqueeze(kept, axis2)  y = Mul(weights, states)",
    "last real": """count = ReduceSum(mask, axis1)  last = Sub(count, axis1)  column = Unsqueeze(last, axis2)
        index = Expand(column, one_vector)  y = GatherElements<axis = 1>(states, index)""",
}
WHOLE_POOLINGS = {
    "all states": "y = Identity(states)",
    "mean of all": "y = ReduceMean(states, axis1)",
    "last": "y = Gather<axis = 1>(states, minus_one)",
}


def layer(n, source, target, middle):
    projections = "".join(
        f"""{p}a{n} = MatMul({source}, {p}w{n})  {p}b{n} = Reshape({p}a{n}, by_head)
        {p}{n} = Transpose<perm = {order}>({p}b{n}) """
        for p, order in (("q", [0, 2, 1, 3]), ("k", [0, 2, 3, 1]), ("v", [0, 2, 1, 3]))
    )
    return f"""{projections} s{n} = MatMul(q{n}, k{n})  t{n} = Add(s{n}, bias)  p{n} = Softmax(t{n})
        c{n} = MatMul(p{n}, v{n})  d{n} = Transpose<perm = [0, 2, 1, 3]>(c{n})  e{n} = Reshape(d{n}, by_token)
        f{n} = MatMul(e{n}, ow{n})  g{n} = Add({source}, f{n})  h{n} = LayerNormalization(g{n}, gain, gain)
        {middle.format(x=f"h{n}", y=f"i{n}", n=n)}
        j{n} = MatMul(i{n}, up{n})  l{n} = Tanh(j{n})  m{n} = MatMul(l{n}, down{n})  {target} = Add(m{n}, h{n}) """


def encoder(mask=MASKS["lowest"], pooling=POOLINGS["mean"], middle="{y} = Identity({x})"):
    random = np.random.default_rng(0)

    def normal(*shape):
        return (random.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)

    names = ["x", *(f"x{n}" for n in range(1, LAYERS)), "states"]
    layers = "".join(layer(n, *pair, middle) for n, pair in enumerate(itertools.pairwise(names)))
    body = f"kept = Cast<to = 1>(mask)  keys = Unsqueeze(kept, axes12)  {mask} {layers} {pooling}"
    constants = {
        **{f"{p}w{n}": normal(FEATURES, FEATURES) / 2 for p in "qkvo" for n in range(LAYERS)},
        **{f"up{n}": normal(FEATURES, 4 * FEATURES) for n in range(LAYERS)},
        **{f"down{n}": normal(4 * FEATURES, FEATURES) for n in range(LAYERS)},
        **{"gain": 1 + normal(FEATURES), "by_distance": normal(1, HEADS, TOKENS, TOKENS)},
        **{"by_position": normal(1, TOKENS, FEATURES), "over_tokens": normal(TOKENS, TOKENS)},
        **{"one": 1.0, "zero": 0.0, "minus_five": -5.0, "ten_thousand": -1e4, "infinite": -np.inf},
        **{"lowest": np.finfo(np.float32).min, "first": 0, "minus_one": -1},
        **{"axis1": [1], "axis2": [2], "axes12": [1, 2], "one_vector": [1, 1, FEATURES]},
        **{"by_head": [0, 0, HEADS, -1], "by_token": [0, 0, FEATURES]},
        "window": (abs(np.arange(TOKENS) - np.arange(TOKENS)[:, None]) <= 2).astype(np.float32),
        **{"flat": [-1, FEATURES], "unflat": [-1, TOKENS, FEATURES]},
    }
    return make_model(body, batch(1), constants)


def batch(*lengths):
    x = np.random.default_rng(lengths).standard_normal((len(lengths), TOKENS, FEATURES)).astype(np.float32)
    return {"x": x, "mask": (np.arange(TOKENS) < np.array(lengths)[:, None]).astype(np.int64)}


def with_holes(*lengths):
    inputs = batch(*lengths)
    inputs["mask"][:, 0:-1:3] = 0
    return inputs


RAGGED = batch(5, TOKENS, 1, 11, 8)
BATCHES = [RAGGED, batch(7, 3, 3, 2, 20), with_holes(9, 2, 14), batch(TOKENS, TOKENS), batch(3, 4)]


def is_packed(model, folder, inputs=RAGGED, **options):
    return "scatter_elements" in kernels_of(load(model, devices="cpu", **options), inputs, folder)


def check(model, *runs):
    assert_like_onnx_runtime(model, *runs, tolerance=2e-5, devices="cpu")


@pytest.mark.parametrize("pooling", POOLINGS)
@pytest.mark.parametrize("mask", MASKS)
def test_pooled_results_skip_the_padding(mask, pooling, tmp_path):
    model = encoder(MASKS[mask], POOLINGS[pooling])
    check(model, *BATCHES)
    assert is_packed(model, tmp_path)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_sentence_of_nothing_but_padding_sees_all_of_it(pooling):
    check(encoder(pooling=POOLINGS[pooling]), batch(2, 0, 3, 1))


def test_one_sentence_that_is_padded_to_a_fixed_length(tmp_path):
    check(encoder(), batch(5), batch(1), batch(TOKENS - 1))
    assert is_packed(encoder(), tmp_path, batch(5))


@pytest.mark.parametrize("mask", LEAKY_MASKS)
def test_padding_that_attention_sees_is_computed(mask):
    check(encoder(LEAKY_MASKS[mask]), *BATCHES)


@pytest.mark.parametrize("pooling", WHOLE_POOLINGS)
def test_padding_that_the_results_show_is_computed(pooling, tmp_path):
    model = encoder(pooling=WHOLE_POOLINGS[pooling])
    check(model, *BATCHES)
    assert not is_packed(model, tmp_path)


@pytest.mark.parametrize(
    "middle",
    [
        "{y} = Add({x}, by_position)",
        "u{n} = Reshape({x}, flat)  w{n} = Erf(u{n})  {y} = Reshape(w{n}, unflat)",
        "u{n} = ReduceMax({x}, axis2)  {y} = Sub({x}, u{n})",
        "u{n} = Transpose<perm = [1, 0, 2]>({x})  w{n} = Sin(u{n})  {y} = Transpose<perm = [1, 0, 2]>(w{n})",
        # These mix the tokens, or the sentences.
        "{y} = MatMul(over_tokens, {x})",
        "u{n} = ReduceMean({x}, axis1)  {y} = Sub({x}, u{n})",
        "{y} = Softmax<axis = 0>({x})",
        "u{n} = CumSum<reverse = 1>({x}, axis1)  {y} = Cos(u{n})",
    ],
)
def test_other_layers_between_the_attentions(middle):
    check(encoder(middle=middle), *BATCHES)


def test_nan_stays_in_its_sentence():
    inputs = batch(5, 9, 2)
    inputs["x"][0, 0, 0] = inputs["x"][2, 1, 0] = np.nan
    check(encoder(), inputs)


def test_strict_precision_computes_everything(tmp_path):
    assert not is_packed(encoder(), tmp_path, precision="strict")


def test_batches_with_about_as_many_tokens_share_a_plan(tmp_path):
    model = load(encoder(), devices="cpu")
    model.run(batch(5, 20, 7))
    assert plans_in(lambda: model.run(batch(14, 2, 15)), tmp_path) == 0
    assert plans_in(lambda: model.run(batch(1, 2, 3)), tmp_path) == 1


@pytest.mark.parametrize("pool", ["mean", "cls"])
def test_the_pooling_that_muster_adds(pool, tmp_path):
    model = encoder(pooling="y = Identity(states)")
    (found,) = load(model, pool=f"{pool}:mask=1", devices="cpu").run(RAGGED).values()
    (states,) = load(model, devices="cpu").run(RAGGED).values()
    kept = [rows[mask == 1] for rows, mask in zip(states, RAGGED["mask"], strict=True)]
    np.testing.assert_allclose(found, [rows.mean(0) if pool == "mean" else rows[0] for rows in kept], atol=2e-5)
    assert is_packed(model, tmp_path, pool=f"{pool}:mask=1")
