"""Muster behind the interface of onnx.backend.base.Backend. Unlike the rest of the package, this needs onnx.

The module itself can stand for the backend: `onnx.backend.test.BackendTest(muster.onnx_backend)`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy
import onnx
from onnx import helper
from onnx.backend import base

from ._core import Model, devices
from ._errors import InvalidArgumentError, UnsupportedError

__all__ = ["Backend", "BackendRep", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _device_key(device: str) -> str:
    """Muster's key for a device as ONNX names it: "CPU", "CUDA" or "CUDA:1"."""
    family, _, index = device.lower().partition(":")
    return family if family == "cpu" else f"{family}:{index or 0}"


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidArgumentError(f"expected {len(names)} inputs ({', '.join(names)}), not {len(values)}")
    return dict(zip(names, values, strict=True))


def _narrow_dtype(value: onnx.ValueInfoProto) -> Any:
    """That of 8-bit floats and of types below 8 bits, whose values a model takes and gives in a wider one; or None."""
    number = value.type.tensor_type.elem_type
    return helper.tensor_dtype_to_np_dtype(number) if number > onnx.TensorProto.BFLOAT16 else None


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> None:
        self._model = Model(model.SerializeToString(), devices=_device_key(device), **options)
        self._input_names = [value.name for value in self._model.inputs]
        self._output_names = [value.name for value in model.graph.output]
        self._narrow = {value.name: _narrow_dtype(value) for value in (*model.graph.input, *model.graph.output)}
        self._outputs: Any = base.namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict by name, or a lone array. Outputs go by position or by name.

        Of further keyword arguments, `timeout` and `cancel` go to muster.Model.run.
        """
        stop = {name: kwargs[name] for name in ("timeout", "cancel") if name in kwargs}
        given = dict(_by_name(self._input_names, inputs))
        for value in (*self._model.inputs, *self._model.overridable_inputs):
            if self._narrow[value.name] is not None and value.name in given:
                given[value.name] = numpy.asarray(given[value.name]).astype(str(value.dtype))
        results = self._model.run(given, **stop)
        results.update(
            {
                name: array.astype(self._narrow[name])
                for name, array in results.items()
                if self._narrow[name] is not None
            }
        )
        outputs: tuple[Any, ...] = self._outputs(*(results[name] for name in self._output_names))
        return outputs


class Backend(base.Backend):
    """Of further keyword arguments, `threads` and `precision` go to muster.Model; others are for other backends."""

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        if not cls.supports_device(device):
            return False
        try:
            cls.prepare(model, device, **kwargs)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """Raises muster.UnsupportedError with the names of all that Muster lacks to run the model."""
        return BackendRep(model, device, **{name: kwargs[name] for name in ("threads", "precision") if name in kwargs})

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs, **kwargs)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs the node in the operator set `opset_version`, by default onnx's newest."""
        given = _by_name([name for name in node.input if name], inputs)
        arrays = {name: numpy.asarray(value) for name, value in given.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(helper.make_graph([node], node.op_type, declared, outputs), opset_imports=[opset])
        return cls.run_model(model, arrays, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        key = _device_key(device)
        return key == "cpu" or any(found.key == key for found in devices())


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
