"""The pools' threads, and what becomes of their work when the interpreter exits.

They are daemon threads, so that a task which never ends cannot keep the process from ending.
"""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable

from ._core import NativePool
from ._future import logger

# How long an exit waits for all work to finish, and then for the tasks that are running.
DRAIN_SECONDS = 2.0
JOIN_SECONDS = 1.0


class Crew:
    """The threads of one pool. It is known to the exit handler for as long as any of them runs."""

    def __init__(self) -> None:
        self.pool: NativePool | None = None
        self.threads: list[threading.Thread] = []

    def start(self, name: str, body: Callable[[], None]) -> None:
        thread = threading.Thread(target=_serve, args=(body,), name=name, daemon=True)
        _watch_exit()
        _working[thread] = self
        try:
            thread.start()
        except RuntimeError:
            del _working[thread]
            raise
        self.threads.append(thread)

    def join(self, deadline: float | None = None) -> None:
        if threading.current_thread() in self.threads:
            return
        for thread in self.threads:
            thread.join(None if deadline is None else max(deadline - time.monotonic(), 0))


_working: dict[threading.Thread, Crew] = {}
_watched: list[bool] = []


def _serve(body: Callable[[], None]) -> None:
    try:
        body()
    finally:
        _working.pop(threading.current_thread(), None)


def _watch_exit() -> None:
    if not _watched:
        _watched.append(True)
        atexit.register(_wind_down)
        os.register_at_fork(after_in_child=_working.clear)


def _wind_down() -> None:
    crews = {crew: crew.pool for crew in _working.copy().values() if crew.pool is not None}
    # The interpreter sets last_value when it prints an uncaught exception, Ctrl-C included.
    has_failed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    deadline = time.monotonic() + (0 if has_failed else DRAIN_SECONDS)
    try:
        for pool in crews.values():
            pool.wait("all", deadline - time.monotonic())
    finally:
        unfinished = sum(pool.snapshot()["in_flight"] for pool in crews.values())
        for pool in crews.values():
            pool.shutdown(False, True)
    if unfinished and not has_failed:
        logger.warning("exiting with %d unfinished tasks: call shutdown() or wait() to finish them", unfinished)
    deadline = time.monotonic() + JOIN_SECONDS
    for crew in crews:
        crew.join(deadline)
