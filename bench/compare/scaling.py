"""The section that shows how time grows with the batch, and attention's memory with the sequence."""

import multiprocessing
import statistics
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from onnx import TensorProto, helper

import muster

from .catalog import named
from .contenders import load_muster
from .footprint import peak_resident_mib
from .options import Options
from .table import print_row, start_table
from .timing import alternate

BATCHES = (1, 8, 24, 80)
LENGTHS = (1024, 2048, 4096, 8192)
HEADS = 8
FEATURES = 64


def attention_mib(length: int, threads: int) -> float:
    """How far one run of attention, spelled out as exporters write it, raises the peak resident size."""
    nodes = [
        helper.make_node("Transpose", ["k"], ["keys"], perm=[0, 1, 3, 2]),
        helper.make_node("MatMul", ["q", "keys"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["weights"], axis=-1),
        helper.make_node("MatMul", ["weights", "v"], ["y"]),
    ]
    shape = [1, HEADS, length, FEATURES]
    *given, result = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "qkvy")
    graph = helper.make_graph(nodes, "attention", given, [result])
    model = muster.Model(helper.make_model(graph).SerializeToString(), devices="cpu", threads=threads)
    inputs = {name: np.random.default_rng(0).random(shape, dtype=np.float32) for name in "qkv"}
    before = peak_resident_mib()
    model.run(inputs)
    return peak_resident_mib() - before


def run(options: Options) -> bool:
    rounds = max(options.rounds // 8, 2)
    start_table(
        "Growing batches",
        f"Milliseconds for each row; medians of {rounds} alternated rounds.",
        ["Model", *(f"Batch {batch}" for batch in BATCHES)],
    )
    for entry in options.chosen(named("resnet18", "mobilenetv2", "minilm")):
        model = load_muster(entry.path(options.folder), options.threads, {})
        works = {str(batch): partial(model, entry.inputs(batch)) for batch in BATCHES}
        for work in works.values():
            work()
        times = alternate(works, rounds)
        print_row([entry.name, *(f"{1000 * statistics.median(times[str(batch)]) / batch:.2f}" for batch in BATCHES)])

    start_table(
        "Growing sequences",
        f"MiB that attention with {HEADS} heads of {FEATURES} features adds to the peak of a fresh process.",
        ["Length", "MiB", "Of that, the result"],
    )
    for length in LENGTHS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            added = process.submit(attention_mib, length, options.threads).result()
        print_row([str(length), f"{added:.1f}", f"{HEADS * length * FEATURES * 4 / 2**20:.0f}"])
    return True
