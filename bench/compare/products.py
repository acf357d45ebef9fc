"""The section that times large matmuls beside OpenBLAS, as NumPy ships it, and ONNX Runtime."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from threadpoolctl import ThreadpoolController

import muster

from .catalog import TOLERANCE, relative_error
from .contenders import load_muster, load_onnxruntime
from .options import Options
from .table import print_row, start_table
from .timing import alternate, median_ratio, speed_ratio

SIZES = (1024, 2048)


def save_product(path: Path, a: NDArray[Any], weight: NDArray[Any] | None) -> Path:
    """A model of one product, whose second operand is an input unless a weight is given."""
    kind = helper.np_dtype_to_tensor_dtype(a.dtype)
    first, second, result = (helper.make_tensor_value_info(name, kind, a.shape) for name in "abc")
    inputs, weights = ([first, second], []) if weight is None else ([first], [numpy_helper.from_array(weight, "b")])
    graph = helper.make_graph([helper.make_node("MatMul", ["a", "b"], ["c"])], "product", inputs, [result], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


def peak_gflops(threads: int) -> float:
    """In f32, of multiply-adds alone."""
    program = Path(muster.__file__).parents[2] / "bin" / "fma_peak"
    return float(subprocess.run([os.fspath(program), str(threads)], stdout=subprocess.PIPE, check=True).stdout)


def measure(dtype: str, size: int, is_constant: bool, options: Options, folder: Path) -> bool:
    a, b = np.random.default_rng(size).standard_normal((2, size, size)).astype(dtype)
    inputs = {"a": a} if is_constant else {"a": a, "b": b}
    path = save_product(folder / f"{dtype}-{size}-{is_constant}.onnx", a, b if is_constant else None)
    works: dict[str, Callable[[], Any]] = {
        "muster": partial(load_muster(path, options.threads, inputs), inputs),
        "openblas": lambda: {"c": a @ b},
        "onnxruntime": partial(load_onnxruntime(path, options.threads, inputs), inputs),
    }
    error = max(relative_error(work(), {"c": a @ b}) for work in works.values())
    if error > TOLERANCE:
        print(f"the products of size {size} in {dtype} differ by {error:.1e}", file=sys.stderr)
    peaks: list[float] = []
    times = alternate(works | {"peak": lambda: peaks.append(peak_gflops(options.threads))}, options.rounds)
    rates = {name: 2e-9 * size**3 / statistics.median(times[name]) for name in works}
    peak = statistics.median(peaks) * 4 / a.itemsize
    faster = min(("openblas", "onnxruntime"), key=lambda name: median_ratio(times["muster"], times[name]))
    cells = [dtype, str(size), "constant" if is_constant else "an input", *(f"{rate:.0f}" for rate in rates.values())]
    print_row([*cells, speed_ratio(times["muster"], times[faster]), f"{rates['muster'] / peak:.0%}"])
    return error <= TOLERANCE


def run(options: Options) -> bool:
    blas = ThreadpoolController().select(internal_api="openblas")
    if not blas.info():
        raise RuntimeError("this NumPy does not use OpenBLAS")
    start_table(
        "Large products",
        f"Square products in GFLOP/s, counted as 2n³; {options.rounds} alternated rounds; "
        f"OpenBLAS {blas.info()[0]['version']}. The peak is that of multiply-adds alone, measured in the same rounds.",
        ["Type", "Size", "Right operand", "Muster", "OpenBLAS", "ONNX Runtime", "Against the faster", "Of the peak"],
    )
    kinds = (("float32", False), ("float32", True), ("float64", False))
    with blas.limit(limits=options.threads), tempfile.TemporaryDirectory() as folder:
        verdicts = [
            measure(dtype, size, is_constant, options, Path(folder)) for dtype, is_constant in kinds for size in SIZES
        ]
    return all(verdicts)
