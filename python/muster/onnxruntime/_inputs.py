"""A model's inputs as ONNX Runtime describes and checks them. It coerces less than Muster does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy

from .._core import Tensor, ValueInfo
from ._errors import InvalidArgument, status
from ._values import OrtValue, type_name


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    _axes: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        """A new list each time, since programs fill in its open axes."""
        return list(self._axes)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def describe(value: ValueInfo, sizes: Mapping[str, int]) -> NodeArg:
    kind = f"seq({type_name(value.dtype)})" if value.is_sequence else type_name(value.dtype)
    axes = () if value.is_sequence else value.shape or ()
    shape = tuple(sizes.get(axis, axis) if isinstance(axis, str) else axis for axis in axes)
    return NodeArg(value.name, f"optional({kind})" if value.is_optional else kind, shape)


class Input:
    def __init__(self, value: ValueInfo, sizes: Mapping[str, int]) -> None:
        self.described = describe(value, sizes)
        self.is_optional = value.is_optional
        self._is_sequence = value.is_sequence
        self._is_scalar = value.shape == ()
        self._dtype = str(value.dtype)
        self._numpy_dtype = None if self._dtype in ("None", "bfloat16") else numpy.dtype(self._dtype)
        self._fixed = [(axis, size) for axis, size in enumerate(self.described.shape) if isinstance(size, int)]

    def checked(self, given: Any) -> Any:
        """What Muster's run is to get."""
        if isinstance(given, OrtValue):
            given = given._content
        if given is None or self._is_sequence:
            return given
        if isinstance(given, list):
            given = numpy.array(given, self._numpy_dtype)
        if not isinstance(given, numpy.ndarray | numpy.generic | Tensor):
            raise RuntimeError(f"Unable to handle object of type {type(given)}")
        if given.dtype is not self._numpy_dtype and str(given.dtype) != self._dtype:
            types = f"Actual: ({type_name(given.dtype)}) , expected: ({type_name(self._dtype)})"
            raise status(InvalidArgument, f"Unexpected input data type. {types}")
        if self.described._axes:
            self._check_shape(given.shape)
        elif self._is_scalar and given.shape and isinstance(given, numpy.ndarray) and given.size == 1:
            given = given.reshape(())
        return given

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        name, rank = self.described.name, len(self.described._axes)
        advice = " Please fix either the inputs/outputs or the model."
        if len(shape) != rank:
            raise status(InvalidArgument, f"Invalid rank for input: {name} Got: {len(shape)} Expected: {rank}{advice}")
        wrong = [
            f" index: {axis} Got: {shape[axis]} Expected: {size}\n" for axis, size in self._fixed if shape[axis] != size
        ]
        if wrong:
            message = f"Got invalid dimensions for input: {name} for the following indices\n{''.join(wrong)}{advice}"
            raise status(InvalidArgument, message)
