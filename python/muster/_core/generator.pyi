from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, SupportsIndex, TypedDict

from numpy.typing import ArrayLike

from .aliases import _Path, _SupportsDLPack
from .devices import Device
from .model import CancelToken, ValueInfo

class _GenerationReport(TypedDict):
    prompt_tokens: int
    reused_tokens: int
    new_tokens: int
    prompt_seconds: float
    new_seconds: float
    plans: int
    notes: list[str]

class Generation:
    def __iter__(self) -> Generation: ...
    def __next__(self) -> int: ...
    @property
    def finish_reason(self) -> Literal["stop", "length"] | None: ...
    @property
    def report(self) -> _GenerationReport: ...

class Generator:
    def __init__(
        self,
        folder_or_file: _Path,
        devices: Device | str | Iterable[Device | str] = "auto",
        threads: int | None = None,
        precision: Literal["strict", "standard", "fast"] = "standard",
        cache: _Path | None = None,
    ) -> None: ...
    @property
    def context_length(self) -> int | None: ...
    @property
    def stop_tokens(self) -> list[int]: ...
    @property
    def encoder_inputs(self) -> list[ValueInfo]: ...
    @property
    def folder(self) -> Path: ...
    @property
    def device(self) -> Device: ...
    def generate(
        self,
        ids: Iterable[SupportsIndex],
        *,
        max_new_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: Iterable[SupportsIndex] | None = None,
        inputs: Mapping[str, ArrayLike | _SupportsDLPack] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> Generation: ...
    def generate_batch(
        self,
        prompts: Iterable[Iterable[SupportsIndex]],
        *,
        max_new_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: Iterable[SupportsIndex] | None = None,
        inputs: Mapping[str, ArrayLike | _SupportsDLPack] | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> list[list[int]]: ...
