"""Runs a program that was written for ONNX Runtime, unchanged, on Muster."""

import argparse
import os
import sys

from ._install import SHIM


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m muster.onnxruntime",
        usage="%(prog)s [--devices LIST] (SCRIPT | -m MODULE) [ARGS...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--devices", metavar="LIST", help="such as cuda:0 or auto; it outranks the program's providers")
    # All from the program's name on is the program's, and argparse would drop a "--" from that.
    words = sys.argv[1:]
    own = 0
    while own < len(words) and words[own].startswith("-") and words[own] != "-m":
        own += 2 if words[own] == "--devices" else 1
    options = parser.parse_args(words[:own])
    if words[own:] in ([], ["-m"]):
        parser.error("give a script, or -m and a module")

    # A new interpreter runs the program exactly as Python would, and its children inherit the environment.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [SHIM, os.environ.get("PYTHONPATH")]))
    if options.devices is not None:
        os.environ["MUSTER_DEVICES"] = options.devices
    interpreter = sys.orig_argv[: len(sys.orig_argv) - len(words)]
    flags = interpreter[1 : -2 if interpreter[-2] == "-m" else -1]
    if sys.flags.ignore_environment:
        parser.error("Python's -E and -I would hide Muster from the program")
    os.execv(sys.executable, [sys.executable, *flags, *words[own:]])


if __name__ == "__main__":
    main()
