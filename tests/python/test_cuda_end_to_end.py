"""The module and the command on the mock cards."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mocks
import numpy as np
import pytest
from cli_support import ROOT, muster

DIGITS = ROOT / "examples/digits"

TRACE_A_REPLAY = """
import sys, numpy as np, muster
x = muster.tensor(np.ones(4, np.float32), "cuda:0")
graph = muster.capture(lambda x: muster.ops.cat([muster.ops.relu(x), x]), x)
with muster.profile(sys.argv[1]):
    assert graph(x).numpy().tolist() == [1] * 8
"""


@pytest.mark.parametrize("family", ["cuda", "hip"])
def test_a_model_gives_the_cpus_results_on_the_card_that_was_named(tmp_path, family):
    env = mocks.environment(tmp_path, libraries=[family], MOCK_LAZY=1)
    results = []
    for device in ("cpu", f"{family}:1"):
        words = ["--preprocess", "unit", "--batch-size", 2, "--devices", device, "-o", tmp_path / "out.npz"]
        muster("run", DIGITS / "digits.onnx", DIGITS / "pictures", *words, env=env)
        with np.load(tmp_path / "out.npz") as saved:
            results.append(saved[saved.files[0]])
    np.testing.assert_allclose(results[1], results[0], rtol=1e-4, atol=1e-4)
    counts = mocks.counts(env)
    assert counts["launches:1"] > 0 and counts["launches:0"] == counts["violations"] == 0
    assert (counts["cuGraphLaunch"] > 0) == (family == "cuda")


def test_without_cupti_a_trace_is_timed_by_events_and_says_so(tmp_path):
    # The mock for CUDA 12 has none.
    env = mocks.environment(tmp_path, libraries=["cuda12", "cuda"], MOCK_VERSION=12040)
    subprocess.run([sys.executable, "-c", TRACE_A_REPLAY, tmp_path / "trace.json"], env=env, check=True, timeout=120)
    text = (tmp_path / "trace.json").read_text()
    assert "timed by events" in text
    assert [event for event in json.loads(text)["traceEvents"] if event.get("cat") == "kernel"]
    assert mocks.counts(env)["cuGraphLaunch"] == 0


def test_wheels_are_found_from_where_the_library_really_is(tmp_path):
    env = mocks.environment(tmp_path, MOCK_VERSION=12040)
    installed, wheel, links = (tmp_path / name for name in ("site/muster/lib", "site/nvidia/cuda_nvrtc/lib", "links"))
    for folder in (installed, wheel, links):
        folder.mkdir(parents=True)
    for file in mocks.folder("cuda12").glob("libnvrtc*"):
        shutil.copy(file, wheel)
    needed = min((Path(env["MUSTER_COMMAND"]).parents[1] / "lib").glob("libmuster.so.*"))
    (links / needed.name).symlink_to(shutil.copy(needed, installed))
    (links / "libnvrtc.so.12").touch()  # hides a real one from the loader
    env["LD_LIBRARY_PATH"] = f"{links}:{env['LD_LIBRARY_PATH']}"
    (cuda,) = (
        each for each in json.loads(muster("doctor", "--json", env=env).stdout)["drivers"] if each["name"] == "cuda"
    )
    assert cuda["usable"] and str(wheel / "libnvrtc.so.12") in cuda["libraries"]


ASK_FOR_LIBRARIES = """
import ctypes, sys
muster, handle = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
muster.muster_cuda_library.restype = ctypes.c_void_p
for name in (None, b"blas", b"cublas"):
    error = ctypes.c_void_p(muster.muster_cuda_library(name, ctypes.byref(handle)))
    print(muster.muster_error_code(error), handle.value == ctypes.CDLL("libcublas.so.13")._handle)
"""


def test_c_callers_get_a_library_of_the_stack_without_initialising_the_driver(tmp_path):
    env = mocks.environment(tmp_path)
    library = Path(env["MUSTER_COMMAND"]).parents[1] / "lib/libmuster.so"
    printed = subprocess.check_output(
        [sys.executable, "-c", ASK_FOR_LIBRARIES, library], env=env, text=True, timeout=120
    )
    assert printed.splitlines() == ["1 False", "1 False", "0 True"]
    assert mocks.counts(env)["init"] == 0
