"""Timing on a machine whose speed drifts: contenders take turns, and only times from the same round are compared."""

import statistics
import time
from collections.abc import Callable, Mapping


def settle() -> None:
    """Waits, for a second at most, until the threads of the last contender have stopped spinning."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def time_turn(work: Callable[[], object], seconds: float) -> float:
    """The median time of as many calls as start within `seconds`."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def alternate(works: Mapping[str, Callable[[], object]], rounds: int, turn: float = 0.15) -> dict[str, list[float]]:
    """Seconds per call for each contender in each round. The order rotates, so that none always goes first."""
    names = list(works)
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            settle()
            times[name].append(time_turn(works[name], turn))
    return times


def median_ratio(times: list[float], baseline: list[float]) -> float:
    return statistics.median(theirs / ours for ours, theirs in zip(times, baseline, strict=True))


def speed_ratio(times: list[float], baseline: list[float]) -> str:
    """How many times faster than the baseline: the median over rounds, and the quartiles."""
    ratios = [theirs / ours for ours, theirs in zip(times, baseline, strict=True)]
    low, median, high = statistics.quantiles(ratios, n=4, method="inclusive")
    return f"{median:.2f} ({low:.2f}-{high:.2f})"
