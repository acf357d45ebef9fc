"""Builds the archive and the wheels that need nothing but glibc 2.28, into dist/. docs/guides/shipping.md describes them."""

import argparse
import re
import shutil
import tempfile
from pathlib import Path

from libraries import NOTICES, PREFIX, build_libraries
from toolchain import GLIBC, MACHINE, Toolchain, python, run

CHECKOUT = Path(__file__).resolve().parents[2]
DIST = CHECKOUT / "dist"
STABLE_ABI = "3.12"  # the first for which nanobind can use it; that wheel serves all later versions


def cmake_options(toolchain: Toolchain) -> list[str]:
    return [*toolchain.cmake_options(PREFIX), "-DMUSTER_PORTABLE=ON", f"-DMUSTER_NOTICES={NOTICES}"]


def build_archive(toolchain: Toolchain) -> None:
    build = CHECKOUT / "build/dist"
    run("cmake", "-G", "Ninja", "-S", CHECKOUT, "-B", build, *cmake_options(toolchain), env=toolchain.environment)
    run("cmake", "--build", build, env=toolchain.environment)
    (version,) = re.findall(r"CMAKE_PROJECT_VERSION:STATIC=(.*)", (build / "CMakeCache.txt").read_text())
    name = f"muster-{version}-linux-{MACHINE}"
    with tempfile.TemporaryDirectory() as folder:
        run("cmake", "--install", build, "--strip", "--prefix", Path(folder, name))
        run("tar", "--owner=0", "--group=0", "--sort=name", "-C", folder, "-caf", DIST / f"{name}.tar.xz", name)


def build_wheel(toolchain: Toolchain, version: str) -> None:
    # A build folder as deep as the archive's gets its objects from ccache.
    settings = [f"build-dir=build/dist-{version}", *(["wheel.py-api=cp312"] if version == STABLE_ABI else [])]
    settings += [f"cmake.define.{option.removeprefix('-D')}" for option in cmake_options(toolchain)]
    with tempfile.TemporaryDirectory() as folder:
        pip: list[str | Path] = [python(version), "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder]
        run(*pip, *(f"-C{setting}" for setting in settings), CHECKOUT, env=toolchain.environment)
        # It refuses a wheel that needs more than this platform has.
        platform = f"manylinux_{GLIBC.replace('.', '_')}_{MACHINE}"
        audit: list[str | Path] = [toolchain.folder / "bin/auditwheel", "repair", "--only-plat", "--plat", platform]
        run(*audit, "--wheel-dir", DIST, *Path(folder).glob("*.whl"), env=toolchain.environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pythons", nargs="*", default=["3.10", "3.11", STABLE_ABI], help="those to build wheels for")
    arguments = parser.parse_args()
    if shutil.which("micromamba") is None:
        raise SystemExit("This needs micromamba on the PATH, to install conda-forge's compiler for old systems.")
    toolchain = Toolchain()
    build_libraries(toolchain)
    DIST.mkdir(exist_ok=True)
    print("Building the archive", flush=True)
    build_archive(toolchain)
    for version in arguments.pythons:
        print(f"Building the wheel for Python {version}", flush=True)
        build_wheel(toolchain, version)
    for path in sorted(DIST.iterdir()):
        print(f"{path.relative_to(CHECKOUT)}  {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
