"""The bundle's networks, written once over layers that either build an ONNX graph or call PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

CONTEXT = 256  # the most tokens that the decoder takes


class Layers(Protocol[T]):
    def conv(self, x: T, inputs: int, outputs: int, size: int, stride: int) -> T: ...
    def linear(self, x: T, inputs: int, outputs: int, bias: bool = True) -> T: ...
    def embed(self, ids: T, words: int, width: int) -> T: ...
    def attention(self, query: T, key: T, value: T, heads: int, head_size: int) -> T: ...
    def cached_attention(self, query: T, key: T, value: T, heads: int, key_heads: int, head_size: int) -> T: ...
    def layer_norm(self, x: T, width: int) -> T: ...
    def rms_norm(self, x: T, width: int) -> T: ...
    def max_pool(self, x: T) -> T: ...
    def mean_of_pixels(self, x: T) -> T: ...
    def add(self, a: T, b: T) -> T: ...
    def relu(self, x: T) -> T: ...
    def gelu(self, x: T) -> T: ...
    def gated(self, gate: T, x: T) -> T: ...


def resnet50(layers: Layers[T], x: T, small: bool) -> T:
    """With batch norm folded into the convolutions, as exporters do."""
    before = width = 8 if small else 64
    x = layers.max_pool(layers.relu(layers.conv(x, 3, width, 7, 2)))
    for stage, blocks in enumerate((2, 1) if small else (3, 4, 6, 3)):
        for block in range(blocks):
            stride = 2 if stage > 0 and block == 0 else 1
            y = layers.relu(layers.conv(x, before, width, 1, 1))
            y = layers.conv(layers.relu(layers.conv(y, width, width, 3, stride)), width, 4 * width, 1, 1)
            x = layers.relu(layers.add(y, x if block > 0 else layers.conv(x, before, 4 * width, 1, stride)))
            before = 4 * width
        width *= 2
    return layers.linear(layers.mean_of_pixels(x), before, 1000)


def minilm(layers: Layers[T], ids: T, small: bool) -> T:
    heads, depth, words = (2, 2, 100) if small else (12, 6, 30522)
    width = 32 * heads
    x = layers.layer_norm(layers.embed(ids, words, width), width)
    for _ in range(depth):
        query, key, value = (layers.linear(x, width, width) for _ in range(3))
        attended = layers.linear(layers.attention(query, key, value, heads, 32), width, width)
        x = layers.layer_norm(layers.add(x, attended), width)
        expanded = layers.gelu(layers.linear(x, width, 4 * width))
        x = layers.layer_norm(layers.add(x, layers.linear(expanded, 4 * width, width)), width)
    return x


def decoder(layers: Layers[T], ids: T, small: bool) -> T:
    """Of SmolLM2-135M's sizes."""
    heads, key_heads, depth, inner, words = (2, 1, 2, 96, 100) if small else (9, 3, 30, 1536, 49152)
    width = 64 * heads
    x = layers.embed(ids, words, width)
    for _ in range(depth):
        y = layers.rms_norm(x, width)
        query, key, value = (layers.linear(y, width, 64 * count, False) for count in (heads, key_heads, key_heads))
        attended = layers.cached_attention(query, key, value, heads, key_heads, 64)
        x = layers.add(x, layers.linear(attended, width, width, False))
        y = layers.rms_norm(x, width)
        y = layers.gated(layers.linear(y, width, inner, False), layers.linear(y, width, inner, False))
        x = layers.add(x, layers.linear(y, inner, width, False))
    return layers.linear(layers.rms_norm(x, width), width, words, False)


@dataclass(frozen=True)
class Network:
    """At its real size, or so small that a mock card can run it."""

    build: Callable[[Layers[Any], Any, bool], Any]
    small: bool

    @property
    def name(self) -> str:
        return self.build.__name__

    @property
    def takes_tokens(self) -> bool:
        return self.build is not resnet50

    @property
    def row_shape(self) -> tuple[int, ...]:
        if self.takes_tokens:
            return (12,) if self.small else (128,)
        return (3, 16, 16) if self.small else (3, 224, 224)

    def file_name(self, dtype: str) -> str:
        return f"{self.name}-{dtype}{'-small' if self.small else ''}.onnx"
