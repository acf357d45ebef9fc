"""Models in float16 and bfloat16 keep float32 between their nodes, and round at casts and outputs."""

import ml_dtypes
import numpy as np
import pytest
from onnx_models import DEVICES, floats, kernels_of, load, make_model

LAYER_NORM = """mean = ReduceMean(x, last) centred = Sub(x, mean) squares = Pow(centred, two)
    variance = ReduceMean(squares, last) sum = Add(variance, epsilon) root = Sqrt(sum) y = Div(centred, root)"""


def run(body, x, constants=None, outputs="y", **options):
    constants = {name: x.dtype.type(n) if isinstance(n, float) else n for name, n in (constants or {}).items()}
    return load(make_model(body, {"x": x}, constants, outputs=outputs), **options).run({"x": x})


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("outputs", ["y", "y, squares"])
def test_a_spelled_out_layer_norm_does_not_overflow(device, outputs):
    x = floats(1, 64).astype(np.float16)
    x[0, 5] = 400
    y = run(LAYER_NORM, x, {"last": [-1], "two": 2.0, "epsilon": 1e-5}, outputs, devices=device)["y"]
    exact = x.astype(float)
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, (exact - exact.mean()) / exact.std(), rtol=2**-10)


# Each makes b, of the same elements, from a.
BETWEEN = {
    "views": "t = Transpose(a) u = Reshape(t, flat) b = Unsqueeze(u, zero)",
    "a concat with stored halves": "c = Concat<axis=0>(a, x) b = Slice(c, zero, one)",
    "a gather": "b = Gather(a, zero)",
    "padding": "c = Pad(a, pads) b = Slice(c, zero, one)",
    "a choice": "c = Greater(x, x) b = Where(c, x, a)",
    "a cast to its own type": "b = Cast<to=10>(a)",
    "a shape that depends on data": "n = NonZero(x) s = Shape<start=1>(n) c = Reshape(a, s) b = Unsqueeze(c, zero)",
    "a branch": """m = ReduceMax<keepdims=0>(x) c = Equal(m, m)
        b = If<then_branch = g () => (p) { p = Identity(a) }, else_branch = h () => (q) { q = Neg(a) }>(c)""",
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("between", BETWEEN)
def test_a_value_beyond_the_range_of_float16_passes_through(device, between):
    x = np.float16([[300, 1000, 1e-6]])
    constants = {"flat": [-1], "zero": [0], "one": [1], "pads": [0, 0, 1, 0]}
    y = run(f"a = Mul(x, x) {BETWEEN[between]} y = Sqrt(b)", x, constants, devices=device)["y"]
    np.testing.assert_array_equal(y, x, strict=True)


def test_arithmetic_on_constants_does_not_overflow():
    y = run("a = Mul(c, c) b = Sqrt(a) y = Add(x, b)", np.float16([1]), {"c": 1000.0})["y"]
    assert y.tolist() == [1001]


@pytest.mark.parametrize(("dtype", "large"), [(np.float16, 2048), (ml_dtypes.bfloat16, 256)])
def test_an_output_is_rounded_but_its_later_uses_are_not(dtype, large):
    results = run("z = Add(x, one) y = Sub(z, x)", np.array([large], dtype), {"one": 1.0}, "y, z")
    assert [(array.dtype, float(array[0])) for array in results.values()] == [(dtype, 1), (dtype, large)]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("cast", ["Cast<to=10>(x)", "CastLike(x, like)"])
def test_a_cast_rounds(device, cast):
    x = np.float32([2049, 0.1, 1e6])
    y = run(f"h = {cast} n = Neg(h) y = Cast<to=1>(n)", x, {"like": np.float16(0)}, devices=device)["y"]
    np.testing.assert_array_equal(y, np.float32([-2048, -np.float16(0.1), -np.inf]), strict=True)


ENCODER = """
    q = MatMul(x, w) k = Transpose<perm=[0, 2, 1]>(q) product = MatMul(q, k) scaled = Div(product, root_two)
    scores = Where(mask, scaled, lowest) p = Softmax(scores) mixed = MatMul(p, x) a = MatMul(mixed, w) b = Add(a, bias)
    c = Div(b, root_two) d = Erf(c) e = Add(d, one) f = Mul(b, e) g = Mul(f, half) h = MatMul(g, w) i = Add(h, x)
    mean = ReduceMean(i, last) centred = Sub(i, mean) squares = Pow(centred, two) variance = ReduceMean(squares, last)
    sum = Add(variance, epsilon) root = Sqrt(sum) n = Div(centred, root) y = Mul(n, bias)"""


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_floats_are_fused_as_float32_is(tmp_path, dtype):
    def kernels(dtype):
        numbers = {"w": floats(8, 8), "bias": floats(8), "root_two": 2**0.5, "lowest": -1e4, "epsilon": 1e-3}
        numbers |= {"half": 0.5, "one": 1, "two": 2}
        constants = {name: np.array(value, dtype) for name, value in numbers.items()}
        inputs = {"x": floats(2, 5, 8).astype(dtype)}
        model = make_model(ENCODER, inputs, constants | {"last": [-1], "mask": np.tri(5, dtype=bool)})
        return kernels_of(load(model, devices="cpu"), inputs, tmp_path)

    fused = ["matmul", "attention", "matmul", "matmul", "layer_norm"]
    assert kernels(np.float32) == fused
    assert kernels(dtype) == ["map", *fused, "map"]  # the casts of the input and the output
