"""Muster's models on a device: their results beside the CPU's, their times, and where those go."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import muster

from .architectures import decoder
from .work import PRECISIONS, Case, Job, reporting_failure, tell, verdict

PROMPT = list(range(5, 21))


@cache
def on_the_cpu(path: Path) -> muster.Model:
    return muster.Model(path, devices="cpu", precision="strict")


def options_of(job: Job, case: Case) -> dict[str, Any]:
    return {"devices": job.device, "precision": PRECISIONS[case.precision][1]}


def check_model(job: Job, case: Case) -> None:
    name, batch = case.draw_input()
    rows = sorted({0, case.batch - 1})
    expected: NDArray[Any] = on_the_cpu(job.path_of(case)).run({name: batch[rows]})["logits"].astype(float)
    model = muster.Model(job.path_of(case), **options_of(job, case))
    # The third run is a graph's replay.
    results = [model.run({name: batch})["logits"][rows] for _ in range(3)]
    distance = np.max([np.linalg.norm(each - expected) / np.linalg.norm(expected) for each in results])
    notes = model.report["notes"] if model.report else []
    verdict(
        case.name,
        distance <= PRECISIONS[case.precision][2] and not notes,
        "; ".join([f"{distance:.1e} from the CPU", *notes]),
    )


def check_decoding(job: Job, case: Case) -> None:
    """Two words may be nearly as likely, so each token need only be about the best by the CPU's logits."""
    generator = muster.Generator(job.path_of(case), **options_of(job, case))
    tokens = list(generator.generate(PROMPT, max_new_tokens=8, temperature=0, stop=()))
    ids = np.array([PROMPT + tokens[:-1]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    logits = on_the_cpu(job.path_of(case)).session().run(inputs)["logits"][0, len(PROMPT) - 1 :].astype(float)
    shortfall = ((logits.max(1) - logits[range(len(tokens)), tokens]) / np.abs(logits).max(1)).max()
    verdict(
        case.name,
        shortfall <= PRECISIONS[case.precision][2],
        f"{len(tokens)} tokens, within {shortfall:.1e} of the CPU's best",
    )


def check(job: Job) -> None:
    for case in job.cases():
        with reporting_failure(case.name):
            (check_decoding if case.network.build is decoder else check_model)(job, case)


def tell_profile(name: str, work: Callable[[], object]) -> None:
    """The device's time by kernel and by the shapes that it had."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        with muster.profile(path):
            work()
        events = json.loads(path.read_text())["traceEvents"]
        notes = muster.summarize_trace(path)["notes"]
    counts: Counter[str] = Counter()
    times: dict[str, float] = {}
    for span in (event["args"] for event in events if event.get("cat") == "kernel"):
        for kernel, microseconds in zip(span["kernels"], span["kernel us"], strict=True):
            label = f"{kernel} of {' '.join(span['inputs'][:2])}"
            counts[label] += 1
            times[label] = times.get(label, 0) + microseconds
    kernels = [(label, counts[label], times[label]) for label in sorted(times, key=times.__getitem__, reverse=True)]
    tell("profile", name, kernels=kernels, notes=notes)


def time_case(job: Job, case: Case) -> Callable[[], object]:
    """Gives the work that it timed. Inputs and results stay on the device, as PyTorch's do."""
    synchronize = muster.Device(job.device).synchronize
    if case.network.build is not decoder:
        name, batch = case.draw_input()
        model = muster.Model(job.path_of(case), **options_of(job, case))
        run = partial(model.run, {name: muster.tensor(batch, job.device)}, to_host=False)
        tell("time", case.name, contender="Muster", milliseconds=job.milliseconds(run, synchronize))
        return run

    generator = muster.Generator(job.path_of(case), **options_of(job, case))

    def generate(count: int = 2) -> list[int]:
        return list(generator.generate(PROMPT, max_new_tokens=count, temperature=0, stop=()))

    count = 4 if job.small else 64
    whole = job.milliseconds(partial(generate, count), synchronize)
    tell("time", case.name, contender="Muster", milliseconds=whole / count)
    return generate


def measure(job: Job) -> None:
    # A profiler may slow what follows it, so all the timing comes first.
    timed = {}
    for case in job.cases():
        with reporting_failure(f"timing {case.name}"):
            timed[case.name] = time_case(job, case)
    for name, work in timed.items():
        with reporting_failure(f"profiling {name}"):
            tell_profile(name, work)
