"""Capture and replay. The native graph takes and gives flat lists; this restores what the function returned."""

from __future__ import annotations

import copy
import enum
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _core
from ._core import Device, Tensor

if TYPE_CHECKING:
    from ._core.tensor import _Operand

_Result = TypeVar("_Result")
_Rebuild = Callable[[list[Tensor]], Any]


def _take_apart(value: Any, tensors: list[Tensor]) -> _Rebuild:
    """Appends the tensors in a value, and gives the function that makes the same value around others."""
    if isinstance(value, Tensor):
        position = len(tensors)
        tensors.append(value)
        return lambda results: results[position]
    if value is None or isinstance(value, numbers.Number | str | bytes | enum.Enum | Device):
        return lambda _: value
    kind: Any = type(value)
    if isinstance(value, tuple | list):
        items = [_take_apart(item, tensors) for item in value]
        make = getattr(kind, "_make", kind)
        return lambda results: make([item(results) for item in items])

    put: Callable[[Any, Any, Any], None]
    if isinstance(value, dict):
        parts, put = dict(value), kind.__setitem__
    elif hasattr(kind, "__dataclass_fields__"):
        from dataclasses import fields

        parts, put = {field.name: getattr(value, field.name) for field in fields(value)}, object.__setattr__
    else:
        # Anything else might hide a tensor, which every replay would then return stale.
        raise TypeError(
            "a captured function may return tensors, numbers, text and None, in tuples, lists, dicts and dataclasses,"
            f" but not {kind.__name__}"
        )
    rebuilders = {key: _take_apart(part, tensors) for key, part in parts.items()}
    blank = copy.copy(value)
    for key in parts:
        put(blank, key, None)

    def rebuild(results: list[Tensor]) -> Any:
        made = copy.copy(blank)
        for key, part in rebuilders.items():
            put(made, key, part(results))
        return made

    return rebuild


class Graph(Generic[_Result]):
    """A captured function. Make one with muster.capture; any number of threads may call it at once."""

    def __init__(self, flat: _core.FlatGraph, rebuild: _Rebuild) -> None:
        self._flat = flat
        self._rebuild: Callable[[list[Tensor]], _Result] = rebuild

    def __call__(
        self, *tensors: _Operand, timeout: float | None = None, cancel: _core.CancelToken | None = None
    ) -> _Result:
        """Replays it on tensors like the examples, and returns what the function did, with new tensors."""
        return self._rebuild(self._flat(tensors, timeout, cancel))

    @property
    def id(self) -> int:
        """In traces and in the recorder. Plans for other shapes or strides have ids of their own."""
        return self._flat.id

    @property
    def device(self) -> Device:
        return self._flat.device

    def __repr__(self) -> str:
        return f"<muster.Graph {self.id} on {self.device}>"


def capture(fn: Callable[..., _Result], *example_tensors: _Operand) -> Graph[_Result]:
    """Calls fn once, on copies of the examples, and keeps the ops that it calls, optimised as a model's are.

    Other tensors and arrays that it uses are read, or written, anew by every replay. Numbers, and the choices that
    Python code makes, are fixed now: so reading a tensor's values meanwhile raises InvalidStateError.
    """
    rebuilders: list[_Rebuild] = []

    def flat(*inputs: Tensor) -> list[Tensor]:
        outputs: list[Tensor] = []
        rebuilders.append(_take_apart(fn(*inputs), outputs))
        return outputs

    return Graph(_core.capture_flat(flat, example_tensors), rebuilders[0])
