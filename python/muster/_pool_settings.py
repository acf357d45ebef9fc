"""What configures a pool, and its translation for the native one."""

import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from enum import Enum
from typing import Any, SupportsIndex

from ._core import Device
from ._errors import InvalidArgumentError


class WarmupScope(str, Enum):
    """How often a warm-up runs. Its function is told which phase it is in: DEVICE or THREAD."""

    DEVICE = "device"
    THREAD = "thread"
    THREAD_AND_DEVICE = "thread_and_device"

    def invocation_order(self) -> tuple["WarmupScope", ...]:
        """The phases that a warm-up of this scope goes through."""
        return (WarmupScope.DEVICE, WarmupScope.THREAD) if self is WarmupScope.THREAD_AND_DEVICE else (self,)


_SCOPES = list(WarmupScope)  # numbered as in C++


@dataclass(frozen=True)
class WarmupTask:
    """`fn(device, phase)` runs before the first task: once per physical device, once per worker, or both."""

    fn: Callable[[Any, WarmupScope], object]
    scope: WarmupScope = WarmupScope.DEVICE

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise InvalidArgumentError(f"a warm-up's function must be callable, not {self.fn!r}")
        if self.scope not in _SCOPES:
            raise InvalidArgumentError(f"a warm-up's scope must be a WarmupScope, not {self.scope!r}")
        object.__setattr__(self, "scope", WarmupScope(self.scope))


@dataclass(frozen=True, eq=False)
class ExternalDevice:
    """A device that another library drives. The callbacks take no arguments. It compares equal to its key."""

    key: str
    activate: Callable[[], object] | None = None
    synchronize: Callable[[], object] | None = None
    trim: Callable[[], object] | None = None
    _: KW_ONLY
    memory_used: Callable[[], int | None] | None = None
    close: Callable[[], object] | None = None
    activate_each_task: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.key, str):
            raise InvalidArgumentError(f"a device's key must be a str such as 'npu:0', not {self.key!r}")
        for name in ("activate", "synchronize", "trim", "memory_used", "close"):
            if (callback := getattr(self, name)) is not None and not callable(callback):
                raise InvalidArgumentError(f"{name} of {self.key} must be callable or None, not {callback!r}")

    def __eq__(self, other: object) -> bool:
        return self.key == (other.key if isinstance(other, ExternalDevice) else other)

    def __hash__(self) -> int:
        return hash(self.key)

    def __str__(self) -> str:
        return self.key


Target = str | SupportsIndex | Device | ExternalDevice
Scope = Target | Iterable[Target] | None


def name_of(target: Target) -> str:
    if isinstance(target, str):
        return str.__str__(target)  # the value of a string enum, not its name
    if isinstance(target, Device | ExternalDevice):
        return name_of(target.key)
    if isinstance(target, SupportsIndex) and not isinstance(target, bool):
        return str(operator.index(target))
    raise InvalidArgumentError(f"a device must be given as a key, an index or a Device, not {target!r}")


def is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def scope_text(scope: Any) -> str:
    names = ["all"] if scope is None else list(map(name_of, scope)) if is_collection(scope) else [name_of(scope)]
    if "" in names:
        raise InvalidArgumentError("'' is not a device")
    return ",".join(names)


def integer(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}")
    return operator.index(value)


def seconds(value: Any, what: str) -> float:
    if not hasattr(value, "__float__"):
        raise InvalidArgumentError(f"{what} must be a number, not {value!r}")
    return float(value)


def entries(mapping: Mapping[str, Any] | None, what: str) -> list[tuple[str, Any]]:
    if mapping is not None and not isinstance(mapping, Mapping):
        raise InvalidArgumentError(f"{what} must be a dict, not {mapping!r}")
    return [(name_of(key), value) for key, value in (mapping or {}).items()]


def device_list(devices: Any) -> list[str | ExternalDevice]:
    """Empty for every discovered device."""
    if devices is None:
        return []
    given = list(devices) if is_collection(devices) else [devices]
    if not given:
        raise InvalidArgumentError("a pool needs at least one device")
    return [device if isinstance(device, ExternalDevice) else name_of(device) for device in given]


def device_finder(devices: list[str | ExternalDevice]) -> Callable[[str], Device | ExternalDevice]:
    """From a key to what callbacks are given for it."""
    first = {str(device): device for device in reversed(devices)}
    return lambda key: device if isinstance(device := first.get(key), ExternalDevice) else Device(key)


def as_warmup(given: Any) -> WarmupTask:
    return given if isinstance(given, WarmupTask) else WarmupTask(given)


def native_warmup(warmup: WarmupTask, find: Callable[[str], object]) -> tuple[Callable[[str, int], object], int]:
    return lambda key, phase: warmup.fn(find(key), _SCOPES[phase]), _SCOPES.index(warmup.scope)
