"""Tensor and neural-network work on every device a machine has."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

# NumPy is imported only when an array is first needed, because importing it starts threads.
from . import _discovery, _planning, _pool, _tracing, ops
from ._core import (
    Device,
    Model,
    Tensor,
    ValueInfo,
    __version__,
    cpu_mode,
    current_device,
    devices,
    from_dlpack,
    inspect,
    load_image,
    memory_stats,
    native_buffer,
    native_device,
    reset_peak_stats,
    set_cpu_mode,
    set_current_device,
    set_idle_trim,
    set_memory_limit,
    simd_target,
    tensor,
    trim,
)
from ._discovery import *  # noqa: F403
from ._dtype import DType
from ._errors import (
    CancelledError,
    DeviceError,
    DeviceLostError,
    DeviceUnavailableError,
    Error,
    ErrorCode,
    FileAccessError,
    InternalError,
    InvalidArgumentError,
    InvalidFileError,
    InvalidStateError,
    OutOfMemoryError,
    UnsupportedError,
)
from ._planning import *  # noqa: F403
from ._pool import *  # noqa: F403
from ._tracing import *  # noqa: F403

__all__ = [
    "CancelledError",
    "DType",
    "Device",
    "DeviceError",
    "DeviceLostError",
    "DeviceUnavailableError",
    "Error",
    "ErrorCode",
    "FileAccessError",
    "InternalError",
    "InvalidArgumentError",
    "InvalidFileError",
    "InvalidStateError",
    "Model",
    "OutOfMemoryError",
    "Tensor",
    "UnsupportedError",
    "ValueInfo",
    "__version__",
    "cpu_mode",
    "current_device",
    "devices",
    "from_dlpack",
    "inspect",
    "load_image",
    "memory_stats",
    "native_buffer",
    "native_device",
    "ops",
    "reset_peak_stats",
    "set_cpu_mode",
    "set_current_device",
    "set_idle_trim",
    "set_memory_limit",
    "simd_target",
    "tensor",
    "trim",
]
__all__ += _discovery.__all__
__all__ += _planning.__all__
__all__ += _pool.__all__
__all__ += _tracing.__all__

# Tracebacks, help and pickles should name each class where users find it.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """Imports a module that needs another package only when it is first named."""
    if name in ("onnx_backend", "ray", "torch"):
        return _import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
