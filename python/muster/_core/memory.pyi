from typing import TypedDict

from .devices import Device

class _MemoryStats(TypedDict):
    active: int
    reserved: int
    peak_active: int
    peak_reserved: int

def memory_stats(device: Device | str | None = None) -> _MemoryStats: ...
def reset_peak_stats(device: Device | str | None = None) -> None: ...
def trim(device: Device | str | None = None) -> None: ...
def set_memory_limit(device: Device | str, nbytes: int | None) -> None: ...
