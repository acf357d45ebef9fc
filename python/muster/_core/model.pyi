from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from numpy.typing import ArrayLike, NDArray

from .._dtype import DType
from .aliases import _Path, _PathOrBytes, _SupportsDLPack
from .devices import Device

class _DeviceShare(TypedDict):
    key: str
    items: int

class _Report(TypedDict):
    seconds: float
    devices: list[_DeviceShare]
    skipped: list[str]
    notes: list[str]
    device_seconds: dict[str, float]

class _BatchSplit(TypedDict):
    inputs: list[str]
    fixed_rows: int | None
    obstacle: str | None

class _Summary(TypedDict):
    producer: str
    ir_version: int
    opset: int
    weight_bytes: int
    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    ops: dict[str, int]
    unsupported_ops: list[str]
    splittable: bool
    batch: _BatchSplit

class ValueInfo:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> DType | None: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...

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
    ) -> None: ...
    @property
    def devices(self) -> list[str]: ...
    @property
    def inputs(self) -> list[ValueInfo]: ...
    @property
    def outputs(self) -> list[ValueInfo]: ...
    @property
    def report(self) -> _Report | None: ...
    def run(self, inputs: Mapping[str, ArrayLike | _SupportsDLPack]) -> dict[str, NDArray[Any]]: ...
    def warm(self, shapes: Mapping[str, Sequence[int]] | None = None) -> None: ...

def default_preprocess(input: ValueInfo, model: _Path | None = None) -> str: ...
def inspect(path: _Path) -> _Summary: ...
