"""The pools' threads. They are daemons, since an idle pool must not keep the process alive; see `_pool_exit`."""

import os
import threading
import time
from collections.abc import Callable

from ._core import NativePool


class Crew:
    """The threads of one pool."""

    def __init__(self) -> None:
        self.pool: NativePool | None = None
        self.threads: list[threading.Thread] = []

    def start(self, name: str, body: Callable[[], None]) -> None:
        thread = threading.Thread(target=_serve, args=(body,), name=name, daemon=True)
        working[thread] = self
        try:
            thread.start()
        except RuntimeError:
            del working[thread]
            raise
        self.threads.append(thread)

    def join(self, deadline: float | None = None) -> None:
        if working.get(threading.current_thread()) is self:
            return
        for thread in self.threads:
            thread.join(None if deadline is None else max(deadline - time.monotonic(), 0))


# It keeps a pool that has been dropped known for as long as any of its threads runs.
working: dict[threading.Thread, Crew] = {}
os.register_at_fork(after_in_child=working.clear)


def _serve(body: Callable[[], None]) -> None:
    try:
        body()
    finally:
        working.pop(threading.current_thread(), None)
