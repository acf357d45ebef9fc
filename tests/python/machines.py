"""Child processes that see mock GPU libraries, and a folder in place of /sys, /proc's limits and the toolkit."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import mocks
from cli_support import ROOT, muster

DIGITS = [ROOT / "examples/digits/digits.onnx", ROOT / "examples/digits/pictures/3.png", "--preprocess", "unit"]
REPLACED = ":".join(
    ["/sys/bus/pci", "/sys/class", "/cgroup", "/proc/self/cgroup", "/proc/self/mountinfo", "/usr/local/cuda"]
    + [f"/usr/lib/{os.uname().machine}-linux-gnu/{prefix}" for prefix in ("libcu", "libnv")]
)


class Machine:
    """Takes the arguments of `mocks.environment`."""

    def __init__(self, folder, preload=(), **options):
        self.root = Path(folder) / "root"
        self.root.mkdir(parents=True, exist_ok=True)
        libraries = [mocks.folder("system_files") / "libsystem_files.so", *preload]
        self.env = mocks.environment(
            Path(folder) / "cache",
            LD_PRELOAD=":".join(map(str, libraries)),
            MOCK_ROOT=self.root,
            **{"MOCK_PATHS": REPLACED, "CONDA_PREFIX": ""} | options,
        )
        # A developer's own path may lead to a toolkit.
        inherited = os.environ.get("LD_LIBRARY_PATH", "")
        self.env["LD_LIBRARY_PATH"] = self.env["LD_LIBRARY_PATH"].removesuffix(inherited).rstrip(":")

    def write(self, folder, files):
        for name, value in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{value}\n")

    def plug_in(self, address, vendor, files=()):
        facts = {"uevent": f"PCI_CLASS=30000\nPCI_ID={vendor}:2204", "power/runtime_status": "active"}
        self.write(f"sys/bus/pci/devices/{address}", facts | dict(files))

    def opened(self):
        return (self.root / "opened").read_text().split()

    def counts(self):
        return mocks.counts(self.env)

    def command(self, *words, status=0):
        return muster(*words, status=status, env=self.env)

    def json(self, *words):
        return json.loads(self.command(*words, "--json").stdout)

    def driver(self, name="cuda"):
        return next(driver for driver in self.json("doctor")["drivers"] if driver["name"] == name)

    def python(self, code):
        """Runs code that may use `muster` and `failure`, and gives the JSON value that it leaves in `result`."""
        program = _PROLOGUE + textwrap.dedent(code) + "\nprint(json.dumps(result, default=str))"
        done = subprocess.run(
            [sys.executable, "-c", program], env=self.env, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


_PROLOGUE = """
import ctypes, json, os, muster

def failure(function, *arguments):
    try:
        function(*arguments)
    except muster.Error as error:
        return f"{type(error).__name__}: {error}"
"""
