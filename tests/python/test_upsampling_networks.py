"""The layers of U-Nets and vocoders at sizes that take the CPU's own kernels for them, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import DEVICES, assert_like_onnx_runtime, floats, kernels_of, load, make_model


def unet():
    body = """
        a = Conv<pads = [1, 1, 1, 1]>(x, w1)  skip = Relu(a)  b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(skip)
        c = ConvTranspose<strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]>(b, w2, bias)
        d = BatchNormalization(c, bias, bias, bias, variance)  e = Relu(d)  f = Concat<axis = 1>(skip, e)
        g = Conv(f, w3)  y = Sigmoid(g)"""
    weights = {"w1": floats(16, 3, 3, 3) / 5, "w2": floats(16, 16, 3, 3) / 8, "w3": floats(2, 32, 1, 1) / 5}
    return make_model(body, {"x": floats(1, 3, 8, 8)}, weights | {"bias": floats(16), "variance": floats(16) ** 2 + 1})


@pytest.mark.parametrize("device", DEVICES)
def test_a_unet(device):
    assert_like_onnx_runtime(unet(), {"x": floats(2, 3, 6, 52)}, {"x": floats(1, 3, 8, 8)}, devices=device)


def test_only_the_input_the_skip_and_the_output_of_a_unet_are_copied(tmp_path):
    kernels = kernels_of(load(unet(), devices="cpu"), {"x": floats(2, 3, 6, 52)}, tmp_path)
    assert kernels == ["copy", "conv", "pool", "transposed_conv", "copy", "conv_by_dots", "copy"]


def test_a_weight_that_is_infinite_reaches_only_its_own_outputs():
    weight, x = floats(4, 8, 5), floats(1, 4, 700) ** 2 + 1
    weight[1, 2, 3] = np.inf
    x[0, 3, 350] = np.nan
    model = make_model("y = ConvTranspose<strides = [3], pads = [2, 1]>(x, w)", {"x": x}, {"w": weight})
    assert_like_onnx_runtime(model, {"x": x}, devices="cpu")


@pytest.mark.parametrize("device", DEVICES)
def test_a_part_that_is_also_an_output_is_whole_in_both(device):
    body = "a = Conv(x, w)  b = Conv<pads = [1, 1, 1, 1]>(x, v)  y = Concat<axis = 1>(a, b)"
    inputs = {"x": floats(2, 5, 4, 3)}
    model = make_model(body, inputs, {"w": floats(9, 5, 1, 1), "v": floats(6, 5, 3, 3)}, outputs="y, a")
    assert_like_onnx_runtime(model, inputs, {"x": floats(1, 5, 1, 1)}, devices=device)
