"""Runs clang-tidy on the project's sources, except those that passed before and have not changed since.

Nearly all of its time goes into headers, so sources with the same flags are read together where their private names
do not clash. A batch that fails is split until the source at fault stands alone.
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

ROOT = Path(__file__).resolve().parent.parent
BATCH_SIZE = 12

# Highway compiles a kernel's source once for each SIMD target; reading it once is enough.
TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-w", "--extra-arg=-DHWY_COMPILE_ONLY_STATIC"]


@dataclass(frozen=True)
class Source:
    path: str
    flags: tuple[str, ...]
    mark: Path  # exists once it has passed as it is
    private_names: frozenset[str]


def private_names(text: str) -> frozenset[str]:
    """What the unindented lines of unnamed namespaces declare. A wrong guess costs only time."""
    bodies = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.MULTILINE | re.DOTALL))
    declared = re.findall(r"^(?!TEST|template)\w[^(={\n]*?(\w+)(?: final)?(?:\(| =|\{| \{| :|;)", bodies, re.MULTILINE)
    return frozenset([*declared, *re.findall(r"HWY_NAMESPACE", text)])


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
    return Source(
        entry["file"], tuple(flags), cache / digest.hexdigest(), private_names(Path(entry["file"]).read_text())
    )


def batches_of(sources: list[Source]) -> list[list[Source]]:
    def fits(source: Source, batch: list[Source]) -> bool:
        is_apart = all(source.private_names.isdisjoint(other.private_names) for other in batch)
        return is_apart and batch[0].flags == source.flags and len(batch) < BATCH_SIZE

    batches: list[list[Source]] = []
    for source in sources:
        if batch := next((batch for batch in batches if fits(source, batch)), None):
            batch.append(source)
        else:
            batches.append([source])
    return batches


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
        list(pool.map(check, batches_of([source for source in sources if not source.mark.exists()])))
    clean = sum(source.mark.exists() for source in sources)
    print(f"clang-tidy: {clean} of {len(sources)} files are clean")
    return 0 if clean == len(sources) else 1


if __name__ == "__main__":
    sys.exit(main())
