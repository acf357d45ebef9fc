"""scripts/install-packages, on a PATH that has only mocks for the package tools."""

import shutil
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "install-packages"


def install(folder, absent):
    mocks = {
        "dpkg-query": f'case "$3" in {"|".join(absent)}) exit 1 ;; *) printf "installed " ;; esac',
        "apt-get": 'echo "mock $*"',
        "sudo": 'exec "$@"',
        "cmake": "",
    }
    for name, body in mocks.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "env").symlink_to(shutil.which("env"))
    return subprocess.check_output([shutil.which("bash"), SCRIPT, "build"], env={"PATH": str(folder)}, text=True)


def test_missing_packages_are_announced_and_installed(tmp_path):
    announcement, update, installation = install(tmp_path, ["ninja-build", "libhwy-dev"]).splitlines()
    assert announcement == "Installing with apt-get: ninja-build libhwy-dev"
    assert update.endswith(" update")
    assert installation.endswith(" install --no-install-recommends ninja-build libhwy-dev")


def test_a_command_from_elsewhere_makes_its_package_needless(tmp_path):
    assert install(tmp_path, ["cmake"]) == ""
