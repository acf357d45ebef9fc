"""The section that checks Muster's outputs against ONNX Runtime's."""

from pathlib import Path

import muster

from .catalog import EVERY_ENTRY, TOLERANCE, Entry, relative_error
from .contenders import load_muster, load_onnxruntime
from .options import Options
from .table import print_row, start_table

BATCHES = (1, 8)


def errors_of(entry: Entry, path: Path, threads: int) -> list[float]:
    # One model serves both batch sizes, as it would in use.
    batches = [entry.inputs(batch) for batch in BATCHES]
    ours, theirs = (load(path, threads, batches[0]) for load in (load_muster, load_onnxruntime))
    return [relative_error(ours(inputs), theirs(inputs)) for inputs in batches]


def run(options: Options) -> bool:
    start_table(
        "Results",
        f"Relative L2 distance from ONNX Runtime's outputs; the limit is {TOLERANCE:.0e}. "
        "In a batch of text, all rows but the first end in padding.",
        ["Model", "File from", *(f"Batch {batch}" for batch in BATCHES), "Verdict"],
    )
    all_right = True
    for entry in options.chosen(EVERY_ENTRY):
        for source in entry.sources:
            try:
                errors = errors_of(entry, entry.path(options.folder, source), options.threads)
                verdict = "ok" if max(errors) <= TOLERANCE else "WRONG"
                print_row([entry.name, source, *(f"{error:.1e}" for error in errors), verdict])
            except muster.Error as error:
                verdict = f"FAILED: {error}"
                print_row([entry.name, source, *("" for _ in BATCHES), verdict])
            all_right &= verdict == "ok"
    return all_right
