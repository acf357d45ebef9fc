"""Tensor and neural-network work on every device a machine has."""

import sys as _sys
import threading as _threading  # noqa: F401  # only once it is loaded does it note the exit, which the pool asks about
from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from . import _libstdcxx  # noqa: F401  # before anything native

# isort: split
# NumPy is imported only when an array is first needed, because importing it starts threads.
from . import _core, ops
from ._capture import Graph, capture
from ._core import (
    Allocation,
    CancelToken,
    Device,
    DeviceLock,
    Event,
    Generation,
    Generator,
    Model,
    Session,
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
    default_preprocess,
    devices,
    disarm_recorder,
    draw_trace,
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
    rank,
    rank_devices,
    reset_peak_stats,
    run_files,
    score_kind,
    set_cpu_mode,
    set_current_device,
    set_idle_trim,
    set_memory_limit,
    set_op_precision,
    simd_target,
    summarize_trace,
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
from ._tracing import GraphHooks, GraphNode, GraphRecord, Profile, profile, recorded_graphs

if _TYPE_CHECKING:
    from ._pool import DevicePool
    from ._pool_settings import ExternalDevice, WarmupScope, WarmupTask

# NVIDIA's wheels are wherever PyTorch would find them, which need not be beside this package.
_core.add_package_folders([folder for folder in _sys.path if isinstance(folder, str)])

# The standard modules that the pool needs take as long to import as a small model does to load.
_POOL_CLASSES = {
    "DevicePool": "_pool",
    "ExternalDevice": "_pool_settings",
    "WarmupScope": "_pool_settings",
    "WarmupTask": "_pool_settings",
}

__all__ = [
    "Allocation",
    "CancelToken",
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
    "Generation",
    "Generator",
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
    "Session",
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
    "default_preprocess",
    "devices",
    "disarm_recorder",
    "doctor",
    "draw_trace",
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
    "rank",
    "rank_devices",
    "recorded_graphs",
    "reset_peak_stats",
    "run_files",
    "score_kind",
    "set_cpu_mode",
    "set_current_device",
    "set_idle_trim",
    "set_memory_limit",
    "set_op_precision",
    "simd_target",
    "summarize_trace",
    "tensor",
    "trim",
]

# Tracebacks, help and pickles should name each class where users find it.
for _name in __all__:
    if isinstance(globals().get(_name), type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> _Any:
    """Imports the pool, or a module that needs another package, only when it is first named."""
    if name in _POOL_CLASSES:
        for each, module in _POOL_CLASSES.items():
            globals()[each] = getattr(_import_module(f"{__name__}.{module}"), each)
            globals()[each].__module__ = __name__
        return globals()[name]
    if name in ("onnx_backend", "onnxruntime", "ray", "torch"):
        return _import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
