"""ONNX Runtime's Python inference API, on Muster: `import muster.onnxruntime as ort`."""

from importlib import import_module as _import_module

from .._core import __version__ as _muster_version
from ._binding import IOBinding
from ._inputs import NodeArg
from ._install import install
from ._options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, RunOptions, SessionOptions
from ._options import refusal as _refusal
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession, ModelMetadata
from ._values import OrtValue

# The release whose API this follows. The metadata in _shim repeats it.
__version__ = "1.32.0"

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Muster {_muster_version}, with the API of ONNX Runtime {__version__}"


def set_seed(seed: int) -> None:
    raise _refusal("set_seed: give the model's random operators a seed")


def _accept(*_args: object, **_options: object) -> None:
    """Has no effect: Muster has no telemetry, finds its libraries itself, and logs as MUSTER_LOG says."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _accept
set_default_logger_severity = set_default_logger_verbosity = _accept

# Programs reach its modules as attributes. They import the names above, so they come last.
_import_module(".capi._pybind_state", __name__)
