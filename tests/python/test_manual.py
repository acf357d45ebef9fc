"""Runs the examples of the README, the docs, `--help` and earlier releases. One that names cuda:0 gets a mock card."""

import os
import re
import subprocess
import sys
from pathlib import Path

import manual_files
import mocks
import pytest
from cli_support import muster

from manual import PAGES, RELEASED_PAGES, ROOT, Example, blocks, commands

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

# The recipes for contributors quote the source.
QUOTES = [block for block in blocks() if block.heading.startswith("Adding")]


def written_in(language):
    return [block for block in blocks() if block.language == language and block not in QUOTES]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual")
    manual_files.fill(path)
    return path


@pytest.fixture(scope="module")
def run(folder):
    def run(example, *command):
        libraries = ["cuda"] if "cuda:0" in re.sub("#.*", "", example.text) else []
        environment = mocks.environment(folder / "cache", cards=[{}], libraries=libraries)
        environment["PATH"] = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{environment['PATH']}"
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, f"{example}: {result.stderr}"
        example.check(result.stdout)

    return run


def build(compiler, source, text):
    source.write_text(text)
    flags = ["-Wall", "-Wpedantic", "-Werror", f"-I{ROOT}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run([*compiler, source, *flags, "-lmuster", "-lmuster_image", "-o", source.with_suffix("")], check=True)
    return source.with_suffix("")


def test_every_block_is_in_a_language_that_is_run():
    assert {block.language for block in blocks()} == {"python", "c", "cpp"}


# Those that need PyTorch are run by tests/torch.
@pytest.mark.parametrize("example", [each for each in written_in("python") if "import torch" not in each.text], ids=str)
def test_python(run, example):
    run(example, sys.executable, "-c", example.text)


@pytest.mark.parametrize("example", written_in("c"), ids=str)
def test_c(run, example, tmp_path):
    program = example.text if "int main(" in example.text else f"int main(void) {{\n{example.text}}}\n"
    run(example, build(["cc", "-std=c99"], tmp_path / "example.c", C_START + program))


def test_cpp(run, tmp_path):
    """They share one program, because its headers take most of the time."""
    examples = written_in("cpp")
    bodies = [re.sub(r"#include <muster/muster.hpp>.*", "", example.text) for example in examples]
    cases = "".join(f'if (chosen == "{each}") {{\n{body}}}\n' for each, body in zip(examples, bodies, strict=True))
    text = f"{CPP_START}int main(int, char** words) {{\nconst std::string chosen = words[1];\n{cases}}}\n"
    program = build(["c++", "-std=c++20"], tmp_path / "examples.cpp", text)
    for example in examples:
        run(example, program, str(example))


@pytest.mark.parametrize("example", QUOTES, ids=str)
def test_a_quotation_is_in_the_source(example):
    source = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
    assert [line for line in example.text.splitlines() if line.strip() not in source] == []


@pytest.mark.parametrize("page", PAGES + RELEASED_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_run_in_order_and_its_links_lead_somewhere(run, page):
    for example in commands(page):
        if example.language == "command":
            run(example, "sh", "-c", example.text)
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target


def test_the_help_lists_every_subcommand_and_variable():
    text = muster("--help").stdout
    assert re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE) == SUBCOMMANDS
    sources = "".join(path.read_text() for path in ROOT.glob("src/**/*.cpp"))
    assert set(re.findall(r"MUSTER_\w+", text)) == set(re.findall(r'\("(MUSTER_\w+)"\)', sources))


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_a_subcommands_help_has_the_manuals_options_and_an_example_that_runs(run, name):
    text = muster(name, "--help").stdout
    synopses = [each.text for page in PAGES for each in commands(page) if each.language == "synopsis"]
    (synopsis,) = (each for each in synopses if each.split()[1] == name)
    described = re.findall(r"^  (-[\w-]+)\S*(?: \S+)*\s\s+[A-Za-z]", text, re.MULTILINE)
    assert sorted(described) == sorted(["-h", *re.findall(r"[\[ ](-[\w-]+)", synopsis)])

    examples = re.findall(r"^  (muster .*)", text, re.MULTILINE)
    assert any(line.startswith(f"muster {name}") for line in examples)
    for line in examples:
        run(Example(line, name, "command", line, ()), "sh", "-c", line)
