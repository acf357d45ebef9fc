"""Checks Muster's results against other runtimes and measures it beside them. Exits with 1 if a result is wrong."""

import argparse
import importlib
import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

import muster

from .catalog import EVERY_ENTRY, FURTHER, HEADLINE, QUANTIZED, named
from .contenders import LOADERS, MUSTER, TITLES
from .operations import CASES
from .options import Options

# Each section is a module with `run(options) -> bool`, and needs the files of some models.
SECTIONS = {
    "results": ("results", EVERY_ENTRY),
    "speed": ("speed", HEADLINE),
    "further": ("further", FURTHER),
    "quantized": ("quantized", QUANTIZED),
    "decoding": ("decoding", []),
    "products": ("products", []),
    "threads": ("threads", HEADLINE),
    "serving": ("serving", named("minilm")),
    "scaling": ("scaling", named("resnet18", "mobilenetv2", "minilm")),
    "growth": ("growth", []),
    "control": ("control", named("vit", "resnet50")),
    "memory": ("footprint", HEADLINE),
    "caching": ("caching", HEADLINE),
    "ops": ("operations", []),
    "pool": ("pool", []),
    "gpu": ("gpu", named("resnet18", "minilm")),
    "splitting": ("splitting", []),
    "jobs": ("jobs", HEADLINE),
    "tracing": ("tracing", named("resnet18")),
}


def parse_arguments() -> tuple[list[str], Options]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    models = [entry.name for entry in EVERY_ENTRY + QUANTIZED]
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--models", nargs="+", choices=models, default=[], metavar="NAME", help=", ".join(models))
    ops = sorted({case.op for case in CASES})
    parser.add_argument("--ops", nargs="+", choices=ops, default=[], metavar="NAME", help=", ".join(ops))
    parser.add_argument("--contenders", nargs="+", choices=LOADERS, default=list(LOADERS), help="Muster is always one")
    parser.add_argument("--folder", type=Path, default=cache / "muster-dev" / "models", help="where models are kept")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=32)
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 8], help="for speed and memory")
    given = parser.parse_args()
    if given.threads < 1 or min(given.batch) < 1 or given.rounds < 2:
        parser.error("--threads and --batch must be at least 1, and --rounds at least 2")
    contenders = list(dict.fromkeys([MUSTER, *given.contenders]))
    return given.sections, Options(
        given.folder, given.models, contenders, given.threads, given.rounds, given.batch, given.ops
    )


def export_missing(sections: list[str], options: Options) -> None:
    """Exports in a process of its own, which keeps PyTorch's threads and memory out of the measurements."""
    entries = options.chosen(entry for section in sections for entry in SECTIONS[section][1])
    missing = {e.name for e in entries if not all(e.path(options.folder, source).exists() for source in e.sources)}
    if missing:
        subprocess.run([sys.executable, "-m", "compare.export", options.folder, *missing], check=True)


def describe_setup(options: Options) -> str:
    rivals = [f"{TITLES[name]} {importlib.metadata.version(name)}" for name in options.rivals]
    versions = ", ".join([f"Muster {muster.__version__}", *rivals])
    return f"{versions}; {options.threads} threads of {muster.Device('cpu').name} ({muster.simd_target()})."


def main() -> int:
    sections, options = parse_arguments()
    export_missing(sections, options)
    print(describe_setup(options))
    verdicts = [importlib.import_module(f"compare.{SECTIONS[section][0]}").run(options) for section in sections]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
