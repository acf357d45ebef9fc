"""Writes the bundle's networks as ONNX files of a few hundred kilobytes: weights are cut from one random pattern."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .architectures import CONTEXT, Network, decoder

INT64 = onnx.TensorProto.INT64
PATTERN = 10_007  # a prime, so that no two rows of a weight are alike


class OnnxLayers:
    def __init__(self, dtype: str) -> None:
        self.dtype = np.dtype(dtype)
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self.of_caches: list[str] = []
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
        return self.node("Cast", self.node("Reshape", flat, self.constant(shape)), to=self.element)

    def conv(self, x: str, inputs: int, outputs: int, size: int, stride: int) -> str:
        weight, bias = self.weight(inputs * size**2, outputs, inputs, size, size), self.weight(100, outputs)
        return self.node("Conv", x, weight, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def linear(self, x: str, inputs: int, outputs: int, bias: bool = True) -> str:
        product = self.node("MatMul", x, self.weight(inputs, inputs, outputs))
        return self.add(product, self.weight(100, outputs)) if bias else product

    def embed(self, ids: str, words: int, width: int) -> str:
        return self.node("Gather", self.weight(1, words, width), ids)

    def attention(self, query: str, key: str, value: str, heads: int, head_size: int) -> str:
        """Spelled out, as exporters do."""
        split = self.constant([0, 0, heads, head_size])
        query, key, value = (
            self.node("Transpose", self.node("Reshape", x, split), perm=axes)
            for x, axes in ((query, [0, 2, 1, 3]), (key, [0, 2, 3, 1]), (value, [0, 2, 1, 3]))
        )
        scores = self.node("Div", self.node("MatMul", query, key), self.constant(self.dtype.type(head_size**0.5)))
        attended = self.node("MatMul", self.node("Softmax", scores), value)
        return self.node("Reshape", self.node("Transpose", attended, perm=[0, 2, 1, 3]), self.constant([0, 0, -1]))

    def cached_attention(self, query: str, key: str, value: str, heads: int, key_heads: int, head_size: int) -> str:
        """As ONNX Runtime GenAI's builder does."""
        if not self.of_caches:
            self.inputs.append(helper.make_tensor_value_info("attention_mask", INT64, ["batch", "total"]))
            one = self.constant([1])
            last = self.node("Sub", self.node("ReduceSum", "attention_mask", one, keepdims=0), one)
            total = self.node("Gather", self.node("Shape", "attention_mask"), self.constant(1))
            angles = np.outer(np.arange(CONTEXT), 1e4 ** (-np.arange(0, head_size, 2) / head_size))
            self.of_caches = [self.node("Cast", each, to=onnx.TensorProto.INT32) for each in (last, total)]
            self.of_caches += [self.constant(turn(angles).astype(self.dtype)) for turn in (np.cos, np.sin)]
        names = [f".{len(self.outputs) // 2}.{part}" for part in ("key", "value")]
        for ports, prefix, length in ((self.inputs, "past_key_values", "past"), (self.outputs, "present", "total")):
            shape: list[str | int] = ["batch", key_heads, length, head_size]
            ports += [helper.make_tensor_value_info(prefix + name, self.element, shape) for name in names]
        inputs = [query, key, value, *("past_key_values" + name for name in names), *self.of_caches]
        options = {"num_heads": heads, "kv_num_heads": key_heads, "do_rotary": 1, "domain": "com.microsoft"}
        result = self.node("GroupQueryAttention", *inputs, **options)
        self.nodes[-1].output.extend("present" + name for name in names)
        return result

    def rms_norm(self, x: str, width: int) -> str:
        return self.node("RMSNormalization", x, self.weight(1, width))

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

    def gated(self, gate: str, x: str) -> str:
        return self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), x)


def save(network: Network, dtype: str, folder: Path) -> Path:
    """The input is `input_ids` or `image`, and the first output `logits`."""
    layers = OnnxLayers(dtype)
    name, element = ("input_ids", INT64) if network.takes_tokens else ("image", layers.element)
    row_shape = ["tokens"] if network.build is decoder else network.row_shape
    layers.nodes.append(helper.make_node("Identity", [network.build(layers, name, network.small)], ["logits"]))
    inputs = [helper.make_tensor_value_info(name, element, ["batch", *row_shape]), *layers.inputs]
    outputs = [helper.make_tensor_value_info("logits", layers.element, None), *layers.outputs]
    graph = helper.make_graph(layers.nodes, network.name, inputs, outputs, layers.constants)
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    path = folder / network.file_name(dtype)
    onnx.save(helper.make_model(graph, opset_imports=opsets), path)
    return path
