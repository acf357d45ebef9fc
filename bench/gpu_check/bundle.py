"""Packs what a machine with only a GPU driver needs to check and time Muster."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import architectures
import onnx_layers

HERE = Path(__file__).resolve().parent
LIMIT = 50_000_000

# The C library must be the machine's own, because its GPU drivers load into the same process. So must the C++ one,
# which they may need in a later version.
SYSTEM = re.compile(r"(ld-linux|lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so)")


def libraries_of(program: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (/.+) \(0x", listing) if not SYSTEM.match(name)}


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


def fill(bundle: Path, build: Path, toolkit: Path) -> None:
    for folder in ("bin", "lib", "models"):
        (bundle / folder).mkdir(parents=True)
    for program in (build / "bin/muster", build / "bin/time_device"):
        shutil.copy(program, bundle / "bin")
        for name, path in libraries_of(program).items():
            shutil.copy(path, bundle / "lib" / name)
    for helper in ("muster-probe", "libmuster_glsl.so"):
        shutil.copy(build / "lib" / helper, bundle / "lib")
    subprocess.run(["strip", *bundle.glob("bin/*"), *bundle.glob("lib/*muster*")], check=True)
    for script in ("run", "time_torch.py", "architectures.py"):
        shutil.copy(HERE / script, bundle)
    onnx_layers.save(architectures.resnet18, (3, 224, 224), bundle / "models/resnet18.onnx")
    onnx_layers.save(architectures.encoder, (128, 384), bundle / "models/encoder.onnx")
    add_nvrtc(toolkit, bundle)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder with the tests")
    parser.add_argument("archive", type=Path, help="the .tar.xz to write")
    parser.add_argument("--toolkit", type=Path, default=Path("/usr/local/cuda/lib64"), help="where NVRTC is")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch, "muster-gpu-check"), given.build, given.toolkit)
        subprocess.run(["tar", "-I", "xz -T0 -3", "-cf", given.archive, "-C", scratch, "muster-gpu-check"], check=True)
    size = given.archive.stat().st_size
    print(f"{given.archive}: {size / 1e6:.1f} MB")
    print(f"On the other machine: tar xf {given.archive.name} && muster-gpu-check/run")
    return 0 if size < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
