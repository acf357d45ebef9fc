"""The section that measures what tracing costs, what replay saves, and what graphs leave behind."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import muster
from muster import Tensor, ops

from .catalog import HEADLINE
from .options import Options
from .table import print_row, start_table
from .timing import time_turn

OPS = 1000
GRAPHS = 100_000

# Callgrind writes out its counts before each call of getppid, which nothing else here makes.
COUNTED = """
import os, sys, numpy as np, muster
model = muster.Model(sys.argv[1], "cpu", threads=1)
inputs = {"input": np.ones((1, 3, 224, 224), np.float32)}
model.run(inputs)
os.getppid()
model.run(inputs)
os.getppid()
with muster.profile("trace.json"):
    model.run(inputs)
os.getppid()
"""


def count_instructions(model: Path) -> list[int]:
    """Of a run, and of a window with one run. Valgrind emulates FMA, so each takes about a minute."""
    with tempfile.TemporaryDirectory() as folder:
        tool = ["valgrind", "-q", "--tool=callgrind", "--dump-before=getppid", "--callgrind-out-file=counts"]
        paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
        environment = {**os.environ, "PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run([*tool, sys.executable, "-c", COUNTED, model.resolve()], cwd=folder, env=environment, check=True)
        dumps = [Path(folder, f"counts.{number}").read_text() for number in (2, 3)]
    return [int(re.findall(r"^totals: (\d+)", dump, re.MULTILINE)[0]) for dump in dumps]


def report_overhead(options: Options) -> None:
    start_table(
        "The cost of tracing",
        "Instructions of one ResNet-18 run on one thread, counted by Callgrind. The window's count includes opening "
        "it and writing its file. The target is under 3%.",
        ["Run", "Instructions", "More than the first"],
    )
    if shutil.which("valgrind") is None:
        print_row(["not measured: Valgrind is not installed", "", ""])
        return
    counts = count_instructions(next(entry for entry in HEADLINE if entry.name == "resnet18").path(options.folder))
    for title, count in zip(["outside a window", "in a window"], counts, strict=True):
        print_row([title, f"{count:,}", f"{count / counts[0] - 1:+.3%}"])


def elementwise(x: Tensor, other: Tensor) -> Tensor:
    for _ in range(OPS // 2):
        x = ops.relu(ops.add(x, other))
    return x


def with_numbers(x: Tensor, _: Tensor) -> Tensor:
    for _step in range(OPS // 2):
        x = x * 0.999 + 0.01
    return x


def unfusable(x: Tensor, other: Tensor) -> Tensor:
    for _ in range(OPS // 2):
        x = ops.softmax(ops.matmul(x, other), 1)
    return x


def report_replay(title: str, function: Callable[[Tensor, Tensor], Tensor], rounds: int) -> bool:
    x, other = map(muster.tensor, np.random.default_rng(0).standard_normal((2, 4, 4), np.float32))
    graph = muster.capture(function, x, other)
    turns = [
        (time_turn(lambda: function(x, other), 0.02), time_turn(lambda: graph(x, other), 0.02)) for _ in range(rounds)
    ]
    times = [f"{statistics.median(column) * 1e6:.0f}" for column in zip(*turns, strict=True)]
    agrees = bool(np.allclose(graph(x, other).numpy(), function(x, other).numpy(), rtol=1e-4, atol=1e-5))
    gain = statistics.median(eager / replay for eager, replay in turns)
    print_row([title, *times, f"{gain:.1f}" if agrees else "wrong result"])
    return agrees


def resident_kib() -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def report_churn() -> bool:
    start_table(
        "Graphs that come and go",
        "Each is captured, replayed once and dropped.",
        ["Graphs so far", "Resident KiB", "Left in the recorder"],
    )
    x = muster.tensor(np.ones((4, 4), np.float32))
    before = len(muster.recorded_graphs())
    for count in range(1, GRAPHS + 1):
        muster.capture(lambda x: ops.softmax(x + 1.5, 1), x)(x)
        if count in (GRAPHS // 100, GRAPHS // 10, GRAPHS):
            print_row([f"{count:,}", f"{resident_kib():,}", str(len(muster.recorded_graphs()) - before)])
    return len(muster.recorded_graphs()) == before


def run(options: Options) -> bool:
    report_overhead(options)
    start_table(
        "Replay against eager calls",
        f"{OPS:,} ops on 4 x 4 tensors, from Python. The target is at least 5 times as fast.",
        ["Ops", "Eager µs", "Replay µs", "Times as fast"],
    )
    chains = {"add and relu": elementwise, "arithmetic with numbers": with_numbers, "matmul and softmax": unfusable}
    verdicts = [report_replay(title, function, options.rounds) for title, function in chains.items()]
    return all([*verdicts, report_churn()])
