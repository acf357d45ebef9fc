"""The section on quantised files: accuracy, speed and memory, and the 4-bit kernel beside the memory's bandwidth."""

import itertools
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import muster

from .catalog import QUANTIZED, Entry, relative_error, unquantized
from .contenders import LOADERS, MUSTER, REFERENCE, TITLES, load_onnxruntime
from .footprint import compare_footprint
from .options import Options
from .speed import compare_speed
from .table import print_row, start_table
from .timing import alternate

# Rounding to bytes makes noise of any last digit, so two right answers differ by about as much as each errs.
MOST_EXCESS = 1.1


def check_accuracy(entries: list[Entry], options: Options) -> bool:
    start_table(
        "Quantised models beside their originals",
        f"Relative L2 distance from the f32 file's outputs at batch 8. Muster's may be {MOST_EXCESS} times that of "
        "ONNX Runtime's exact mode.",
        ["Model", "ONNX Runtime, exact", *(TITLES[name] for name in options.contenders), "Verdict"],
    )
    all_right = True
    for entry in entries:
        inputs, path = entry.inputs(8), entry.path(options.folder)
        original = LOADERS[REFERENCE](unquantized(entry).path(options.folder), options.threads, inputs)(inputs)
        exact = relative_error(load_onnxruntime(path, options.threads, inputs, is_exact=True)(inputs), original)
        errors = {
            n: relative_error(LOADERS[n](path, options.threads, inputs)(inputs), original) for n in options.contenders
        }
        is_right = errors[MUSTER] <= MOST_EXCESS * exact
        print_row([entry.name, *(f"{error:.4f}" for error in (exact, *errors.values())), "ok" if is_right else "WRONG"])
        all_right &= is_right
    return all_right


def one_row_model(size: int, accuracy_level: int) -> tuple[onnx.ModelProto, int]:
    """A square MatMulNBits, and the bytes of its weights."""
    random = np.random.default_rng(0)
    codes = random.integers(0, 256, (size, size // 32, 16), dtype=np.uint8)
    scales = random.random((size, size // 32), dtype=np.float32)
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        product (float[1, {size}] x) => (float[1, {size}] y) {{
            y = com.microsoft.MatMulNBits<K = {size}, N = {size}, bits = 4, block_size = 32,
                                          accuracy_level = {accuracy_level}>(x, codes, scales)
        }}""")
    model.graph.initializer.extend(
        [onnx.numpy_helper.from_array(codes, "codes"), onnx.numpy_helper.from_array(scales, "scales")]
    )
    return model, codes.nbytes + scales.nbytes


def compare_with_bandwidth(options: Options) -> None:
    size = 16384
    bandwidth = muster.Device("cpu").metrics()["bandwidth_bytes_per_second"]
    if bandwidth is None:
        raise SystemExit("The memory's bandwidth could not be measured")
    start_table(
        "One row by 4-bit weights",
        f"{size} x {size} weights in blocks of 32. All cores together read memory at {bandwidth / 1e9:.1f} GB/s.",
        ["accuracy_level", *(f"{TITLES[name]} GB/s" for name in options.contenders), "Muster's share of the bandwidth"],
    )
    inputs = {"x": np.random.default_rng(1).standard_normal((1, size), dtype=np.float32)}
    for level in (4, 0):
        model, weight_bytes = one_row_model(size, level)
        with tempfile.TemporaryDirectory() as scratch:
            onnx.save(model, path := Path(scratch, "row.onnx"))
            works = {name: partial(LOADERS[name](path, options.threads, inputs), inputs) for name in options.contenders}
            rates = {name: weight_bytes / statistics.median(times) for name, times in alternate(works, 8).items()}
        print_row([str(level), *(f"{rate / 1e9:.1f}" for rate in rates.values()), f"{rates[MUSTER] / bandwidth:.0%}"])


def run(options: Options) -> bool:
    entries = options.chosen(QUANTIZED)
    is_right = check_accuracy(entries, options)
    compare_speed("Speed of quantised models", itertools.product(options.batches, entries), options, must_agree=False)
    compare_footprint("Memory and time to first result of quantised models", entries, options)
    compare_with_bandwidth(options)
    return is_right
