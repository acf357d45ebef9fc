"""NVIDIA's real libraries, from the wheels that PyTorch brings and from the toolkit, on the mock driver."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/lib"
TOOLKIT = Path("/usr/local/cuda/lib64")

REPORT = """
import ctypes, json, muster
report = muster.doctor()
mapped = {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")}
(cuda,) = (driver for driver in report["drivers"] if driver["name"] == "cuda")
print(json.dumps(cuda | {"conflicts": report["conflicts"], "mapped": sorted(mapped)}))
"""


@pytest.fixture
def run(tmp_path):
    for file in (WHEELS / "libcublas.so.13", TOOLKIT / "libcublas.so.13"):
        if not file.exists():
            (pytest.fail if "MUSTER_REQUIRE_TOOLKITS" in os.environ else pytest.skip)(f"{file} is not installed")
    shutil.copy(Path(os.environ["MUSTER_COMMAND"]).parents[1] / "mocks/cuda/libcuda.so.1", tmp_path)
    env = os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "MUSTER_DRIVERS": "cpu,cuda", "CUDA_VISIBLE_DEVICES": "0"}

    def run(*lines):
        script = "\n".join([*lines, REPORT])
        result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def load(*files):
    return "import ctypes\n" + "\n".join(f"ctypes.CDLL({str(file)!r})" for file in files)


def test_cublas_from_the_wheel_and_from_the_toolkit_together_is_a_conflict(run):
    both = [WHEELS / "libcublas.so.13", TOOLKIT / "libcublas.so.13"]
    report = run(load(*both))
    paths = sorted(str(file.resolve()) for file in both)
    assert [(each["family"], each["paths"]) for each in report["conflicts"]] == [("libcublas", paths)]
    assert not report["usable"] and all(path in report["reason"] for path in paths)


def test_the_wheels_that_are_loaded_win_over_the_toolkit_and_supply_cusolver(run):
    library = Path(os.environ["MUSTER_COMMAND"]).parents[1] / "lib/libmuster.so"
    report = run(
        load(WHEELS / "libcublas.so.13"),
        "handle = ctypes.c_void_p()",
        f"assert ctypes.CDLL({str(library)!r}).muster_cuda_library(b'cusolver', ctypes.byref(handle)) == 0",
        "assert ctypes.CDLL(None, handle=handle.value).cusolverDnCreate",
    )
    assert report["usable"] and report["conflicts"] == []
    assert {str((WHEELS / name).resolve()) for name in ("libnvrtc.so.13", "libcusolver.so.12")} <= set(report["mapped"])
    assert not [path for path in report["mapped"] if path.startswith(str(TOOLKIT.resolve()))]


LIST = "import muster; assert len(muster.devices()) == 2"


@pytest.mark.parametrize("lines", [("import torch", LIST), (LIST, "import torch")], ids=["torch first", "torch last"])
def test_pytorchs_libraries_are_the_only_ones_in_either_order(run, lines):
    report = run(*lines)
    assert report["usable"] and report["conflicts"] == []
    assert str(WHEELS / "libnvrtc.so.13") in report["libraries"]
    assert not [path for path in report["mapped"] if path.startswith(str(TOOLKIT.resolve()))]


def test_pytorch_imported_after_the_toolkits_compiler_was_taken_leaves_cuda_usable(run):
    report = run(load(TOOLKIT / "libnvrtc.so.13"), LIST, "import torch")
    assert report["usable"] and str(WHEELS / "libnvrtc.so.13") in report["mapped"]
