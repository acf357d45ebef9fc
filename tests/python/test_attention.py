"""Which keys a query sees, in ONNX's Attention and in attention that exporters spell out."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import DEVICES, floats, kernels_of, load, make_model

pytestmark = pytest.mark.parametrize("device", DEVICES)

GARBAGE = [np.nan, np.inf, -np.inf, 3e38]
FORMS = {"fused": ("", "y"), "capped": (", softcap=5.0", "y"), "shown": (", qk_matmul_output_mode=3", "y, , , p")}


def attention(inputs, form, arguments, is_causal=0):
    attributes, results = FORMS[form]
    body = f"{results} = Attention<is_causal={is_causal}{attributes}>({arguments})"
    return make_model(body, inputs, opset=24, outputs=results.replace(", , ,", ","))


def reference(model, inputs):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, inputs)


def assert_gives(model, inputs, device, expected):
    for actual, wanted in zip(load(model, devices=device).run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5)


def heads(keys=6):
    return {"q": floats(2, 4, 3, 8), "k": floats(2, 2, keys, 8), "v": floats(2, 2, keys, 5)}


def test_causal_queries_are_the_last_of_the_keys_that_count(device):
    ones = np.ones((1, 1, 4, 1), np.float32)
    inputs = {"q": ones[:, :, :1], "k": ones, "v": ones.cumsum(2) * 10, "n": np.array([3])}
    assert_gives(attention(inputs, "fused", "q, k, v, , , , n", is_causal=1), inputs, device, [[[[[20]]]]])


@pytest.mark.parametrize("form", FORMS)
def test_a_query_that_sees_no_key_gives_zeros(device, form):
    inputs = heads() | {"mask": np.tri(3, 6, -1, dtype=bool)}
    inputs["q"][0, :, 0] = np.nan
    for result in load(attention(inputs, form, "q, k, v, mask"), devices=device).run(inputs).values():
        assert not result[:, :, 0].any() and result[:, :, 1:].any(axis=-1).all()


@pytest.mark.parametrize("garbage", GARBAGE)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("hidden_by", ["count", "boolean mask", "additive mask", "short mask"])
def test_the_unused_rows_of_a_cache_may_hold_anything(device, form, hidden_by, garbage):
    is_used = np.tile(np.arange(6) < 4, (3, 1))
    masks = {"boolean mask": is_used, "additive mask": np.float32(np.where(is_used, 1, -np.inf))}
    masks |= {"short mask": is_used[:, :4], "count": np.array([4, 2])}
    inputs = heads() | {"m": masks[hidden_by]}
    model = attention(inputs, form, "q, k, v, , , , m" if hidden_by == "count" else "q, k, v, m", is_causal=1)
    expected = reference(model, inputs)
    inputs["k"][:, :, 4:] = inputs["v"][:, :, 4:] = garbage
    assert_gives(model, inputs, device, expected)


@pytest.mark.parametrize("garbage", GARBAGE)
@pytest.mark.parametrize("fill", [-np.inf, -3.4e38, -1e4])
@pytest.mark.parametrize(
    "masking",
    [
        "scores = Where(seen, s, fill)",
        "hidden = Not(seen) scores = Where(hidden, fill, s)",
        "filled = Where(seen, s, fill) scores = Add(filled, bias)",
        "biased = Add(s, bias) scores = Where(seen, biased, fill)",
    ],
)
def test_a_fill_replaces_the_score_of_a_hidden_key(device, tmp_path, masking, fill, garbage):
    inputs = {"q": floats(2, 3, 8), "k": floats(2, 8, 6), "v": floats(2, 6, 5), "seen": np.tri(3, 6, 1, dtype=bool)}
    inputs["k"][:, :, 4:] = garbage
    body = f"s = MatMul(q, k) {masking} p = Softmax(scores) y = MatMul(p, v)"
    model = make_model(body, inputs, {"fill": fill, "bias": floats(6)})
    expected = reference(model, inputs)
    assert np.isfinite(expected).all()
    assert_gives(model, inputs, device, expected)
    assert "attention" in kernels_of(load(model, devices=device), inputs, tmp_path)


@pytest.mark.parametrize("garbage", [np.nan, np.inf])
def test_weights_that_are_nan_are_cleared_where_the_model_says_so(device, tmp_path, garbage):
    inputs = {
        "q": floats(4, 8),
        "k": floats(8, 300),
        "v": floats(300, 5),
        "mask": np.float32([[0], [0], [-np.inf], [0]]),
    }
    inputs["q"][1] = garbage
    body = "s = MatMul(q, k) t = Add(s, mask) p = Softmax(t) n = IsNaN(p) c = Where(n, zero, p) y = MatMul(c, v)"
    model = make_model(body, inputs, {"zero": 0.0})
    expected = reference(model, inputs)
    assert not expected[0][1:3].any()
    assert_gives(model, inputs, device, expected)
    assert kernels_of(load(model, devices=device), inputs, tmp_path)[-1] == "attention"
