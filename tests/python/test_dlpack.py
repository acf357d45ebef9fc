import enum
import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import muster


def grid():
    return np.arange(12, dtype=np.float32).reshape(3, 4).copy()


@pytest.mark.parametrize("view", [np.asarray, np.transpose, np.flip, lambda a: a[1:, ::2], lambda a: a[1, 2, ...]])
def test_memory_is_shared_both_ways(view):
    source = view(grid())
    tensor = muster.from_dlpack(source)
    back = np.from_dlpack(tensor)
    source += 100
    assert_array_equal(back, source, strict=True)
    assert (back.ctypes.data, back.strides) == (source.ctypes.data, source.strides)
    assert tensor.strides == tuple(stride // 4 for stride in source.strides)
    assert_array_equal(tensor.contiguous().numpy(), source)


def test_a_producer_may_name_its_device_by_an_enumeration_as_pytorch_does():
    class Producer:
        def __dlpack_device__(self):
            return enum.IntEnum("DLDeviceType", ["kDLCPU"]).kDLCPU, 0

        def __dlpack__(self, **options):
            return grid().__dlpack__(**options)

    assert_array_equal(muster.from_dlpack(Producer()).numpy(), grid())


def test_read_only_memory_is_copied():
    source = np.frombuffer(bytes(range(8)), np.uint8)
    tensor = muster.from_dlpack(source)
    assert_array_equal(tensor.numpy(), source)
    assert not np.shares_memory(tensor.numpy(), source)


def test_the_source_lives_exactly_as_long_as_its_views():
    source = grid()
    alive = weakref.ref(source)
    views = [muster.from_dlpack(source).numpy()]
    del source
    gc.collect()
    assert alive() is not None
    other = threading.Thread(target=views.clear)
    other.start()
    other.join()
    assert alive() is None


def test_exported_memory_is_released_with_the_last_array_or_unused_capsule():
    before = muster.memory_stats("cpu")["active"]
    tensor = muster.tensor(np.ones(1 << 16, np.float32))
    held = [np.from_dlpack(tensor), tensor.__dlpack__()]
    del tensor
    while held:
        assert muster.memory_stats("cpu")["active"] >= before + (4 << 16)
        held.pop(0)
    assert muster.memory_stats("cpu")["active"] <= before


def test_a_capsule_is_used_once():
    capsule = grid().__dlpack__()
    assert_array_equal(muster.from_dlpack(capsule).numpy(), grid())
    with pytest.raises(ValueError, match="used already"):
        muster.from_dlpack(capsule)


def test_the_consumer_may_ask_for_a_copy_but_not_for_another_device():
    tensor = muster.tensor(grid())
    assert tensor.__dlpack_device__() == (1, 0)
    copy = muster.from_dlpack(tensor.__dlpack__(copy=True, max_version=(1, 0))).numpy()
    assert_array_equal(copy, grid())
    assert not np.shares_memory(copy, tensor.numpy())
    with pytest.raises(BufferError):
        tensor.__dlpack__(dl_device=(2, 0))


def test_from_dlpack_refuses_what_has_no_dlpack():
    with pytest.raises(TypeError, match="not list"):
        muster.from_dlpack([1, 2])
