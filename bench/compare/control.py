"""The section that times the steps of loops, and how soon a run stops when it is cancelled."""

import statistics
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import muster

from .catalog import Arrays, named
from .contenders import LOADERS, MUSTER, REFERENCE, TITLES
from .options import Options
from .table import print_row, start_table
from .timing import alternate, speed_ratio

STEPS = 10_000
WIDTH = 64

CARRIED = "y = Loop(n, go, h) <body = b (int64 i, bool c, float[1, 64] s) => (bool d, float[1, 64] t) { BODY }>"
LOOPS = {
    "A sum": CARRIED.replace("BODY", "t = Add(s, h) d = Identity(c)"),
    "A sum, with a computed condition": CARRIED.replace("BODY", "t = Add(s, h) d = Less(i, n)"),
    "A sum, in an If": CARRIED.replace(
        "BODY",
        """d = Less(i, n) t = If(d) <then_branch = p () => (float[1, 64] u) { u = Add(s, h) },
                                     else_branch = q () => (float[1, 64] v) { v = Neg(s) }>""",
    ),
    "A recurrent cell of 64, stacked": """last, y = Loop(n, go, h) <body = b (int64 i, bool c, float[1, 64] s)
        => (bool d, float[1, 64] t, float[1, 64] u)
        { x = Gather(xs, i) m = MatMul(s, w) a = Add(m, x) t = Tanh(a) u = Identity(t) d = Identity(c) }>""",
    "A Scan of sums": """last, y = Scan(h, xs) <num_scan_inputs = 1, body = b (float[1, 64] s, float[1, 64] x)
        => (float[1, 64] t, float[1, 64] u) { t = Add(s, x) u = Identity(t) }>""",
    "Appending to a sequence": """empty = SequenceEmpty()
        all = Loop(n, go, empty) <body = b (int64 i, bool c, seq(float[1, 64]) s) => (bool d, seq(float[1, 64]) t)
        { x = Gather(xs, i) t = SequenceInsert(s, x) d = Identity(c) }>
        y = ConcatFromSequence<axis = 0>(all)""",
}


def save_loop(body: str, path: Path) -> Path:
    signature = "loop (int64 n, float[1, 64] h, float[T, 1, 64] xs) => (y) <bool go = {1}>"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 18]> {signature} {{ {body} }}')
    weights = np.random.default_rng(0).standard_normal((WIDTH, WIDTH), dtype=np.float32) / WIDTH
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    return path


def loop_inputs(steps: int) -> Arrays:
    rows = np.random.default_rng(1).standard_normal((STEPS, 1, WIDTH), dtype=np.float32)
    return {"n": np.array(steps), "h": rows[0], "xs": rows}


def time_loops(options: Options, folder: Path) -> bool:
    columns = ["Body", "Muster", TITLES[REFERENCE], "Speed ratio (quartiles)"]
    start_table("Loops", f"Microseconds for each of {STEPS:,} steps.", columns)
    inputs = loop_inputs(STEPS)
    is_right = True
    for title, body in LOOPS.items():
        path = save_loop(body, folder / "loop.onnx")
        works = {name: partial(LOADERS[name](path, options.threads, inputs), inputs) for name in (MUSTER, REFERENCE)}
        is_right &= np.allclose(works[MUSTER]()["y"], works[REFERENCE]()["y"], rtol=1e-4, atol=1e-4)
        times = alternate(works, min(options.rounds, 8))
        cells = [f"{statistics.median(times[name]) / STEPS * 1e6:.2f}" for name in works]
        print_row([title, *cells, speed_ratio(times[MUSTER], times[REFERENCE])])
    return is_right


def delay_of_stop(model: muster.Model, inputs: Arrays, after: float) -> float | None:
    """From the cancel to the end of the run; nothing if the run was over before."""
    token = muster.CancelToken()
    moments: list[float] = []

    def cancel() -> None:
        moments.append(time.perf_counter())
        token.cancel()

    timer = threading.Timer(after, cancel)
    timer.start()
    try:
        model.run(inputs, cancel=token)
    except muster.CancelledError:
        return time.perf_counter() - moments[0]
    finally:
        timer.cancel()
    return None


def time_stops(options: Options, folder: Path) -> None:
    explanation = "Milliseconds from a cancel to the end of the run, at random moments of its first two seconds."
    start_table("Stopping", explanation, ["Run", "Median", "Longest"])
    runs = {"An endless loop": (save_loop(LOOPS["A sum"], folder / "loop.onnx"), loop_inputs(2**62))}
    for entry in options.chosen(named("vit", "resnet50")):
        runs[f"{entry.name}, batch 64"] = (entry.path(options.folder), entry.inputs(64))
    random = np.random.default_rng(0)
    for title, (path, inputs) in runs.items():
        model = muster.Model(path, devices="cpu", threads=options.threads)
        delays = [
            delay_of_stop(model, inputs, after) for after in np.sort(random.uniform(0, 2, min(options.rounds, 12)))
        ]
        stopped = [1e3 * delay for delay in delays if delay is not None]
        print_row([title, *(f"{summary(stopped):.1f}" if stopped else "-" for summary in (statistics.median, max))])


def run(options: Options) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        is_right = time_loops(options, Path(folder))
        time_stops(options, Path(folder))
    return is_right
