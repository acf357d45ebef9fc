"""Tensors that stay on a mock card, and that other libraries share."""

import ctypes
import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from on_mock_card import OtherLibrary, counting, on_mock_card
from onnx_models import load, make_model

import muster
import muster.onnxruntime as ort
from muster import ops

both_families = pytest.mark.parametrize("family", ["cuda", "hip"])
lazily = on_mock_card(MOCK_LAZY=1)
slowly = on_mock_card({"launch_us": 100_000})  # so that no wait is over before it has to sleep
SIZE = 64


class DLTensor(ctypes.Structure):
    """As dlpack.h has it."""

    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


def contents_of(capsule):
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return DLTensor.from_address(unwrap(capsule, b"dltensor"))


class TheirArray:
    """Bytes of 7 that another library is still to write on a stream of its own, offered through DLPack alone."""

    def __init__(self, family, stream=None):
        self.device = (2 if family == "cuda" else 10, 0)
        self.library = OtherLibrary(muster.native_device(f"{family}:0")[0])
        self.stream = self.library.stream() if stream is None else stream
        self.address = self.library.allocate(SIZE)
        self.library.fill(self.address, 7, SIZE, self.stream)
        self.owners = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream):
        self.library.hold_back(stream, self.stream)
        owner = np.empty(SIZE, np.uint8)  # NumPy's capsule, made to describe the card's memory
        self.owners.append(weakref.ref(owner))
        capsule = owner.__dlpack__()
        contents_of(capsule).data, contents_of(capsule).device[:] = self.address, self.device
        return capsule

    def interface(self, **changes):
        described = {
            "version": 3,
            "shape": (SIZE,),
            "typestr": "|u1",
            "data": (self.address, False),
            "stream": self.stream,
        }
        return SimpleNamespace(__cuda_array_interface__=described | changes)


@both_families
@lazily
def test_another_librarys_array_is_shared_and_waited_for(family):
    for offer in (lambda array: array, TheirArray.interface):
        theirs = TheirArray(family)
        tensor = muster.from_dlpack(offer(theirs))
        assert (tensor.device, sum(muster.native_buffer(tensor))) == (f"{family}:0", theirs.address)
        assert (tensor + 1).tolist() == [8] * SIZE
        assert ops.neg(offer(TheirArray(family))).tolist() == [249] * SIZE


@lazily
def test_an_interfaces_strides_and_read_only_flag_are_kept_and_bad_ones_are_refused():
    theirs = TheirArray("cuda")
    assert muster.from_dlpack(theirs.interface(shape=(2, 4), strides=(2, 8), typestr="<u2")).strides == (1, 4)
    copy = muster.from_dlpack(theirs.interface(data=(theirs.address, True)))
    assert copy.device == "cuda:0" and sum(muster.native_buffer(copy)) != theirs.address and copy.tolist() == [7] * SIZE
    for changes, words in (
        ({"typestr": ">f4"}, "cannot hold elements"),
        ({"typestr": "<f4", "shape": (2,), "strides": (6,)}, "not whole elements"),
        ({"typestr": "<f4", "shape": (2,), "data": (theirs.address + 2, False)}, "not aligned"),
        ({"data": (np.zeros(SIZE).ctypes.data, False)}, "on no device"),
        ({"mask": theirs}, "masked"),
    ):
        with pytest.raises(muster.Error, match=words):
            muster.from_dlpack(theirs.interface(**changes))


@slowly
def test_a_shared_array_lives_until_musters_work_on_it_has_ended_and_dropping_it_does_not_wait():
    theirs = TheirArray("cuda")
    muster.Device("cuda:0").synchronize()
    ops.neg(muster.tensor(np.zeros(SIZE, np.uint8), "cuda:0")).tolist()
    with counting("cuEventSynchronize", "cuStreamSynchronize") as waits:
        result = ops.neg(theirs)
        gc.collect()
    assert theirs.owners[0]() is not None and not any(waits.values())
    muster.Device("cuda:0").synchronize()
    assert theirs.owners[0]() is None and result.tolist() == [249] * SIZE


@both_families
@lazily
def test_a_consumers_stream_waits_for_the_tensor_and_its_memory_is_not_reused_under_it(family):
    key = f"{family}:0"
    library = OtherLibrary(muster.native_device(key)[0])
    ones = muster.tensor(np.ones(SIZE, np.uint8), key)
    for stream in (library.stream(), None):
        capsule = (ones + 4).__dlpack__(stream=stream)
        assert tuple(contents_of(capsule).device) == ones.__dlpack_device__() == (2 if family == "cuda" else 10, 0)
        copy = library.allocate(SIZE)
        library.copy(copy, contents_of(capsule).data, SIZE, stream or 0)
        del capsule
        assert (ones + 8).tolist() == [9] * SIZE  # in the same block
        assert library.read(copy, SIZE, stream or 0).tolist() == [5] * SIZE


@lazily
def test_the_interface_describes_a_view_and_only_a_cards_tensor_has_one():
    library = OtherLibrary(muster.native_device("cuda:0")[0])
    tensor = ops.transpose(muster.tensor(np.ones((2, 3), np.float16), "cuda:0") * 2, 0, 1)
    interface = tensor.__cuda_array_interface__
    assert (interface["shape"], interface["strides"], interface["typestr"]) == ((3, 2), (2, 6), "<f2")
    assert interface["stream"] == muster.native_device("cuda:0")[1]
    assert library.read(interface["data"][0], 12, 0).view(np.float16).tolist() == [2] * 6
    assert not hasattr(tensor.to("cpu"), "__cuda_array_interface__")


@lazily
def test_work_on_shared_memory_keeps_its_order_with_the_default_stream():
    theirs = TheirArray("cuda", stream=0)
    tensor = muster.from_dlpack(theirs)
    theirs.library.fill(theirs.address, 1, SIZE, 0)
    doubled = tensor * 2
    theirs.library.fill(theirs.address, 3, SIZE, 0)
    assert theirs.library.read(theirs.address, 1, 0) == 3
    assert doubled.tolist() == [2] * SIZE
    theirs.library.fill(theirs.address, 4, SIZE, 0)
    assert tensor.tolist() == [4] * SIZE


def lookup():
    ids = {"ids": np.int64([2, 0])}
    return load(make_model("y = Gather(table, ids)", ids, {"table": np.float32([1, 2, 3])}), devices="cuda:0")


@slowly
def test_a_run_does_not_wait_until_its_result_is_read():
    model, ids = lookup(), muster.tensor(np.int64([2, 0]), "cuda:0")
    for runner in (model, model.session()):
        (runner.run({"ids": ids}, to_host=False)["y"] * 2).tolist()
        with counting("cuEventSynchronize", "cuStreamSynchronize", "cuMemcpyDtoHAsync_v2") as counts:
            y = runner.run({"ids": ids}, to_host=False)["y"] * 2
        assert not any(counts.values())
        assert y.tolist() == [6, 2]


@lazily
def test_a_bad_index_is_raised_by_every_way_of_reading_what_came_of_it():
    model, bad = lookup(), {"ids": muster.tensor(np.int64([3, 0]), "cuda:0")}
    other = muster.tensor(np.float32([0, 0]), "cuda:0")
    for read in (
        muster.Tensor.numpy,
        muster.Tensor.__dlpack__,
        muster.native_buffer,
        lambda y: y.__cuda_array_interface__,
        lambda y: y.to("cpu", non_blocking=True),
        lambda y: ops.relu(y + 1).tolist(),
        lambda y: ops.flip(y, 0).contiguous().tolist(),
        lambda y: ops.mul(y, -1, out=other).tolist(),
    ):
        y = model.run(bad, to_host=False)["y"]
        for _ in range(2):
            with pytest.raises(ValueError, match="index 3"):
                read(y)
    assert model.run({"ids": [1, 1]}, out={"y": other}, to_host=False)["y"].tolist() == [2, 2]


@lazily
def test_results_that_are_fed_back_unread_do_not_pile_up_memory():
    ids = {"ids": np.int64([2, 0, 1])}
    model = load(make_model("y = Gather(table, ids)", ids, {"table": [1, 2, 0]}), devices="cuda:0")
    active = []
    for _ in range(3):
        for _ in range(130):
            ids = {"ids": model.run(ids, to_host=False)["y"]}
        active.append(muster.memory_stats("cuda:0")["active"])
    assert max(active) < 8192 and ids["ids"].tolist() == [2, 0, 1]


@lazily
def test_an_output_in_another_librarys_memory_is_there_when_the_run_returns():
    model = load(make_model("y = Add(x, x)", {"x": np.zeros(SIZE, np.uint8)}), devices="cuda:0")
    x, y = TheirArray("cuda"), TheirArray("cuda")
    assert model.run({"x": x}, out={"y": y}, to_host=False)["y"] is y
    assert y.library.read(y.address, SIZE, y.stream).tolist() == [14] * SIZE


@lazily
def test_onnx_runtimes_binding_takes_addresses_on_the_card():
    model = make_model("y = Add(x, x)", {"x": np.zeros(SIZE, np.uint8)}).SerializeToString()
    session = ort.InferenceSession(model, providers=["CUDAExecutionProvider"])
    x, y = TheirArray("cuda", stream=0), TheirArray("cuda", stream=0)
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.uint8, [SIZE], x.address)
    binding.bind_output("y", "cuda", 0, np.uint8, [SIZE], y.address)
    session.run_with_iobinding(binding)
    assert y.library.read(y.address, SIZE, y.library.stream()).tolist() == [14] * SIZE


@lazily
def test_a_download_that_does_not_block_holds_up_no_op_and_sees_none():
    x = muster.tensor(np.ones(1 << 18, np.float32), "cuda:0")
    library = OtherLibrary(muster.native_device("cuda:0")[0])
    ops.mul(x, -1, out=x)
    compute = muster.native_device("cuda:0")[1]
    with counting(f"host_functions:{compute}", "cuLaunchHostFunc") as counts:
        copy = x.to("cpu", non_blocking=True)
    ops.mul(x, -1, out=x)
    assert counts["cuLaunchHostFunc"] > 0 and counts[f"host_functions:{compute}"] == 0
    assert (copy.numpy() == -1).all() and library.read(sum(muster.native_buffer(x)), 4, compute).view(np.float32) == 1


@on_mock_card()
def test_pinned_memory_is_in_the_statistics_and_goes_with_a_trim():
    x = muster.tensor(np.ones(1 << 20, np.float32), "cuda:0")
    assert muster.memory_stats("cuda:0")["pinned"] >= 2 << 20
    muster.trim("cuda:0")
    assert muster.memory_stats("cuda:0")["pinned"] == 0 and (x.numpy() == 1).all()
