"""Times the workloads of time_device.cpp in PyTorch, in full f32: time_torch.py [--quick]"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from architectures import encoder, resnet18


class TorchLayers:
    """Makes each weight at its first use; `start` goes back to the first."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.weights: list[Tensor] = []
        self.position = 0

    def start(self) -> "TorchLayers":
        self.position = 0
        return self

    def weight(self, fan_in: int, *shape: int) -> Tensor:
        if self.position == len(self.weights):
            self.weights.append(torch.randn(shape, device=self.device) * fan_in**-0.5)
        self.position += 1
        return self.weights[self.position - 1]

    def conv(self, x: Tensor, inputs: int, outputs: int, size: int, stride: int) -> Tensor:
        weight, bias = self.weight(inputs * size**2, outputs, inputs, size, size), self.weight(100, outputs)
        return functional.conv2d(x, weight, bias, stride, size // 2)

    def linear(self, x: Tensor, inputs: int, outputs: int) -> Tensor:
        return functional.linear(x, self.weight(inputs, outputs, inputs), self.weight(100, outputs))

    def attention(self, query: Tensor, key: Tensor, value: Tensor, heads: int, width: int) -> Tensor:
        parts = (x.unflatten(2, (heads, width // heads)).transpose(1, 2) for x in (query, key, value))
        return functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)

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


def report(workload: str, device: str, work: Callable[[], object]) -> None:
    def timed() -> float:
        start = time.perf_counter()
        work()
        if device != "cpu":
            torch.cuda.synchronize(device)
        return 1e3 * (time.perf_counter() - start)

    timed()
    times = [timed()]
    while sum(times) < 1e3:
        times.append(timed())
    print(f"{workload:10} {'PyTorch':8} {device:10} {statistics.median(times):12.3f} ms", flush=True)


def time_all(device: str, quick: bool) -> None:
    batch, size = (1, 256) if quick else (32, 4096)
    shapes = (size, size), (batch, 64, 58, 58), (64, 64, 3, 3), (batch, 12, 512, 64)
    a, x, w, heads = (torch.randn(shape, device=device) for shape in shapes)
    report("gemm", device, lambda: a @ a)
    report("conv", device, lambda: functional.conv2d(x, w))
    report("attention", device, lambda: functional.scaled_dot_product_attention(heads, heads, heads))
    # As a Muster model does, these take their input from the host and bring their output back.
    images, convolutions = torch.randn(batch, 3, 224, 224), TorchLayers(device)
    report("resnet18", device, lambda: resnet18(convolutions.start(), images.to(device)).cpu())
    tokens, products = torch.randn(batch, 128, 384), TorchLayers(device)
    report("encoder", device, lambda: encoder(products.start(), tokens.to(device)).cpu())


if __name__ == "__main__":
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        for name in ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]:
            time_all(name, "--quick" in sys.argv)
