"""OrtValue, and ONNX's names and numbers for element types."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray

from .. import _core, ops

# By Muster's name.
ELEMENT_TYPES = {
    "float32": (1, "float"),
    "uint8": (2, "uint8"),
    "int8": (3, "int8"),
    "uint16": (4, "uint16"),
    "int16": (5, "int16"),
    "int32": (6, "int32"),
    "int64": (7, "int64"),
    "bool": (9, "bool"),
    "float16": (10, "float16"),
    "float64": (11, "double"),
    "uint32": (12, "uint32"),
    "uint64": (13, "uint64"),
    "bfloat16": (16, "bfloat16"),
}


def type_name(dtype: object) -> str:
    return f"tensor({ELEMENT_TYPES.get(str(dtype), (0, dtype or 'undefined'))[1]})"


def dtype_of(element_type: Any) -> str:
    """From one of NumPy's types or of ONNX's numbers."""
    for name, (number, _) in ELEMENT_TYPES.items():
        if isinstance(element_type, int) and number == element_type:
            return name
    return str(numpy.dtype(element_type))


def device_key(device_type: str, device_id: int) -> str:
    """ONNX Runtime calls AMD's cards cuda too."""
    if device_type == "cpu":
        return "cpu"
    keys = {device.key for device in _core.devices()}
    for family in ("cuda", "hip") if device_type in ("cuda", "gpu") else (device_type,):
        if f"{family}:{device_id}" in keys:
            return f"{family}:{device_id}"
    raise RuntimeError(f"There is no {device_type} device number {device_id}")


class OrtValue:
    """A tensor on any device, a sequence of tensors, or an empty optional. On the host it shares an array's memory."""

    def __init__(self, content: Any) -> None:
        self._content = _core.from_dlpack(content) if isinstance(content, numpy.ndarray) else content

    @classmethod
    def ortvalue_from_numpy(cls, array: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        key = device_key(device_type, device_id)
        return cls(numpy.require(array, requirements="C") if key == "cpu" else _core.tensor(array, key))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        zeros = _core.tensor(numpy.zeros(shape, "bool"), device_key(device_type, device_id))
        return cls(zeros.to(dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls(_core.from_dlpack(data))

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, _core.Tensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def shape(self) -> list[int]:
        return list(self._tensor.shape)

    def data_type(self) -> str:
        return type_name(self._tensor.dtype)

    def element_type(self) -> int:
        return ELEMENT_TYPES[self._tensor.dtype][0]

    def tensor_size_in_bytes(self) -> int:
        return self._tensor.nbytes

    def device_name(self) -> str:
        return "cuda" if self._tensor.device.family == "hip" else self._tensor.device.family

    def data_ptr(self) -> int:
        if self.device_name() == "cpu":
            return self.numpy().ctypes.data
        return int(self._tensor.__cuda_array_interface__["data"][0])

    def numpy(self) -> NDArray[Any]:
        return self._tensor.numpy()

    def update_inplace(self, data: Any) -> None:
        source = data._tensor if isinstance(data, OrtValue) else _core.from_dlpack(data)
        if (source.dtype, source.nbytes) != (self._tensor.dtype, self._tensor.nbytes):
            raise RuntimeError("The data must have the type and the size of the OrtValue")
        # Of the ops that take `out`, this one changes no value and no dtype.
        ops.mul(ops.reshape(source.to(self._tensor.device), self._tensor.shape), True, out=self._tensor)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self._tensor.__array__(dtype, copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._tensor.__dlpack_device__()

    @property
    def _tensor(self) -> _core.Tensor:
        if not isinstance(self._content, _core.Tensor):
            raise RuntimeError("The OrtValue is not a tensor")
        return self._content


class _OnDevice:
    """Memory on a card that is known only by its address."""

    def __init__(self, dtype: str, shape: Sequence[int], address: int) -> None:
        self.__cuda_array_interface__ = {
            "version": 3,
            "typestr": numpy.dtype(dtype).str,
            "shape": tuple(shape),
            "data": (address, False),
        }


def value_at(key: str, element_type: Any, shape: Sequence[int], address: int) -> OrtValue:
    """Over the caller's memory, which must outlive it."""
    dtype = dtype_of(element_type)
    if math.prod(shape) == 0:
        return OrtValue(_core.tensor(numpy.empty(shape, dtype), key))
    if not address:
        raise RuntimeError("The address of a buffer cannot be null")
    if key == "cpu":
        memory = (ctypes.c_char * (math.prod(shape) * numpy.dtype(dtype).itemsize)).from_address(address)
        return OrtValue(numpy.frombuffer(memoryview(memory), dtype).reshape(shape))
    return OrtValue(_core.from_dlpack(_OnDevice(dtype, shape, address)))
