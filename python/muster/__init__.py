"""Tensor and neural-network work on every device a machine has."""

from importlib import import_module as _import_module
from types import ModuleType as _ModuleType

# NumPy is imported only when an array is first needed, because importing it starts threads.
from . import ops
from ._capture import Graph, capture
from ._core import (
    Allocation,
    Device,
    DeviceLock,
    Event,
    Model,
    Tensor,
    ValueInfo,
    __version__,
    arm_recorder,
    best_device,
    calibrate,
    call_on_host,
    cpu_mode,
    cpu_only_reason,
    current_device,
    devices,
    disarm_recorder,
    fastest_device,
    from_dlpack,
    gpu_count,
    inspect,
    is_capturing,
    is_recorder_armed,
    isolate_probes,
    load_image,
    memory_stats,
    monitor,
    native_buffer,
    native_device,
    plan_batch,
    predict_seconds,
    rank_devices,
    reset_peak_stats,
    set_cpu_mode,
    set_current_device,
    set_idle_trim,
    set_memory_limit,
    simd_target,
    tensor,
    trim,
)
from ._discovery import doctor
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
from ._pool import DevicePool
from ._pool_settings import ExternalDevice, WarmupScope, WarmupTask
from ._tracing import GraphHooks, GraphNode, GraphRecord, Profile, profile, recorded_graphs

__all__ = [
    "Allocation",
    "CancelledError",
    "DType",
    "Device",
    "DeviceError",
    "DeviceLock",
    "DeviceLostError",
    "DevicePool",
    "DeviceUnavailableError",
    "Error",
    "ErrorCode",
    "Event",
    "ExternalDevice",
    "FileAccessError",
    "Graph",
    "GraphHooks",
    "GraphNode",
    "GraphRecord",
    "InternalError",
    "InvalidArgumentError",
    "InvalidFileError",
    "InvalidStateError",
    "Model",
    "OutOfMemoryError",
    "Profile",
    "Tensor",
    "UnsupportedError",
    "ValueInfo",
    "WarmupScope",
    "WarmupTask",
    "__version__",
    "arm_recorder",
    "best_device",
    "calibrate",
    "call_on_host",
    "capture",
    "cpu_mode",
    "cpu_only_reason",
    "current_device",
    "devices",
    "disarm_recorder",
    "doctor",
    "fastest_device",
    "from_dlpack",
    "gpu_count",
    "inspect",
    "is_capturing",
    "is_recorder_armed",
    "isolate_probes",
    "load_image",
    "memory_stats",
    "monitor",
    "native_buffer",
    "native_device",
    "ops",
    "plan_batch",
    "predict_seconds",
    "profile",
    "rank_devices",
    "recorded_graphs",
    "reset_peak_stats",
    "set_cpu_mode",
    "set_current_device",
    "set_idle_trim",
    "set_memory_limit",
    "simd_target",
    "tensor",
    "trim",
]

# Tracebacks, help and pickles should name each class where users find it.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _ModuleType:
    """Imports a module that needs another package only when it is first named."""
    if name in ("onnx_backend", "ray", "torch"):
        return _import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
