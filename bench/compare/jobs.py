"""The section on batch jobs: what `muster run` gives for embeddings and images, and the memory it takes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from sentence_transformers import SentenceTransformer

from .catalog import HEADLINE
from .options import Options
from .table import print_row, start_table

LEAST_COSINE = 0.999
MOST_GROWTH = 1.1  # of peak memory, for ten times the images

SENTENCES = [
    "Hi",
    "A man is playing a guitar on the stairs of the old town hall.",
    "Größere Städte haben meist mehrere Bahnhöfe.",
    "The quarterly report, due on 31 March, shows revenue up 12% and costs flat.",
    "",
    "Rain again. " * 40,
]


def command() -> str:
    return os.environ.get("MUSTER_COMMAND") or shutil.which("muster") or "muster"


def output_of(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return done.stdout


def muster(*words: object) -> Any:
    return json.loads(output_of(command(), *words, "--json"))


def peak_mib(*words: object) -> float:
    # A child's peak starts at its parent's size, so the parent must be smaller than this process.
    script = "import os, sys; _, status, use = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0); "
    script += "print(use.ru_maxrss); sys.exit(status != 0)"
    return int(output_of(sys.executable, "-S", "-c", script, command(), *words)) / 1024


def least_cosine(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    ours, theirs = (rows.reshape(len(rows), -1).astype(np.float64) for rows in (actual, expected))
    return float(np.min((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)))


def save_image_model(node: str, side: int, path: Path, **attributes: Any) -> Path:
    x = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["batch", 3, side, side])
    y = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    graph = onnx.helper.make_graph([onnx.helper.make_node(node, ["x"], ["y"], **attributes)], "images", [x], [y])
    onnx.save(onnx.helper.make_model(graph), path)
    return path


def image(width: int, height: int) -> Image.Image:
    """Patches of colour under grain, so that both a shift and another filter would show."""
    random = np.random.default_rng([width, height])
    patches = Image.fromarray(random.integers(0, 192, (9, 12, 3), dtype=np.uint8))
    grain = random.integers(0, 64, (height, width, 3), dtype=np.uint8)
    return Image.fromarray(np.asarray(patches.resize((width, height), Image.Resampling.NEAREST)) + grain)


def embeddings(options: Options, folder: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    reference = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    tokens = reference.tokenizer(SENTENCES, padding=True, truncation=True, return_tensors="np")
    np.savez(folder / "tokens.npz", **tokens)
    (model,) = (entry.path(options.folder) for entry in HEADLINE if entry.name == "minilm")
    out = folder / "embeddings.npy"
    muster("run", model, folder / "tokens.npz", "--pool", "mean", "--normalize", "--batch-size", 4, "-o", out)
    return np.load(out), reference.encode(SENTENCES)


def pixels(folder: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    repository = "google/vit-base-patch16-224"
    paths = [folder / name for name in ("wide.jpg", "tall.png", "small.jpg", "exact.png")]
    for path, size in zip(paths, [(1023, 681), (333, 500), (100, 75), (224, 224)], strict=True):
        image(*size).save(path)
    model = save_image_model("Identity", 224, folder / "identity.onnx")
    config = hf_hub_download(repository, "preprocessor_config.json")
    muster("run", model, *paths, "--preprocess", config, "-o", folder / "pixels.npy")
    processor = transformers.AutoImageProcessor.from_pretrained(repository)
    expected = processor([Image.open(path) for path in paths], return_tensors="pt")["pixel_values"]
    return np.load(folder / "pixels.npy"), expected.numpy()


def check_agreement(options: Options, folder: Path) -> bool:
    start_table(
        "Embeddings and preprocessing",
        f"`muster run` beside the reference, row by row; the least cosine must be {LEAST_COSINE} or more.",
        ["Job", "Reference", "Least cosine", "Largest difference"],
    )
    torch.set_num_threads(options.threads)
    all_right = True
    for job, reference, (actual, expected) in [
        ("MiniLM, --pool mean --normalize", "sentence-transformers", embeddings(options, folder)),
        ("ViT, --preprocess CONFIG.json", "transformers", pixels(folder)),
    ]:
        cosine = least_cosine(actual, expected)
        print_row([job, reference, f"{cosine:.7f}", f"{np.abs(actual - expected).max():.1e}"])
        all_right &= cosine >= LEAST_COSINE
    return all_right


def check_splitting(options: Options) -> bool:
    start_table("Batches that can be split", "As `muster inspect` says.", ["Model", "File from", "Obstacle"])
    all_right = True
    for entry in options.chosen(HEADLINE):
        for source in entry.sources:
            summary = muster("inspect", entry.path(options.folder, source))
            print_row([entry.name, source, summary["batch"]["obstacle"] or "none"])
            all_right &= summary["splittable"]
    return all_right


def check_memory(folder: Path) -> bool:
    start_table(
        "Memory of a batch job",
        "Peak resident memory of `muster run` on JPEG images of 64 by 64, with a model that only pools them.",
        ["Images", "Output MiB", "Peak MiB"],
    )
    model = save_image_model("MaxPool", 64, folder / "pool.onnx", kernel_shape=[2, 2], strides=[2, 2])
    image(64, 64).save(folder / "sample.jpg")
    peaks = []
    for count in (1000, 10_000):
        images = folder / str(count)
        images.mkdir()
        for number in range(count):
            (images / f"{number:05}.jpg").hardlink_to(folder / "sample.jpg")
        out = folder / "pooled.npz"
        peaks.append(peak_mib("run", model, images, "--preprocess", "unit", "--devices", "cpu", "-o", out))
        print_row([f"{count:,}", f"{out.stat().st_size / 2**20:.0f}", f"{peaks[-1]:.1f}"])
    return bool(peaks[1] <= MOST_GROWTH * peaks[0])


def run(options: Options) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        return all([check_agreement(options, Path(folder)), check_splitting(options), check_memory(Path(folder))])
