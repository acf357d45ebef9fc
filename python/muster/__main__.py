"""The `muster` command: a native program inside this package, apart from the subcommands that read text."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] in (["generate"], ["embed"]):
        from ._text_commands import main as run_on_text

        sys.exit(run_on_text(sys.argv[1:]))
    # Python ignores these two, and a program that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(Path(__file__).parent / "bin" / "muster")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
