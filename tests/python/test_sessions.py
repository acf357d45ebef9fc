"""State from run to run, and outputs that are bound or stay on the device."""

import numpy as np
import pytest
from onnx_models import DEVICES, floats, load, parse

import muster

pytestmark = pytest.mark.parametrize("device", DEVICES)

RECURRENT = """(float[?, 4] x, float[2, ?, 4] state) => (float[?, 4] y, float[?, ?, ?] stateN) {
    stateN = Add(state, x)
    y = ReduceSum<keepdims = 0>(stateN, first)
}"""


def recurrent(device):
    return load(parse(RECURRENT, {"first": [0]}), devices=device)


def decoder(device, axes="batch, length, 2"):
    """Its output sums all that it has been given."""
    text = f"""(float[batch, new, 2] x, float[{axes}] past) => (float[batch, 2] y, float[?, ?, 2] present) {{
        present = Concat<axis = 1>(past, x)
        y = ReduceSum<keepdims = 0>(present, second) }}"""
    model = parse(text, {"second": [1]})
    model.graph.input[1].name = model.graph.node[0].input[0] = "past_key_values.0.key"
    model.graph.output[1].name = model.graph.node[0].output[0] = model.graph.node[1].input[0] = "present.0.key"
    return load(model, devices=device)


@pytest.mark.parametrize("batch", [1, 3])
def test_recurrent_state_starts_as_zeros_is_carried_and_can_be_replaced(device, batch):
    session = recurrent(device).session(state={"stateN": "state"})
    assert (session.device.key, session.state) == (device, {"stateN": "state"})
    x = floats(batch, 4)
    for count in (1, 2, 3):
        results = session.run({"x": x})
        assert list(results) == ["y"]
        np.testing.assert_allclose(results["y"], 2 * count * x, rtol=1e-6)
    given = np.ones((2, batch, 4), "float32")
    session.run({"x": x, "state": given})
    given[:] = 100
    np.testing.assert_allclose(session.run({"x": x})["y"], 2 * (1 + 2 * x), rtol=1e-5, atol=1e-6)
    session.reset()
    np.testing.assert_allclose(session.run({"x": x})["y"], 2 * x, rtol=1e-6)


@pytest.mark.parametrize("axes", ["batch, length, 2", "?, ?, 2", "batch, new, 2"])
def test_a_cache_pairs_by_name_and_starts_empty(device, axes):
    model = decoder(device, axes)
    sessions = [model.session(), model.session()]
    assert sessions[0].state == {"present.0.key": "past_key_values.0.key"}
    x = floats(3, 5, 2)
    sessions[0].run({"x": x[:, :4]})
    np.testing.assert_allclose(sessions[1].run({"x": x[:, :1]})["y"], x[:, 0], rtol=1e-6)
    np.testing.assert_allclose(sessions[0].run({"x": x[:, 4:]})["y"], x.sum(1), rtol=1e-5)
    with pytest.raises(muster.InvalidArgumentError, match=r"input 'past_key_values\.0\.key' is missing"):
        model.session(state={}).run({"x": x})


JOINED = "present = Concat<axis = {}>(past, x) y = Identity(present)"


@pytest.mark.parametrize(
    ("inputs", "nodes", "shape"),
    [
        ("float[new, batch, 1] x, float[old, batch, 1] past", JOINED.format(0), (-1, 1, 1)),
        ("float[new, batch, 1] x, float[new, batch, 1] past", JOINED.format(0), (-1, 1, 1)),
        ("float[?, ?] x, float[?, ?] past", JOINED.format(1), (1, -1)),
        (
            "float[1, S] x, float[1, P] past, float[B, 1] past_h",
            JOINED.format(1) + " m = ReduceSum(x) present_h = Add(past_h, m)",
            (1, -1),
        ),
    ],
)
@pytest.mark.parametrize("first", [[1, 2], [1], []])
def test_a_cache_never_starts_with_rows_of_zeros(device, inputs, nodes, shape, first):
    outputs = "y, present" + (", present_h" if "past_h" in inputs else "")
    session = load(parse(f"({inputs}) => ({outputs}) {{ {nodes} }}"), devices=device).session()
    session.run({"x": np.array(first, "float32").reshape(shape)})
    assert session.run({"x": np.array([7], "float32").reshape(shape)})["y"].ravel().tolist() == [*first, 7]


def test_a_mask_that_is_too_long_for_an_empty_cache_is_an_error(device):
    text = """(float[1, S] x, float[1, T] mask, float[1, P] past) => (y, present) {
        present = Concat<axis = 1>(past, x) y = Mul(present, mask) }"""
    with pytest.raises(muster.InvalidArgumentError, match="Mul"):
        load(parse(text), devices=device).session().run({"x": floats(1, 3), "mask": floats(1, 4)})


def test_an_empty_first_run_leaves_the_state_unset(device):
    session = recurrent(device).session(state={"stateN": "state"})
    session.run({"x": floats(0, 4)})
    np.testing.assert_allclose(session.run({"x": floats(1, 4)})["y"], 2 * floats(1, 4), rtol=1e-6)
    text = "(float[N] x, float[M] past) => (y, present) <float[2] past = {5, 6}> { y = Abs(past) present = Neg(x) }"
    session = load(parse(text), devices=device).session()
    assert [session.run({"x": floats(0)})["y"].tolist() for _ in range(2)] == [[5, 6]] * 2


def test_a_sequence_as_state_is_not_copied_and_holds_nothing_of_the_callers(device):
    text = """(float[N] x, seq(float[N]) past) => (y, seq(float[N]) present) <int64 zero = {0}> {
        present = SequenceInsert(past, x) y = SequenceAt(present, zero) }"""
    session = load(parse(text), devices=device).session()
    x = np.ones(1 << 16, "float32")
    for _ in range(20):
        first = session.run({"x": x})["y"]
        assert (first == 1).all()
        first[:] = x[:] = 2
    before = muster.memory_stats(device)["active"]
    muster.reset_peak_stats(device)
    session.run({"x": x})
    assert muster.memory_stats(device)["peak_active"] - before < 5 * x.nbytes


def test_an_empty_output_keeps_the_old_state(device):
    text = "(float[N] x, float[M] past) => (float[M] y, float[N] present) { y = Neg(past) present = Identity(x) }"
    session = load(parse(text), devices=device).session()
    given = np.array([1, 2], "float32")
    nothing = np.zeros(0, "float32")
    session.run({"x": nothing, "past": given})
    given[:] = 0
    assert [session.run({"x": x})["y"].tolist() for x in (nothing, given + 5, nothing)] == [
        [-1, -2],
        [-1, -2],
        [-5, -5],
    ]


def test_a_run_that_fails_or_is_stopped_leaves_the_state_as_it_was(device):
    text = """(int64 n, float[1] past) => (float[1] y, float[1] present) <float one = {1}> {
        present = Loop(n, , past) <body = b (int64 i, bool c, float[1] s) => (bool c, float[1] t) { t = Add(s, one) }>
        y = Identity(present) }"""
    session = load(parse(text), devices=device).session()
    assert session.run({"n": 3})["y"] == 3
    with pytest.raises(muster.CancelledError):
        session.run({"n": 2**62, "past": np.ones(1, "float32")}, timeout=0.05)
    with pytest.raises(muster.InvalidArgumentError, match=r"out 'y' is float32\[2\], but the output is float32\[1\]"):
        session.run({"n": 5}, out={"y": np.zeros(2, "float32")})
    assert session.run({"n": 1})["y"] == 4


def test_state_that_is_asked_for_is_a_copy(device):
    session = recurrent(device).session(state={"stateN": "state"})
    x, seen = floats(1, 4), np.zeros((2, 1, 4), "float32")
    assert session.run({"x": x}, out={"stateN": seen})["stateN"] is seen
    np.testing.assert_array_equal(seen[1], x)
    seen[:] = 100
    np.testing.assert_allclose(session.run({"x": x})["y"], 4 * x, rtol=1e-6)


@pytest.mark.parametrize(
    ("state", "message"),
    [({"z": "state"}, "no output 'z'"), ({"y": "z"}, "no input 'z'"), ({"y": "x", "stateN": "x"}, "two outputs feed")],
)
def test_state_is_checked_when_the_session_is_made(device, state, message):
    with pytest.raises(muster.InvalidArgumentError, match=message):
        recurrent(device).session(state=state)


def layer():
    return parse(
        "(float[N, 256] x) => (float[N, 256] y, float[N, 256] z) { y = MatMul(x, w) z = Relu(y) }",
        {"w": floats(256, 256)},
    )


@pytest.mark.parametrize("in_session", [False, True])
def test_outputs_go_into_arrays_and_tensors_or_stay_on_the_device(device, in_session):
    model = load(layer(), devices=device)
    run = model.session().run if in_session else model.run
    x = floats(3, 256)
    expected = x @ floats(256, 256)
    for out in (np.zeros((3, 256), "float32"), np.zeros((256, 3), "float32").T, muster.tensor(0 * x, device=device)):
        results = run({"x": muster.tensor(x, device=device)}, out={"y": out}, to_host=False)
        assert results["y"] is out
        assert results["z"].device.key == device
        np.testing.assert_allclose(muster.tensor(out).numpy(), expected, atol=1e-4)
        np.testing.assert_allclose(results["z"].numpy(), expected.clip(0), atol=1e-4)

    for out, message in [
        ({"y": x}, "out 'y' overlaps input 'x'"),
        (dict.fromkeys("yz", 0 * x), "out 'y' overlaps out 'z'"),
        ({"y": np.zeros((3, 256))}, r"out 'y' is float64\[3, 256\], but the output is float32\[3, 256\]"),
        ({"w": 0 * x}, "no output 'w'"),
        ({"y": np.broadcast_to(x[0], x.shape)}, "read-only"),
    ]:
        with pytest.raises(muster.InvalidArgumentError, match=message):
            run({"x": x}, out=out)


def test_sessions_share_the_weights_even_on_a_device_that_the_model_was_not_given(device):
    model = load(layer(), devices="cpu")
    x = floats(3, 256)
    sessions = [model.session(device) for _ in range(4)]
    np.testing.assert_allclose(sessions[0].run({"x": x})["y"], x @ floats(256, 256), atol=1e-4)
    before = muster.memory_stats(device)["active"]
    for session in sessions:
        session.run({"x": x})
    assert muster.memory_stats(device)["active"] - before < 256 * 256 * 4
