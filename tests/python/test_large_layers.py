"""Large layers take shortcuts that mix rows, features, columns and pixels. None of that may show in the results."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_like_onnx_runtime, floats, kernels_of, load, make_model

import muster

DEPTH, COLUMNS = 400, 256
# Where products are crossed, the second count is the one that takes rows singly and yet mixes them with the weights.
PRODUCTS = {"rows singly": 5, "more rows singly": 41, "rows in pairs": 271}
ROW_COUNTS = PRODUCTS.values()


def run_layer(x, weight, bias=None):
    constants = [numpy_helper.from_array(weight.astype(np.float32), "w")]
    if bias is not None:
        constants.append(numpy_helper.from_array(bias.astype(np.float32), "b"))
    node = helper.make_node("Gemm", ["x", *(constant.name for constant in constants)], ["y"])
    given, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    model = helper.make_model(helper.make_graph([node], "layer", [given], [result], constants))
    return muster.Model(model.SerializeToString(), devices="cpu", threads=2).run({"x": x.astype(np.float32)})["y"]


def operands(rows):
    random = np.random.default_rng(rows)
    return (random.standard_normal(shape, np.float32).astype(float) for shape in ((rows, DEPTH), (DEPTH, COLUMNS)))


@pytest.mark.parametrize("rows", ROW_COUNTS)
@pytest.mark.parametrize("uneven", ["rows", "features", "columns"])
@pytest.mark.parametrize("scales", [10 ** np.random.default_rng(0).uniform(-12, 12, DEPTH), 1 + 1e6 * np.eye(DEPTH)[3]])
def test_very_uneven_scales_cost_no_accuracy(rows, uneven, scales):
    x, weight = operands(rows)
    row_scales = scales[:rows, None] if uneven == "rows" else 1
    feature_scales = scales if uneven == "features" else np.ones(DEPTH)
    column_scales = scales[:COLUMNS] if uneven == "columns" else 1
    actual = run_layer(x * row_scales / feature_scales, weight * feature_scales[:, None] * column_scales)
    np.testing.assert_allclose(actual / row_scales / column_scales, x @ weight, rtol=0, atol=1e-5 * DEPTH**0.5)


@pytest.mark.parametrize("rows", ROW_COUNTS)
def test_zero_rows_and_columns_give_exactly_the_bias(rows):
    x, weight = operands(rows)
    x[2] = 0
    weight[:, 9] = 0
    weight[5] = 0
    x[0, 5] = 1e30
    bias = np.arange(COLUMNS) / 8
    actual = run_layer(x, weight, bias)
    np.testing.assert_array_equal(actual[2], bias)
    np.testing.assert_array_equal(actual[:, 9], bias[9])
    np.testing.assert_allclose(actual, x @ weight + bias, rtol=0, atol=1e-5 * DEPTH**0.5)


EXTREMES = [1e4, 1e6, 1e30, -3.4e38, np.inf, -np.inf, np.nan]


def assert_like_the_direct_sum(actual, multiply, x, weight):
    """Each sum may be off by a small share of its own terms, so one without terms is exactly zero."""
    x, weight = (array.astype(np.float32).astype(float) for array in (x, weight))
    with np.errstate(invalid="ignore"):
        expected, terms = multiply(x, weight), multiply(abs(x), abs(weight))
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    np.testing.assert_array_less(abs(actual[is_finite] - expected[is_finite]), 4e-6 * terms[is_finite] + 1e-300)


def product(x, weight):
    return np.einsum("ik,kj->ij", x, weight)  # BLAS libraries may skip zeros, and with them NaN


def convolution(x, weight, stride=1):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::stride, ::stride]
    return np.einsum("ncyxij,ocij->noyx", windows, weight)


def run_convolution(x, weight, stride=1):
    inputs = {"x": x.astype(np.float32)}
    body = f"y = Conv<pads=[1, 1, 1, 1], strides=[{stride}, {stride}]>(x, w)"
    model = make_model(body, inputs, {"w": weight.astype(np.float32)})
    return load(model, devices="cpu", threads=2).run(inputs)["y"]


# By Winograd's large and small tiles, and by Strassen's algorithm on gathered patches.
CONVOLUTIONS = {"large tiles": (64, 64, 28, 1), "small tiles": (100, 70, 5, 1), "patches": (44, 256, 23, 2)}


@pytest.fixture(params=[*PRODUCTS, *CONVOLUTIONS])
def layer(request):
    """Inputs [1, features, places...], weights [outputs, features, taps...], and a check of the layer on such."""
    random = np.random.default_rng(0)
    if request.param not in CONVOLUTIONS:

        def check_product(x, weight):
            assert_like_the_direct_sum(run_layer(x[0].T, weight.T), product, x[0].T, weight.T)

        rows = PRODUCTS[request.param]
        return random.standard_normal((1, DEPTH, rows)), random.standard_normal((COLUMNS, DEPTH)) / 20, check_product

    channels, outputs, side, stride = CONVOLUTIONS[request.param]

    def check_convolution(x, weight):
        assert_like_the_direct_sum(run_convolution(x, weight, stride), lambda *a: convolution(*a, stride), x, weight)

    weight = random.standard_normal((outputs, channels, 3, 3)) / 24
    return random.standard_normal((1, channels, side, side)), weight, check_convolution


@pytest.mark.parametrize("extreme", EXTREMES)
def test_an_extreme_input_reaches_only_the_sums_that_it_is_part_of(layer, extreme):
    x, weight, check = layer
    x[0, 7].flat[x[0, 7].size // 2] = x[0, -1].flat[0] = extreme
    weight[::5, 7] = 0
    check(x, weight)


@pytest.mark.parametrize("extreme", [1e6, np.inf, np.nan])
def test_an_extreme_weight_reaches_only_the_sums_that_it_is_part_of(layer, extreme):
    x, weight, check = layer
    weight[3, 7:8].flat[0] = extreme
    x[0, 7].flat[::2] = 0
    check(x, weight)


def test_an_outlier_is_noticed_beside_a_feature_in_larger_units(layer):
    x, weight, check = layer
    x[0, 0] *= 1e7
    weight[:, 0] /= 1e7
    x[0, 7].flat[x[0, 7].size // 2] = 1e6
    check(x, weight)


@pytest.mark.parametrize("size", [1e3, 1e6])
def test_large_features_do_not_spoil_the_outputs_that_weigh_them_little(layer, size):
    x, weight, check = layer
    features = x.shape[1] // 8
    x[0, :features] *= size
    weight[::2, :features] /= size
    check(x, weight)


@pytest.mark.parametrize("outputs", [slice(None), slice(40, 41)], ids=["all outputs", "one output"])
@pytest.mark.parametrize("sign", [1, -1])
def test_terms_of_one_sign_give_a_sum_of_that_sign(layer, outputs, sign):
    x, weight, check = layer
    # Odd features are dense, and the chosen outputs see only even ones, which are mostly zero.
    x = abs(x)
    x[0, ::2] *= x[0, ::2] > 3
    weight[outputs] = sign * abs(weight[outputs])
    weight[outputs, 1::2] = 0
    check(x, weight)


def test_a_lone_input_leaves_zeros_where_it_does_not_reach(layer):
    x, weight, check = layer
    x[0, 1:] = x[0, 0, 1:] = 0
    weight[::3, 0] = 0
    check(x, weight)


@pytest.mark.parametrize("rows", ROW_COUNTS)
@pytest.mark.parametrize("size", [20, 90, 180, 360, 1000])
def test_outliers_of_middling_size(rows, size):
    x, weight = operands(rows)
    x[::3, 8:10] = size
    assert_like_the_direct_sum(run_layer(x, weight), product, x, weight)


@pytest.mark.parametrize("rows", ROW_COUNTS)
@pytest.mark.parametrize("size", [20, 90, 180, 360, 1000])
def test_outlying_weights_of_middling_size(rows, size):
    x, weight = operands(rows)
    weight[8, ::9] = size
    x[:, 8] = 0
    assert_like_the_direct_sum(run_layer(x, weight), product, x, weight)


@pytest.mark.parametrize("rows", ROW_COUNTS)
@pytest.mark.parametrize("every", [1, 2])
def test_sparse_rows_among_themselves_and_beside_dense_ones(rows, every):
    x, weight = operands(rows)
    x = abs(x)
    x[::every] *= np.random.default_rng(0).random(x[::every].shape) < 1 / 24
    assert_like_the_direct_sum(run_layer(x, weight), product, x, weight)


@pytest.mark.parametrize("rows", ROW_COUNTS)
@pytest.mark.parametrize("size", [1e-40, 1e-30, 1e-20, 1e20, 1e30])
def test_rows_whose_squares_leave_the_range_of_floats(rows, size):
    x, weight = operands(rows)
    x[::3] *= size
    weight *= 1e6 if size < 1 else 1
    assert_like_the_direct_sum(run_layer(x, weight), product, x, weight)


@pytest.mark.parametrize("every", [2, 5, 50])
def test_outliers_in_many_rows_or_few(every):
    x, weight = operands(PRODUCTS["rows in pairs"])
    x[::every, 7] = 1e9
    weight[7, ::2] = 0
    assert_like_the_direct_sum(run_layer(x, weight), np.matmul, x, weight)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_tall_product_of_two_inputs_follows_both_from_run_to_run(is_transposed, tmp_path):
    x, weight = (array.astype(np.float32) for array in operands(1031))
    body = "t = Transpose(w)  y = MatMul(x, t)" if is_transposed else "y = MatMul(x, w)"
    model = load(make_model(body, {"x": x, "w": weight}), devices="cpu")
    for extreme in [1, 1e6, -np.inf, np.nan, 0]:
        weight[3, 40] = x[9, 100] = extreme
        inputs = {"x": x, "w": weight.T.copy() if is_transposed else weight}
        assert_like_the_direct_sum(model.run(inputs)["y"], product, x, weight)
    assert "strassen" in kernels_of(model, inputs, tmp_path)


@pytest.mark.parametrize(("stride", "pad", "is_winograd"), [(1, 0, True), (2, 0, False), (1, 1, False)])
def test_a_window_that_is_one_frame_deep(stride, pad, is_winograd, tmp_path):
    inputs = {"x": floats(2, 32, 3, 12, 17), "r": floats(2, 48, (2 + 2 * pad) // stride + 1, 12, 17)}
    body = f"c = Conv<strides = [{stride}, 1, 1], pads = {[pad, 1, 1] * 2}>(x, w, b)  s = Add(c, r)  y = Relu(s)"
    model = make_model(body, inputs, {"w": floats(48, 32, 1, 3, 3) / 17, "b": floats(48)})
    assert_like_onnx_runtime(model, inputs, tolerance=5e-5, devices="cpu")
    kernels = kernels_of(load(model, devices="cpu"), inputs, tmp_path)
    assert any(name.startswith("winograd") for name in kernels) == is_winograd
