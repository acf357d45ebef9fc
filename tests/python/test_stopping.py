"""Timeouts, cancel tokens and signals. How soon a run stops is measured by `make compare`."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from cli_support import muster as command
from onnx_models import DEVICES, floats, load, parse

import muster
from muster import onnx_backend

LOOP = """(int64 n, float[N] x) => (float[N] y) {
    y = Loop(n, , x) <body = b (int64 i, bool c, float[N] s) => (bool c, float[N] t) { t = Neg(s) }> }"""
ENDLESS = {"n": np.array(2**62), "x": floats(4)}
SHORT = {"n": np.array(3), "x": floats(4)}


def cancelled():
    token = muster.CancelToken()
    assert not token.cancelled
    token.cancel()
    return token


@pytest.mark.parametrize("devices", [*DEVICES, "cpu,opencl:0"])
@pytest.mark.parametrize("in_session", [False, True])
def test_an_endless_loop_stops_and_the_model_still_works(devices, in_session):
    model = load(parse(LOOP), devices=devices)
    run = model.session().run if in_session else model.run
    with pytest.raises(muster.CancelledError, match=r"timeout of 0\.05 s"):
        run(ENDLESS, timeout=0.05)
    token = muster.CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with ThreadPoolExecutor(1) as other, pytest.raises(muster.CancelledError):
        other.submit(run, ENDLESS, cancel=token).result()
    np.testing.assert_array_equal(run(SHORT, timeout=float("inf"), cancel=muster.CancelToken())["y"], -SHORT["x"])
    assert model.devices == devices.split(",")


@pytest.mark.parametrize("devices", ["cpu", "cpu,opencl:0"])
def test_a_run_may_be_stopped_at_any_moment_of_planning_or_computing(devices):
    weights = floats(384, 384) / 20
    body = " ".join(f"m{i} = MatMul(x{i}, w) x{i + 1} = Tanh(m{i})" for i in range(6))
    model = load(parse(f"(float[N, 384] x0) => (float[N, 384] x6) {{ {body} }}", {"w": weights}), devices=devices)
    expected = x = floats(200, 384)
    for _ in range(6):
        expected = np.tanh(expected @ weights)
    stops, timeout = 0, 1e-5
    while True:
        try:
            np.testing.assert_allclose(model.run({"x0": x}, timeout=timeout)["x6"], expected, atol=1e-4)
            break
        except muster.CancelledError:
            stops, timeout = stops + 1, timeout * 1.5
    assert stops > 0
    assert not [note for note in model.report["notes"] if "cancelled" in note]


def test_every_way_to_run_takes_a_token(tmp_path):
    model = load(parse(LOOP))
    graph = muster.capture(lambda x: x + 1, floats(2))
    np.savez(tmp_path / "in.npz", **SHORT)
    for run in [
        lambda **stop: model.run(SHORT, **stop),
        lambda **stop: model.warm({"n": (), "x": (9,)}, **stop),
        lambda **stop: graph(floats(2), **stop),
        lambda **stop: onnx_backend.run_model(parse(LOOP), SHORT, **stop),
        lambda **stop: muster.run_files(model, tmp_path / "in.npz", **stop),
    ]:
        for stop in ({"cancel": cancelled()}, {"timeout": 0}):
            with pytest.raises(muster.CancelledError):
                run(**stop)
        for timeout in (-1, float("nan")):
            with pytest.raises(muster.InvalidArgumentError, match="timeout must be 0 seconds or more"):
                run(timeout=timeout)
        with pytest.raises(TypeError, match="cancel must be a CancelToken"):
            run(cancel=threading.Event())
        run(timeout=600)


def test_a_session_turns_a_second_thread_away():
    session = load(parse(LOOP)).session()
    token = muster.CancelToken()
    with ThreadPoolExecutor(2) as threads:
        runs = [threads.submit(session.run, ENDLESS, cancel=token) for _ in range(2)]
        for run in runs:
            run.add_done_callback(lambda _: token.cancel())
    assert {type(run.exception()) for run in runs} == {muster.InvalidStateError, muster.CancelledError}


SIGNALLED = """
import os, signal, sys, threading
import numpy as np, muster

model = muster.Model(sys.argv[1], devices=sys.argv[2])
ticks = []
def tick(*_):
    ticks.append(model.run({"n": 1, "x": np.ones(1, "float32")})["y"].item())
    if len(ticks) == 2:
        threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGINT)).start()
    else:
        signal.setitimer(signal.ITIMER_REAL, 0.1)

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, tick)
signal.setitimer(signal.ITIMER_REAL, 0.1)
try:
    model.run({"n": 2**62, "x": np.ones(1, "float32")})
except KeyboardInterrupt:
    print(ticks, model.run({"n": 2, "x": np.ones(1, "float32")})["y"].item())
"""


@pytest.mark.parametrize("device", DEVICES)
def test_signal_handlers_run_meanwhile_and_ctrl_c_stops_the_run(device, tmp_path):
    onnx.save(parse(LOOP), tmp_path / "loop.onnx")
    result = subprocess.run(
        [sys.executable, "-c", SIGNALLED, tmp_path / "loop.onnx", device], capture_output=True, text=True, timeout=300
    )
    assert (result.stdout, result.stderr) == ("[-1.0, -1.0] 1.0\n", "")


def test_the_command_has_a_timeout_and_then_writes_nothing(in_empty_folder, tmp_path):
    onnx.save(parse(LOOP), "loop.onnx")
    np.savez("in.npz", **ENDLESS)
    result = command("run", "loop.onnx", "in.npz", "-o", "out.npy", "--timeout", "0.1", status=1)
    assert "timeout of 0.1 s" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npz", "loop.onnx"]
