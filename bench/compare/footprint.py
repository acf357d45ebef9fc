"""The section that measures peak memory and the time to a first result, each contender in a fresh process."""

import compileall
import importlib.resources
import itertools
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .catalog import HEADLINE, Arrays, Entry
from .contenders import LOADERS, TITLES
from .options import Options
from .table import print_row, start_table

PROCESSES = 3
LATER_RUNS = 2


def peak_resident_mib() -> float:
    # getrusage would report the parent's peak if that were higher: it survives exec.
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kib) / 1024


def probe(contender: str, path: Path, threads: int, inputs: Arrays) -> tuple[float, float]:
    """Peak MiB, and milliseconds from before the import to the first result."""
    start = time.perf_counter()
    model = LOADERS[contender](path, threads, inputs)
    model(inputs)
    first_result = time.perf_counter() - start
    for _ in range(LATER_RUNS):
        model(inputs)
    return peak_resident_mib(), 1000 * first_result


def probe_afresh(contender: str, path: Path, threads: int, inputs: Arrays) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(probe, contender, path, threads, inputs).result()


def compare_footprint(title: str, entries: list[Entry], options: Options) -> None:
    # pip has done this for the rivals, and would for Muster.
    compileall.compile_dir(str(importlib.resources.files("muster")), quiet=1)
    titles = [TITLES[name] for name in options.contenders]
    start_table(
        title,
        f"Medians of {PROCESSES} fresh Python processes, with the file in the page cache. "
        f"Memory is the peak resident size over {1 + LATER_RUNS} runs, with the interpreter and mapped files. "
        "Time covers importing the runtime, loading the model and one run.",
        ["Model", "Batch", *(f"{title} MiB" for title in titles), *(f"{title} ms" for title in titles)],
    )
    for batch, entry in itertools.product(options.batches, entries):
        path = entry.path(options.folder)
        path.read_bytes()
        inputs = entry.inputs(batch)
        samples: dict[str, list[tuple[float, float]]] = {name: [] for name in options.contenders}
        for name in options.contenders * PROCESSES:
            samples[name].append(probe_afresh(name, path, options.threads, inputs))
        medians = [statistics.median(one[column] for one in samples[name]) for column in (0, 1) for name in samples]
        print_row([entry.name, str(batch), *(f"{median:.0f}" for median in medians)])


def run(options: Options) -> bool:
    compare_footprint("Memory and time to first result", options.chosen(HEADLINE), options)
    return True
