"""Between the names that ONNX Runtime, NumPy and PyTorch have for element types."""

from typing import Any

import numpy

from .._values import ELEMENT_TYPES, type_name

_BY_NAME = {type_name(dtype): dtype for dtype in ELEMENT_TYPES}


def _dtype(ort_type: str) -> str:
    if ort_type not in _BY_NAME:
        raise ValueError(f"{ort_type} not found in map")
    return _BY_NAME[ort_type]


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: Any, name: str) -> str:
        return _type_among(ort_session.get_inputs(), name)

    @staticmethod
    def get_output_type(ort_session: Any, name: str) -> str:
        return _type_among(ort_session.get_outputs(), name)

    @staticmethod
    def get_io_numpy_type_map(ort_session: Any) -> dict[str, Any]:
        values = [*ort_session.get_inputs(), *ort_session.get_outputs()]
        return {value.name: TypeHelper.ort_type_to_numpy_type(value.type) for value in values}

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return numpy.dtype(_dtype(ort_type)).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return ELEMENT_TYPES[_dtype(ort_type)][0]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        return getattr(torch, _dtype(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return TypeHelper.ort_type_to_torch_type(type_name(numpy.dtype(numpy_type)))

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return numpy.dtype(str(torch_type).removeprefix("torch.")).type


def _type_among(values: Any, name: str) -> str:
    for value in values:
        if value.name == name:
            return str(value.type)
    raise ValueError(f"name {name} not found")
