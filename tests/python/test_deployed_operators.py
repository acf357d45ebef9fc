"""Recurrent, quantised, fused and other operators, beyond ONNX's node tests."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import DEVICES, assert_like_onnx_runtime, load, parse, plans_in
from onnxruntime import quantization

import muster
from operator_cases import CASES, codes, f32, grouped_attention, i32, node, positive, real, recurrent_layer

DIGITS = Path(__file__).parents[2] / "examples/digits"

on_every_device = pytest.mark.parametrize("device", DEVICES)


def results_of(case, device="cpu"):
    return list(load(case.model, devices=device).run(case.inputs).values())


@on_every_device
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_node_gives_what_onnx_runtime_gives(case, device):
    assert_like_onnx_runtime(case.model, case.inputs, tolerance=case.tolerance, devices=device)


@on_every_device
def test_integer_sums_are_exact_where_floats_would_round_and_bytes_saturate(device):
    a = np.minimum(codes(np.uint8, 70, 3000) | 0xF0, 255).astype(np.uint8)
    b = (codes(np.uint8, 3000, 260) >> 4).astype(np.int8) - np.int8(127)
    expected = a.astype(np.float64) @ (b.astype(np.float64) - 127)
    np.testing.assert_array_equal(results_of(node("MatMulInteger", a, b, None, np.int8(127)), device)[0], expected)


@on_every_device
@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize(("length", "parts"), [(400, 1), (513, 2), (4096, 1), (4099, 1), (2 * 3 * 1009, 2)])
def test_a_long_transform_is_numpys(length, parts, inverse, device):
    x = real(2, length, parts)
    actual = results_of(node("DFT", x, inverse=inverse), device)[0] @ np.array([1, 1j])
    expected = (np.fft.ifft if inverse else np.fft.fft)(x @ np.array([1, 1j])[:parts])
    assert np.linalg.norm(actual - expected) < 2e-6 * np.linalg.norm(expected)


def test_the_first_and_middle_frequencies_of_a_real_signal_are_exactly_real():
    assert not results_of(node("DFT", real(3, 20, 1), onesided=1))[0][:, [0, 10], 1].any()


NARROW_FLOATS = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]


@on_every_device
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_narrow_floats_are_read_and_rounded_as_ml_dtypes_does(name, device):
    dtype = np.dtype(getattr(ml_dtypes, name))
    stored = np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    values = stored.astype(f32)
    np.testing.assert_array_equal(results_of(node("Cast", stored, fed=0, to=onnx.TensorProto.FLOAT), device)[0], values)

    steps = np.sort(values[np.isfinite(values)])
    halves = (steps[1:] + steps[:-1]) / 2
    x = np.concatenate([steps, halves, np.nextafter(halves, f32(0)), halves * f32(1 + 2e-7), steps * f32(1.3)])
    rounding = node("Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(dtype), saturate=0)
    np.testing.assert_array_equal(results_of(rounding, device)[0], x.astype(dtype).astype(f32))


def test_a_narrow_zero_point_keeps_its_range_through_views_and_into_a_branch():
    text = """(float[2] x, bool c) => (y) <float one = {1}> { z = Squeeze(zero)
        y = If(c) <then_branch = a () => (p) { q = QuantizeLinear(x, one, z) p = DequantizeLinear(q, one, z) },
                   else_branch = b () => (r) { r = Identity(x) }> }"""
    model = load(parse(text, {"zero": np.array([2], ml_dtypes.int4)}, opset=21))
    assert model.run({"x": np.array([100, -100], f32), "c": True})["y"].tolist() == [5, -10]


@on_every_device
@pytest.mark.parametrize(
    "case",
    [
        node("RandomNormal", shape=[3, 5], mean=2.0, scale=3.0, seed=7.0),
        node("RandomNormalLike", real(7), dtype=onnx.TensorProto.DOUBLE, seed=1.0),
        node("RandomUniform", shape=[9], low=-1.0, high=4.0, seed=3.0),
        node("RandomUniformLike", real(2, 3), seed=4.0),
        node("Multinomial", real(3, 6), sample_size=20, seed=5.0),
    ],
    ids=str,
)
def test_seeded_numbers_are_onnx_runtimes_run_after_run(case, device):
    assert_like_onnx_runtime(case.model, *[case.inputs] * 3, devices=device)


def test_numbers_without_a_seed_differ_between_runs_and_models():
    case = node("RandomNormal", shape=[8])
    models = [load(case.model), load(case.model)]
    assert len({model.run({})["y0"].tobytes() for model in models * 2}) == 4


def test_bernoulli_gives_ones_as_often_as_asked():
    chances = np.repeat(np.array([[0], [0.2], [0.9], [1]], f32), 10_000, 1)
    (drawn,) = results_of(node("Bernoulli", chances, seed=1.0))
    assert drawn.dtype == f32 and set(drawn.flat) == {0, 1}
    np.testing.assert_allclose(drawn.mean(1), chances[:, 0], rtol=0.06)


def test_a_recurrent_layer_is_one_plan_for_any_lengths_and_its_rows_may_be_split(tmp_path):
    given = recurrent_layer("LSTM", "bidirectional")
    x, w, r = given.inputs["x0"], *map(onnx.numpy_helper.to_array, given.model.graph.initializer[:2])
    text = """(float[N, 6, 4] x, int32[N] n) => (y) { t = Transpose<perm = [1, 0, 2]>(x)
        h = LSTM<direction = "bidirectional", hidden_size = 5>(t, w, r, , n) y = Transpose<perm = [2, 0, 1, 3]>(h) }"""
    onnx.save(parse(text, {"w": w, "r": r}), tmp_path / "model.onnx")
    assert muster.inspect(tmp_path / "model.onnx")["splittable"]
    model = muster.Model(tmp_path / "model.onnx", "cpu")
    runs = [{"x": x.swapaxes(0, 1), "n": i32([6, n, 1])} for n in range(6)]
    assert plans_in(lambda: [model.run(inputs) for inputs in runs], tmp_path) == 1


BYTES = codes(np.uint8, 2, 16)
BLOCKS = {"K": 16, "N": 3, "block_size": 16}


@on_every_device
@pytest.mark.parametrize(
    ("case", "message"),
    [
        (recurrent_layer("GRU", lengths=i32([7, 1, 1])), "index 7 is out of range"),
        (recurrent_layer("RNN", lengths=i32([1, -1, 1])), "index -1 is out of range"),
        (recurrent_layer("RNN", "reverse", lengths=i32([1])), "1 lengths for 3 rows"),
        (recurrent_layer("LSTM", activations=["Tanh"]), "there are 1 activations, not 3"),
        (recurrent_layer("LSTM", clip=-1.0), "clip cannot be -1"),
        (node("LSTM", real(2, 1, 3), real(1, 8, 3), real(1, 8, 2), hidden_size=3), r"W must have shape \[1, 12, 3\]"),
        (node("DequantizeLinear", BYTES, positive(3)), r"shape \[3\] do not suit axis 1"),
        (node("DequantizeLinear", BYTES, positive(2, 3), block_size=4), "3 scales do not suit 16 elements"),
        (node("DequantizeLinear", BYTES, positive(), np.int8(1)), "zero point is int8"),
        (node("MatMulInteger", real(2, 2), real(2, 2)), "must be int8 or uint8"),
        (node("ms.MatMulNBits", real(1, 16), BYTES, positive(3), **BLOCKS), "B must have shape"),
        (node("ms.MatMulNBits", real(1, 16), BYTES, positive(3), **BLOCKS | {"block_size": 0}), "power of two"),
        (node("DFT", real(1, 4, 3)), "last axis of size 1 or 2"),
        (node("DFT", real(1, 4, 1), 0), "a length must be from 1"),
        (node("STFT", real(1, 40, 1), 0, None, 8), "stride must be from 1"),
        (node("STFT", real(1, 40, 1), 2, real(4), 8), "frames have 8 samples"),
        (node("RoiAlign", real(1, 1, 4, 4), real(1, 4), [1], fed=3), "index 1 is out of range"),
        (node("NonMaxSuppression", real(1, 3, 4), real(1, 1, 3), 1, f32(2)), "iou_threshold must be from 0 to 1"),
        (node("NonMaxSuppression", real(1, 3, 4), real(1, 1, 4), 1), "do not suit scores"),
        (node("RandomNormal", shape=[-1]), "-1"),
        (node("ms.Attention", real(1, 2, 4), real(4, 12), num_heads=3), "4 features among 3 heads"),
        (grouped_attention(1, 2, [6, 3]), "the cache has 2 positions, but 6 came before"),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_bad_attributes_lengths_and_scales_are_named(case, message, device):
    with pytest.raises(muster.InvalidArgumentError, match=message):
        results_of(case, device)


@pytest.mark.parametrize(
    ("case", "lack"),
    [
        (recurrent_layer("RNN", activations=["Affine"]), "RNN with activations=Affine"),
        (grouped_attention(1, 6, [6, 3], smooth_softmax=1), "GroupQueryAttention with smooth_softmax=1"),
        (node("BitCast", codes(ml_dtypes.int4, 2), to=onnx.TensorProto.UINT8), "BitCast with type int4"),
    ],
)
def test_what_is_lacking_is_named_at_load(case, lack):
    with pytest.raises(muster.UnsupportedError, match=lack):
        load(case.model)


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_the_digits_model_runs_as_onnx_runtimes_quantiser_writes_it(form, tmp_path):
    images = {"image": positive(16, 1, 8, 8, scale=0.6)}
    path = tmp_path / "quantised.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(DIGITS / "digits.onnx", path, weight_type=quantization.QuantType.QUInt8)
    else:
        feeds = iter([images])
        reader = type("Reader", (), {"get_next": lambda self: next(feeds, None)})()
        options = {"activation_type": quantization.QuantType.QUInt8, "per_channel": True, "reduce_range": True}
        quantization.quantize_static(DIGITS / "digits.onnx", path, reader, quantization.QuantFormat[form], **options)
    (expected,) = onnxruntime.InferenceSession(path).run(None, images)
    actual = muster.Model(path).run(images)["logits"]
    assert np.linalg.norm(actual - expected) < 2e-3 * np.linalg.norm(expected)
