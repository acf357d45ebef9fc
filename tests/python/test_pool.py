"""The pool from Python. tests/pool has the rules of its locks and janitor in full."""

import asyncio
import concurrent.futures as futures
import contextvars
import enum
import gc
import os
import random
import threading
import weakref
from contextlib import contextmanager

import pytest

import muster
from muster import DevicePool, ExternalDevice, WarmupScope, WarmupTask

FOR_EVER = 120


@pytest.fixture
def pool():
    devices = ["cpu", ExternalDevice("npu:0"), ExternalDevice("npu:1")]
    with DevicePool(devices, workers={"npu:1": 3, "io:cpu": 1}) as made:
        yield made


@contextmanager
def occupied(pool, key):
    started, released = threading.Event(), threading.Event()
    future = pool.submit(key, lambda: started.set() or released.wait(FOR_EVER))
    assert started.wait(FOR_EVER)
    try:
        yield future
    finally:
        released.set()


def fail(error):
    raise error


def test_by_default_it_has_every_device_and_makes_each_current():
    with DevicePool() as pool:
        keys = [device.key for device in muster.devices()]
        assert pool.stats() == {"per_device": dict.fromkeys(keys, 0), "total": 0, "threshold": 50}
        for device in muster.devices():
            pool.call(device, muster.set_current_device, "cpu")
            assert pool.call(device, muster.current_device) == device


def test_arguments_reach_the_task_whatever_their_names(pool):
    assert pool.call("cpu", dict, [(1, 2)], device=3, fn=4, self=5) == {1: 2, "device": 3, "fn": 4, "self": 5}


def test_targets_may_be_indices_devices_and_string_enums(pool):
    kind = enum.Enum("Kind", {"LOADER": "io"}, type=str)
    targets = [1, muster.Device("cpu"), ExternalDevice("npu:0"), kind.LOADER]
    names = [pool.call(target, lambda: threading.current_thread().name.split("#")[0]) for target in targets]
    assert names == ["npu:1", "cpu", "npu:0", "io:cpu"]


@pytest.mark.parametrize("target", ["npu", "all", "cuda:0", "", 2, -1, None, 1.0, True, ["cpu"]])
def test_a_bad_target_is_a_value_error(pool, target):
    with pytest.raises(ValueError):
        pool.submit(target, int)
    assert pool.snapshot()["in_flight"] == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workers": {"cpu": 1.5}}, "must be an integer, not 1.5"),
        ({"workers": {"cuda:9": "2"}}, "must be an integer"),
        ({"workers": {"io:cpu": 2}}, "at most its parent's 1"),
        ({"workers": 4}, "must be a dict"),
        ({"warmups": {"cpu": 3}}, "must be callable"),
        ({"trim_debounce_seconds": float("nan")}, "must be finite"),
        ({"trim_min_interval_seconds": None}, "must be a number"),
        ({"devices": []}, "at least one device"),
        ({"devices": ["metal:0"]}, "metal"),
        ({"devices": [ExternalDevice("all")]}, "cannot be a device's key"),
    ],
)
def test_bad_configuration_is_a_value_error_and_leaves_no_thread(options, words):
    before = set(threading.enumerate())
    with pytest.raises(ValueError, match=words):
        DevicePool(**{"devices": ["cpu"], **options})
    assert set(threading.enumerate()) <= before


def test_a_thread_that_cannot_start_leaves_none(monkeypatch):
    start, started = threading.Thread.start, []

    def start_two(thread):
        if len(started) == 2:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_two)
    with pytest.raises(RuntimeError, match="can't start"):
        DevicePool("cpu", workers={"cpu": 4})
    assert [thread.is_alive() for thread in started] == [False, False]


@pytest.mark.parametrize("error", [KeyError("k"), SystemExit(3), KeyboardInterrupt()])
def test_any_exception_goes_to_the_future_and_the_worker_lives(pool, error):
    future = pool.submit("cpu", fail, error)
    with pytest.raises(type(error)) as caught:
        future.result()
    assert caught.value is error is future.exception()
    assert caught.traceback[-1].name == "fail"
    assert pool.call("cpu", int) == 0
    assert pool.stats()["per_device"]["cpu"] == 2


def test_only_an_exception_that_nobody_saw_is_logged(pool, caplog):
    pool.submit("cpu", fail, KeyError("forgotten"))
    pool.submit("cpu", fail, KeyError("seen")).exception()
    pool.wait()
    assert [record.exc_info[1].args for record in caplog.records] == [("forgotten",)]


def test_futures_have_the_states_of_the_stock_class(pool):
    with occupied(pool, "cpu") as running:
        queued, calls = pool.submit("cpu", fail, AssertionError()), []
        queued.add_done_callback(calls.append)
        assert isinstance(queued, futures.Future)
        assert (running.running(), running.cancel(), queued.running(), queued.done()) == (True, False, False, False)
        assert "running" in repr(running)
        for timeout in (0, -1, 0.01):
            with pytest.raises(futures.TimeoutError):
                queued.result(timeout)
        assert queued.cancel() and queued.cancel() and queued.cancelled() and calls == [queued]
        assert futures.wait([queued], FOR_EVER).done == {queued}
        with pytest.raises(futures.CancelledError):
            queued.result()
    assert running.result(float("inf")) and not running.running()


def test_wait_and_as_completed_work(pool):
    with occupied(pool, "cpu") as slow:
        failing = pool.submit("io", fail, KeyError())
        assert futures.wait([slow, failing], FOR_EVER, futures.FIRST_EXCEPTION) == ({failing}, {slow})
        many = [pool.submit(1, pow, n, 2) for n in range(500)]
        assert sorted(each.result() for each in futures.as_completed(many, FOR_EVER)) == [n * n for n in range(500)]
    assert futures.wait([slow], FOR_EVER).done == {slow}
    assert isinstance(failing.exception(), KeyError)


def test_asyncio_awaits_and_cancels_them(pool):
    async def main():
        with pytest.raises(KeyError):
            await asyncio.wrap_future(pool.submit(0, fail, KeyError()))
        with occupied(pool, "cpu"):
            queued = pool.submit("cpu", int)
            asyncio.wrap_future(queued).cancel()
            await asyncio.sleep(0)
            assert queued.cancelled()
        return await asyncio.gather(*(asyncio.wrap_future(pool.submit(1, abs, -n)) for n in range(9)))

    assert asyncio.run(main()) == list(range(9))


def test_callbacks_run_outside_the_lock_and_do_not_delay_the_result(pool, caplog):
    seen, journal = threading.Event(), []

    def callback(_):
        with pool.lock("cpu"):
            journal.append(seen.wait(FOR_EVER))

    with occupied(pool, "cpu") as future:
        future.add_done_callback(fail)
        future.add_done_callback(callback)
    future.result()
    seen.set()
    pool.wait()
    assert journal == [True] and "a callback" in caplog.text


def test_workers_keep_no_argument_or_result(pool):
    argument, result = set(), set()
    references = [weakref.ref(argument), weakref.ref(result)]
    kept = pool.submit("cpu", len, argument)
    pool.submit("cpu", [result].pop)
    del argument, result
    pool.wait()
    gc.collect()
    assert [reference() for reference in references] == [None, None] and kept.done()


def test_thread_locals_of_a_warmup_are_there_for_tasks():
    local, phases, npu = threading.local(), [], ExternalDevice("npu:0", activate=lambda: setattr(local, "bound", True))

    def warm(device, phase):
        phases.append((device, phase, local.bound))
        local.handle = threading.get_ident()

    warmups = {"NPU": WarmupTask(warm, WarmupScope.THREAD_AND_DEVICE)}
    with DevicePool([npu], workers={"npu:per": 2}, warmups=warmups) as pool:
        both = threading.Barrier(2)
        tasks = [
            pool.submit(npu, lambda: (both.wait(FOR_EVER), local.handle == threading.get_ident())) for _ in range(6)
        ]
        assert all(task.result()[1] for task in tasks)
    assert phases == [("npu:0", WarmupScope.DEVICE, True)] + [("npu:0", WarmupScope.THREAD, True)] * 2
    assert phases[0][0] is npu


def test_the_error_of_a_warmup_or_of_binding_reaches_every_task():
    error, calls = OSError("cold"), []
    warmups = {"cpu": WarmupTask(lambda *given: calls.append(given) or fail(error))}
    with DevicePool(["cpu", ExternalDevice("npu:0", lambda: fail(error))], warmups=warmups) as pool:
        assert [pool.submit(key, int).exception() for key in ["cpu", "npu"] * 2] == [error] * 4
        for _ in range(2):
            with pytest.raises(OSError, match="cold"):
                pool.map(9, lambda *_: None)
    assert calls == [(muster.Device("cpu"), WarmupScope.DEVICE)]


def test_serial_tasks_run_in_order_and_events_come_first(pool):
    order = []
    for n in range(200):
        pool.submit_serial(1, order.append, n)
    pool.wait("npu")
    event = type("Event", (), {"synchronize": lambda _: order.append("event")})()
    pool.submit_after(0, event, order.append, "task").result()
    assert order == [*range(200), "event", "task"]
    with pytest.raises(ValueError, match="only accelerators"):
        pool.submit_after("cpu", event, int)


def test_locks_are_context_managers_that_report_misuse(pool):
    with pytest.raises(ValueError, match="not in the pool"):
        pool.lock(["cpu", "cuda"])
    before = pool.submit("io", int)
    with pool.wait(["cpu", 0], lock=True) as lock, pool.read_lock("cpu"):
        held = pool.submit("io", int)
        assert before.done() and pool.call(1, int) == 0 and not held.done()
        assert isinstance(pool.submit(1, lock.release).exception(), RuntimeError)
        for wait in (held.result, pool.wait, lambda: pool.call("cpu", int)):
            with pytest.raises(RuntimeError, match="would deadlock"):
                wait()
    assert held.result() == 0
    with pytest.raises(RuntimeError, match="would deadlock"):
        pool.call("cpu", pool.lock().acquire)


def test_a_task_can_wait_for_tasks_of_its_own_only_worker(pool):
    def factorial(n):
        return n * pool.submit("cpu", factorial, n - 1).result() if n else 1

    assert pool.call("cpu", factorial, 10) == 3628800


@pytest.mark.parametrize("submit", [DevicePool.submit, DevicePool.submit_serial])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_nested_task_sees_its_warmups_state_and_not_its_callers(workers, submit):
    local, variable = threading.local(), contextvars.ContextVar("variable", default="unset")

    def state():
        return local.mode, variable.get()

    def outer():
        local.mode = "outer"
        variable.set("outer")
        return submit(pool, "cpu", state).result(), state()

    before = set(threading.enumerate())
    warmups = {"cpu": WarmupTask(lambda *_: setattr(local, "mode", "warm"), WarmupScope.THREAD)}
    with DevicePool("cpu", workers={"cpu": workers}, warmups=warmups) as pool:
        assert pool.call("cpu", outer) == (("warm", "unset"), ("outer", "outer"))
    assert set(threading.enumerate()) <= before


def test_a_spare_that_cannot_start_fails_only_the_wait(pool, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="can't start"):
        patch.setattr(threading.Thread, "start", lambda _: fail(RuntimeError("can't start new thread")))
        pool.call("cpu", pool.call, "cpu", int)
    assert pool.call("cpu", pool.call, "cpu", int) == 0


def test_the_janitor_trims_after_a_pause_and_reports_it():
    trimmed, calls = threading.Event(), []
    npu = ExternalDevice(
        "npu:0", None, lambda: calls.append("sync"), trimmed.set, memory_used=lambda: 2 << 30, close=calls.clear
    )
    with DevicePool([npu], trim_every=2, trim_debounce_seconds=0) as pool:
        with pool.pause_trimming(), pool.pause_trimming():
            for _ in range(3):
                pool.call(0, int)
            assert pool.snapshot()["pending"] == ["npu:0"] and not trimmed.is_set()
        assert trimmed.wait(FOR_EVER)
        pool.synchronize()
        assert calls == ["sync"]
    snapshot = pool.snapshot()
    assert snapshot["last_sweep"].endswith("memory used: npu:0 2G") and calls == []
    assert snapshot["keys"]["npu:0"] == {
        **{"type": "npu", "index": 0, "device": "npu:0", "workers": 1},
        **{"in_flight": 0, "completed": 3, "cancelled": 0, "until_trim": 2},
    }
    assert pool.table().endswith("passes: 1; pending: none")


def test_pinning_keeps_a_worker_on_the_first_allowed_core():
    with DevicePool("cpu", workers={"io:cpu": 1}, pin_cpu_workers=True) as pool:
        allowed = os.sched_getaffinity(0)
        assert [pool.call(key, os.sched_getaffinity, 0) for key in ("cpu", "io")] == [{min(allowed)}, allowed]


def test_shutdown_finishes_or_cancels_every_task_and_ends_the_threads():
    before = set(threading.enumerate())
    for cancel in (False, True):
        pool = DevicePool(["cpu", ExternalDevice("npu:0")])
        with occupied(pool, "cpu"):
            queued = [pool.submit("cpu", int) for _ in range(50)]
            pool.shutdown(wait=False, cancel_futures=cancel)
            with pytest.raises(RuntimeError, match="has been shut down"):
                pool.submit("npu", int)
        pool.shutdown()
        assert {(future.done(), future.cancelled()) for future in queued} == {(True, cancel)}
        assert set(threading.enumerate()) <= before


def test_a_dropped_pool_finishes_its_tasks_and_ends_its_threads():
    pool, released = DevicePool("cpu"), threading.Event()
    pool.submit("cpu", released.wait, FOR_EVER)
    last = pool.submit("cpu", threading.current_thread)
    del pool
    released.set()
    last.result(FOR_EVER).join(FOR_EVER)
    assert not last.result().is_alive()


def test_map_gives_results_in_item_order_and_splits_what_does_not_fit(pool):
    def square(device, items):
        if len(items) > 40:
            raise MemoryError
        if device == "npu:0":
            raise muster.DeviceLostError("gone")
        return [n * n for n in items]

    assert [n for part in pool.map(1000, square) for n in part] == [n * n for n in range(1000)]
    assert pool.map([], square) == []
    assert set(pool.map("abcdefgh", lambda device, _: device, scope=1)) == {"npu:1"}
    with pytest.raises(ZeroDivisionError):
        pool.map(100, lambda *_: 1 / 0)
    with pytest.raises(ValueError, match="items must be at least 0"):
        pool.map(-1, square)
    assert sum(pool.call("cpu", pool.map, 30, lambda _, items: len(items), scope="cpu")) == 30


def test_many_threads_submit_cancel_wait_and_lock_at_once(pool):
    runs, callbacks, everything = [], [], []

    def client(seed):
        choices = random.Random(seed)
        for _ in range(1500):
            future = pool.submit(choices.choice(["cpu", "io", 0, 1]), runs.append, None)
            future.add_done_callback(callbacks.append)
            everything.append(future)
            choice = choices.randrange(100)
            if choice < 20:
                choices.choice(everything[-20:]).cancel()
            elif choice == 20:
                futures.wait(everything[-9:])
            elif choice == 21:
                with pool.lock("npu"):
                    pass

    with futures.ThreadPoolExecutor(4) as clients:
        list(clients.map(client, range(4)))
    pool.wait()
    assert len(callbacks) == len(set(callbacks)) == 6000
    assert len(runs) == pool.stats()["total"] == sum(not future.cancelled() for future in everything)
