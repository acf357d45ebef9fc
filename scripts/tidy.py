"""Runs clang-tidy on the build's unity batches and other sources, except those that passed as they are."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# Highway compiles a kernel's source once for each SIMD target; reading it once is enough.
TIDY = [
    "clang-tidy-19",
    "--quiet",
    f"--config-file={ROOT}/.clang-tidy",
    "--extra-arg=-w",
    "--extra-arg=-DHWY_COMPILE_ONLY_STATIC",
]


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'^#include "(.*)"', unit.read_text(), re.MULTILINE)]


def is_clean(entry: dict[str, str], cache: Path, settings: bytes) -> bool:
    """A pass is remembered by a digest of the command and of the project's files that it reads, in any checkout."""
    # Clang knows neither GCC's scheduler nor its precompiled header. Doing without that header also shows that no
    # source relies on it.
    compiler, *flags = shlex.split(re.sub(r" -Winvalid-pch -include \S+| -fsched\S+| -o .*", "", entry["command"]))
    # Only the project's own headers matter, and not reading the system's makes this quick.
    search = [flag for flag in flags if flag.startswith(("-I", "-D", "-std"))]
    rule = subprocess.check_output([compiler, *search, "-nostdinc", "-MM", "-MG", entry["file"]], text=True)
    digest = hashlib.sha256(settings + " ".join(flags).replace(str(ROOT), "").encode())
    for path in map(Path, shlex.split(rule.replace("\\\n", " "))[1:]):
        digest.update(path.read_bytes().replace(bytes(ROOT), b"") if path.is_file() else b"")
    mark = cache / digest.hexdigest()
    if not mark.exists():
        result = subprocess.run([*TIDY, entry["file"], "--", *flags], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        mark.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("cache", type=Path, help="where passes are remembered")
    parser.add_argument("paths", type=Path, nargs="+", help="the files or folders to check")
    given = parser.parse_args()

    def is_wanted(source: Path) -> bool:
        is_generated = source.resolve().is_relative_to(given.build.resolve())
        return not is_generated and any(source.resolve().is_relative_to(path.resolve()) for path in given.paths)

    entries = {
        entry["file"]: entry
        for entry in json.loads((given.build / "compile_commands.json").read_text())
        if any(map(is_wanted, sources_in(Path(entry["file"]))))
    }
    if not entries:
        parser.error(f"{given.build} compiles none of these paths")

    given.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([*TIDY, "--version"])
    settings = version + (ROOT / ".clang-tidy").read_bytes() + str(TIDY).replace(str(ROOT), "").encode()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(partial(is_clean, cache=given.cache, settings=settings), entries.values()))
    print(f"clang-tidy: {clean} of {len(entries)} units are clean")
    return 0 if clean == len(entries) else 1


if __name__ == "__main__":
    sys.exit(main())
