"""Runs a test's body in a child process that has a mock card, and gives it the mock's counts and raw memory."""

import ctypes
import functools
import inspect
import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import mocks
import numpy as np
import pytest

HOPPER = {"architecture": "sm_90", "units": 132, "memory": 16 << 30}


def on_mock_card(card=HOPPER, family="cuda", **variables):
    """A decorator. `family` may be a parameter of the test instead."""

    def decorate(test):
        if "MUSTER_ON_MOCK_CARD" in os.environ:
            return test

        def run(request, tmp_path, **parameters):
            chosen = parameters.get("family", family)
            described = (
                card if chosen == "cuda" else {key: value for key, value in card.items() if key != "architecture"}
            )
            env = mocks.environment(tmp_path, [described], [chosen], MUSTER_ON_MOCK_CARD=chosen, **variables)
            words = [
                sys.executable,
                "-m",
                "pytest",
                "-q",
                "-p",
                "no:cacheprovider",
                f"{request.path}::{request.node.name}",
            ]
            child = subprocess.run(words, env=env, capture_output=True, text=True, timeout=900, check=False)
            if child.returncode != 0:
                pytest.fail(child.stdout + child.stderr, pytrace=False)
            assert "1 passed" in child.stdout and mocks.counts(env)["violations"] == 0

        names = dict.fromkeys(["request", "tmp_path", *inspect.signature(test).parameters])
        functools.update_wrapper(run, test)
        run.__signature__ = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        )
        return run

    return decorate


@functools.cache
def driver():
    library = ctypes.CDLL("libcuda.so.1" if os.environ["MUSTER_ON_MOCK_CARD"] == "cuda" else "libamdhip64.so.7")
    library.mockCount.restype = ctypes.c_long
    return library


@contextmanager
def counting(*names):
    """Gives how far each count rose, once the block has ended."""
    rises = Counter({name: -driver().mockCount(name.encode()) for name in names})
    yield rises
    rises.update({name: driver().mockCount(name.encode()) for name in names})


class OtherLibrary:
    """Memory and streams of its own in Muster's context. With MOCK_LAZY, its work runs only once something waits."""

    def __init__(self, context):
        self.is_cuda = os.environ["MUSTER_ON_MOCK_CARD"] == "cuda"
        if self.is_cuda:
            self.call("cuCtxSetCurrent", "", context)

    def call(self, in_cuda, in_hip, *arguments):
        words = [ctypes.c_void_p(each) if isinstance(each, int) else each for each in arguments]
        assert getattr(driver(), in_cuda if self.is_cuda else in_hip)(*words) == 0

    def make(self, in_cuda, in_hip, *arguments):
        handle = ctypes.c_void_p()
        self.call(in_cuda, in_hip, ctypes.byref(handle), *arguments)
        return handle.value

    def stream(self):
        return self.make("cuStreamCreate", "hipStreamCreateWithFlags", 1)

    def allocate(self, size):
        return self.make("cuMemAlloc_v2", "hipMalloc", size)

    def fill(self, address, byte, size, stream):
        self.call("cuMemsetD8Async", "hipMemsetD8Async", address, byte, size, stream)

    def copy(self, to, source, size, stream):
        self.call("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync", to, source, size, stream)

    def hold_back(self, waiting, stream):
        event = self.make("cuEventCreate", "hipEventCreateWithFlags", 0)
        self.call("cuEventRecord", "hipEventRecord", event, stream)
        self.call("cuStreamWaitEvent", "hipStreamWaitEvent", waiting, event, 0)

    def read(self, address, size, stream):
        array = np.empty(size, np.uint8)
        self.call("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", array.ctypes.data, address, size, stream)
        return array
