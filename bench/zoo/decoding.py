"""Measures Generator beside llama.cpp and ONNX Runtime GenAI. Exits with 1 if tokens or vectors are wrong."""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime_genai as genai

import muster
from compare.table import print_row, start_table
from compare.timing import settle

from . import files, llama_cpp
from .text_results import check_text_results

REPOSITORIES = {"135M": "HuggingFaceTB/SmolLM2-135M-Instruct", "360M": "HuggingFaceTB/SmolLM2-360M-Instruct"}
FORMS = {"4 bits": ("int4", "Q4_0"), "f32": ("fp32", "F32"), "f32, Optimum's": ("fp32", "F32")}
NEW_TOKENS = 64


class Files(NamedTuple):
    ours: Path
    genai: Path
    gguf: Path


class Rates(NamedTuple):
    prompt: float
    decoding: float


def files_of(size: str, form: str, folder: Path) -> Files:
    repository = REPOSITORIES[size]
    built = files.built_by_genai(repository, FORMS[form][0], folder)
    ours = files.exported_by_optimum(repository, folder) if "Optimum" in form else built
    return Files(ours, built, llama_cpp.gguf(repository, FORMS[form][1], folder))


def contenders(paths: Files, threads: int) -> dict[str, Callable[[list[int]], Rates]]:
    generator = muster.Generator(paths.ours, "cpu", threads)
    config = genai.Config(str(paths.genai))
    config.overlay(f'{{"model": {{"decoder": {{"session_options": {{"intra_op_num_threads": {threads}}}}}}}}}')
    model = genai.Model(config)

    def with_muster(prompt: list[int]) -> Rates:
        generation = generator.generate(prompt, max_new_tokens=NEW_TOKENS + 1, stop=())
        list(generation)
        report = generation.report
        return Rates(
            (len(prompt) - report["reused_tokens"]) / report["prompt_seconds"], NEW_TOKENS / report["new_seconds"]
        )

    def with_genai(prompt: list[int]) -> Rates:
        options = genai.GeneratorParams(model)
        options.set_search_options(max_length=len(prompt) + NEW_TOKENS + 2, min_length=len(prompt) + NEW_TOKENS + 2)
        generation = genai.Generator(model, options)
        times = [time.perf_counter()]
        generation.append_tokens(prompt)
        for _ in range(NEW_TOKENS + 1):
            generation.generate_next_token()
            times.append(time.perf_counter())
        return Rates(len(prompt) / (times[1] - times[0]), NEW_TOKENS / (times[-1] - times[1]))

    def with_llama_cpp(prompt: list[int]) -> Rates:
        return Rates(
            llama_cpp.rate(paths.gguf, threads, "-p", len(prompt), "-n", 0),
            llama_cpp.rate(paths.gguf, threads, "-p", 0, "-n", NEW_TOKENS, "-d", len(prompt)),
        )

    return {"Muster": with_muster, "llama.cpp": with_llama_cpp, "GenAI": with_genai}


def bytes_a_token(paths: Files, length: int) -> float:
    """The matrices as Muster keeps them, which for these models' floats is in 16 bits, and the cache."""
    graph = onnx.load(paths.genai / "model.onnx", load_external_data=False).graph
    weights = {
        tensor.name: int(np.prod(tensor.dims)) * (1 if tensor.data_type == onnx.TensorProto.UINT8 else 2)
        for tensor in graph.initializer
    }
    matrices = sum(weights.get(name, 0) for node in graph.node if "MatMul" in node.op_type for name in node.input)
    axes = [
        [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]
        for value in graph.input
        if "past" in value.name
    ]
    return matrices + 4 * (length + NEW_TOKENS / 2) * sum(int(np.prod(sizes)) for sizes in axes)


def compare_speed(cases: dict[str, Files], lengths: list[int], threads: int, rounds: int) -> None:
    bandwidth = muster.Device("cpu").metrics()["bandwidth_bytes_per_second"]
    start_table(
        "Decoders",
        f"Tokens a second of Muster / llama.cpp / GenAI: medians of {rounds} alternated rounds, each a new prompt and "
        f"{NEW_TOKENS} tokens. The lead is the median ratio to the faster rival. "
        + (f"Memory is read at {bandwidth / 1e9:.1f} GB/s." if bandwidth else "The memory's bandwidth is unknown."),
        ["Model", "Prompt", "Prompt rate", "Lead", "Decoding rate", "Lead", "MB a token", "Of the bandwidth"],
    )
    random = np.random.default_rng(0)
    for name, paths in cases.items():
        runners = contenders(paths, threads)
        for length in lengths:
            rates: dict[str, list[Rates]] = {each: [] for each in runners}
            for each in ("Muster", "GenAI"):  # llama-bench warms itself up
                runners[each](random.integers(100, 20000, length).tolist())
            for _, each in itertools.product(range(rounds), runners):
                settle()
                rates[each].append(runners[each](random.integers(100, 20000, length).tolist()))
            cells = [name, str(length)]
            for column in range(2):
                ours, *rivals = ([rate[column] for rate in rates[each]] for each in runners)
                best = max(rivals, key=statistics.median)
                cells.append(" / ".join(f"{statistics.median(each):.0f}" for each in (ours, *rivals)))
                cells.append(f"{statistics.median(a / b for a, b in zip(ours, best, strict=True)):.2f}")
            size = bytes_a_token(paths, length)
            share = (
                size * statistics.median(rate.decoding for rate in rates["Muster"]) / bandwidth if bandwidth else None
            )
            print_row([*cells, f"{size / 1e6:.0f}", f"{share:.0%}" if share else "?"])


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


# Prints the peak MiB at the first token and at the last, and the plans.
GENERATE = """
import re, sys, muster
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
generator = muster.Generator(sys.argv[1], "cpu", int(sys.argv[2]))
tokens = generator.generate(range(100, 228), max_new_tokens=int(sys.argv[3]), stop=())
peaks = [peak() for _ in tokens]
print(peaks[0], peaks[len(peaks) // 2], peaks[-1], tokens.report["plans"])
"""


def compare_start_and_memory(cases: dict[str, Files], threads: int, rounds: int) -> None:
    start_table(
        "From the start of a process",
        "Milliseconds for a process that takes a prompt of 128 tokens and gives one, with the files in the page cache: "
        "Python with ids, `muster generate` with text, and llama-bench. Then Python's peak MiB after 1, 960 and 1,920 "
        "tokens, and its plans.",
        ["Model", "Python", "The command", "llama.cpp", "File MiB", "Peak MiB", "Plans"],
    )
    for name, paths in cases.items():
        script = [sys.executable, "-c", GENERATE, str(paths.ours), str(threads)]
        options = ["--raw", "--max-new-tokens", "1", "--devices", "cpu", "--threads", str(threads)]
        commands = [
            [*script, "1"],
            [sys.executable, "-m", "muster", "generate", str(paths.ours), " one" * 128, *options],
            llama_cpp.bench_command(paths.gguf, threads, "-p", 128, "-n", 0, "--no-warmup"),
        ]
        times = [[seconds_of(command) for command in commands] for _ in range(rounds + 1)][1:]
        *peaks, plans = subprocess.run([*script, "1920"], check=True, capture_output=True, text=True).stdout.split()
        size = sum(file.stat().st_size for file in paths.ours.glob("model.onnx*")) >> 20
        print_row(
            [name, *(f"{1e3 * median:.0f}" for median in np.median(times, 0)), str(size), ", ".join(peaks), plans]
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="zoo.decoding", description=__doc__)
    parts = ["results", "speed", "start"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--sizes", nargs="+", choices=REPOSITORIES, default=list(REPOSITORIES))
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--lengths", nargs="+", type=int, default=[128, 1024], help="of the prompts")
    parser.add_argument("--folder", type=Path, default=files.default_folder(), help="for exported files")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)

    is_right = "results" not in given.parts or check_text_results(given.folder)
    wanted = itertools.product(given.sizes, given.forms) if given.parts != ["results"] else ()
    cases = {f"{size}, {form}": files_of(size, form, given.folder) for size, form in wanted}
    if "speed" in given.parts:
        compare_speed(cases, given.lengths, given.threads, given.rounds)
    if "start" in given.parts:
        compare_start_and_memory(cases, given.threads, given.rounds)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
