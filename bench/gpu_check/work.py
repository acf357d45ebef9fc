"""What the jobs share: the cases, their inputs, the clock, and how a finding reaches the report."""

import json
import statistics
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .architectures import Network, decoder, minilm, resnet50

# By its name in the report: the model's dtype, Muster's precision, and the relative L2 distance allowed from the CPU.
PRECISIONS = {
    "f32": ("float32", "standard", 1e-4),
    "TF32": ("float32", "fast", 1e-2),
    "f16": ("float16", "standard", 1e-2),
}


@dataclass(frozen=True)
class Case:
    network: Network
    precision: str
    batch: int

    @property
    def name(self) -> str:
        size = "a token" if self.network.build is decoder else f"batch {self.batch}"
        return f"{self.network.name}, {self.precision}, {size}"

    @property
    def dtype(self) -> str:
        return PRECISIONS[self.precision][0]

    def draw_input(self) -> tuple[str, NDArray[Any]]:
        random, shape = np.random.default_rng(1), (self.batch, *self.network.row_shape)
        if self.network.takes_tokens:
            return "input_ids", random.integers(0, 100, shape)
        return "image", random.standard_normal(shape).astype(self.dtype)


@dataclass(frozen=True)
class Job:
    """What one process is to work on."""

    device: str
    models: Path
    small: bool

    @property
    def has_streams(self) -> bool:
        return self.device.startswith(("cuda", "hip"))

    def cases(self) -> list[Case]:
        """Elsewhere than on CUDA and HIP, all precisions take the same kernels."""
        precisions = list(PRECISIONS) if self.has_streams else ["f32"]
        batches = (1, 3) if self.small else (1, 64)
        networks = [Network(build, self.small) for build in (resnet50, minilm)]
        return [Case(each, precision, batch) for each in networks for precision in precisions for batch in batches] + [
            Case(Network(decoder, self.small), precision, 1) for precision in precisions if precision != "TF32"
        ]

    def path_of(self, case: Case) -> Path:
        return self.models / case.network.file_name(case.dtype)

    def milliseconds(self, work: Callable[[], object], synchronize: Callable[[], object]) -> float:
        """The median over half a second, after enough calls to plan and to instantiate a graph."""
        warm_up = 1 if self.small else 4
        times: list[float] = []
        while len(times) <= warm_up or (not self.small and sum(times[warm_up:]) < 500):
            start = time.perf_counter()
            work()
            synchronize()
            times.append(1e3 * (time.perf_counter() - start))
        return statistics.median(times[warm_up:])


def tell(kind: str, name: str, **fields: object) -> None:
    """One line each and at once, so that a job that crashes or runs out of time keeps what it had found."""
    print(json.dumps({"kind": kind, "name": name, **fields}), flush=True)


def verdict(name: str, passed: object, text: str) -> None:
    tell("check", name, passed=bool(passed), text=text)


@contextmanager
def reporting_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        verdict(name, False, traceback.format_exc(limit=-2))
