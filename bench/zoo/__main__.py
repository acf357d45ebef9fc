"""Compares Muster with ONNX Runtime on deployed files and programs. Exits with 1 if a result differs."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime

import muster.onnxruntime
from compare.catalog import Arrays
from compare.table import print_row, start_table
from compare.timing import alternate, median_ratio, settle

from .agreement import distance, unoptimised, worst_node
from .catalog import Case, cases
from .files import default_folder
from .programs import PROGRAMS


def run_all(session: Any, feeds: list[Arrays]) -> list[Any]:
    return [session.run(None, feed) for feed in feeds]


def first_runs(runtime: Any, path: Path, feeds: list[Arrays]) -> tuple[Any, list[Any], float]:
    """A new session, its results, and the seconds that it took for the last inputs, which it had not yet met."""
    options = runtime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = runtime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    settle()
    results = run_all(session, feeds[:-1])
    start = time.perf_counter()
    results += run_all(session, feeds[-1:])
    return session, results, time.perf_counter() - start


def compare_file(case: Case, rounds: int) -> bool:
    path = case.path()
    feeds = case.feeds(onnxruntime.InferenceSession(str(path)))
    rival, expected, rival_new = first_runs(onnxruntime, path, feeds)
    session, actual, new = first_runs(muster.onnxruntime, path, feeds)
    error = distance(actual, expected)
    times = alternate({"ours": partial(run_all, session, feeds), "rival": partial(run_all, rival, feeds)}, rounds)
    cells = [case.name, f"{error:.1e}", "-", "-"]
    if case.is_chaotic:
        error, operator = worst_node(path, feeds[0])
        cells[2:] = f"{distance(run_all(unoptimised(str(path)), feeds), expected):.1e}", f"{error:.1e} ({operator})"
    cells += [f"{1e3 * statistics.median(times[name]) / len(feeds):.3g}" for name in times]
    cells += [f"{median_ratio(times['ours'], times['rival']):.2f}", f"{rival_new / new:.2f}" if feeds[1:] else "-"]
    print_row(cells)
    return error <= case.tolerance


def compare_program(name: str, folder: Path) -> bool:
    outcomes = {}
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "result")
        for launcher in ([], ["-m", "muster.onnxruntime"]):
            command = [sys.executable, *launcher, "-m", "zoo.programs", name, str(folder), str(saved)]
            subprocess.run(command, check=True, stdout=sys.stderr)
            runtime, result = pickle.loads(saved.read_bytes())
            outcomes[runtime] = result
    error = distance(outcomes["muster.onnxruntime"], outcomes["onnxruntime"])
    print_row([name, f"{error:.1e}", " ".join(str(outcomes["muster.onnxruntime"]).split())[:100]])
    return error <= 1e-3 and len(outcomes["onnxruntime"]) > 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="zoo", description=__doc__)
    parser.add_argument("names", nargs="*", help="only the files and programs whose names begin so")
    parser.add_argument("--folder", type=Path, default=default_folder(), help="for exported files")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    chosen = tuple(given.names) or ("",)
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)

    explanation = (
        "Relative L2 distances: of the results; for chaotic files, of ONNX Runtime's own when not optimising, and "
        "of the worst single node. Then milliseconds a run, and speed ratios for repeated inputs and for a new one."
    )
    columns = ["File", "Distance", "Its own", "Worst node", "Muster", "ONNX Runtime", "Repeated", "New"]
    start_table("Files", explanation, columns)
    verdicts = [compare_file(case, given.rounds) for case in cases(given.folder) if case.name.startswith(chosen)]
    start_table("Programs", "Each is run as it is, and through the drop-in.", ["Package", "Distance", "Result"])
    verdicts += [compare_program(name, given.folder) for name in PROGRAMS if name.startswith(chosen)]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
