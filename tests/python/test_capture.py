"""muster.capture. NumPy, or the function itself on NumPy's arrays, gives the expected values."""

import collections
import dataclasses
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import muster
from muster import ops

DEVICES = ["cpu", "opencl:0"]
on_each_device = pytest.mark.parametrize("device", DEVICES)


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(tensor, expected):
    np.testing.assert_allclose(tensor.numpy(), expected, rtol=1e-5, atol=1e-5, strict=True)


@on_each_device
def test_replay_computes_from_new_inputs_and_leaves_earlier_results_alone(device):
    graph = muster.capture(lambda x, w: ops.relu(x @ w + 1.5), *(muster.tensor(floats(4, 4), device) for _ in "xw"))
    runs = [(floats(4, 4, seed=i), floats(4, 4, seed=i + 9)) for i in range(3)]
    results = [graph(muster.tensor(x, device), muster.tensor(w, device)) for x, w in runs]
    for result, (x, w) in zip(results, runs, strict=True):
        assert result.device == graph.device == device
        assert_close(result, np.maximum(x @ w + 1.5, 0))


def test_one_example_given_twice_and_used_from_outside_makes_three_tensors():
    example = muster.tensor(floats(3))
    graph = muster.capture(lambda a, b: a - 2 * b + example, example, example)
    assert_close(graph(floats(3, seed=1), floats(3, seed=2)), floats(3, seed=1) - 2 * floats(3, seed=2) + floats(3))


@on_each_device
def test_tensors_from_outside_are_read_by_every_replay(device):
    x, weight = muster.tensor(floats(2, 3), device), muster.tensor(floats(3, 3, seed=1), device)
    graph = muster.capture(lambda x: x @ ops.transpose(weight, 0, 1) @ (weight * 2), x)
    ops.add(weight, 1, out=weight)
    new = floats(3, 3, seed=1) + 1
    assert_close(graph(x), floats(2, 3) @ new.T @ (new * 2))


def test_arrays_from_outside_are_read_by_every_replay_and_copies_made_inside_are_fixed():
    array = floats(3)
    graph = muster.capture(lambda x: (x + array, x + muster.tensor(array)), floats(3))
    array += 1
    shared, copied = graph(np.zeros(3, np.float32))
    assert_close(shared, floats(3) + 1)
    assert_close(copied, floats(3))


def test_results_come_in_the_structure_that_the_function_gave_them():
    Pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass(frozen=True)
    class Result:
        parts: dict
        note: str

    def function(x):
        doubled = x * 2
        return Result(collections.OrderedDict(pair=Pair(x, doubled), rest=[doubled, None, (3,)]), "text")

    x = muster.tensor(floats(2, seed=1))
    result = muster.capture(function, floats(2))(x)
    assert (type(result), type(result.parts), result.note) == (Result, collections.OrderedDict, "text")
    assert result.parts["rest"][1:] == [None, (3,)]
    x.numpy()[:] = 0
    assert_close(result.parts["pair"].low, floats(2, seed=1))
    assert_close(result.parts["pair"].high, 2 * floats(2, seed=1))
    assert_close(result.parts["rest"][0], 2 * floats(2, seed=1))
    assert muster.capture(lambda: None)() is None
    with pytest.raises(TypeError, match="but not set"):
        muster.capture(lambda x: {1}, x)


@on_each_device
def test_other_sizes_and_strides_are_planned_for(device):
    graph = muster.capture(lambda x: ops.sum(ops.tanh(x) * 3, 0), muster.tensor(floats(2, 3), device))
    for array in (floats(5, 7), floats(2, 3), floats(0, 2)):
        assert_close(graph(muster.tensor(array, device)), (np.tanh(array) * 3).sum(0))
    assert_close(graph(ops.transpose(muster.tensor(floats(3, 2), device), 0, 1)), (np.tanh(floats(3, 2)) * 3).sum(1))


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (lambda x: x / x.shape[0], [floats(3, 2)], r"has shape \[3, 2\], .* only for \[2, 2\].* looked at"),
        (lambda x: x / len(x + 1), [floats(3, 2)], "looked at a tensor's shape"),
        (lambda x: ops.relu(x + 1, inplace=True), [floats(3, 2)], "wrote into a tensor"),
        (lambda x: ops.split(x, 1), [floats(3, 2)], r"\[split #1\] gives 3 tensors for this shape, and gave 2"),
        (lambda x: ops.reshape(x, [4]), [floats(3, 2)], r"\[reshape #1\]"),
        (ops.relu, [floats(4)], r"input 0 is float32\[4\], but the graph was captured for float32\[2, 2\]"),
        (ops.relu, [np.zeros((2, 2))], r"input 0 is float64"),
        (ops.relu, [], "takes 1 tensor, not 0"),
    ],
)
def test_inputs_that_the_graph_does_not_hold_for_are_refused(function, arguments, words):
    graph = muster.capture(function, floats(2, 2))
    with pytest.raises(muster.InvalidArgumentError, match=words):
        graph(*arguments)


def test_a_graph_keeps_to_one_device():
    there = muster.tensor(floats(2), "opencl:0")
    with pytest.raises(muster.UnsupportedError, match="uses cpu and opencl:0"):
        muster.capture(lambda x: there + 1, floats(2))
    with pytest.raises(muster.InvalidArgumentError, match="is on opencl:0, but the graph was captured on cpu"):
        muster.capture(ops.relu, floats(2))(there)
    with pytest.raises(muster.InvalidStateError, match="moved during capture"):
        muster.capture(lambda x: x.to("opencl:0"), floats(2))


READS = [muster.Tensor.numpy, muster.Tensor.item, muster.Tensor.tolist, bool, np.asarray, np.from_dlpack, muster.tensor]


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("which", ["argument", "result", "outside"])
def test_reading_a_value_on_the_host_is_an_error_that_leaves_no_capture_open(read, which):
    outside = muster.tensor(floats(1))
    with pytest.raises(muster.InvalidStateError, match=r"float32\[1\] tensor cannot be read on the host"):
        muster.capture(lambda x: read({"argument": x, "result": x + 1, "outside": outside}[which]), floats(1))
    assert not muster.is_capturing()
    assert outside.item() == floats(1)[0]


def test_a_model_or_another_capture_cannot_run_inside_and_the_functions_own_errors_pass():
    model = muster.Model("examples/digits/digits.onnx", "cpu")
    shape = [size if isinstance(size, int) else 1 for size in model.inputs[0].shape]
    with pytest.raises(muster.InvalidStateError, match="cannot run a model during capture"):
        muster.capture(lambda x: model.run({model.inputs[0].name: x}), floats(*shape))
    with pytest.raises(muster.InvalidStateError, match="cannot start another capture during capture"):
        muster.capture(lambda x: muster.capture(ops.relu, x), floats(1))
    with pytest.raises(ZeroDivisionError):
        muster.capture(lambda x: 1 / 0, floats(1))


def test_other_threads_work_during_a_capture_but_not_on_its_tensors():
    def function(x):
        assert muster.is_capturing() and not pool.submit(muster.is_capturing).result()
        assert pool.submit(lambda: ops.neg(muster.tensor([1.0])).item()).result() == -1
        for use in (ops.relu, muster.Tensor.numpy):
            assert isinstance(pool.submit(use, x).exception(), muster.InvalidStateError)
        return x + 1

    with ThreadPoolExecutor(1) as pool:
        assert_close(muster.capture(function, floats(2))(floats(2, seed=1)), floats(2, seed=1) + 1)


class NumPyOps:
    """As much of muster.ops as the functions that write need."""

    add, mul, tensor = np.add, np.multiply, np.array
    narrow = staticmethod(lambda x, _, start, length: x[start : start + length])


def into_a_temporary(m, x, state):
    y = x * 2
    m.add(y, x, out=y)
    return y + 1


def into_part_of_a_temporary(m, x, state):
    y = x * 2
    before = y + 0.5
    m.mul(m.narrow(x, 0, 0, 2), -1, out=m.narrow(y, 0, 1, 2))
    return y * before


def into_the_base_of_a_view(m, x, state):
    y = x * 2
    view = m.narrow(y, 0, 1, 2)
    m.add(y, 1, out=y)
    return view * 3


def into_a_tensor_made_inside(m, x, state):
    total = m.tensor(np.ones(4, np.float32))
    before = total + x
    m.add(m.narrow(total, 0, 0, 2), m.narrow(x, 0, 0, 2), out=m.narrow(total, 0, 0, 2))
    return total * before


def into_an_outside_tensor(m, x, state):
    before = state * 1
    m.add(m.narrow(state, 0, 0, 3), m.narrow(x, 0, 1, 3), out=m.narrow(state, 0, 1, 3))
    return state - before * 0.5


def into_the_argument(m, x, state):
    m.mul(x, 2, out=x)
    return x + state


def into_part_of_the_argument(m, x, state):
    m.add(m.narrow(x, 0, 0, 2), 1, out=m.narrow(x, 0, 2, 2))
    return x * 3


WRITERS = [value for name, value in list(globals().items()) if name.startswith("into_")]


@on_each_device
@pytest.mark.parametrize("function", WRITERS)
def test_a_replay_writes_where_the_function_did(function, device):
    class Ops:
        add, mul, narrow = ops.add, ops.mul, ops.narrow
        tensor = staticmethod(lambda array: muster.tensor(array, device))

    example, state, expected_state = Ops.tensor(floats(4)), Ops.tensor(floats(4, seed=9)), floats(4, seed=9)
    graph = muster.capture(lambda x: function(Ops, x, state), example)
    function(NumPyOps, floats(4), expected_state)
    assert_close(example, floats(4))
    for seed in (1, 2):
        x, expected_x = Ops.tensor(floats(4, seed=seed)), floats(4, seed=seed)
        assert_close(graph(x), function(NumPyOps, expected_x, expected_state))
        assert_close(x, expected_x)
        assert_close(state, expected_state)


def test_running_statistics_move_with_every_replay():
    mean, variance = muster.tensor(np.zeros(3, np.float32)), muster.tensor(np.ones(3, np.float32))
    graph = muster.capture(lambda x: ops.batch_norm(x, mean, variance, training=True, momentum=0.5), floats(8, 3))
    graph(floats(8, 3, seed=1))
    assert_close(mean, floats(8, 3).mean(0) / 4 + floats(8, 3, seed=1).mean(0) / 2)


def test_an_argument_may_not_share_memory_with_what_is_written():
    state = muster.tensor(floats(4))
    graph = muster.capture(lambda x: ops.add(state, x, out=state), floats(4))
    with pytest.raises(muster.InvalidArgumentError, match="input 0 shares memory"):
        graph(state)
    with pytest.raises(muster.InvalidArgumentError, match=r"\[add\] cannot write float32\[2\] into float32\[4\]"):
        muster.capture(lambda x: ops.add(x, x, out=state), floats(2))


def test_dropout_draws_anew_in_every_replay_also_of_a_graph_inside_another():
    ones = np.ones(4000, np.float32)
    inner = muster.capture(lambda x: ops.dropout(x, 0.25), ones)
    for graph in (inner, muster.capture(inner, ones)):
        first, second = (graph(ones).numpy() == 0 for _ in range(2))
        assert 0.2 < first.mean() < 0.3 and 0.03 < (first & second).mean() < 0.1


def test_a_replay_during_capture_becomes_part_of_the_new_graph():
    count, calls = muster.tensor(np.zeros(2, np.float32)), []

    def step(x):
        ops.add(count, 1, out=count)
        muster.call_on_host(lambda: calls.append(count.tolist()[0]))
        return x * count

    inner = muster.capture(step, floats(2))
    outer = muster.capture(lambda x: inner(inner(x)) + 1, floats(2))
    assert_close(outer(floats(2, seed=1)), floats(2, seed=1) * 4 * 5 + 1)
    assert calls == [1, 2, 3, 4, 5]


@on_each_device
def test_a_host_function_sees_what_came_before_it_and_what_follows_sees_its_work(device):
    shared = muster.tensor(np.zeros(2, np.float32), device)
    seen = []

    def look():
        seen.append(shared.tolist())
        ops.mul(shared, 10, out=shared)

    def function(x):
        ops.add(x, 1, out=shared)
        muster.call_on_host(look)
        return shared + x

    graph = muster.capture(function, muster.tensor(np.float32([0, 0]), device))
    assert graph(muster.tensor(np.float32([1, 2]), device)).tolist() == [21, 32]
    assert seen == [[1, 1], [2, 3]]


def test_what_a_host_function_raises_comes_out_of_the_replay():
    divisors = [1, 0, 1]
    graph = muster.capture(lambda x: (muster.call_on_host(lambda: 1 / divisors.pop()), x + 1)[1], floats(1))
    with pytest.raises(ZeroDivisionError):
        graph(floats(1))
    assert_close(graph(floats(1)), floats(1) + 1)


@on_each_device
def test_every_replay_records_the_events_again(device):
    start, end, between = muster.Event(), muster.Event(), muster.Event()
    with pytest.raises(muster.InvalidStateError, match="must have been recorded"):
        end.seconds_since(start)

    def function(x):
        start.record()
        y = x + 1
        end.record()
        with pytest.raises(muster.InvalidStateError, match="during capture"):
            end.wait()
        return y

    x = muster.tensor(floats(64), device)
    graph = muster.capture(function, x)
    between.record(device)
    graph(x)
    assert start.seconds_since(between) > 0 and end.seconds_since(start) > 0
    assert end.is_reached()


@on_each_device
def test_a_bad_index_fails_the_replay_and_names_its_op(device):
    table = muster.tensor(floats(3, 2), device)

    def function(first, second):
        rows = ops.embedding(first, table)
        muster.Event().record()
        return rows + ops.embedding(second, table)

    good, bad = muster.tensor([1], device), muster.tensor([7], device)
    graph = muster.capture(function, good, good)
    for arguments, step in [((bad, good), 1), ((good, bad), 3)]:
        with pytest.raises(muster.InvalidArgumentError, match=rf"\[embedding #{step}\] .*7"):
            graph(*arguments)
    assert_close(graph(good, good), 2 * floats(3, 2)[1:2])


@on_each_device
@pytest.mark.parametrize("function", [lambda m, x, _: (x * 2 + 1) * x, into_part_of_a_temporary])
def test_concurrent_replays_each_get_their_own_result(function, device):
    graph = muster.capture(lambda x: function(ops, x, None), muster.tensor(floats(4), device))
    together = threading.Barrier(4)

    def replay(seed):
        x = muster.tensor(floats(4, seed=seed), device)
        together.wait()
        for result in [graph(x) for _ in range(50)]:
            assert_close(result, function(NumPyOps, floats(4, seed=seed), None))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(replay, range(4)))


def test_a_dropped_graph_gives_back_its_memory():
    gc.collect()
    before = muster.memory_stats("cpu")["active"]
    graph = muster.capture(lambda x: x + muster.tensor(floats(1 << 18)), floats(1 << 18))
    assert 1 << 20 <= muster.memory_stats("cpu")["active"] - before < 2 << 20
    del graph
    assert muster.memory_stats("cpu")["active"] == before
