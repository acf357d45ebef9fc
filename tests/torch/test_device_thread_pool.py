"""muster.torch on real CPU tensors, with mocks for the modules of PyTorch's accelerators."""

import enum
import threading
from types import SimpleNamespace

import pytest
import torch

from muster.torch import DeviceLike, DeviceThreadPool, WarmUpCtx, WarmupTask

FOR_EVER = 120


@pytest.fixture
def accelerators(monkeypatch):
    """Two cuda devices and one xpu. Gives the device that is current on the calling thread."""
    local = threading.local()
    for family, count in (("cuda", 2), ("xpu", 1)):
        module = getattr(torch, family)
        monkeypatch.setattr(module, "is_available", lambda: True)
        monkeypatch.setattr(module, "device_count", lambda count=count: count)
        monkeypatch.setattr(
            module, "set_device", lambda index, family=family: setattr(local, "key", f"{family}:{index}")
        )
    return lambda: local.key


def keys(*devices, **options):
    with DeviceThreadPool(*devices, **options) as pool:
        return list(pool.stats()["per_device"])


def test_devices_are_discovered_unless_excluded(accelerators):
    assert keys() == ["cuda:0", "cuda:1", "xpu:0", "cpu"]
    assert keys(include_cuda=False, include_cpu=False) == ["xpu:0"]
    assert keys(["cpu", "xpu", torch.device("cuda", 1), 1, torch.device("cpu", 0)]) == ["cuda:1", "xpu:0", "cpu"]
    with pytest.raises(ValueError, match="is not a device of"):
        keys(["meta"])


def test_tasks_run_with_their_device_current_however_it_is_named(accelerators):
    kind = enum.Enum("Kind", {"XPU": "xpu"}, type=str)
    with DeviceThreadPool(["xpu:0", "cuda:0", "cuda:1"], workers={"io:cuda:0": 1}) as pool:
        pool.do(1, torch.cuda.set_device, 0)
        targets = [1, kind.XPU, torch.device("xpu"), torch.device("cuda:0"), "io"]
        assert [pool.do(target, accelerators) for target in targets] == ["cuda:1", "xpu:0", "xpu:0", "cuda:0", "cuda:0"]
        assert (pool.device_completed(torch.device("xpu")), pool.total_completed()) == (2, 6)
        for refused in (lambda: pool.submit(torch.device("cuda"), int), lambda: pool.device_lock("cuda")):
            with pytest.raises(ValueError, match="ambiguous"):
                refused()
        with pool.read_lock(torch.device("cuda")), pool.wait([torch.device("xpu")], lock=True), pool.lock(["xpu"]):
            assert not pool.submit("xpu", int).done()


def test_without_an_accelerator_an_integer_means_the_cpu():
    with DeviceThreadPool(["cpu"]) as pool:
        assert pool.do(3, torch.add, torch.ones(2), 2).tolist() == [3, 3]


@pytest.mark.parametrize("default", [False, True])
def test_a_task_may_override_inference_mode_and_leaks_nothing(default):
    def modes():
        return torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    with DeviceThreadPool(["cpu"], inference_mode=default) as pool:
        assert pool.do("cpu", modes, inference_mode=not default) == (not default, default)
        pool.do("cpu", torch.set_grad_enabled, default)
        assert pool.submit_serial("cpu", modes).result() == (default, not default)
        assert pool.do("cpu", lambda: pool.do("cpu", modes), inference_mode=not default) == (default, not default)


def test_a_thread_warmup_may_turn_gradients_off_for_good():
    warmups = {"cpu": WarmupTask(lambda *_: torch.set_grad_enabled(False), WarmUpCtx.THREAD)}
    with DeviceThreadPool(["cpu"], warmups=warmups) as pool:
        assert not pool.do("cpu", torch.is_grad_enabled)
        pool.do("cpu", int, inference_mode=True)
        pool.do("cpu", torch.set_grad_enabled, True)
        assert not pool.do("cpu", torch.is_grad_enabled)
        assert not pool.do("cpu", pool.do, "cpu", torch.is_grad_enabled)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_nested_task_is_outside_its_callers_autocast(workers):
    def product():
        return (torch.ones(2, 2, requires_grad=True) @ torch.ones(2, 2)).dtype, torch.is_grad_enabled()

    def outer():
        with torch.autocast("cpu"), torch.no_grad():
            return pool.do("cpu", product), product()

    with DeviceThreadPool(["cpu"], workers={"cpu": workers}) as pool:
        assert pool.do("cpu", outer) == ((torch.float32, True), (torch.bfloat16, False))


def test_pauses_and_locks_are_decorators(accelerators, monkeypatch):
    swept = threading.Event()
    monkeypatch.setattr(torch.xpu, "empty_cache", swept.set)
    with DeviceThreadPool(["xpu:0"], empty_cache_every_n=1, gc_debounce_seconds=0) as pool:

        @pool.no_auto_gc()
        def paused():
            pool.do("xpu", int)
            return swept.wait(0.05)

        @pool.device_lock("xpu")
        def locked(number):
            with pytest.raises(RuntimeError, match="would deadlock"):
                pool.do("xpu", int)
            return number

        assert not paused() and swept.wait(FOR_EVER)
        assert [locked(1), locked(number=2), locked.__name__, pool.do("xpu", int)] == [1, 2, "locked", 0]


def test_the_modules_types_are_as_in_gptqmodel():
    assert WarmUpCtx.THREAD == "thread" and WarmupTask(print, "device").scope is WarmUpCtx.DEVICE
    assert WarmUpCtx.THREAD_AND_DEVICE.invocation_order() == ("device", "thread")
    assert WarmUpCtx.THREAD.invocation_order() == (WarmUpCtx.THREAD,)
    assert DeviceLike.__args__ == (str, int, torch.device)


def test_a_cuda_event_is_awaited_first_and_refused_elsewhere(accelerators):
    order = []
    event = SimpleNamespace(synchronize=lambda: order.append("event"))
    with DeviceThreadPool() as pool:
        pool.do(0, order.append, "task", cuda_event=event)
        for device in ("cpu", "xpu"):
            with pytest.raises(ValueError, match="only valid for CUDA"):
                pool.submit(device, int, cuda_event=event)
    assert order == ["event", "task"]


def test_warmups_receive_a_torch_device_and_the_phase(accelerators):
    calls = []
    warmups = {"cuda": WarmupTask(lambda *given: calls.append(given), scope=WarmUpCtx.THREAD_AND_DEVICE)}
    with DeviceThreadPool(warmups=warmups) as pool:
        pool.do("cuda:1", int)
    assert calls == [(torch.device("cuda:1"), WarmUpCtx.DEVICE), (torch.device("cuda:1"), WarmUpCtx.THREAD)]


def test_empty_cache_is_looked_up_when_it_is_called(accelerators, monkeypatch):
    emptied, swept = [], threading.Event()
    with DeviceThreadPool(empty_cache_every_n=2, gc_debounce_seconds=0) as pool:
        with pool.no_auto_gc():
            for _ in range(2):
                pool.do("xpu", int)
            monkeypatch.setattr(torch.cuda, "empty_cache", lambda: emptied.append(accelerators()))
            monkeypatch.setattr(torch.xpu, "empty_cache", swept.set)
        assert swept.wait(FOR_EVER)
    assert emptied == ["cuda:0", "cuda:1"]
