"""`make test` runs these tests with the build tree's package on PYTHONPATH and its command in MUSTER_COMMAND."""

import os
import signal
from pathlib import Path

import pytest

import muster

os.environ.setdefault("MUSTER_COMMAND", str(Path(muster.__file__).parent / "bin" / "muster"))
os.environ["POCL_DEVICES"] = "pthread pthread"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell's background job ignores Ctrl-C, and so would every child that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
