"""The section that serves MiniLM as a server would: sentences of any length, from many callers at once."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import muster

from .catalog import Arrays, named, tokens
from .contenders import LOADERS, MUSTER, REFERENCE, TITLES, Run
from .options import Options
from .table import print_row, start_table
from .timing import alternate, settle, speed_ratio

LONGEST = 512
PADDED = 128
CALLERS = 16
REQUESTS = 128  # in each round of concurrent calls


def sentence(length: int) -> Arrays:
    return tokens(length, 30522)(1)


def seconds_of(model: Run, inputs: Arrays) -> float:
    start = time.perf_counter()
    model(inputs)
    return time.perf_counter() - start


def measure_new_lengths(path: Path, options: Options) -> None:
    lengths = np.random.default_rng(0).permutation(LONGEST)[: 8 * options.rounds] + 1
    start_table(
        "New lengths",
        f"Total time of {len(lengths)} sentences of different lengths from 1 to {LONGEST}. "
        "Each is run when its length is new, and at once again.",
        ["Runtime", "New ms", "Again ms", "Cost of being new"],
    )
    for name in (MUSTER, REFERENCE):
        model = LOADERS[name](path, options.threads, {})
        model(sentence(LONGEST + 1 - int(lengths[0])))
        pairs = [[seconds_of(model, inputs) for _ in range(2)] for inputs in map(sentence, lengths)]
        new, again = np.sum(pairs, axis=0)
        print_row([TITLES[name], f"{1000 * new:.0f}", f"{1000 * again:.0f}", f"{new / again - 1:+.1%}"])


def measure_padding(path: Path, options: Options) -> None:
    lengths = np.random.default_rng(0).integers(8, 90, 16)
    lengths[0] = PADDED

    def batch(real: int | NDArray[np.int64], width: int) -> Arrays:
        is_real = np.broadcast_to(np.arange(width) < np.reshape(real, (-1, 1)), (len(lengths), width))
        return {name: values * is_real for name, values in sentence(width).items()}

    mean = round(lengths.mean())
    batches = {
        f"Ragged, padded to {PADDED}": batch(lengths, PADDED),
        "As many real tokens, in equal lengths": batch(mean, mean),
        f"All of {PADDED} tokens": batch(PADDED, PADDED),
    }
    start_table(
        "Padding",
        f"{len(lengths)} sentences with {lengths.sum()} tokens in all, pooled by their mean; "
        f"{options.rounds} alternated rounds.",
        ["Batch", "ms", "Against the real tokens"],
    )
    model = muster.Model(path, devices="cpu", threads=options.threads, pool="mean")
    times = alternate({name: partial(model.run, inputs) for name, inputs in batches.items()}, options.rounds)
    _, real, _ = times.values()
    for name, seconds in times.items():
        print_row([name, f"{1000 * statistics.median(seconds):.0f}", speed_ratio(seconds, real)])


def serve(model: Run, requests: list[Arrays]) -> tuple[float, list[float]]:
    """Seconds for all, and for each. A caller sends its next request when it has the answer to the last."""
    settle()
    with ThreadPoolExecutor(CALLERS) as callers:
        start = time.perf_counter()
        latencies = list(callers.map(lambda inputs: seconds_of(model, inputs), requests))
        return time.perf_counter() - start, latencies


def measure_callers(path: Path, options: Options) -> None:
    rounds = max(options.rounds // 8, 2)
    start_table(
        f"{CALLERS} callers",
        f"One model; {rounds} alternated rounds of {REQUESTS} sentences of random lengths from 1 to {LONGEST}.",
        ["Runtime", "Sentences a second", "Median ms", "99th percentile ms", "Throughput against ONNX Runtime"],
    )
    models = {name: LOADERS[name](path, options.threads, {}) for name in (MUSTER, REFERENCE)}
    totals: dict[str, list[float]] = {name: [] for name in models}
    latencies: dict[str, list[float]] = {name: [] for name in models}
    for model in models.values():
        model(sentence(LONGEST))
    for number in range(rounds):
        requests = [sentence(length) for length in np.random.default_rng(number).integers(1, LONGEST + 1, REQUESTS)]
        for name in sorted(models, reverse=number % 2 == 1):
            total, each = serve(models[name], requests)
            totals[name].append(total)
            latencies[name] += each
    for name in models:
        median, tail = 1000 * np.percentile(latencies[name], [50, 99])
        rate = REQUESTS / statistics.mean(totals[name])
        print_row(
            [TITLES[name], f"{rate:.1f}", f"{median:.0f}", f"{tail:.0f}", speed_ratio(totals[name], totals[REFERENCE])]
        )


def run(options: Options) -> bool:
    path = named("minilm")[0].path(options.folder)
    measure_new_lengths(path, options)
    measure_padding(path, options)
    measure_callers(path, options)
    return True
