"""The bundle's networks in PyTorch, with random weights of their own: they are only timed."""

import torch
from torch import Tensor
from torch.nn import functional

from .architectures import CONTEXT


class TorchLayers:
    """Makes each weight and cache at its first use; `start` goes back to the first."""

    def __init__(self, device: str, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = dtype
        self.weights: list[Tensor] = []
        self.position = 0
        # The caches have a fixed size and the token's place is a tensor, so that a CUDA graph can hold a step.
        self.place = torch.zeros(1, dtype=torch.int64, device=device)
        self.of_place: tuple[Tensor, Tensor, Tensor] | None = None

    def start(self) -> "TorchLayers":
        self.position = 0
        self.of_place = None
        return self

    def weight(self, fan_in: int, *shape: int) -> Tensor:
        if self.position == len(self.weights):
            self.weights.append(torch.randn(shape, device=self.device, dtype=self.dtype) * fan_in**-0.5)
        self.position += 1
        return self.weights[self.position - 1]

    def conv(self, x: Tensor, inputs: int, outputs: int, size: int, stride: int) -> Tensor:
        weight, bias = self.weight(inputs * size**2, outputs, inputs, size, size), self.weight(100, outputs)
        weight.data = weight.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(x, weight, bias, stride, size // 2)

    def linear(self, x: Tensor, inputs: int, outputs: int, bias: bool = True) -> Tensor:
        return functional.linear(x, self.weight(inputs, outputs, inputs), self.weight(100, outputs) if bias else None)

    def embed(self, ids: Tensor, words: int, width: int) -> Tensor:
        return functional.embedding(ids, self.weight(1, words, width))

    def attention(self, query: Tensor, key: Tensor, value: Tensor, heads: int, head_size: int) -> Tensor:
        parts = (x.unflatten(2, (heads, head_size)).transpose(1, 2) for x in (query, key, value))
        return functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)

    def cached_attention(
        self, query: Tensor, key: Tensor, value: Tensor, heads: int, key_heads: int, head_size: int
    ) -> Tensor:
        """For one token."""
        if self.of_place is None:
            cos, sin = (self.weight(1, CONTEXT, head_size)[self.place] for _ in range(2))
            self.of_place = cos, sin, (torch.arange(CONTEXT, device=self.device) <= self.place)[None]
        cos, sin, is_seen = self.of_place
        query, key, value = (x.view(1, -1, 1, head_size) for x in (query, key, value))
        query, key = (x * cos + x.roll(head_size // 2, -1) * sin for x in (query, key))
        keys, values = (
            self.weight(1, 1, key_heads, CONTEXT, head_size).index_copy_(2, self.place, x) for x in (key, value)
        )
        return functional.scaled_dot_product_attention(query, keys, values, is_seen, enable_gqa=True).reshape(1, 1, -1)

    def rms_norm(self, x: Tensor, width: int) -> Tensor:
        return functional.rms_norm(x, (width,), self.weight(1, width))

    def layer_norm(self, x: Tensor, width: int) -> Tensor:
        return functional.layer_norm(x, (width,), self.weight(1, width), self.weight(100, width))

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    def relu(self, x: Tensor) -> Tensor:
        return functional.relu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def gated(self, gate: Tensor, x: Tensor) -> Tensor:
        return functional.silu(gate) * x
