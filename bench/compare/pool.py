"""The section that times the device pool on empty tasks, and measures what an idle process costs."""

import os
import statistics
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import muster

from .options import Options
from .table import print_row, start_table
from .timing import alternate, speed_ratio

TASKS = 20_000
MEASURES = {"throughput": "submit all, then collect", "round_trip": "one at a time"}

IDLE_PROCESS = """
import sys, time, numpy, muster
model = muster.Model(sys.argv[1], devices="cpu")
pools = [muster.DevicePool(["cpu", muster.ExternalDevice("npu:0")], workers={"cpu": 4, "npu:per": 4}) for _ in range(2)]
for pool in pools:
    for key in ["cpu", "npu"] * 60:
        pool.submit(key, model.run, {"image": numpy.zeros((64, 1, 8, 8), numpy.float32)})
    pool.wait()
time.sleep(1)
used, start = time.process_time(), time.monotonic()
time.sleep(5)
print((time.process_time() - used) / (time.monotonic() - start))
"""


def empty() -> None:
    pass


def submit_and_collect(submit: Callable[[Callable[[], None]], Future[None]], tasks: int, batch: int) -> None:
    for _ in range(tasks // batch):
        for future in [submit(empty) for _ in range(batch)]:
            future.result()


def print_times(title: str, ours: list[float], rival: str, theirs: list[float]) -> None:
    cells = [f"{1e6 * statistics.median(theirs):.2f}", speed_ratio(ours, theirs)] if theirs else ["not installed", ""]
    print_row([title, f"{1e6 * statistics.median(ours):.2f}", rival, *cells])


def time_cpp(rounds: int) -> None:
    program = Path(os.environ["MUSTER_COMMAND"]).with_name("bench_pool")
    output = subprocess.run([program, str(rounds), str(TASKS)], check=True, stdout=subprocess.PIPE, text=True).stdout
    times = defaultdict(list)
    for measure, contender, seconds in map(str.split, output.splitlines()):
        times[measure, contender].append(float(seconds))
    for measure, title in MEASURES.items():
        print_times(f"C++, {title}", times[measure, "muster"], "oneTBB", times[measure, "tbb"])


def time_python(rounds: int) -> None:
    with muster.DevicePool("cpu") as pool, ThreadPoolExecutor(1) as executor:
        for title, tasks, batch in zip(MEASURES.values(), (TASKS, TASKS // 10), (TASKS, 1), strict=True):
            works = {
                "ours": partial(submit_and_collect, partial(pool.submit, "cpu"), tasks, batch),
                "theirs": partial(submit_and_collect, executor.submit, tasks, batch),
            }
            ours, theirs = ([time / tasks for time in times] for times in alternate(works, rounds, turn=0).values())
            print_times(f"Python, {title}", ours, "ThreadPoolExecutor", theirs)


def idle_share() -> float:
    model = Path(__file__).parents[2] / "examples" / "digits" / "digits.onnx"
    return float(subprocess.run([sys.executable, "-c", IDLE_PROCESS, model], check=True, stdout=subprocess.PIPE).stdout)


def run(options: Options) -> bool:
    start_table(
        "Device pool",
        f"Empty tasks on one worker: {TASKS:,} at once, or {TASKS // 10:,} one at a time. Times are medians per task. "
        "A ratio above 1 means that Muster is faster; it is the median over alternated rounds, with quartiles. oneTBB "
        "is `task_arena::enqueue` with a `std::promise`.",
        ["Measure", "Muster µs", "Rival", "Rival µs", "Ratio"],
    )
    time_cpp(options.rounds)
    time_python(max(options.rounds // 2, 2))
    print(f"\nAn idle process with two pools of eight workers and a loaded model uses {idle_share():.3%} of a core.")
    return True
