"""Environments in which a child process finds the mock GPU libraries; tests/mocks/README.md describes them."""

import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


def folder(name):
    """Of the build tree's mocks, such as "cuda" or "hip"."""
    path = Path(os.environ["MUSTER_COMMAND"]).resolve().parents[1] / "mocks" / name
    assert path.is_dir(), f"{path} is missing: build the target mocks"
    return path


def real(path):
    """A file of a vendor's toolkit, without which the test is skipped, or fails where every toolkit is required."""
    if not path.exists():
        (pytest.fail if "MUSTER_REQUIRE_TOOLKITS" in os.environ else pytest.skip)(f"{path} is not installed")
    return path


def lacking_a_dependency(source, target):
    """Copies a library, and makes the copy need a libabsent.so.1."""
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    subprocess.run(["patchelf", "--add-needed", "libabsent.so.1", target], check=True)
    return target


def environment(cache, cards=({}, {}), libraries=("cuda",), drivers=None, **variables):
    """For `subprocess.run`. `cache` is a folder for Muster's caches and the mocks' log, and each card a dict.

    Only the CPU's driver and those among `libraries` are enabled, unless `drivers` names others.
    """
    Path(cache).mkdir(parents=True, exist_ok=True)
    folders = [str(name if isinstance(name, Path) else folder(name)) for name in libraries]
    kept = {name: value for name, value in os.environ.items() if name not in _VARIABLES}
    return kept | {
        "LD_LIBRARY_PATH": ":".join(folders + [path for path in [os.environ.get("LD_LIBRARY_PATH")] if path]),
        "MUSTER_CACHE_DIR": str(cache),
        "MUSTER_DRIVERS": drivers or ",".join(["cpu", *(name for name in ("cuda", "hip") if name in libraries)]),
        "MOCK_CACHE_DIR": os.environ.get("MOCK_CACHE_DIR", str(folder("cuda").parent / "cache")),
        "MOCK_LOG": str(Path(cache) / "mocks.log"),
        "MOCK_DEVICES": "".join(",".join(f"{key}={value}" for key, value in card.items()) + ";" for card in cards),
        **{name: str(value) for name, value in variables.items()},
    }


def counts(env):
    """The counts of all processes that have run in this environment, summed."""
    log = Path(env["MOCK_LOG"])
    total = Counter()
    for line in log.read_text().splitlines() if log.exists() else []:
        name, count = line.split()
        total[name] += int(count)
    return total
