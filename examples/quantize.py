"""Quantises a model's weights layer by layer, on every device at once.

    python examples/quantize.py examples/digits/digits.onnx digits-int4.npz

Each row of a weight gets the scale that loses least, among 20 tried. Reading needs the package `onnx` or `safetensors`.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path

import numpy as np

import muster
from muster import ops


def read_weights(path: Path) -> dict[str, np.ndarray]:
    if path.suffix == ".onnx":
        import onnx

        arrays = {each.name: onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}
    else:
        from safetensors.numpy import load_file

        arrays = load_file(path)
    return {name: array for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind == "f" and array.size}


def quantize(weight: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray, float]:
    """The integers, each row's scale, and the relative error. A task's tensors go to its own device."""
    rows = muster.tensor(weight.reshape(len(weight), -1).astype(np.float32), muster.current_device())
    top = 2 ** (bits - 1) - 1
    widest = ops.clamp(ops.amax(ops.abs(rows), 1, keepdim=True), min=1e-12) / top

    def rounded(scale: muster.Tensor) -> tuple[muster.Tensor, muster.Tensor]:
        integers = ops.clamp(ops.round(rows / scale), -top - 1, top)
        return integers, ops.sum(ops.square(integers * scale - rows), 1, keepdim=True)

    best_scale, (_, least_loss) = widest, rounded(widest)
    for step in range(1, 20):
        scale = widest * (1 - step / 40)
        _, loss = rounded(scale)
        best_scale = ops.where(ops.lt(loss, least_loss), scale, best_scale)
        least_loss = ops.minimum(loss, least_loss)

    integers, loss = rounded(best_scale)
    error = np.sqrt(ops.sum(loss).numpy() / max(ops.sum(ops.square(rows)).numpy(), 1e-30))
    return integers.to("int8").numpy().reshape(weight.shape), best_scale.numpy().ravel(), float(error)


def show_progress(fraction: float, layers: Counter[str]) -> None:
    if sys.stderr.isatty():
        shares = ", ".join(f"{key}: {count}" for key, count in layers.items())
        bar = "#" * round(30 * fraction)
        print(f"\r[{bar:<30}] {fraction:4.0%}  {shares}", end="\n" if fraction == 1 else "", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="an .onnx or .safetensors file")
    parser.add_argument("output", type=Path, help="an .npz file")
    parser.add_argument("--bits", type=int, choices=range(2, 9), default=4)
    parser.add_argument("--devices", default="auto", help="keys joined by commas")
    options = parser.parse_args()

    weights = read_weights(options.model)
    waiting = sorted(weights, key=lambda name: weights[name].size)  # the largest go first, from the end
    total, finished = sum(weight.size for weight in weights.values()), 0
    results, errors, running, layers = {}, {}, {}, Counter[str]()

    with muster.DevicePool(options.devices) as pool:

        def feed(key: str) -> None:
            if waiting:
                name = waiting.pop()
                running[pool.submit(key, quantize, weights[name], options.bits)] = key, name

        # A device gets its next layer when it finishes one, so faster devices do more.
        for key in pool.stats()["per_device"]:
            feed(key)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                key, name = running.pop(future)
                feed(key)
                results[name], results[f"{name}.scale"], errors[name] = future.result()
                layers[key] += 1
                finished += weights[name].size
                show_progress(finished / total, layers)
        pool.wait()
        print(pool.table())

    np.savez(options.output, **results)
    for name, error in sorted(errors.items()):
        print(f"{name}: relative error {error:.3f}")


if __name__ == "__main__":
    main()
