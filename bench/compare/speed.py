"""The section that times whole models."""

import itertools
import statistics
import sys
from collections.abc import Iterable
from functools import partial

from .catalog import HEADLINE, TOLERANCE, Entry, relative_error
from .contenders import LOADERS, MUSTER, TITLES
from .options import Options
from .table import print_row, start_table
from .timing import alternate, median_ratio, speed_ratio

CONTROL = "control"


def compare_speed(title: str, cases: Iterable[tuple[int, Entry]], options: Options, *, must_agree: bool = True) -> bool:
    """Each case is a batch size and a model."""
    rivals = options.rivals
    repeated = rivals[0] if rivals else MUSTER
    start_table(
        title,
        f"{options.rounds} alternated rounds. Times are medians. A ratio above 1 means that "
        "Muster is faster; it is the median over rounds, with quartiles. The control is the same ratio for "
        f"{TITLES[repeated]} against a second copy of itself.",
        [
            "Model",
            "Batch",
            *(f"{TITLES[name]} ms" for name in options.contenders),
            *(f"Against {TITLES[name]}" for name in rivals),
            "Control",
        ],
    )
    loaders = {name: LOADERS[name] for name in options.contenders} | {CONTROL: LOADERS[repeated]}
    all_right = True
    leads = []
    for batch, entry in cases:
        inputs = entry.inputs(batch)
        path = entry.path(options.folder)
        works = {name: partial(load(path, options.threads, inputs), inputs) for name, load in loaders.items()}
        # The first runs are not timed. They show that all contenders do the same work.
        outputs = {name: work() for name, work in works.items()}
        for name, output in outputs.items():
            if must_agree and (error := relative_error(output, outputs[repeated])) > TOLERANCE:
                print(f"{entry.name}: {name} differs from {repeated} by {error:.1e}", file=sys.stderr)
                all_right = False
        times = alternate(works, options.rounds)
        print_row(
            [
                entry.name,
                str(batch),
                *(f"{1000 * statistics.median(times[name]):.1f}" for name in options.contenders),
                *(speed_ratio(times[MUSTER], times[name]) for name in rivals),
                speed_ratio(times[CONTROL], times[repeated]),
            ]
        )
        if rivals:
            leads.append(min(median_ratio(times[MUSTER], times[name]) for name in rivals))
    if leads:
        mean = statistics.geometric_mean(leads)
        print(f"\nAgainst the faster rival of each case: geometric mean {mean:.2f}, least {min(leads):.2f}.")
    return all_right


def run(options: Options) -> bool:
    return compare_speed("Speed", itertools.product(options.batches, options.chosen(HEADLINE)), options)
