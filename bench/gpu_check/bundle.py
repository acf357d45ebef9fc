"""Packs what a machine with only a GPU driver needs to check and time Muster."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from . import onnx_layers
from .architectures import Network, decoder, minilm, resnet50

HERE = Path(__file__).resolve().parent
LIMIT = 56 << 20  # which leaves room for the sources in an upload of 64 MiB


def add_models(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for build in (resnet50, minilm, decoder):
        for dtype in ("float32", "float16"):
            for small in (False, True):
                onnx_layers.save(Network(build, small), dtype, folder)


def add_package(wheels: list[Path], bundle: Path) -> None:
    """The wheels differ only in their extension modules, whose names let each Python find its own."""
    # Those of earlier releases may still lie beside them.
    release = max(wheels, key=lambda wheel: wheel.stat().st_mtime).name.split("-")[1]
    for wheel in (each for each in wheels if each.name.split("-")[1] == release):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(bundle)
    for program in ("bin/muster", "lib/muster-probe"):
        (bundle / "muster" / program).chmod(0o755)


def add_nvrtc(toolkit: Path, bundle: Path) -> None:
    """NVIDIA's driver has no compiler for CUDA C. This goes where Muster looks for NVIDIA's pip packages."""
    compilers = sorted(toolkit.glob("libnvrtc.so.[0-9][0-9]"))
    if not compilers:
        print(f"{toolkit} has no NVRTC, so CUDA will work only on machines that have their own.")
        return
    major = compilers[-1].suffix[1:]
    folder = bundle / "nvidia" / ("cuda_nvrtc" if major == "12" else f"cu{major}") / "lib"
    folder.mkdir(parents=True)
    for library in [compilers[-1], *toolkit.glob("libnvrtc-builtins.so.[0-9][0-9].[0-9]")]:
        shutil.copy(library, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.xz to write")
    parser.add_argument("wheels", type=Path, nargs="+", help="Muster's, from `make dist`")
    parser.add_argument("--toolkit", type=Path, default=Path("/usr/local/cuda/lib64"), help="where NVRTC is")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "muster-gpu-check")
        shutil.copytree(HERE, bundle / HERE.name, ignore=shutil.ignore_patterns("__pycache__", "run"))
        shutil.copy(HERE / "run", bundle)
        add_package(given.wheels, bundle)
        add_models(bundle / "models")
        add_nvrtc(given.toolkit, bundle)
        subprocess.run(["tar", "-I", "xz -T0 -3", "-cf", given.archive, "-C", scratch, bundle.name], check=True)
    size = given.archive.stat().st_size
    print(f"{given.archive}: {size / 1e6:.1f} MB")
    print(f"On the other machine: tar xf {given.archive.name} && muster-gpu-check/run")
    return 0 if size < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
