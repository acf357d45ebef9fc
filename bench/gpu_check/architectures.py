"""The bundle's two networks, written once over layers that either build an ONNX graph or call PyTorch."""

from typing import Protocol, TypeVar

T = TypeVar("T")


class Layers(Protocol[T]):
    def conv(self, x: T, inputs: int, outputs: int, size: int, stride: int) -> T: ...
    def linear(self, x: T, inputs: int, outputs: int) -> T: ...
    def attention(self, query: T, key: T, value: T, heads: int, width: int) -> T: ...
    def layer_norm(self, x: T, width: int) -> T: ...
    def max_pool(self, x: T) -> T: ...
    def mean_of_pixels(self, x: T) -> T: ...
    def add(self, a: T, b: T) -> T: ...
    def relu(self, x: T) -> T: ...
    def gelu(self, x: T) -> T: ...


def resnet18(layers: Layers[T], x: T) -> T:
    """With batch norm folded into the convolutions, as exporters do."""
    x = layers.max_pool(layers.relu(layers.conv(x, 3, 64, 7, 2)))
    before = 64
    for width in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = width // before
        branch = layers.conv(layers.relu(layers.conv(x, before, width, 3, stride)), width, width, 3, 1)
        x = layers.relu(layers.add(branch, x if stride == 1 else layers.conv(x, before, width, 1, stride)))
        before = width
    return layers.linear(layers.mean_of_pixels(x), 512, 1000)


def encoder(layers: Layers[T], x: T) -> T:
    """MiniLM's six layers, without its embedding tables."""
    width = 384
    for _ in range(6):
        query, key, value = (layers.linear(x, width, width) for _ in range(3))
        attended = layers.linear(layers.attention(query, key, value, 12, width), width, width)
        x = layers.layer_norm(layers.add(x, attended), width)
        expanded = layers.gelu(layers.linear(x, width, 4 * width))
        x = layers.layer_norm(layers.add(x, layers.linear(expanded, 4 * width, width)), width)
    return x
