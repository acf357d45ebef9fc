"""Writes the bundle's networks as ONNX files of a few hundred kilobytes: weights are cut from one random pattern."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

PATTERN = 10_007  # a prime, so that no two rows of a weight are alike


class OnnxLayers:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.pattern = self.constant(np.random.default_rng(1).standard_normal(PATTERN, dtype=np.float32))

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"v{len(self.nodes)}"], **attributes))
        return f"v{len(self.nodes) - 1}"

    def weight(self, fan_in: int, *shape: int) -> str:
        # Each starts at another place, or the runtime would notice equal weights and keep one.
        start, count = len(self.nodes), math.prod(shape)
        scaled = self.node("Mul", self.pattern, self.constant(np.float32(fan_in**-0.5)))
        tiled = self.node("Tile", scaled, self.constant([(start + count) // PATTERN + 1]))
        flat = self.node("Slice", tiled, self.constant([start]), self.constant([start + count]))
        return self.node("Reshape", flat, self.constant(shape))

    def conv(self, x: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        weight, bias = self.weight(inputs * size**2, outputs, inputs, size, size), self.weight(100, outputs)
        return self.node("Conv", x, weight, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        return self.add(self.node("MatMul", x, self.weight(inputs, inputs, outputs)), self.weight(100, outputs))

    def attention(self, query: str, key: str, value: str, heads: int, width: int) -> str:
        return self.node("Attention", query, key, value, q_num_heads=heads, kv_num_heads=heads)

    def layer_norm(self, x: str, width: int) -> str:
        return self.node("LayerNormalization", x, self.weight(1, width), self.weight(100, width))

    def max_pool(self, x: str) -> str:
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_of_pixels(self, x: str) -> str:
        return self.node("Flatten", self.node("GlobalAveragePool", x))

    def add(self, a: str, b: str) -> str:
        return self.node("Add", a, b)

    def relu(self, x: str) -> str:
        return self.node("Relu", x)

    def gelu(self, x: str) -> str:
        return self.node("Gelu", x)


def save(network: Callable[[OnnxLayers, str], str], row_shape: tuple[int, ...], path: Path) -> None:
    layers = OnnxLayers()
    output = helper.make_tensor_value_info(network(layers, "x"), onnx.TensorProto.FLOAT, None)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ("batch", *row_shape))
    graph = helper.make_graph(layers.nodes, path.stem, [x], [output], layers.constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)]), path)
