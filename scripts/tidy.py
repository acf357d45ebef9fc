"""Runs clang-tidy on the project's sources, except those that passed before and have not changed since.

Sources with the same flags are read in batches. One that fails is split until the source at fault stands alone.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from batches import batches_of

ROOT = Path(__file__).resolve().parent.parent

# Highway compiles a kernel's source once for each SIMD target; reading it once is enough.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-w", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC"]


@dataclass(frozen=True)
class Source:
    path: str
    flags: tuple[str, ...]
    mark: Path  # exists once it has passed as it is


def describe(entry: dict[str, str], cache: Path, settings: bytes) -> Source:
    """Its mark is a digest of the command, the source and the project's headers that it reads, in any checkout."""
    compiler, *flags = shlex.split(entry["command"])
    del flags[flags.index("-o") :]
    # Only the project's own headers matter, and not reading the system's makes this quick.
    search = [flag for flag in flags if flag.startswith(("-I", "-D", "-std"))]
    rule = subprocess.check_output([compiler, *search, "-nostdinc", "-MM", "-MG", entry["file"]], text=True)
    digest = hashlib.sha256(settings + " ".join(flags).replace(str(ROOT), "").encode())
    for name in [entry["file"], *shlex.split(rule.replace("\\\n", " "))[1:]]:
        digest.update(Path(name).read_bytes() if Path(name).is_file() else b"")
    return Source(entry["file"], tuple(flags), cache / digest.hexdigest())


def in_batches(sources: list[Source]) -> list[list[Source]]:
    alike: dict[tuple[str, ...], dict[str, Source]] = {}
    for source in sources:
        alike.setdefault(source.flags, {})[source.path] = source
    return [[by_path[path] for path in batch] for by_path in alike.values() for batch in batches_of(by_path)]


def check(batch: list[Source]) -> None:
    last = batch[-1]
    others = [f"--include={source.path}" for source in batch[:-1]]
    result = subprocess.run([*TIDY, last.path, "--", *last.flags, *others], capture_output=True, text=True)
    if result.returncode == 0:
        for source in batch:
            source.mark.touch()
    elif len(batch) == 1:
        print(result.stdout or result.stderr, flush=True)
    else:
        blamed = [source for source in batch if re.search(rf"^{re.escape(source.path)}:.* error:", result.stdout, re.M)]
        rest = [source for source in batch if source not in blamed]
        for part in [*([source] for source in blamed), rest] if blamed else [batch[::2], batch[1::2]]:
            if part:
                check(part)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("cache", type=Path, help="where passes are remembered")
    parser.add_argument("paths", type=Path, nargs="+", help="the files or folders to check")
    given = parser.parse_args()

    entries = {
        entry["file"]: entry
        for entry in json.loads((given.build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).resolve().is_relative_to(path.resolve()) for path in given.paths)
        and not Path(entry["file"]).resolve().is_relative_to(given.build.resolve())
    }
    if not entries:
        parser.error(f"{given.build} compiles none of these paths")

    given.cache.mkdir(parents=True, exist_ok=True)
    settings = subprocess.check_output([*TIDY, "--version"]) + (ROOT / ".clang-tidy").read_bytes() + str(TIDY).encode()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sources = list(pool.map(partial(describe, cache=given.cache, settings=settings), entries.values()))
        list(pool.map(check, in_batches([source for source in sources if not source.mark.exists()])))
    clean = sum(source.mark.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
