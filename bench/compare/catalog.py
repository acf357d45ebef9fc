"""The models under comparison and the inputs they are given. Nothing here needs PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

TORCHSCRIPT = "torchscript"
DYNAMO = "dynamo"
PUBLISHED = "published"
QUANTIZER = "quantizer"


@dataclass(frozen=True)
class Entry:
    name: str
    inputs: Callable[[int], Arrays]  # seeded inputs for a batch size
    opset: int = 17  # for the TorchScript exporter; the other one chooses its own
    sources: tuple[str, ...] = (TORCHSCRIPT, DYNAMO)

    def path(self, folder: Path, source: str | None = None) -> Path:
        """The file from one source, by default the one that is timed."""
        is_first = source in (None, self.sources[0])
        return folder / (f"{self.name}.onnx" if is_first else f"{self.name}.{source}.onnx")


def noise(*shape: int) -> Callable[[int], Arrays]:
    return lambda batch: {"input": np.random.default_rng(batch).standard_normal((batch, *shape), dtype=np.float32)}


def tokens(length: int, vocabulary: int, *, types: bool = True) -> Callable[[int], Arrays]:
    """Token ids whose first row is full, while the others end in padding."""

    def make(batch: int) -> Arrays:
        random = np.random.default_rng(batch)
        lengths = np.concatenate([[length], random.integers(2, length, batch - 1)])
        mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
        inputs = {"input_ids": random.integers(1, vocabulary, mask.shape) * mask, "attention_mask": mask}
        if types:
            inputs["token_type_ids"] = random.integers(0, 2, mask.shape) * mask
        return inputs

    return make


# Checked and timed.
HEADLINE = (
    Entry("resnet18", noise(3, 224, 224)),
    Entry("resnet50", noise(3, 224, 224)),
    Entry("mobilenetv2", noise(3, 224, 224)),
    Entry("vit", noise(3, 224, 224)),
    Entry("minilm", tokens(128, 30522), sources=(PUBLISHED,)),
)

# Only checked: other kinds of graph, with random weights.
# Below opset 17 layer norm is spelled out, as GELU is below 20.
OTHERS = (
    Entry("densenet121", noise(3, 64, 64), opset=11),
    Entry("efficientnet_b0", noise(3, 96, 96), opset=13),
    Entry("convnext_tiny", noise(3, 64, 64), opset=13),
    Entry("mobilenetv3", noise(3, 96, 96)),
    Entry("shufflenetv2", noise(3, 96, 96), opset=11),
    Entry("regnet_y", noise(3, 96, 96)),
    Entry("swin", noise(3, 112, 112)),
    Entry("unet_transposed", noise(3, 48, 64), opset=11),
    Entry("unet_bilinear", noise(3, 50, 38), opset=13),
    Entry("transformer_encoder", noise(20, 64), opset=20),
    Entry("bert", tokens(24, 500), opset=14),
    Entry("distilbert", tokens(24, 500, types=False), opset=11),
    Entry("whisper_encoder", noise(80, 200)),
)

# Checked, and timed at batch 1: other families at the sizes that they are used at.
FURTHER = tuple(
    Entry(name, inputs, sources=(TORCHSCRIPT,))
    for name, inputs in (
        ("densenet121_224", noise(3, 224, 224)),
        ("efficientnet_b0_224", noise(3, 224, 224)),
        ("convnext_tiny_224", noise(3, 224, 224)),
        ("regnet_y_224", noise(3, 224, 224)),
        ("unet_256", noise(3, 256, 256)),
        ("whisper_tiny_encoder", noise(80, 3000)),
    )
)

# Headline models as ONNX Runtime's tools quantise them. q4a8 is q4 with leave to round the activations to 8 bits.
QUANTIZED = tuple(
    Entry(f"{entry.name}_{form}", entry.inputs, sources=(QUANTIZER,))
    for entry in HEADLINE
    for form in {"minilm": ("int8", "q4", "q4a8"), "vit": ()}.get(entry.name, ("qdq",))
)

EVERY_ENTRY = HEADLINE + OTHERS + FURTHER


def named(*names: str) -> list[Entry]:
    return [entry for entry in EVERY_ENTRY if entry.name in names]


def unquantized(entry: Entry) -> Entry:
    return named(entry.name.rpartition("_")[0])[0]


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 distance over the outputs; infinite for a wrong name, shape, type or NaN."""
    if actual.keys() != expected.keys():
        return float("inf")
    worst = 0.0
    for name, wanted in expected.items():
        if (actual[name].shape, actual[name].dtype) != (wanted.shape, wanted.dtype):
            return float("inf")
        exact = wanted.astype(np.float64)
        error = float(np.linalg.norm(actual[name] - exact) / np.linalg.norm(exact))
        worst = max(worst, error if np.isfinite(error) else float("inf"))
    return worst


TOLERANCE = 1e-4
