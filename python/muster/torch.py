"""A pool for PyTorch's devices, with the public API of GPTQModel's `threadx` module. It is thin over `DevicePool`."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

import torch

from . import _pool_settings as settings
from ._core import DeviceLock, TrimPause
from ._errors import InvalidArgumentError
from ._pool import DevicePool, result_or_cancel
from ._pool_settings import ExternalDevice, WarmupScope, WarmupTask

__all__ = ["DeviceLike", "DeviceThreadPool", "WarmUpCtx", "WarmupFn", "WarmupTask"]

T = TypeVar("T")

WarmUpCtx = WarmupScope
DeviceLike: TypeAlias = str | int | torch.device
WarmupFn: TypeAlias = Callable[[torch.device, WarmUpCtx], None]

_INDEXED = ("cuda", "xpu", "npu")
_FAMILIES = (*_INDEXED, "mps", "cpu")  # an integer indexes the first that is present


def _call(family: str, name: str, *args: object) -> Any:
    """Looks the function up now, as users replace `torch.cuda.empty_cache` and its kin. None if there is none."""
    function = getattr(getattr(torch, family, None), name, None)
    return function(*args) if callable(function) else None


def _discover(family: str) -> list[str]:
    if family in _INDEXED:
        count = _call(family, "device_count") if _call(family, "is_available") else 0
        return [f"{family}:{index}" for index in range(count)]
    return [family] if family == "cpu" or torch.backends.mps.is_available() else []


def _name(device: Any) -> str:
    """The pool's name for a target."""
    name = str(device) if isinstance(device, torch.device) else settings.name_of(device)
    return name[:3] if name in ("cpu:0", "mps:0") else name


def _scope(scope: Any) -> Any:
    return None if scope is None else list(map(_name, scope)) if settings.is_collection(scope) else _name(scope)


def _key(device: Any) -> str:
    """The key for an entry of `devices`."""
    name = _name(device)
    if name.isdigit():
        family = next(family for family in _FAMILIES if _discover(family))
        name = f"{family}:{name}" if family in _INDEXED else family
    if name in _INDEXED:
        name += f":{_call(name, 'current_device') if _call(name, 'is_initialized') else 0}"
    family, _, index = name.partition(":")
    if family not in _FAMILIES or (not index.isdigit() if family in _INDEXED else name != family):
        raise InvalidArgumentError(f"{device!r} is not a device of {', '.join(_FAMILIES)}")
    return name


def _external(key: str) -> ExternalDevice:
    family, _, number = key.partition(":")
    if family == "cpu":
        return ExternalDevice(key)
    if family == "mps":
        return ExternalDevice(
            key, trim=lambda: _call("mps", "empty_cache"), memory_used=lambda: _call("mps", "driver_allocated_memory")
        )

    def activate() -> None:
        if not hasattr(torch, family):
            raise InvalidArgumentError(f"cannot use {key}: there is no torch.{family}")
        _call(family, "set_device", int(number))

    def trim() -> None:
        # Only the janitor's thread gets here, so there is no current device to restore. Where the device cannot be
        # made current, emptying the cache may still work.
        with contextlib.suppress(Exception):
            activate()
        _call(family, "empty_cache")

    return ExternalDevice(
        key,
        activate,
        trim=trim,
        memory_used=lambda: _call(family, "memory_reserved", int(number)),
        activate_each_task=True,
    )


def _torch_warmup(given: Any) -> WarmupTask:
    warmup = settings.as_warmup(given)
    return WarmupTask(lambda device, phase: warmup.fn(torch.device(device.key), phase), warmup.scope)


def _run(inference_mode: bool, fn: Callable[..., T], args: Any, kwargs: Any) -> T:
    # Leaving either restores the gradient mode that the worker's warm-up chose. inference_mode(False) would enable it.
    with torch.inference_mode() if inference_mode else torch.set_grad_enabled(torch.is_grad_enabled()):
        return fn(*args, **kwargs)


class DeviceThreadPool:
    """Workers for each of PyTorch's devices. A device is a string, a string enum, an integer or a `torch.device`."""

    def __init__(
        self,
        devices: Iterable[Any] | None = None,
        *,
        include_cuda: bool = True,
        include_xpu: bool = True,
        include_npu: bool = True,
        include_mps: bool = True,
        include_cpu: bool = True,
        inference_mode: bool = False,
        warmups: Mapping[str, WarmupTask] | None = None,
        empty_cache_every_n: int = 50,
        workers: Mapping[str, int] | None = None,
        gc_debounce_seconds: float = 0.02,
        gc_min_interval_seconds: float = 0.0,
        pin_cpu_workers: bool = False,
        pin_accelerator_workers: bool = False,
    ) -> None:
        if devices is None:
            included = zip(_FAMILIES, (include_cuda, include_xpu, include_npu, include_mps, include_cpu), strict=True)
            keys = [key for family, is_included in included if is_included for key in _discover(family)]
        else:
            keys = [_key(device) for device in (devices if settings.is_collection(devices) else [devices])]
        keys.sort(key=lambda key: _FAMILIES.index(key.partition(":")[0]))
        self._inference_mode = bool(inference_mode)
        self._pool = DevicePool(
            [_external(key) for key in keys],
            workers=workers,
            warmups={
                name: _torch_warmup(each) for name, each in settings.entries(warmups, "warmups") if each is not None
            },
            trim_every=empty_cache_every_n,
            trim_debounce_seconds=gc_debounce_seconds,
            trim_min_interval_seconds=max(settings.seconds(gc_min_interval_seconds, "gc_min_interval_seconds"), 0.0),
            pin_cpu_workers=pin_cpu_workers,
            pin_accelerator_workers=pin_accelerator_workers,
        )
        self._cuda_keys = {key for key, entry in self._pool.snapshot()["keys"].items() if entry["type"] == "cuda"}

    def submit(self, device: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Runs `fn` on a worker of the device. The keywords `cuda_event` and `inference_mode` are the pool's."""
        return self._submit(device, False, fn, args, kwargs)

    def submit_serial(self, device: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """As `submit`, but such tasks of one key run one at a time, in order, on one worker."""
        return self._submit(device, True, fn, args, kwargs)

    def do(self, device: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """As `submit`, but waits and returns the result."""
        return result_or_cancel(self._submit(device, False, fn, args, kwargs))

    def _submit(self, device: Any, serial: bool, fn: Callable[..., T], args: Any, kwargs: Any) -> Future[T]:
        key = self._pool.resolve(_name(device))
        event, mode = kwargs.pop("cuda_event", None), kwargs.pop("inference_mode", None)
        if event is not None and key not in self._cuda_keys:
            raise InvalidArgumentError(f"cuda_event is only valid for CUDA devices, not for {key}")
        if not callable(fn):
            raise TypeError(f"a task must be callable, not {fn!r}")
        mode = self._inference_mode if mode is None else bool(mode)
        return self._pool._submit(key, serial, event, _run, (mode, fn, args, kwargs), {})

    def wait(self, scope: Any = None, *, lock: bool = False) -> DeviceLock | None:
        """Drains the scope. With `lock`, returns a context manager that drains it and then holds its locks."""
        if lock:
            return self._pool.wait(_scope(scope), lock=True)
        self._pool.wait(_scope(scope))
        return None

    def lock(self, devices: Any = None) -> DeviceLock:
        return self._pool.lock(_scope(devices))

    def device_lock(self, device: Any) -> DeviceLock:
        return self._pool.lock(self._pool.resolve(_name(device)))

    def read_lock(self, device: Any) -> DeviceLock:
        return self._pool.read_lock(_scope(device))

    def no_auto_gc(self) -> TrimPause:
        return self._pool.pause_trimming()

    def stats(self) -> dict[str, Any]:
        return self._pool.stats()

    def device_completed(self, device: Any) -> int:
        return int(self.stats()["per_device"][self._pool.resolve(_name(device))])

    def total_completed(self) -> int:
        return int(self.stats()["total"])

    def snapshot(self) -> dict[str, Any]:
        return self._pool.snapshot()

    def table(self) -> str:
        return self._pool.table()

    def shutdown(self, wait: bool = True) -> None:
        self._pool.shutdown(wait)

    def __enter__(self) -> "DeviceThreadPool":
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._pool.__exit__(kind, *rest)
