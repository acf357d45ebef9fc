"""Gives this package ONNX Runtime's name."""

import sys
from importlib import import_module
from pathlib import Path

SHIM = str(Path(__file__).with_name("_shim"))

_SUBMODULES = (
    "",
    ".capi",
    ".capi._pybind_state",
    ".capi.onnxruntime_inference_collection",
    ".capi.onnxruntime_pybind11_state",
    ".transformers",
    ".transformers.io_binding_helper",
)


def install() -> None:
    """From now on `import onnxruntime` gives this module, also in workers that multiprocessing starts."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    for suffix in _SUBMODULES:
        sys.modules[f"onnxruntime{suffix}"] = import_module(f"{__package__}{suffix}")
    if SHIM not in sys.path:
        sys.path.insert(0, SHIM)
