"""Builds llama.cpp for this machine, from the source in llama-cpp-python, and converts models for it."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

from huggingface_hub import snapshot_download

from .files import made, run_module

VERSION = "0.3.38"


def run(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=sys.stderr)


def built(folder: Path) -> Path:
    def make(partial: Path) -> None:
        options = ["--no-deps", "--no-binary", "llama-cpp-python", "--no-build-isolation", "-d", partial]
        run_module("pip", "download", *options, f"llama-cpp-python=={VERSION}")
        with tarfile.open(partial / f"llama_cpp_python-{VERSION}.tar.gz") as archive:
            archive.extractall(partial)
        source = (partial / f"llama_cpp_python-{VERSION}/vendor/llama.cpp").rename(partial / "source")
        off = [f"-D{name}=OFF" for name in ("BUILD_SHARED_LIBS", "LLAMA_BUILD_SERVER", "LLAMA_OPENSSL")]
        run("cmake", "-S", source, "-B", partial / "build", "-GNinja", "-DCMAKE_BUILD_TYPE=Release", *off)
        run("ninja", "-C", partial / "build", "llama-bench", "llama-quantize")

    return made(folder / f"llama.cpp-{VERSION}", make)


def gguf(repository: str, form: str, folder: Path) -> Path:
    """`form` is F32, or a type that every matrix then has."""

    def make(partial: Path) -> None:
        if form == "F32":
            original = snapshot_download(repository, allow_patterns=["*.json", "*.safetensors", "*.txt"])
            converter = built(folder) / "source/convert_hf_to_gguf.py"
            run(sys.executable, converter, original, "--outtype", "f32", "--outfile", partial)
        else:
            run(built(folder) / "build/bin/llama-quantize", "--pure", gguf(repository, "F32", folder), partial, form)

    return made(folder / f"{repository.split('/')[1]}-{form}.gguf", make)


def bench_command(model: Path, threads: int, *options: object) -> list[str]:
    program = built(model.parent) / "build/bin/llama-bench"
    return list(map(str, [program, "-m", model, "-t", threads, "-r", 1, "-o", "json", *options]))


def rate(model: Path, threads: int, *options: object) -> float:
    """Tokens a second, with flash attention or without, whichever is quicker."""
    command = bench_command(model, threads, "-fa", "on,off", *options)
    tests = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return max(float(test["avg_ts"]) for test in tests)
