"""The section that times one batch on mock cards whose speeds are set by delays. It proves logic, not hardware."""

import ctypes
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import muster

from .options import Options
from .table import print_row, start_table

WIDTH = 512
LEAST_THROUGHPUT = 0.90
MOST_ADDED_COST = 1.05
MOST_CHOICE_COST = 1.15

Card = dict[str, float]


def network(layers: int, devices: str) -> muster.Model:
    """Matmuls only, which a mock can time without computing them. A row has 8 tokens."""
    weight = numpy_helper.from_array(np.eye(WIDTH, dtype=np.float32), "w")
    nodes = [helper.make_node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(layers)]
    first, last = (helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["rows", 8, WIDTH]) for i in (0, layers))
    graph = helper.make_graph(nodes, "products", [first], [last], [weight])
    return muster.Model(helper.make_model(graph).SerializeToString(), devices=devices)


def runner(model: muster.Model, rows: int) -> Callable[[], float]:
    inputs = {"x0": np.ones((rows, 8, WIDTH), np.float32)}

    def seconds() -> float:
        start = time.perf_counter()
        model.run(inputs)
        return time.perf_counter() - start

    return seconds


def median_times(layers: int, rows: int, lists: list[str], rounds: int) -> list[float]:
    """After enough runs for the choice to have settled. The order varies: whoever follows a card finds the host's
    threads asleep."""
    runners = [runner(network(layers, devices), rows) for devices in lists]
    times: list[list[float]] = [[] for _ in lists]
    random = np.random.default_rng(0)
    for _ in range(10 + rounds):
        for index in random.permutation(len(lists)):
            times[index].append(runners[index]())
    return [statistics.median(column[10:]) for column in times]


def throughput(speeds: list[float]) -> list[float]:
    """Against the sum of the cards alone: at steady speeds, then with each in turn slowing to a quarter midway."""
    rows = 800
    rates = []
    for index, speed in enumerate(speeds):
        part = round(rows * speed / sum(speeds) / 2)
        alone = runner(network(4, f"cuda:{index}"), part)
        rates.append(part / min(alone(), alone()))
    together = runner(network(4, "cuda:0,cuda:1"), rows)
    together()
    fractions = [rows / sum(rates) / together()]

    cuda = ctypes.CDLL("libcuda.so.1")
    midway = rows / sum(rates) / 2
    for index, speed in enumerate(speeds):
        slowing = threading.Timer(midway, cuda.mockSet, (index, b"gflops", str(speed / 4).encode()))
        slowing.start()
        fractions.append((midway + rows / 2 / (sum(rates) - rates[index] * 3 / 4)) / together())
        slowing.join()
        cuda.mockSet(index, b"gflops", str(speed).encode())
    return fractions


def added_cost(rounds: int) -> list[float]:
    """Of `auto` against the host alone."""
    return [auto / host for host, auto in (median_times(4, rows, ["cpu", "auto"], rounds) for rows in (1, 16, 64))]


def choice_cost(rounds: int) -> list[tuple[float, str]]:
    """Of `auto` against the better of the host and the card, and which that is."""
    times = (median_times(4, rows, ["cpu", "cuda:0", "auto"], rounds) for rows in (1, 4, 16, 64))
    return [(auto / min(host, card), "cpu" if host <= card else "card") for host, card, auto in times]


def with_cards(cards: list[Card], measure: Callable[..., Any], argument: object) -> Any:
    """Calls one of the functions above in a process that has these cards, and a cache of its own."""
    mocks = Path(muster.__file__).parents[2] / "mocks"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {
            "LD_LIBRARY_PATH": str(mocks / "cuda"),
            "MUSTER_CACHE_DIR": cache,
            "MUSTER_DRIVERS": "cpu,cuda",
            "MOCK_CACHE_DIR": os.environ.get("MOCK_CACHE_DIR", str(mocks / "cache")),
            "MOCK_DEVICES": "".join(",".join(f"{k}={v}" for k, v in card.items()) + ";" for card in cards),
        }
        arguments = [sys.executable, "-m", __name__, measure.__name__, json.dumps(argument)]
        return json.loads(subprocess.run(arguments, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def run(options: Options) -> bool:
    """A missed target is shown, but is not a wrong result."""
    start_table(
        "One batch on two mock cards",
        f"Throughput against the sum of the cards alone; the target is {LEAST_THROUGHPUT:.0%}. "
        "A card that slows does so to a quarter of its speed, midway through the run.",
        ["Speeds", "Steady", "The slower slows", "The faster slows", "Target"],
    )
    for ratio in (1, 4, 20):
        speeds = [16 / (1 + ratio), 16 * ratio / (1 + ratio)]
        fractions = with_cards([{"gflops": speed, "launch_us": 20} for speed in speeds], throughput, speeds)
        print_row([f"1:{ratio}", *(f"{each:.0%}" for each in fractions), verdict(min(fractions) >= LEAST_THROUGHPUT)])

    muster.calibrate("cpu", again=True)
    host = muster.Device("cpu").rate()
    start_table(
        "What an added card costs",
        f"Time under `auto` against the host alone; the target is at most {MOST_ADDED_COST}.",
        ["Card's speed against the host", "1 row", "16 rows", "64 rows", "Target"],
    )
    for ratio in (1, 4, 20):
        costs = with_cards([{"gflops": host / ratio, "launch_us": 20}], added_cost, options.rounds)
        print_row([f"1:{ratio}", *(f"{cost:.2f}" for cost in costs), verdict(max(costs) <= MOST_ADDED_COST)])

    start_table(
        "The automatic choice",
        "Time under `auto` against the better of the host and a card ten times as fast; "
        f"the target is at most {MOST_CHOICE_COST}.",
        ["Link", "1 row", "4 rows", "16 rows", "64 rows", "Target"],
    )
    for rate, latency in ((10, 10), (1, 200), (0.2, 20), (10, 1000)):
        card = {"gflops": 10 * host, "link_gb_s": rate, "launch_us": latency}
        results = with_cards([card], choice_cost, options.rounds)
        is_met = all(cost <= MOST_CHOICE_COST for cost, _ in results)
        print_row([f"{rate} GB/s, {latency} us", *(f"{cost:.2f} ({best})" for cost, best in results), verdict(is_met)])
    return True


if __name__ == "__main__":
    muster.calibrate()
    print(json.dumps(globals()[sys.argv[1]](json.loads(sys.argv[2]))))
