from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from numpy.typing import ArrayLike, NDArray

from .._dtype import DType
from .aliases import _Path, _PathOrBytes, _SupportsDLPack
from .devices import Device

_Input: TypeAlias = ArrayLike | _SupportsDLPack | Sequence[ArrayLike | _SupportsDLPack] | None
_ScoreKind: TypeAlias = Literal["logits", "probabilities", "log_probabilities"]

class _DeviceShare(TypedDict):
    key: str
    items: int

class _Report(TypedDict):
    seconds: float
    devices: list[_DeviceShare]
    skipped: list[str]
    notes: list[str]
    device_seconds: dict[str, float]

class _Guess(TypedDict):
    index: int
    label: str | None
    score: float
    probability: float

class _FileResults(_Report):
    outputs: dict[str, NDArray[Any]]
    images: list[str]
    skip_reasons: list[str]
    preprocess: str | None
    top: list[list[_Guess]] | None

class _BatchSplit(TypedDict):
    inputs: list[str]
    fixed_rows: int | None
    obstacle: str | None

class _Header(TypedDict):
    producer: str
    domain: str
    description: str
    version: int | None
    graph_name: str
    graph_description: str

class _Summary(TypedDict):
    producer: str
    ir_version: int
    opset: int
    weight_bytes: int
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    ops: dict[str, int]
    unsupported_ops: list[str]
    values: list[dict[str, str | None]]
    splittable: bool
    batch: _BatchSplit

class ValueInfo:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> DType | None: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...
    @property
    def is_sequence(self) -> bool: ...
    @property
    def is_optional(self) -> bool: ...

class CancelToken:
    def __init__(self) -> None: ...
    def cancel(self) -> None: ...
    @property
    def cancelled(self) -> bool: ...

class Session:
    @property
    def device(self) -> Device: ...
    @property
    def state(self) -> dict[str, str]: ...
    def run(
        self,
        inputs: Mapping[str, _Input],
        *,
        out: Mapping[str, _SupportsDLPack] | None = None,
        to_host: bool = True,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Any]: ...
    def reset(self) -> None: ...

class Model:
    def __init__(
        self,
        path_or_bytes: _PathOrBytes,
        devices: Device | str | Iterable[Device | str] = "auto",
        threads: int | None = None,
        precision: Literal["strict", "standard", "fast"] = "standard",
        outputs: Iterable[str] | None = None,
        pool: str | None = None,
        normalize: bool = False,
        cache: _Path | None = None,
    ) -> None: ...
    @property
    def devices(self) -> list[str]: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def header(self) -> _Header: ...
    @property
    def report(self) -> _Report | None: ...
    @property
    def overridable_inputs(self) -> list[ValueInfo]: ...
    def run(
        self,
        inputs: Mapping[str, _Input],
        *,
        out: Mapping[str, _SupportsDLPack] | None = None,
        to_host: bool = True,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Any]: ...
    def session(self, device: Device | str | None = None, state: Mapping[str, str] | None = None) -> Session: ...
    def warm(
        self,
        shapes: Mapping[str, Sequence[int]] | None = None,
        *,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> None: ...

def default_preprocess(input: ValueInfo, model: _Path | None = None) -> str: ...
def inspect(path: _Path) -> _Summary: ...
def score_kind(model: Model, output: str) -> _ScoreKind: ...
def rank(
    scores: ArrayLike | _SupportsDLPack,
    top: int | None = 5,
    kind: _ScoreKind = "logits",
    labels: _Path | Iterable[str] | None = None,
) -> list[list[_Guess]]: ...
def run_files(
    model: Model,
    files: _Path | Iterable[_Path] | None = None,
    *,
    named_files: Mapping[str, _Path | Iterable[_Path]] | None = None,
    preprocess: _Path | None = None,
    batch_size: int | None = None,
    top: int | None = None,
    labels: _Path | Iterable[str] | None = None,
    on_batch: Callable[[dict[str, NDArray[Any]]], object] | None = None,
    timeout: float | None = None,
    cancel: CancelToken | None = None,
) -> _FileResults: ...
