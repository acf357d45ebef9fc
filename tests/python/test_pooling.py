"""Which tokens pooling takes for padding."""

import numpy as np
import pytest
from onnx_models import floats, load, make_model, whole

KEPT = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1]], bool)
IDS = np.where(KEPT, whole(3, 4, low=2, high=8), 0)
CONSTANTS = {
    "table": floats(9, 6),
    "middle": [1],
    "last": [-1],
    "four_tokens": [0, 4, 6],
    "two_axes": [1, 2],
    "one": 1.0,
    "zero": 0,
    "eight": 8,
    "far": -1e4,
    "never": -np.inf,
}


def encoder(masking):
    """`masking` turns the scores s into t."""
    return (
        "x = Gather(table, ids) k = Transpose<perm=[0, 2, 1]>(x) s = MatMul(x, k) "
        f"{masking} p = Softmax(t) y = MatMul(p, x)"
    )


HIDES_WHERE_TRUE = encoder("m = Unsqueeze(MASK, middle) t = Where(m, never, s)")
MASKINGS = {
    "true is padding": (HIDES_WHERE_TRUE, ~KEPT),
    "true is a token": (encoder("m = Unsqueeze(MASK, middle) t = Where(m, s, never)"), KEPT),
    "as BERT": (
        encoder("m = Unsqueeze(MASK, middle) f = Cast<to=1>(m) h = Sub(one, f) a = Mul(h, far) t = Add(s, a)"),
        KEPT.astype(np.int64),
    ),
    "one is padding": (encoder("m = Unsqueeze(MASK, middle) a = Mul(m, far) t = Add(s, a)"), np.float32(~KEPT)),
    "additive": (encoder("t = Add(s, MASK)"), np.float32(np.where(KEPT, 0, -np.inf))[:, None]),
    "the Attention operator": (
        "x = Gather(table, ids) m = Unsqueeze(MASK, two_axes) y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x, m)",
        KEPT,
    ),
}


def pooled(body, inputs, pool):
    return load(make_model(body, inputs, CONSTANTS, opset=23), devices="cpu", pool=pool).run(inputs)["y"]


def assert_pools(body, inputs, pool, kept=KEPT):
    states = pooled(body, inputs, None)
    expected = [row[mask].mean(0) if "mean" in pool else row[mask][0] for row, mask in zip(states, kept, strict=True)]
    np.testing.assert_allclose(pooled(body, inputs, pool), expected, atol=1e-6)


@pytest.mark.parametrize("pool", ["mean", "cls"])
@pytest.mark.parametrize("name", ["attention_mask", "src_key_padding_mask", "valid"])
@pytest.mark.parametrize("masking", MASKINGS)
def test_the_mask_means_what_the_attention_takes_it_to_mean(masking, name, pool):
    body, mask = MASKINGS[masking]
    assert_pools(body.replace("MASK", name), {"ids": IDS, name: mask}, pool)


def test_a_model_may_find_the_padding_among_its_ids():
    assert_pools("MASK = Equal(ids, zero) " + HIDES_WHERE_TRUE, {"ids": IDS}, "mean")

    body, inputs = "MASK = Equal(ids, eight) " + HIDES_WHERE_TRUE, {"ids": np.where(KEPT, IDS, 8)}
    with pytest.raises(ValueError, match="the mask may be 'ids'"):
        pooled(body, inputs, "mean")
    assert_pools(body, inputs, "mean:ids!=8")


@pytest.mark.parametrize("pool", ["mean", "cls"])
def test_a_mask_that_the_model_does_not_explain_is_asked_for(pool):
    body, inputs = "y = Gather(table, ids)", {"ids": IDS, "padding_mask": ~KEPT}
    with pytest.raises(ValueError, match=f"the mask may be 'padding_mask'.*{pool}:padding_mask=1"):
        pooled(body, inputs, pool)
    assert_pools(body, inputs, f"{pool}:padding_mask=0")
    assert_pools(body, inputs, f"{pool}:padding_mask!=1")
    assert_pools(body, inputs, f"{pool}:all", np.ones_like(KEPT))


# As some exporters do, this keeps the example's length.
ONE_LENGTH = HIDES_WHERE_TRUE.replace("y = MatMul(p, x)", "z = MatMul(p, x) y = Reshape(z, four_tokens)")


@pytest.mark.parametrize(
    ("body", "inputs"),
    [
        ("MASK = Equal(ids, zero) " + ONE_LENGTH, {"ids": IDS}),
        (ONE_LENGTH.replace("MASK", "attention_mask"), {"ids": IDS, "attention_mask": ~KEPT}),
        ("h = Gather(table, ids) e = Equal(ids, zero) m = Unsqueeze(e, last) y = Where(m, one, h)", {"ids": IDS}),
        (
            HIDES_WHERE_TRUE.replace(
                "x = Gather(table, ids)", "t0 = ReduceMax<keepdims=0>(x, last) MASK = Equal(t0, one)"
            ),
            {"x": floats(3, 4, 6)},
        ),
    ],
    ids=["ids at one length", "booleans at one length", "ids without attention", "floats"],
)
def test_padding_that_the_trial_cannot_read_is_asked_for(body, inputs):
    with pytest.raises(ValueError, match="cannot tell which tokens are padding"):
        pooled(body, inputs, "mean")
    assert_pools(body, inputs, "mean:all", np.ones_like(KEPT))


def test_of_two_masks_neither_is_guessed():
    body = encoder("u = Or(a, b) m = Unsqueeze(u, middle) t = Where(m, never, s)")
    with pytest.raises(ValueError, match="the mask may be 'a' or 'b'"):
        pooled(body, {"ids": IDS, "a": ~KEPT, "b": ~KEPT}, "mean")


def test_token_types_are_no_mask():
    body = "a = Gather(table, ids) b = Gather(table, masked_types) y = Add(a, b)"
    assert_pools(body, {"ids": IDS, "masked_types": np.int64(KEPT)}, "mean", np.ones_like(KEPT))


@pytest.mark.parametrize("pool", ["mean", "cls"])
def test_pooled_rows_stay_independent(pool):
    """A model of a fixed batch size takes more rows only if that is proven."""
    inputs = {"ids": IDS, "MASK": ~KEPT}
    model = make_model(HIDES_WHERE_TRUE, inputs, CONSTANTS)
    for declared in model.graph.input:
        declared.type.tensor_type.shape.dim[0].dim_value = 2
    np.testing.assert_allclose(load(model, pool=pool).run(inputs)["y"], pooled(HIDES_WHERE_TRUE, inputs, pool), 1e-5)


@pytest.mark.parametrize(
    ("pool", "message"),
    [("mean:ids", "INPUT=NUMBER"), ("mean:ids=x", "INPUT=NUMBER"), ("mean:", "INPUT=NUMBER"), ("cls:z=1", "input 'z'")],
)
def test_a_choice_of_tokens_that_makes_no_sense_is_refused(pool, message):
    with pytest.raises(ValueError, match=message):
        pooled("y = Gather(table, ids)", {"ids": IDS}, pool)
