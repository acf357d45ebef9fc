"""Quantised files get integer kernels, exact sums, and weights of their own size."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import DEVICES, floats, kernels_of, load, make_model, whole
from onnxruntime import quantization

import muster

DEVICES = [*DEVICES, "vulkan:0"]


def exact_onnx_runtime(path, inputs):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]


@pytest.fixture(params=["QDQ-QUInt8", "QDQ-QInt8", "QOperator-QUInt8"])
def small_resnet(request, tmp_path):
    body = """
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  b = Relu(a)  c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
        d = Conv<pads = [1, 1, 1, 1]>(c, w2)  e = Conv<group = 16, pads = [1, 1, 1, 1]>(d, w3, b1)  f = Add(e, c)
        g = Relu(f)  h = Flatten(g)  y = Gemm<transB = 1>(h, w4, b4)"""
    shapes = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 16, 3, 3), "w3": (16, 1, 3, 3), "w4": (9, 400), "b4": (9,)}
    inputs = {"x": floats(2, 3, 10, 10)}
    onnx.save(make_model(body, inputs, {n: floats(*shape) / 4 for n, shape in shapes.items()}), tmp_path / "f32.onnx")

    class Samples(quantization.CalibrationDataReader):
        feeds = iter([inputs])

        def get_next(self):
            return next(self.feeds, None)

    form, activations = request.param.split("-")
    options = {"per_channel": True, "activation_type": quantization.QuantType[activations]}
    path = tmp_path / "quantised.onnx"
    quantization.quantize_static(tmp_path / "f32.onnx", path, Samples(), quantization.QuantFormat[form], **options)
    return path, inputs


@pytest.mark.parametrize("device", DEVICES)
def test_a_quantised_network_is_within_a_step_of_exact_arithmetic(small_resnet, device):
    path, inputs = small_resnet
    expected = exact_onnx_runtime(path, inputs)
    step = np.diff(np.unique(expected)).min()
    np.testing.assert_allclose(muster.Model(path, device).run(inputs)["y"], expected, rtol=0, atol=1.01 * step)


def test_bytes_stay_bytes_from_the_first_layer_to_the_last(small_resnet, tmp_path):
    path, inputs = small_resnet
    kernels = [name for name in kernels_of(muster.Model(path, "cpu"), inputs, tmp_path) if name != "copy"]
    inner = ["quantized_conv", "pool", "quantized_conv", "quantized_depthwise", "quantized_matmul"]
    assert [name.replace("winograd", "conv") for name in kernels] == ["map", *inner, "map"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("weight", [127, -128])
def test_the_largest_bytes_do_not_saturate(device, weight):
    inputs = {"x": np.full((3, 5000), 255, np.uint8)}
    model = make_model("y = MatMulInteger(x, w)", inputs, {"w": np.full((5000, 20), weight, np.int8)})
    assert (load(model, devices=device).run(inputs)["y"] == 5000 * 255 * weight).all()


@pytest.mark.parametrize("seed", range(12))
def test_sums_are_exact_however_the_data_is_spread(seed):
    random = np.random.default_rng(seed)
    rows, depth, columns = random.integers(1, [60, 700, 200])
    zero = np.uint8(random.choice([0, 0, 3, 128, 250]))
    spreads = 2.0 ** random.uniform(1, 7, (rows // 8 + 1, 1)).repeat(8, axis=0)[:rows]
    x = np.clip(zero + spreads * random.standard_t(3, (rows, depth)), 0, 255).astype(np.uint8)
    w = random.choice([-128, 127, 1], (depth, columns), p=random.dirichlet([0.3] * 3)).astype(np.int8)
    model = make_model("y = MatMulInteger(x, w, zero)", {"x": x}, {"w": w, "zero": zero})
    np.testing.assert_array_equal(load(model, devices="cpu").run({"x": x})["y"], (x.astype(np.int64) - zero) @ w)


SIZE = 1024
BLOCKS = f"y = com.microsoft.MatMulNBits<K = {SIZE}, N = {SIZE}, block_size = 32, accuracy_level = {{}}>(x, w, s)"


def blocks(level, rows=1):
    inputs = {"x": floats(rows, SIZE)}
    constants = {"w": whole(SIZE, SIZE // 32, 16, dtype=np.uint8, low=0, high=256), "s": floats(SIZE, SIZE // 32)}
    codes = np.stack([constants["w"] & 15, constants["w"] >> 4], -1).reshape(SIZE, -1, 32) - 8.0
    weight = (codes * constants["s"][..., None]).reshape(SIZE, SIZE)
    return make_model(BLOCKS.format(level), inputs, constants), inputs, inputs["x"] @ weight.T


@pytest.mark.parametrize("rows", [1, 20])
def test_activations_are_rounded_only_where_the_file_and_the_caller_allow(rows):
    def error(level, precision):
        model, inputs, expected = blocks(level, rows)
        y = load(model, devices="cpu", precision=precision).run(inputs)["y"]
        return np.linalg.norm(y - expected) / np.linalg.norm(expected)

    assert max(error(0, "standard"), error(1, "fast"), error(4, "strict")) < 1e-6 < error(4, "standard") < 1e-2


def test_a_nan_reaches_its_own_row_through_rounding():
    model, inputs, _ = blocks(4, rows=3)
    inputs["x"][1, 700] = np.nan
    assert np.isnan(load(model, devices="cpu").run(inputs)["y"]).all(axis=1).tolist() == [False, True, False]


def dequantised_weights(dtype, shape, block, has_zero=True, is_transposed=False, rows=1):
    """Weights of (depth, columns), with a scale for each block of the depth, each column (0) or all (None)."""
    limits = ml_dtypes.iinfo(dtype)
    sizes = () if block is None else (shape[1],) if block == 0 else (-(-shape[0] // block), shape[1])
    codes, zeros = (whole(*each, low=limits.min, high=limits.max + 1) for each in (shape, sizes))
    scales = floats(*sizes)

    def spread(x):
        return np.repeat(x, block, 0)[: shape[0]] if block else x

    weight = (codes - spread(zeros) * has_zero) * spread(scales).astype(np.float64)
    constants = {"w": codes.astype(dtype), "s": scales, "z": np.asarray(zeros).astype(dtype)}
    constants = {name: x.T.copy() if is_transposed else x for name, x in constants.items()} | {"b": floats(shape[1])}
    axis = int(bool(block) == is_transposed)
    body = f"""
        v = DequantizeLinear<axis = {axis}, block_size = {block or 0}>(w, s{", z" * has_zero})
        p = Gemm<transB = {int(is_transposed)}>(x, v, b)  y = Relu(p)"""
    inputs = {"x": floats(rows, shape[0])}
    return make_model(body, inputs, constants, opset=21), inputs, np.maximum(inputs["x"] @ weight + constants["b"], 0)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize(("depth", "block"), [(64, 16), (96, 48), (512, 256), (50, 64), (131, 0), (37, None), (64, 8)])
@pytest.mark.parametrize(("has_zero", "is_transposed"), [(True, False), (False, False), (True, True)])
def test_weights_that_alone_are_quantised_stay_so(dtype, depth, block, has_zero, is_transposed, tmp_path):
    model, inputs, expected = dequantised_weights(dtype, (depth, 19), block, has_zero, is_transposed, rows=5)
    loaded = load(model, devices="cpu")
    np.testing.assert_allclose(loaded.run(inputs)["y"], expected, rtol=0, atol=2e-6 * expected.max())
    kernels = [name for name in kernels_of(loaded, inputs, tmp_path) if name != "pad_rows"]
    assert kernels == ["matmul" if block == 8 else "block_matmul"]


def test_masked_codes_may_have_any_zero_point():
    inputs, codes = {"x": floats(2, 32)}, whole(32, 3, dtype=np.uint8, low=0, high=256)
    constants = {"w": codes, "m": np.uint8(15), "l": np.int8(-8), "s": np.float32(0.5), "z": np.int8(-100)}
    body = "a = BitwiseAnd(w, m)  b = Cast<to = 3>(a)  c = Add(b, l)  d = DequantizeLinear(c, s, z)  y = MatMul(x, d)"
    y = load(make_model(body, inputs, constants), devices="cpu").run(inputs)["y"]
    np.testing.assert_allclose(y, inputs["x"] @ (((codes & 15) + 92.0) * 0.5), rtol=0, atol=1e-3)


def dequantised_layer():
    inputs = {"x": floats(1, SIZE)}
    body = "a = QuantizeLinear(x, s, z)  b = DequantizeLinear(a, s, z)  c = DequantizeLinear(w, s)  y = MatMul(b, c)"
    constants = {"w": whole(SIZE, SIZE, dtype=np.int8), "s": np.float32(0.1), "z": np.uint8(100)}
    return make_model(body, inputs, constants), inputs


def half_layer():
    inputs = {"x": floats(1, SIZE).astype(np.float16)}
    return make_model("y = MatMul(x, w)", inputs, {"w": floats(SIZE, SIZE).astype(np.float16)}), inputs


@pytest.mark.parametrize(
    ("make", "bytes_each", "device"),
    [(half_layer, 2, "cpu"), (lambda: dequantised_weights(ml_dtypes.int4, (SIZE, SIZE), 32)[:2], 21 / 32, "cpu")]
    + [(*case, device) for case in ((dequantised_layer, 1), (lambda: blocks(0)[:2], 0.625)) for device in DEVICES],
)
def test_weights_take_their_own_size(make, bytes_each, device):
    model, inputs = make()
    muster.tensor([0], device)
    before = muster.memory_stats(device)["active"]
    loaded = load(model, devices=device)
    loaded.run(inputs)
    assert 1 <= (muster.memory_stats(device)["active"] - before) / (bytes_each * SIZE**2) < 1.05
