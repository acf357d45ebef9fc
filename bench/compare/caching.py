"""The section that measures later processes, with each runtime's own cache of the model turned on."""

import compileall
import contextlib
import importlib.resources
import multiprocessing
import re
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .catalog import HEADLINE, Arrays
from .contenders import LOADERS, MUSTER, TITLES, Run
from .options import Options
from .table import print_row, start_table

PROCESSES = 5
SERVERS = 8

_served: list[Run] = []


def serve(contender: str, path: Path, threads: int, inputs: Arrays, cache: Path | None) -> tuple[float, float]:
    """Milliseconds from before the import to the first result, and for a second one. The model stays loaded."""
    start = time.perf_counter()
    _served.append(LOADERS[contender](path, threads, inputs, cache=cache))
    _served[0](inputs)
    first = time.perf_counter()
    _served[0](inputs)
    return 1000 * (first - start), 1000 * (time.perf_counter() - first)


def proportional_mib() -> float:
    """A page that several processes map counts for each by its share."""
    (kib,) = re.findall(r"^Pss:\s*(\d+)", Path("/proc/self/smaps_rollup").read_text(), re.MULTILINE)
    return int(kib) / 1024


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def time_afresh(contender: str, path: Path, threads: int, inputs: Arrays, cache: Path) -> tuple[float, float]:
    with fresh_process() as process:
        return process.submit(serve, contender, path, threads, inputs, cache).result()


def memory_of_servers(contender: str, path: Path, threads: int, inputs: Arrays, cache: Path | None) -> float:
    """What loading and running the model adds to all of them together."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(fresh_process()) for _ in range(SERVERS)]

        def total() -> float:
            return sum(server.submit(proportional_mib).result() for server in servers)

        total()  # starts them all, before their shares of Python are counted
        idle = total()
        for server in servers:
            server.submit(serve, contender, path, threads, inputs, cache).result()
        return total() - idle


def run(options: Options) -> bool:
    compileall.compile_dir(str(importlib.resources.files("muster")), quiet=1)
    titles = [TITLES[name] for name in options.contenders]
    start_table(
        "Later processes, with each runtime's cache",
        f"At batch 1. Times cover importing the runtime, loading the model and one run: medians of {PROCESSES} fresh "
        "Python processes, after one that filled the cache. ONNX Runtime loads the optimised model that it saved, with "
        "its packed weights, and OpenVINO has its CACHE_DIR. "
        f"Memory is the proportional set size that the model and the runtime add to {SERVERS} processes in all.",
        [
            "Model",
            *(f"{title} ms" for title in titles),
            "Of the quicker rival's",
            "Muster's next run, ms",
            "Muster filling it, ms",
            "Its cache, MiB",
            *(f"{title} MiB" for title in titles),
            "Muster without, MiB",
        ],
    )
    for entry in options.chosen(HEADLINE):
        job = (entry.path(options.folder), options.threads, entry.inputs(1))
        # Beside the models, since /tmp may be memory.
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            caches = {name: Path(tempfile.mkdtemp(dir=folder)) for name in options.contenders}
            filling = {name: time_afresh(name, *job, cache)[0] for name, cache in caches.items()}
            samples: dict[str, list[tuple[float, float]]] = {name: [] for name in caches}
            for name in options.contenders * PROCESSES:
                samples[name].append(time_afresh(name, *job, caches[name]))
            times = {name: statistics.median(first for first, _ in samples[name]) for name in caches}
            rival = min((times[name] for name in options.rivals), default=None)
            figures = [
                statistics.median(second for _, second in samples[MUSTER]),
                filling[MUSTER],
                sum(file.stat().st_size for file in caches[MUSTER].iterdir()) / 2**20,
                *(memory_of_servers(name, *job, cache) for name, cache in caches.items()),
                memory_of_servers(MUSTER, *job, None),
            ]
        ratio = f"{times[MUSTER] / rival:.2f}" if rival else ""
        print_row([entry.name, *(f"{ms:.0f}" for ms in times.values()), ratio, *(f"{each:.0f}" for each in figures)])
    return True
