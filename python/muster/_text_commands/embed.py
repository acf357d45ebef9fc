import contextlib
import csv
import io
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
import zipfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from .._errors import Error, FileAccessError, InvalidArgumentError, InvalidFileError
from ..text import Embedder
from .console import as_json, tell

_NAME = "embeddings"
_TABLES = (".csv", ".jsonl")

_Write = Callable[[str, NDArray[np.float32]], object]


@contextlib.contextmanager
def _text_of(name: str) -> Iterator[IO[str]]:
    """It is read twice, so a pipe is copied first."""
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if name == "-" else stack.enter_context(open(name, "rb"))
        except OSError as error:
            raise FileAccessError(f"cannot read '{name}': {error.strerror}") from None
        if name == "-" or not file.seekable():
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")


def _count_lines(text: IO[str], name: str) -> int:
    """So that a bad line is found before any work is done."""
    count = blanks = first_blank = 0
    for count, line in enumerate(text, 1):
        if line.isspace():
            blanks, first_blank = blanks + 1, first_blank or count
        try:
            is_text = b"\0" not in line.encode()
        except UnicodeEncodeError:
            is_text = False
        if not is_text:
            raise InvalidFileError(f"line {count} of '{name}' is not UTF-8 text; save the file as that")
    if count == 0:
        raise InvalidFileError(f"'{name}' has no lines")
    if blanks:
        tell("note", f"blank lines, which get rows too: {blanks:,}, from line {first_blank}")
    text.seek(0)
    return count


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """What was there stays until the new file is whole."""
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        with partial.open("xb") as file:
            yield file
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except Error:
        raise
    except OSError as error:
        raise FileAccessError(f"cannot write '{path}': {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _matrix_in(file: IO[bytes], suffix: str, shape: tuple[int, int]) -> Iterator[IO[bytes]]:
    """Where the rows go, as they come. The formats' own libraries want them all in memory."""
    with contextlib.ExitStack() as stack:
        if suffix == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            file = stack.enter_context(archive.open(f"{_NAME}.npy", "w", force_zip64=True))
        if suffix == ".safetensors":
            entry = {"dtype": "F32", "shape": shape, "data_offsets": [0, 4 * shape[0] * shape[1]]}
            header = json.dumps({_NAME: entry}).ljust(248).encode()
            file.write(len(header).to_bytes(8, "little") + header)
        else:
            np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        yield file


@contextlib.contextmanager
def _writer(file: IO[bytes], suffix: str, shape: tuple[int, int]) -> Iterator[_Write]:
    if suffix not in _TABLES:
        with _matrix_in(file, suffix, shape) as rows:
            yield lambda _, vector: rows.write(vector.tobytes())
        return
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    table = csv.writer(text)

    def write_csv(line: str, vector: NDArray[np.float32]) -> None:
        # A spreadsheet would run these as formulas.
        table.writerow(["'" + line if line.startswith(tuple("=+-@\t\r")) else line, *vector])

    def write_json(line: str, vector: NDArray[np.float32]) -> None:
        numbers = [float(str(number)) if np.isfinite(number) else None for number in vector]
        text.write(json.dumps({"version": 1, "text": line, "outputs": {_NAME: numbers}}) + "\n")

    if suffix == ".csv":
        table.writerow(["text", *(f"{_NAME}[{index}]" for index in range(shape[1]))])
    yield write_csv if suffix == ".csv" else write_json
    text.detach()


def _check_destination(out: Path, arguments: Namespace) -> None:
    if out.suffix.lower() not in (".npy", ".npz", ".safetensors", *_TABLES):
        raise InvalidArgumentError(f"-o must name a .npy, .npz, .safetensors, .csv or .jsonl file, not '{out}'")
    if out.resolve() == Path(arguments.text_file).resolve() or (out.exists() and not out.is_file()):
        raise InvalidArgumentError(f"-o would overwrite '{out}', which is no file of vectors")


def embed(arguments: Namespace) -> None:
    out, start = Path(arguments.out), time.perf_counter()
    _check_destination(out, arguments)
    with _text_of(arguments.text_file) as text, _replacing(out) as file:
        count = _count_lines(text, arguments.text_file)
        names = ("pool", "normalize", "max_length", "devices", "threads", "precision", "cache")
        embedder = Embedder(arguments.folder, **{name: getattr(arguments, name) for name in names})
        lines, embedded = itertools.tee(line.removesuffix("\n") for line in text)
        windows = embedder.windows(lines)
        first = next(windows)
        shape, done, truncated = (count, first.vectors.shape[1]), 0, []
        with _writer(file, out.suffix.lower(), shape) as write:
            for window in itertools.chain([first], windows):
                for vector in window.vectors:
                    write(next(embedded), vector)
                done += len(window.vectors)
                truncated += [position + 1 for position in window.truncated]
                if sys.stderr.isatty():
                    print(f"{done:,} of {count:,} lines", end="\r" if done < count else "\r\x1b[K", file=sys.stderr)
        if done != count:
            raise InvalidFileError(f"'{arguments.text_file}' changed while it was read")

    if truncated:
        tell(
            "note",
            f"lines truncated to {embedder.max_length} tokens: {len(truncated):,}, from line {truncated[0]}",
        )
    seconds = time.perf_counter() - start
    result = {"out": str(out), "shape": shape, "truncated_lines": truncated, "devices": embedder.model.devices}
    print(as_json(**result, seconds=seconds) if arguments.json else f"{out}: float32{list(shape)} in {seconds:.2f} s")
