"""The device pool. The native one decides everything; this translates arguments and makes the futures."""

import functools
import weakref
from collections.abc import Callable, Iterable, Mapping, Sized
from concurrent import futures
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar, overload

from . import _pool_exit
from . import _pool_settings as settings
from ._core import Device, DeviceLock, NativePool, TrimPause
from ._errors import DeviceUnavailableError, Error, ErrorCode, InvalidArgumentError
from ._future import Future
from ._pool_settings import ExternalDevice, Scope, Target, WarmupTask, name_of, scope_text
from ._pool_threads import Crew

T = TypeVar("T")


class UnavailablePoolDeviceError(DeviceUnavailableError, ValueError):
    """Naming a device that cannot be used is also bad configuration."""


class DevicePool:
    """Workers, a reader-writer lock and counters for each device, and a janitor that trims their caches.

    `workers` maps "cuda:0", "cuda:per" or an alias such as "loader:cpu" to a count. `warmups` maps a family, an alias
    name or "default" to a WarmupTask. After `trim_every` tasks on one accelerator, all accelerators are trimmed.
    """

    def __init__(
        self,
        devices: Iterable[str | Device | ExternalDevice] | str | Device | ExternalDevice | None = None,
        *,
        workers: Mapping[str, int] | None = None,
        warmups: Mapping[str, WarmupTask] | None = None,
        trim_every: int = 50,
        trim_debounce_seconds: float = 0.02,
        trim_min_interval_seconds: float = 0.0,
        pin_cpu_workers: bool = False,
        pin_accelerator_workers: bool = False,
    ) -> None:
        listed = settings.device_list(devices)
        self._find_device = settings.device_finder(listed)
        self._crew = Crew()
        arguments = {
            "devices": listed,
            "workers": {
                key: settings.integer(count, f"the worker count of '{key}'")
                for key, count in settings.entries(workers, "workers")
            },
            "warmups": {
                name: settings.native_warmup(settings.as_warmup(warmup), self._find_device)
                for name, warmup in settings.entries(warmups, "warmups")
                if warmup is not None
            },
            "trim_every": settings.integer(trim_every, "trim_every"),
            "trim_debounce_seconds": settings.seconds(trim_debounce_seconds, "trim_debounce_seconds"),
            "trim_min_interval_seconds": settings.seconds(trim_min_interval_seconds, "trim_min_interval_seconds"),
            "pin_cpu_workers": bool(pin_cpu_workers),
            "pin_accelerator_workers": bool(pin_accelerator_workers),
            "start_thread": self._crew.start,
        }
        try:
            self._native = self._crew.pool = NativePool(arguments)
        except DeviceUnavailableError as error:
            raise UnavailablePoolDeviceError(*error.args) from None
        except Exception:
            self._crew.join()
            raise
        # A pool that is dropped finishes its tasks, and then its threads end.
        weakref.finalize(self, self._native.shutdown, False, False).atexit = False

    def submit(self, device: Target, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> futures.Future[T]:
        """Runs `fn(*args, **kwargs)` on a worker, with the device current and under its shared lock."""
        return self._submit(device, False, None, fn, args, kwargs)

    def submit_serial(self, device: Target, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> futures.Future[T]:
        """As `submit`, but such tasks of one key run one at a time, in order, on one worker."""
        return self._submit(device, True, None, fn, args, kwargs)

    def submit_after(
        self, device: Target, event: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> futures.Future[T]:
        """As `submit`, but the worker first calls `event.synchronize()`, outside the lock. Accelerators only."""
        return self._submit(device, False, event, fn, args, kwargs)

    def call(self, device: Target, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        """Submits, waits and returns the result. If the wait is interrupted, the task is cancelled."""
        return result_or_cancel(self._submit(device, False, None, fn, args, kwargs))

    def _submit(
        self, device: Target, serial: bool, event: Any, fn: Callable[..., T], args: Any, kwargs: Any
    ) -> Future[T]:
        if not callable(fn):
            raise TypeError(f"a task must be callable, not {fn!r}")
        if event is not None:
            if not callable(getattr(event, "synchronize", None)):
                raise InvalidArgumentError(f"an event must have a synchronize() method, and {event!r} has none")
            event = event.synchronize
        if _pool_exit.has_begun:
            fn = _pool_exit.admit(fn)
        future: Future[T] = Future()
        target = device if type(device) is str else name_of(device)
        future._task = self._native.submit(target, serial, event, future, fn, args, kwargs)
        if _pool_exit.is_last_chance:
            _pool_exit.wait_for_tasks()
        return future

    def map(
        self,
        items: int | Sized,
        fn: Callable[[Any, range], T],
        fixed_bytes: int = 0,
        item_bytes: int = 1,
        *,
        scope: Scope = None,
    ) -> list[T]:
        """Calls `fn(device, range)` for ranges that cover the items, more of them on faster devices.

        Returns what each call did, in item order. A range that fails for lack of memory or by a device's fault runs
        again, perhaps in pieces or elsewhere.
        """
        count = len(items) if isinstance(items, Sized) else items
        sizes = {"items": count, "fixed_bytes": fixed_bytes, "item_bytes": item_bytes}
        for name, size in sizes.items():
            if not 0 <= settings.integer(size, name) < 2**63:
                raise InvalidArgumentError(f"{name} must be at least 0 and fit in 64 bits, not {size}")
        if _pool_exit.has_begun:
            fn = _pool_exit.admit(fn)
        by_start: dict[int, T] = {}

        def run(key: str, begin: int, end: int) -> None:
            by_start[begin] = fn(self._find_device(key), range(begin, end))

        self._native.map(count, run, fixed_bytes, item_bytes, scope_text(scope), _describe)
        return [by_start[begin] for begin in sorted(by_start)]

    @overload
    def wait(self, scope: Scope = None, *, lock: Literal[False] = False) -> None: ...
    @overload
    def wait(self, scope: Scope = None, *, lock: Literal[True]) -> DeviceLock: ...
    def wait(self, scope: Scope = None, *, lock: bool = False) -> DeviceLock | None:
        """Returns when the scope has nothing queued or running.

        With `lock`, it returns a context manager that does so on entry and then holds the exclusive locks.
        """
        if lock:
            return self._native.lock(scope_text(scope), False, True)
        self._native.wait(scope_text(scope), None)
        return None

    def lock(self, scope: Scope = None) -> DeviceLock:
        """A context manager inside which no task runs on these devices. Tasks can still be submitted."""
        return self._native.lock(scope_text(scope), False, False)

    def read_lock(self, scope: Scope = None) -> DeviceLock:
        """A context manager that keeps exclusive locks and sweeps off these devices, while tasks go on."""
        return self._native.lock(scope_text(scope), True, False)

    def pause_trimming(self) -> TrimPause:
        """A context manager that defers sweeps until the last such pause ends."""
        return self._native.pause()

    def trim(self) -> None:
        """Sweeps now, on this thread."""
        self._native.trim()

    def synchronize(self) -> None:
        """Waits for the work that has been handed to each device itself."""
        self._native.synchronize()

    def resolve(self, device: Target) -> str:
        """The key that a target stands for."""
        return self._native.resolve(name_of(device))

    def stats(self) -> dict[str, Any]:
        """Completed tasks, failed ones included: "per_device", "total", and the trim "threshold"."""
        now = self.snapshot()
        per_device = {key: entry["completed"] for key, entry in now["keys"].items()}
        return {"per_device": per_device, "total": now["completed"], "threshold": now["threshold"]}

    def snapshot(self) -> dict[str, Any]:
        """Every counter at one instant."""
        return self._native.snapshot()

    def table(self) -> str:
        """The snapshot as an aligned table."""
        return self._native.table()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses new tasks. Accepted ones still run, unless they are cancelled. Inside a task it never waits."""
        self._native.shutdown(bool(wait), bool(cancel_futures))
        if wait:
            self._crew.join()

    def __enter__(self) -> "DevicePool":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_interrupted = kind is not None and issubclass(kind, KeyboardInterrupt)
        is_exiting = kind is not None and issubclass(kind, SystemExit)
        self.shutdown(not (is_interrupted or is_exiting), cancel_futures=is_interrupted)


def called_within(manager: AbstractContextManager[object], fn: Callable[..., T]) -> Callable[..., T]:
    """What a lock or a pause does as a decorator."""

    @functools.wraps(fn)
    def wrapper(*args: Any, **kwargs: Any) -> T:
        with manager:
            return fn(*args, **kwargs)

    return wrapper


def result_or_cancel(future: futures.Future[T]) -> T:
    try:
        return future.result()
    except BaseException:
        future.cancel()
        raise
    finally:
        del future  # the traceback keeps this frame


def _describe(error: BaseException) -> tuple[int, str]:
    """The code that tells `map` whether to try again, and the text for its log."""
    code = getattr(error, "code", ErrorCode.INTERNAL) if isinstance(error, Error) else ErrorCode.INTERNAL
    # PyTorch's and CuPy's exceptions have this name.
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        code = ErrorCode.OUT_OF_MEMORY
    return int(code), f"{type(error).__name__}: {error}"
