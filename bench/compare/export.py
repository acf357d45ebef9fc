"""Fetches and exports the model files that a folder lacks: python -m compare.export FOLDER [NAME ...]"""

import logging
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import nn
from torchvision.models import ResNet18_Weights

from .catalog import DYNAMO, EVERY_ENTRY, PUBLISHED, QUANTIZED, QUANTIZER, Entry, unquantized
from .networks import NETWORKS
from .quantize import quantize
from .randomise import randomise, require_block_to_matter

REPOSITORIES = {"minilm": "Xenova/all-MiniLM-L6-v2"}


def examples(entry: Entry, batch: int) -> tuple[torch.Tensor, ...]:
    return tuple(torch.from_numpy(array) for array in entry.inputs(batch).values())


def build(entry: Entry) -> nn.Module:
    recipe = NETWORKS[entry.name]
    torch.manual_seed(0)
    network = recipe.build().eval()
    if recipe.block:
        randomise(network, examples(entry, 16))
        require_block_to_matter(network, recipe.block, examples(entry, 2))
    return network


def export(network: nn.Module, entry: Entry, source: str, path: Path) -> None:
    names = list(entry.inputs(1))
    axes = {0: "batch", 1: "sequence"} if "input_ids" in names else {0: "batch"}
    options: dict[str, Any]
    if source == DYNAMO:
        options = {"dynamo": True, "dynamic_shapes": [axes] * len(names), "external_data": False}
    else:
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys([*names, "output"], axes)}
        options["opset_version"] = entry.opset
    # An example batch of one would be taken for a fixed size.
    torch.onnx.export(
        network, examples(entry, 2), path, input_names=names, output_names=["output"], verbose=False, **options
    )


def provide(entry: Entry, folder: Path) -> None:
    network = None
    for source in entry.sources:
        path = entry.path(folder, source)
        if path.exists():
            continue
        print(f"Preparing {path}", file=sys.stderr)
        # An interrupted run must not leave half a file under the final name.
        partial = path.with_name(f"partial.{path.name}")
        if source == PUBLISHED:
            shutil.copyfile(hf_hub_download(REPOSITORIES[entry.name], "onnx/model.onnx"), partial)
        elif source == QUANTIZER:
            provide(unquantized(entry), folder)
            quantize(entry, unquantized(entry).path(folder), partial)
        else:
            network = build(entry) if network is None else network
            export(network, entry, source, partial)
        partial.rename(path)


def main(folder: Path, names: list[str]) -> None:
    # The exporters warn at length about tracing; comparing results at other batch sizes covers the same ground.
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "imagenet.txt").write_text("\n".join(ResNet18_Weights.DEFAULT.meta["categories"]) + "\n")
    for entry in EVERY_ENTRY + QUANTIZED:
        if entry.name in names or not names:
            provide(entry, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
