"""What becomes of the pools' work when the interpreter exits: it is finished, unless the program has failed."""

import atexit
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from ._core import NativePool
from ._errors import InvalidStateError
from ._future import logger
from ._pool_threads import working

T = TypeVar("T")

# How long the exit of a program that has failed waits for the tasks that are running.
JOIN_SECONDS = 1.0

# Tasks may still submit tasks, or their work would be lost; but one that submits itself again must not do so for ever.
MAX_GENERATIONS = 100

has_begun = False
is_last_chance = False  # no hook is left to run, so a task is finished as it is submitted
_wait_is_open = False  # it stays so if Ctrl-C ends the wait, which must not begin again
_this_thread = threading.local()


def admit(fn: Callable[..., T]) -> Callable[..., T]:
    """What to run for a task that comes once the exit has begun. Raises if accepting such tasks might never end."""
    thread = threading.current_thread()
    generation = getattr(_this_thread, "generation", 0) + 1
    if generation > MAX_GENERATIONS or (thread.daemon and thread not in working):
        raise InvalidStateError("cannot submit a task: the interpreter is exiting")

    def run(*args: Any, **kwargs: Any) -> T:
        _this_thread.generation = generation
        return fn(*args, **kwargs)

    return run


def _pools() -> set[NativePool]:
    return {crew.pool for crew in working.copy().values() if crew.pool is not None}


def _has_failed() -> bool:
    """Whether an exception, Ctrl-C included, ended the program. Test runners and GUIs also record those they catch."""
    traceback = getattr(sys, "last_traceback", None)
    reached_the_top = traceback is not None and traceback.tb_frame.f_code.co_name in ("<module>", "_run_module_as_main")
    return reached_the_top and not hasattr(sys, "ps1")


def _drain() -> None:
    # A task may hand work to a pool that has been waited for already, so go round until nothing changes.
    before = None
    while before != (now := {pool: pool.snapshot()["keys"] for pool in _pools()}):
        before = now
        for pool, keys in now.items():
            for key in keys:
                with contextlib.suppress(InvalidStateError):  # behind a lock that this thread never released
                    pool.wait(key, None)


def _finish_tasks() -> None:
    global has_begun, _wait_is_open
    has_begun = True
    if _wait_is_open or _has_failed():
        return
    _wait_is_open = True
    _drain()
    _wait_is_open = False


def wait_for_tasks() -> None:
    """For a submission after the last hook. A worker's tasks are waited for by whoever waits for that worker."""
    if threading.current_thread() not in working:
        _drain()


def _stop_pools() -> None:
    try:
        _finish_tasks()
    finally:
        pools = _pools()
        unfinished = sum(pool.snapshot()["in_flight"] for pool in pools)
        if unfinished and not _has_failed():
            logger.warning("exiting with %d unfinished tasks", unfinished)
        for pool in pools:
            pool.shutdown(False, True)
    deadline = time.monotonic() + JOIN_SECONDS
    for crew in set(working.copy().values()):
        crew.join(deadline)


def _runs_no_exit_handlers() -> bool:
    """A child of multiprocessing ends without them."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.parent_process() is not None


def _main_has_returned() -> None:
    """Tasks finish before any `atexit` handler runs, since those remove temporary folders and close logs."""
    global is_last_chance
    others = [thread for thread in threading.enumerate() if not thread.daemon and thread is not threading.main_thread()]
    is_last_chance = _runs_no_exit_handlers()
    if not others or is_last_chance:
        _finish_tasks()
    else:
        atexit.register(_finish_tasks)  # the program goes on in those threads; the last handler runs first


def _forget_exit() -> None:
    global has_begun, is_last_chance, _wait_is_open
    has_begun = is_last_chance = _wait_is_open = False


atexit.register(_stop_pools)
os.register_at_fork(after_in_child=_forget_exit)
try:
    threading._register_atexit(_main_has_returned)  # type: ignore[attr-defined]  # as concurrent.futures does
except RuntimeError:
    # The main thread has returned already. If it is the importer, it is in a handler, and later ones never run.
    has_begun = is_last_chance = threading.current_thread() is threading.main_thread() or _runs_no_exit_handlers()
