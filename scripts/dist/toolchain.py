"""A compiler for old systems, and Pythons to build wheels for, from conda-forge."""

import os
import platform
import subprocess
from pathlib import Path

GLIBC = "2.28"
MACHINE = platform.machine()
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster-dev" / "dist"
_SUBDIR = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}[MACHINE]


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Shows what the command printed only if it fails."""
    result = subprocess.run(
        command, cwd=cwd, env=env, text=True, errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if result.returncode != 0:
        raise SystemExit(f"{result.stdout[-20000:]}\nfailed: {' '.join(map(str, command))}")
    return result.stdout


def conda_environment(name: str, *packages: str) -> Path:
    folder = CACHE / name
    record = folder / "packages.txt"
    if not record.exists() or record.read_text() != " ".join(packages):
        print(f"Installing {' '.join(packages)}", flush=True)
        run("micromamba", "create", "--yes", "--prefix", folder, "--override-channels", "-c", "conda-forge", *packages)
        record.write_text(" ".join(packages))
    return folder


def python(version: str) -> Path:
    return conda_environment(f"python-{version}", f"python={version}", "pip", "libstdcxx") / "bin/python"


class Toolchain:
    def __init__(self) -> None:
        self.folder = conda_environment(
            "toolchain", f"gxx_impl_{_SUBDIR}=12", f"sysroot_{_SUBDIR}={GLIBC}", "nasm", "auditwheel"
        )
        triple = f"{MACHINE}-conda-linux-gnu"
        self.sysroot = self.folder / triple / "sysroot"
        self.cc = self.folder / f"bin/{triple}-gcc"
        self.cxx = self.folder / f"bin/{triple}-g++"
        # Conda's compiler has every binary search its own folder for libraries. The file is a link into conda's cache.
        (specs,) = self.folder.glob(f"lib/gcc/{triple}/*/specs")
        text = specs.read_text().replace(f"-rpath {self.folder}/lib", "")
        specs.unlink()
        specs.write_text(text)
        self.environment = os.environ | {
            "CC": str(self.cc),
            "CXX": str(self.cxx),
            "PATH": f"{os.environ['PATH']}:{self.folder}/bin",
        }

    def cmake_options(self, prefix: Path) -> list[str]:
        """With these, CMake finds only what is under `prefix` or in the old C library."""
        return [
            f"-DCMAKE_PREFIX_PATH={prefix};{self.sysroot}/usr",
            "-DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local",
            f"-DCMAKE_LIBRARY_PATH={self.sysroot}/usr/lib64",
            "-DCMAKE_INSTALL_LIBDIR:STRING=lib",
            "-DCMAKE_BUILD_TYPE=Release",
        ]
