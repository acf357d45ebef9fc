"""Fetches, exports and quantises the zoo's model files. Each function makes what its folder lacks."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw

from compare.catalog import noise

SENTENCE = "The quick brown fox jumps over the lazy dog."
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


def default_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster-dev" / "zoo-models"


def packaged(package: str, pattern: str) -> list[Path]:
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None
    return sorted(Path(spec.origin).parent.rglob(pattern))


def published(repository: str, name: str) -> Path:
    return Path(hf_hub_download(repository, name))


def piper() -> Path:
    published("rhasspy/piper-voices", f"{PIPER}.json")
    return published("rhasspy/piper-voices", PIPER)


def made(path: Path, make: Callable[[Path], object]) -> Path:
    """A file or a folder, which an interrupted run does not leave half made."""
    if not path.exists():
        print(f"Preparing {path}", file=sys.stderr)
        partial = path.with_name(f"partial.{path.name}")
        shutil.rmtree(partial, ignore_errors=True)
        make(partial)
        partial.rename(path)
    return path


def run_module(*words: object) -> None:
    subprocess.run([sys.executable, "-m", *map(str, words)], check=True, stdout=sys.stderr)


def seeded(source: Path, path: Path) -> Path:
    """With a seed in each random operator, both runtimes draw the same numbers."""

    def make(partial: Path) -> None:
        model = onnx.load(source)
        for number, node in enumerate(node for node in model.graph.node if node.op_type.startswith("Random")):
            node.attribute.append(onnx.helper.make_attribute("seed", float(number + 1)))
        onnx.save(model, partial)

    return made(path, make)


def exported_by_optimum(repository: str, folder: Path) -> Path:
    return made(
        folder / repository.split("/")[1], lambda to: run_module("optimum.exporters.onnx", "-m", repository, to)
    )


def built_by_genai(repository: str, precision: str, folder: Path) -> Path:
    def make(partial: Path) -> None:
        options = ["-m", repository, "-p", precision, "-e", "cpu", "-c", folder / "downloads"]
        run_module("onnxruntime_genai.models.builder", *options, "-o", partial, "--extra_options", "hf_token=false")

    return made(folder / f"{repository.split('/')[1]}-{precision}", make)


def smollm(folder: Path) -> Path:
    return built_by_genai(SMOLLM, "int4", folder) / "model.onnx"


def smollm_in_floats(folder: Path) -> Path:
    """The same weights, with activations that ONNX Runtime may not round either."""

    def make(partial: Path) -> None:
        model = onnx.load(smollm(folder), load_external_data=False)
        for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
            if attribute.name == "accuracy_level":
                attribute.i = 0
        onnx.save(model, partial)

    return made(smollm(folder).with_name("level_0.onnx"), make)


def minilm(form: str, folder: Path) -> Path:
    """As it is published, or as one of ONNX Runtime's tools rewrites it."""
    source = published("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def make(partial: Path) -> None:
        from onnxruntime.quantization import matmul_nbits_quantizer, quantize_dynamic
        from onnxruntime.transformers import float16, optimizer

        if form == "optimised":
            optimizer.optimize_model(str(source), "bert", num_heads=12, hidden_size=384).save_model_to_file(
                str(partial)
            )
        elif form == "f16":
            onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), partial)
        elif form == "int8":
            quantize_dynamic(source, partial, per_channel=True, reduce_range=True)
        else:
            quantiser = matmul_nbits_quantizer.MatMulNBitsQuantizer(onnx.load(source), block_size=32)
            quantiser.process()
            onnx.save(quantiser.model.model, partial)

    return source if form == "f32" else made(folder / f"minilm_{form}.onnx", make)


def classifier(name: str, folder: Path) -> Path:
    """With random weights under which each block matters."""

    def make(partial: Path) -> None:
        import torch
        import torchvision

        from compare.randomise import randomise

        torch.manual_seed(0)
        network = torchvision.models.get_model(name)
        images = torch.from_numpy(noise(3, 224, 224)(8)["input"])
        randomise(network, [images])
        torch.onnx.export(network, (images[:1],), partial, input_names=["input"], opset_version=17, dynamo=False)

    return made(folder / f"{name}.onnx", make)


def quantised(name: str, form: str, folder: Path) -> Path:
    def make(partial: Path) -> None:
        from onnxruntime import quantization

        class Samples(quantization.CalibrationDataReader):
            feeds: Iterator[Any] = ({"input": image[None]} for image in noise(3, 224, 224)(4)["input"])

            def get_next(self) -> Any:
                return next(self.feeds, None)

        options = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
        # Seven bits for the weights, since ONNX Runtime's sums of full bytes saturate on some processors.
        quantization.quantize_static(
            classifier(name, folder), partial, Samples(), quantization.QuantFormat[form], reduce_range=True, **options
        )

    return made(folder / f"{name}_{form.lower()}.onnx", make)


def page() -> Any:
    """Two lines of text, [300, 900, 3]."""
    image = Image.new("RGB", (900, 300), "white")
    ImageDraw.Draw(image).text((20, 40), f"{SENTENCE}\n\nInvoice 2048: 17.50", "black", font_size=36)
    return np.asarray(image)


def scene(seed: int) -> Any:
    """Blocks of colour, [3, 320, 320]."""
    return np.kron(np.random.default_rng(seed).random((3, 8, 8)), np.ones((40, 40))).astype(np.float32)


def detector(name: str, folder: Path) -> Path:
    def make(partial: Path) -> None:
        import torch
        import torchvision

        from compare.randomise import randomise

        torch.manual_seed(0)
        options = {"min_size": 320, "max_size": 320} if "rcnn" in name else {}
        network = torchvision.models.get_model(name, weights=None, weights_backbone=None, **options)
        images = [torch.from_numpy(scene(seed)) for seed in range(4)]
        randomise(network, [images])
        torch.onnx.export(network, (images[:1],), partial, input_names=["image"], opset_version=17, dynamo=False)

    return made(folder / f"{name}.onnx", make)
