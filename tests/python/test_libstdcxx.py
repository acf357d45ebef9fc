"""Which C++ library an import of Muster leaves the process with, where the environment has one of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

import mocks
import pytest

SHOW = "print(*{line.split()[-1] for line in open('/proc/self/maps') if 'libstdc++' in line})"


def loaded_after(code):
    return subprocess.run([sys.executable, "-c", f"{code}\n{SHOW}"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("version", "before", "wins"),
    [("6.0.100", "", True), ("6.0.9", "", False), ("6.0.100", "ctypes.CDLL('libstdc++.so.6')", False)],
)
def test_the_newest_is_loaded_unless_the_process_has_one(tmp_path, version, before, wins):
    usual = Path(loaded_after("import muster").strip())
    (tmp_path / "lib").mkdir()
    own = shutil.copy(usual, tmp_path / f"lib/libstdc++.so.{version}")
    (tmp_path / "lib/libstdc++.so.6").symlink_to(own)
    loaded = loaded_after(f"import ctypes, sys\n{before}\nsys.prefix = {str(tmp_path)!r}\nimport muster")
    assert loaded == f"{own if wins else usual}\n"


def test_waiting_needs_no_newer_library_than_the_rest():
    library = mocks.folder("cuda").parents[1] / "lib/libmuster.so"
    needed = subprocess.run(["nm", "-DCu", library], capture_output=True, text=True, check=True).stdout
    assert "condition_variable::notify_one" in needed and "condition_variable::wait" not in needed
