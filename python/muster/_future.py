"""The pool's futures. They keep the fields that `concurrent.futures.wait` and `as_completed` read, but block in the
pool, which can then see deadlocks; so a plain lock serves where the stock class builds a costly `Condition`."""

import logging
from _thread import RLock
from collections.abc import Callable
from concurrent import futures
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, PENDING, RUNNING
from typing import Any, TypeVar

from ._core import NativeTask

T = TypeVar("T")

logger = logging.getLogger("muster")


class _Unseen:
    """Logs a task's exception if it is dropped while it still has one."""

    def __init__(self, error: BaseException) -> None:
        self.error: BaseException | None = error

    def __del__(self) -> None:
        if self.error is not None:
            logger.error("a task failed, and nobody asked for its result", exc_info=self.error)


class Future(futures.Future[T]):
    _task: NativeTask
    _unseen: _Unseen | None = None
    _result: Any = None
    _exception: BaseException | None = None

    def __init__(self) -> None:
        self._condition = RLock()  # type: ignore[assignment]
        self._state = PENDING
        self._waiters = []
        self._done_callbacks: list[Callable[[futures.Future[T]], object]] = []

    def _resolve(self, result: T, error: BaseException | None, cancelled: bool) -> bool:
        """The pool calls this once, and then `_run_callbacks` if it says that there are any."""
        self._result = result
        if error is not None:
            self._exception = error
            self._unseen = _Unseen(error)
        with self._condition:
            self._state = CANCELLED_AND_NOTIFIED if cancelled else FINISHED
            for waiter in self._waiters:
                if cancelled:
                    waiter.add_cancelled(self)
                elif error is None:
                    waiter.add_result(self)
                else:
                    waiter.add_exception(self)
            return bool(self._done_callbacks)

    def _run_callbacks(self) -> None:
        callbacks, self._done_callbacks = self._done_callbacks, []
        for callback in callbacks:
            try:
                callback(self)
            except BaseException:
                logger.exception("a callback of %r failed", self)

    def cancel(self) -> bool:
        # Another thread may be cancelling it at this moment.
        return self._task.cancel() and (self.cancelled() or self._task.wait(None))

    def running(self) -> bool:
        with self._condition:
            if self._state == PENDING and self._task.started():
                self._state = RUNNING
            return self._state == RUNNING

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._state != FINISHED:
            if self._state != CANCELLED_AND_NOTIFIED and not self._task.wait(timeout):
                raise futures.TimeoutError()
            if self._state != FINISHED:
                raise futures.CancelledError()
        if self._unseen is not None:
            self._unseen.error = None
        return self._exception

    def result(self, timeout: float | None = None) -> T:
        error = self.exception(timeout)
        if error is None:
            return self._result  # type: ignore[no-any-return]
        try:
            raise error
        finally:
            del self, error  # the traceback keeps this frame

    def __repr__(self) -> str:
        self.running()
        return super().__repr__()
