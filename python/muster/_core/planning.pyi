from collections.abc import Iterable
from typing import TypeAlias, TypedDict

from numpy.typing import DTypeLike

from .devices import Device

_Devices: TypeAlias = Device | str | Iterable[Device | str] | None

class _Calibration(TypedDict):
    key: str
    f32_gflops: float | None
    f64_gflops: float | None
    h2d_gb_s: float | None
    d2h_gb_s: float | None
    launch_us: float | None
    break_even_flops: float | None
    break_even_size: int | None
    error: str | None

class _Calibrations(TypedDict):
    devices: list[_Calibration]

def plan_batch(
    items: int,
    devices: Iterable[tuple[Device | str, float, float | None]] | str | None = None,
    fixed_bytes: float = 0,
    item_bytes: float = 1,
) -> dict[str, list[range]] | None: ...
def best_device(
    flops: float,
    bytes_moved: float,
    dtype: DTypeLike = "float32",
    devices: _Devices = None,
    resident_on: Device | str = "cpu",
) -> str: ...
def predict_seconds(
    device: Device | str,
    flops: float,
    bytes_moved: float,
    dtype: DTypeLike = "float32",
    resident_on: Device | str = "cpu",
) -> float: ...
def rank_devices(dtype: DTypeLike = "float32", devices: _Devices = None) -> list[str]: ...
def fastest_device(dtype: DTypeLike = "float32", devices: _Devices = None) -> str: ...
def calibrate(devices: _Devices = None, again: bool = False) -> _Calibrations: ...
