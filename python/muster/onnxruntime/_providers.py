"""From ONNX Runtime's execution providers to Muster's devices."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from .._core import devices
from ._options import refusal

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[Any, Any]]] | None
ProviderOptions: TypeAlias = Sequence[Mapping[Any, Any]] | None

CPU = "CPUExecutionProvider"
_FAMILIES = {
    "TensorrtExecutionProvider": "cuda",
    "CUDAExecutionProvider": "cuda",
    "MIGraphXExecutionProvider": "hip",
    "ROCMExecutionProvider": "hip",
}


def get_all_providers() -> list[str]:
    return [*_FAMILIES, CPU]


def get_available_providers() -> list[str]:
    """Unlike ONNX Runtime's, these are not only built in: each has a device that works."""
    families = {device.family for device in devices()}
    return [*(name for name, family in _FAMILIES.items() if family in families), CPU]


def get_device() -> str:
    return "CPU" if get_available_providers() == [CPU] else "GPU"


def _with_options(providers: Providers, options: ProviderOptions) -> dict[str, dict[str, str]]:
    if providers is None:
        return {}
    if not isinstance(providers, Sequence):
        raise ValueError("'providers' should be a sequence.")
    if options and len(options) != len(providers):
        raise ValueError("'providers' and 'provider_options' should be the same length if both are given.")
    found: dict[str, dict[str, str]] = {}
    for index, entry in enumerate(providers):
        pair = (entry, (options[index] or {}) if options else {}) if isinstance(entry, str) else entry
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Mapping)):
            raise ValueError("'providers' values must be either strings or (string, dict) tuples.")
        found.setdefault(pair[0], {str(key): str(value) for key, value in pair[1].items()})
    return found


def _key(name: str, options: Mapping[str, str]) -> str:
    return "cpu" if name == CPU else f"{_FAMILIES.get(name)}:{options.get('device_id', 0)}"


def choose(providers: Providers, options: ProviderOptions) -> tuple[str, dict[str, dict[str, str]]]:
    """Muster's devices, and the providers that the session reports, with their options."""
    asked = _with_options(providers, options)
    usable = {}
    for name, settings in asked.items():
        if name == CPU or any(device.key == _key(name, settings) for device in devices()):
            usable[name] = settings
        else:
            available = ", ".join(get_available_providers())
            message = (
                f"Specified provider '{name}' is not in available provider names.Available providers: '{available}'"
            )
            warnings.warn(message, stacklevel=4)
    if any("user_compute_stream" in settings for settings in usable.values()):
        raise refusal("user_compute_stream")
    usable.setdefault(CPU, {})
    # "auto" is whatever MUSTER_DEVICES says.
    is_open = not asked or os.environ.get("MUSTER_DEVICES", "").strip()
    return "auto" if is_open else _key(*next(iter(usable.items()))), usable
