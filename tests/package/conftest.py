"""Tests of what users install. `make test-package` runs them once build/dev is built."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def checkout():
    return ROOT


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a command outside the checkout, in a copy of the examples, and returns what it printed."""
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("outside") / "examples")
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}

    def run(*command, **variables):
        result = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=environment | variables)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def prefix(run, tmp_path_factory):
    """An installation that has been moved, which shows that it holds no absolute path."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", ROOT / "build/dev", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="session")
def names_a_seven(run):
    """Whether a `muster` command runs the digits model."""
    words = "run digits/digits.onnx digits/pictures/7.png --preprocess unit --top 1 --labels digits/labels.txt"
    return lambda command: run(command, *words.split()).endswith("%  seven\n")
