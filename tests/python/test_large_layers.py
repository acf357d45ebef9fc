"""Large layers take shortcuts that mix rows, features and columns. None of that may show in the results."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import muster

DEPTH, COLUMNS = 400, 256
ROW_COUNTS = (5, 141)  # taken singly, and in pairs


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
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_spoils_no_other(rows, poison):
    x, weight = operands(rows)
    expected = x @ weight
    x[[0, 3], [7, DEPTH - 1]] = poison
    actual = run_layer(x, weight)
    assert not np.isfinite(actual[[0, 3]]).any()
    others = np.delete(np.arange(rows), [0, 3])
    np.testing.assert_allclose(actual[others], expected[others], rtol=0, atol=1e-5 * DEPTH**0.5)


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
