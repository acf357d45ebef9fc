"""Runs the examples of the README, the docs, `--help` and earlier releases. One that names cuda:0 gets a mock card."""

import contextlib
import dataclasses
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import manual_files
import mocks
import pytest
from cli_support import muster

from manual import GUIDES, PAGES, RELEASED_PAGES, ROOT, Example, blocks, examples

BUILD = Path(os.environ["MUSTER_COMMAND"]).resolve().parents[1]
SUBCOMMANDS = [
    "run",
    "bench",
    "verify",
    "inspect",
    "generate",
    "embed",
    "devices",
    "doctor",
    "selftest",
    "calibrate",
    "top",
    "trace",
]
C_START = "#include <dlfcn.h>\n#include <muster/muster.h>\n#include <stdio.h>\n"
CPP_START = "#include <iostream>\n#include <muster/muster.hpp>\n"

# The folder of the programs that download and export. Without it, tiny models take the place of the real ones.
EXPORTERS = os.environ.get("MUSTER_EXPORTERS")
FETCHES = re.compile(r"^(?:hf download|optimum-cli|python -m onnxruntime_genai).*", re.MULTILINE)

# The recipes for contributors quote the source.
QUOTES = [each for each in examples(ROOT / "docs/internals/extending.md") if each.language == "cpp"]


def name_of(page):
    return str(page.relative_to(ROOT))


def written_in(language):
    """Those that need PyTorch are run by tests/torch, and those of guides in their order."""
    others = [each for each in blocks() if each.page not in GUIDES and each not in QUOTES]
    return [each for each in others if each.language == language and "import torch" not in each.text]


def run_in(folder, example, *command, **variables):
    has_card = "cuda:0" in re.sub("#.*", "", example.text) or "cuda: usable" in example.claims
    environment = mocks.environment(folder / "cache", cards=[{}], libraries=["cuda"] if has_card else [])
    environment["PATH"] = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{environment['PATH']}"
    result = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, f"{example}: {result.stderr}"
    example.check(result.stdout)


def with_tiny_models(example):
    """What a real model says, a tiny one does not."""
    return dataclasses.replace(example, claims=()) if re.search("minilm|smollm", example.text) else example


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    manual_files.fill(folder)
    return partial(run_in, folder)


def build(compiler, source, text):
    source.write_text(text)
    flags = ["-Wall", "-Wpedantic", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run([*compiler, source, *flags, "-lmuster", "-lmuster_image", "-o", source.with_suffix("")], check=True)
    return source.with_suffix("")


def fetch(command, folder):
    if EXPORTERS:
        environment = os.environ | {"PATH": f"{EXPORTERS}:{os.environ['PATH']}", "HF_HUB_DISABLE_TELEMETRY": "1"}
        subprocess.run(command, shell=True, cwd=folder, env=environment, check=True)
    else:
        manual_files.fetch(command.split(), folder)


def unpacked_archive(folder):
    """As much of one as the build tree gives."""
    (folder / "lib").mkdir(parents=True)
    (folder / "include").symlink_to(ROOT / "include")
    for library in BUILD.glob("lib/libmuster.so*"):
        (folder / "lib" / library.name).symlink_to(library)
    return str(folder)


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_guide_works_as_typed(page, tmp_path):
    manual_files.begin(tmp_path)
    archive = unpacked_archive(tmp_path / "archive")
    for example in examples(page) if EXPORTERS else map(with_tiny_models, examples(page)):
        if example.saved_as:
            (tmp_path / example.saved_as).write_text(example.text)
        elif example.language == "sh":
            for command in FETCHES.findall(example.text):
                fetch(command, tmp_path)
        elif example.language == "console":
            run_in(tmp_path, example, "sh", "-c", example.text, MUSTER=archive)
        elif example.language != "text" and "import torch" not in example.text:
            run_in(tmp_path, example, sys.executable, "-c", example.text)


def test_every_block_is_in_a_language_that_is_known():
    assert {block.language for block in blocks()} == {"python", "c", "cpp", "console", "sh", "text"}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_command_hides_where_it_would_not_be_run(page):
    assert not re.search(r"\n\n    \S", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL))
    assert [each for each in examples(page) if each.language == "sh" and re.search("(?m)^muster ", each.text)] == []


@pytest.mark.parametrize(
    ("claims", "output", "is_true"),
    [
        (("a", "b"), "a\nb\n", True),
        (("a",), "a\nb\n", False),
        (("0.64",), "0164\n", False),
        (("a", "...", "d in ... s"), "a\nb\nc\nd in 2 s\n", True),
        (("a", "...", "d"), "a\nb\ne\n", False),
    ],
)
def test_a_false_claim_is_noticed(claims, output, is_true):
    with contextlib.nullcontext() if is_true else pytest.raises(AssertionError):
        Example(ROOT, 1, "console", "", claims).check(output)


@pytest.mark.parametrize("example", written_in("python"), ids=str)
def test_python(run, example):
    run(example, sys.executable, "-c", example.text)


@pytest.mark.parametrize("example", written_in("c"), ids=str)
def test_c(run, example, tmp_path):
    program = example.text if "int main(" in example.text else f"int main(void) {{\n{example.text}}}\n"
    run(example, build(["cc", "-std=c99"], tmp_path / "example.c", C_START + program))


def test_cpp(run, tmp_path):
    """They share one program, because its headers take most of the time."""
    chosen = written_in("cpp")
    bodies = [re.sub(r"#include <muster/muster.hpp>.*", "", example.text) for example in chosen]
    cases = "".join(f'if (chosen == "{each}") {{\n{body}}}\n' for each, body in zip(chosen, bodies, strict=True))
    text = f"{CPP_START}int main(int, char** words) {{\nconst std::string chosen = words[1];\n{cases}}}\n"
    program = build(["c++", "-std=c++20"], tmp_path / "examples.cpp", text)
    for example in chosen:
        run(example, program, str(example))


@pytest.mark.parametrize("example", QUOTES, ids=str)
def test_a_quotation_is_in_the_source(example):
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
    assert [line for line in example.text.splitlines() if line.strip() not in source] == []


@pytest.mark.parametrize("page", [page for page in PAGES if page not in GUIDES] + RELEASED_PAGES, ids=name_of)
def test_a_pages_commands_run_in_order(run, page):
    for example in examples(page):
        if example.language == "console":
            run(with_tiny_models(example), "sh", "-c", example.text)


def test_the_help_lists_every_subcommand_and_variable():
    text = muster("--help").stdout
    assert re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE) == SUBCOMMANDS
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
    variables = set(re.findall(r'\("(MUSTER_\w+)"\)', sources))
    assert set(re.findall(r"MUSTER_\w+", text)) == variables
    assert set(re.findall(r"MUSTER_\w+", (ROOT / "docs/reference/environment.md").read_text())) == variables


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_subcommands_help_has_the_manuals_options_and_an_example_that_runs(run, name):
    text = muster(name, "--help").stdout
    page = ROOT / "docs/reference/command.md"
    (synopsis,) = (each.text for each in examples(page) if each.language == "text" and each.text.split()[1] == name)
    described = re.findall(r"^  (-[\w-]+)\S*(?: \S+)*\s\s+[A-Za-z]", text, re.MULTILINE)
    assert sorted(described) == sorted(["-h", *re.findall(r"[\[ ](-[\w-]+)", synopsis)])

    lines = re.findall(r"^  (muster .*)", text, re.MULTILINE)
    assert any(line.startswith(f"muster {name}") for line in lines)
    for line in lines:
        run(Example(page, 0, "console", line), "sh", "-c", line)
