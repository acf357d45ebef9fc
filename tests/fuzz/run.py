"""Runs the fuzz targets: a fixed number of inputs from a fixed seed, or for a given time."""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import seeds


@dataclass(frozen=True)
class Target:
    make_seeds: Callable[[], seeds.Seeds]
    longest_input: int
    short_runs: int


TARGETS = {
    "models": Target(seeds.models, 4096, 10_000),
    "images": Target(seeds.images, 4096, 10_000),
    "texts": Target(seeds.texts, 2048, 10_000),
    "arrays": Target(seeds.arrays, 1024, 50_000),
}


def write_seeds(target: Target, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, seed in enumerate(target.make_seeds()):
        if len(seed) <= target.longest_input:
            (folder / f"{number:04}").write_bytes(seed)


def fuzz(build: Path, name: str, seconds: int | None) -> bool:
    target, folder = TARGETS[name], build / name
    write_seeds(target, folder / "seeds")
    command = [f"{build}/bin/fuzz_{name}", f"-max_len={target.longest_input}", f"-artifact_prefix={folder}/"]
    command += ["-timeout=60", "-malloc_limit_mb=1024"]
    if seconds is None:
        # Addresses find their way into mutations, so they too must be the same each time.
        command = ["setarch", "-R", *command, "-seed=1", f"-runs={target.short_runs}", "-reload=0"]
    else:
        corpus = folder / "corpus"
        corpus.mkdir(exist_ok=True)
        command += [f"-max_total_time={seconds}", str(corpus)]

    with (folder / "log").open("w") as log:
        environment = {"UBSAN_OPTIONS": "print_stacktrace=1"} | os.environ
        child = subprocess.Popen([*command, folder / "seeds"], stderr=log, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
    lines = (folder / "log").read_text(errors="replace").splitlines()
    if status != 0:
        print("\n".join([*lines[-60:], f"{name}: failed; the whole log and the input are in {folder}"]), flush=True)
        return False
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", "\n".join(lines))[-1]
    print(f"{name}: {runs} inputs reached {edges} edges in {usage.ru_utime + usage.ru_stime:.0f} s of CPU", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that the fuzz preset was built in")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seconds", type=int, help="run each this long, going on from earlier such runs")
    given = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(given.build, name, given.seconds), given.targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
