"""The section that measures what each runtime gains from a second thread."""

import itertools
from functools import partial

from .catalog import HEADLINE
from .contenders import LOADERS, MUSTER, TITLES
from .options import Options
from .table import print_row, start_table
from .timing import alternate, median_ratio


def run(options: Options) -> bool:
    start_table(
        "A second thread",
        f"Speed with two threads over speed with one, at batch 1; medians of {options.rounds} alternated rounds.",
        ["Model", *(TITLES[name] for name in options.contenders), "Against the better rival"],
    )
    for entry in options.chosen(HEADLINE):
        inputs = entry.inputs(1)
        works = {
            f"{name} {threads}": partial(LOADERS[name](entry.path(options.folder), threads, inputs), inputs)
            for name, threads in itertools.product(options.contenders, (1, 2))
        }
        for work in works.values():
            work()
        times = alternate(works, options.rounds)
        gains = {name: median_ratio(times[f"{name} 2"], times[f"{name} 1"]) for name in options.contenders}
        best = max((gains[name] for name in options.rivals), default=float("nan"))
        print_row([entry.name, *(f"{gain:.2f}" for gain in gains.values()), f"{gains[MUSTER] / best:.2f}"])
    return True
