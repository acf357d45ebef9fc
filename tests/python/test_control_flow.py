"""Loop, Scan, If, sequences, optionals and replaceable initializers, beyond what ONNX's own cases reach."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import DEVICES, assert_like_onnx_runtime, floats, kernels_of, load, parse, plans_in

import muster

on_every_device = pytest.mark.parametrize("device", DEVICES)

RECURRENCE = """
(int64 n, float[B, 4] h, float[T, B, 4] xs) => (float[B, 4] last, float[N, B, 4] all) {
    last, all = Loop(n, , h) <body = step (int64 i, bool c, float[B, 4] s) => (bool d, float[B, 4] t, float[B, 4] u) {
        x = Gather(xs, i)
        m = MatMul(s, w)
        a = Add(m, x)
        t = Tanh(a)
        u = Identity(t)
        d = Identity(c)
    }>
}"""


def recurrence():
    return parse(RECURRENCE, {"w": floats(4, 4)})


def steps(count, batch=2):
    return {"n": np.array(count), "h": floats(batch, 4), "xs": floats(max(count, 1), batch, 4)}


@on_every_device
def test_a_recurrence_gives_what_onnx_runtime_gives(device):
    assert_like_onnx_runtime(recurrence(), steps(1), steps(70), steps(17, batch=3), devices=device)


def test_a_body_is_planned_once_and_its_weights_are_packed_once(tmp_path):
    counts = []
    for count in (2, 300):
        model = load(recurrence())
        counts.append(plans_in(lambda: model.run(steps(count)), tmp_path))  # noqa: B023
    assert counts[0] == counts[1]
    kernels = kernels_of(model, steps(5), tmp_path)
    assert kernels.count("matmul") == 5
    assert not [name for name in kernels if "pack" in name]


@on_every_device
@pytest.mark.parametrize("count", [0, -3])
def test_a_loop_of_no_steps_gives_its_inputs_and_an_empty_stack_of_the_right_shape(device, count):
    inputs = steps(count)
    results = load(recurrence(), devices=device).run(inputs)
    np.testing.assert_array_equal(results["last"], inputs["h"])
    assert not np.shares_memory(results["last"], inputs["h"])
    assert results["all"].shape == (0, 2, 4)


COUNTER = """
(int64 n) => (int64 total) <int64 zero = {0}, int64 one = {1}> {
    total = Loop(n, , zero) <body = step (int64 i, bool c, int64 s) => (bool c, int64 t) { t = Add(s, one) }>
}"""


def test_a_carried_constant_costs_neither_plans_nor_memory(tmp_path):
    model = load(parse(COUNTER))
    assert model.run({"n": 3})["total"] == 3
    assert plans_in(lambda: model.run({"n": 200}), tmp_path) == 0
    peaks = []
    for count in (10, 20_000):
        muster.reset_peak_stats("cpu")
        assert model.run({"n": count})["total"] == count
        peaks.append(muster.memory_stats("cpu")["peak_active"])
    assert peaks[0] == peaks[1]


WINDOWS = """
(int64 n, float[L] x, int64[1] step) => (float[N, W] y) <int64[1] axes = {0}, int64[1] width = {3}> {
    y = Loop(n, "") <body = each (int64 i, bool c) => (bool d, float[W] w) {
        start = Unsqueeze(i, axes)
        reach = Mul(width, step)
        end = Add(start, reach)
        w = Slice(x, start, end, axes, step)
        d = Identity(c)
    }>
}"""


def test_a_moving_window_is_planned_once(tmp_path):
    inputs = {"n": np.array(200), "x": floats(300), "step": np.array([2])}
    assert_like_onnx_runtime(parse(WINDOWS), inputs)
    model = load(parse(WINDOWS))
    assert plans_in(lambda: model.run(inputs), tmp_path) < 8


ONCE = """({inputs}) => (y) <int64 one = {{1}}> {{
    y = Loop(one, "") <body = b (int64 i, bool c) => (bool c, z) {{ z = {node} }}> }}"""


def test_a_slice_with_computed_bounds_is_numpys_in_a_loop_too():
    inputs = "float[A, B] x, int64[2] s, int64[2] e, int64[2] t"
    model = load(parse(f"({inputs}) => (y) {{ y = Slice(x, s, e, , t) }}"))
    loop = load(parse(ONCE.format(inputs=inputs, node="Slice(x, s, e, , t)")))
    random = np.random.default_rng(0)
    for x in [floats(5, 7)] * 200 + [floats(5, 40_000)] * 20:
        starts = random.integers([-5, -7], 9)  # NumPy and ONNX clamp a start before the beginning differently
        ends = random.choice([*range(-9, 10), 2**63 - 1, -(2**63)], 2)
        strides = random.choice([-3, -1, 1, 2, 100], 2)
        expected = x[tuple(slice(*map(int, each)) for each in zip(starts, ends, strides, strict=True))]
        given = {"x": x, "s": starts, "e": ends, "t": strides}
        np.testing.assert_array_equal(model.run(given)["y"], expected)
        np.testing.assert_array_equal(loop.run(given)["y"][0], expected)


@pytest.mark.parametrize("bounds", [(2, 9, 3), (9, 2, -2), (9, 2, 1), (2, 9, -1), (-(2**63), 2**63 - 1, 2**62)])
def test_a_range_in_a_loop_is_pythons(bounds):
    loop = load(parse(ONCE.format(inputs="int64 s, int64 e, int64 t", node="Range(s, e, t)")))
    assert loop.run(dict(zip("set", bounds, strict=True)))["y"].tolist() == [list(range(*bounds))]


def test_a_moving_range_is_planned_once(tmp_path):
    text = """(int64 n) => (y) <int64 one = {1}, int64 two = {2}> {
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool c, z) { j = Add(i, two) z = Range(i, j, one) }> }"""
    model = load(parse(text))
    assert plans_in(lambda: model.run({"n": 100}), tmp_path) < 8
    assert model.run({"n": 3})["y"].tolist() == [[0, 1], [1, 2], [2, 3]]


def test_a_split_of_one_heeds_keepdims_as_in_onnx_runtime():
    text = "(float[3, 2] x, int64 k) => (seq(float[]) y) { y = SplitToSequence<keepdims = 0>(x, k) }"
    assert [part.shape for part in load(parse(text)).run({"x": floats(3, 2), "k": 1})["y"]] == [(2,)] * 3


NESTED = """
(float[N] x, float limit) => (float[M] y, int64[K] sizes) <bool go = {1}, int64 three = {3}, float two = {2}> {
    y, sizes = Loop("", go, x) <body = outer (int64 i, bool c, float[P] v) => (bool d, float[Q] w, int64 size) {
        grown = Loop(three, c, v) <body = inner (int64 j, bool e, float[P] a) => (bool f, float[Q] b) {
            f = Identity(e)
            odd = Equal(i, j)
            b = If(odd) <
                then_branch = longer () => (float[Q] r) { r = Concat<axis = 0>(a, x) },
                else_branch = larger () => (float[Q] s) { s = Mul(a, two) }>
        }>
        w = Abs(grown)
        size = Size(w)
        most = ReduceMax<keepdims = 0>(w)
        d = Less(most, limit)
    }>
}"""


@on_every_device
def test_nested_bodies_see_every_enclosing_graph_and_may_change_their_shapes(device):
    runs = [{"x": floats(size), "limit": np.array(limit, "float32")} for size, limit in [(3, 1), (2, 1e5), (3, 1e3)]]
    assert_like_onnx_runtime(parse(NESTED), *runs, devices=device)


def test_a_stack_of_unlike_slices_is_refused_with_the_loops_name():
    text = """(int64 n) => (y) <int64 zero = {0}, int64 one = {1}> {
        y = Loop(n, "") <body = b (int64 i, bool c) => (bool c, r) { r = Range(zero, i, one) }> }"""
    with pytest.raises(
        muster.InvalidArgumentError, match=r"\[Loop 'y'\] cannot stack int64\[1\] from step 1 on int64\[0\]"
    ):
        load(parse(text)).run({"n": 3})


@on_every_device
@pytest.mark.parametrize("axes", [(0, 0), (1, 1), (-1, -2), (2, 0)])
@pytest.mark.parametrize("directions", [(0, 0), (1, 0), (0, 1)])
def test_a_scan_goes_along_any_axis_in_either_direction(device, axes, directions):
    text = f"""(float[3, 3] h, float[3, 3, 3] x) => (float[3, 3] last, float[3, 3, 3] all) {{
        last, all = Scan(h, x) <num_scan_inputs = 1, scan_input_axes = [{axes[0]}], scan_output_axes = [{axes[1]}],
            scan_input_directions = [{directions[0]}], scan_output_directions = [{directions[1]}],
            body = b (float[3, 3] s, float[3, 3] e) => (float[3, 3] t, float[3, 3] u)
                {{ t = MatMul(s, e) u = Neg(t) }}> }}"""
    assert_like_onnx_runtime(parse(text), {"h": floats(3, 3), "x": floats(3, 3, 3)}, devices=device)


def test_the_oldest_scan_takes_a_length_for_each_row():
    text = """(int64[2] lengths, float[2, 3] h, float[2, 4, 3] x) => (float[2, 3] last, float[2, 4, 3] all) {
        last, all = Scan(lengths, h, x) <num_scan_inputs = 1, directions = [1],
            body = b (float[3] s, float[3] e) => (float[3] t, float[3] u) { t = Add(s, e) u = Neg(t) }> }"""
    h, x = floats(2, 3), floats(2, 4, 3)
    results = load(parse(text, opset=8)).run({"lengths": np.array([2, 4]), "h": h, "x": x})
    for row, length in enumerate([2, 4]):
        sums = h[row] + np.cumsum(x[row, :length][::-1], axis=0)
        np.testing.assert_allclose(results["last"][row], sums[-1], rtol=1e-5)
        np.testing.assert_allclose(results["all"][row], np.pad(-sums, [(0, 4 - length), (0, 0)]), rtol=1e-5)


APPENDING = """
(int64 n, seq(float[?]) given) => (seq(float[?]) all, float[M] joined, int64 before) <int64[1] axes = {0}> {
    all = Loop(n, , given) <body = b (int64 i, bool c, seq(float[?]) s) => (bool d, seq(float[?]) t) {
        number = Cast<to = 1>(i)
        item = Unsqueeze(number, axes)
        t = SequenceInsert(s, item)
        d = Identity(c)
    }>
    joined = ConcatFromSequence<axis = 0>(all)
    before = SequenceLength(given)
}"""


@on_every_device
def test_a_loop_appends_to_a_list_without_changing_the_one_it_was_given(device, tmp_path):
    model = load(parse(APPENDING), devices=device)
    assert (model.inputs[1].is_sequence, repr(model.inputs[1])) == (True, "<given: sequence of float32[?]>")
    given = [floats(2), floats(3)]
    results = model.run({"n": 3, "given": given})
    assert [item.tolist() for item in results["all"]] == [*(item.tolist() for item in given), [0], [1], [2]]
    assert not np.shares_memory(results["all"][0], given[0])
    np.testing.assert_array_equal(results["joined"], np.concatenate(results["all"]))
    assert results["before"] == 2
    assert plans_in(lambda: model.run({"n": 40, "given": []}), tmp_path) == 0


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = SequenceAt(s, two)", "position 2 is out of range for a sequence of 2"),
        ("t = SequenceInsert(s, two) y = SequenceLength(t)", "a sequence of float32 cannot hold int64"),
        ("y = ConcatFromSequence<axis = 0, new_axis = 1>(s)", r"cannot join \[2\] and \[3\]"),
        ("y = Relu(s)", "takes tensors, not a sequence"),
        ("y = SequenceLength(two)", "must be a sequence"),
        ("e = Optional() y = OptionalGetElement(e)", "the optional is empty"),
    ],
)
def test_a_misused_sequence_or_optional_names_its_node(body, message):
    model = load(parse(f"(seq(float[?]) s) => (y) <int64 two = {{2}}> {{ {body} }}"))
    with pytest.raises(muster.InvalidArgumentError, match=r"\[\w+ '[ty]'\] .*" + message):
        model.run({"s": [floats(2), floats(3)]})


def test_a_tensor_is_not_taken_for_a_sequence():
    with pytest.raises(
        muster.InvalidArgumentError, match=r"'given' must be sequence of float32\[\?\], but is float32\[2\]"
    ):
        load(parse(APPENDING)).run({"n": 1, "given": floats(2)})


@on_every_device
def test_an_optional_may_be_none_or_left_out(device):
    text = """(float[2] x, optional(float[2]) bias) => (float[2] y, optional(float[2]) same) {
        has = OptionalHasElement(bias)
        y = If(has) <then_branch = a () => (float[2] r) { b = OptionalGetElement(bias) r = Add(x, b) },
                     else_branch = b () => (float[2] s) { s = Identity(x) }>
        same = Identity(bias) }"""
    model = load(parse(text), devices=device)
    x = floats(2)
    for inputs in ({"x": x}, {"x": x, "bias": None}):
        results = model.run(inputs)
        assert (results["y"].tolist(), results["same"]) == (x.tolist(), None)
    results = model.run({"x": x, "bias": x})
    assert (results["y"].tolist(), results["same"].tolist()) == ((2 * x).tolist(), x.tolist())


def test_a_constant_condition_is_inlined_and_fused_across(tmp_path):
    text = """(float[N, 4] x) => (float[N, 4] y) <int64 eight = {8}> {
        m = MatMul(x, w)
        size = Size(x)
        small = Less(size, eight)
        y = If(small) <then_branch = a () => (float[N, 4] r) { r = Relu(m) },
                       else_branch = b () => (float[N, 4] s) { s = Softmax(m) }> }"""
    model = parse(text, {"w": floats(4, 4)})
    assert_like_onnx_runtime(model, {"x": floats(1, 4)}, {"x": floats(3, 4)})
    assert kernels_of(load(model), {"x": floats(1, 4)}, tmp_path) == ["matmul"]


def test_half_floats_stay_wide_through_a_branch():
    text = """(float16[1] x, bool c) => (float16[1] y) {
        big = Mul(x, x)
        r = If(c) <then_branch = a () => (float16[1] p) { p = Add(big, big) },
                   else_branch = b () => (float16[1] q) { q = Identity(big) }>
        y = Div(r, x) }"""
    model = load(parse(text))
    assert [model.run({"x": np.array([1000], "float16"), "c": c})["y"].item() for c in (True, False)] == [2000, 1000]


def nested_loops(depth):
    scalar = lambda name, kind: helper.make_tensor_value_info(name, kind, [])  # noqa: E731
    model = parse("(int64 n, float x) => (float y) { }")
    graph, value = model.graph, "x"
    for level in range(depth):
        loop = graph.node.add(op_type="Loop", input=["n", "", value], output=[graph.output[-1].name])
        graph, value = loop.attribute.add(name="body", type=onnx.AttributeProto.GRAPH).g, f"v{level}"
        graph.input.extend([scalar(f"i{level}", 7), scalar(f"c{level}", 9), scalar(value, 1)])
        graph.output.extend([scalar(f"c{level}", 9), scalar(f"w{level}", 1)])
    graph.node.append(helper.make_node("Neg", [value], [graph.output[-1].name]))
    return model


def test_loops_nest_up_to_the_limit_and_no_further():
    assert load(nested_loops(64)).run({"n": 1, "x": np.float32(2)})["y"] == -2
    with pytest.raises(muster.InvalidFileError, match="more than 64 deep"):
        load(nested_loops(65))


@on_every_device
def test_an_initializer_that_is_an_input_is_a_default(device, tmp_path):
    weights = floats(4, 3)
    model = load(
        parse("(float[N, 4] x, float[4, K] w) => (float[N, K] y) { y = MatMul(x, w) }", {"w": weights}), devices=device
    )
    assert ([each.name for each in model.inputs], [each.name for each in model.overridable_inputs]) == (["x"], ["w"])
    x = floats(2, 4)
    for given in (None, floats(4, 5), -weights, None):
        expected = x @ (weights if given is None else given)
        np.testing.assert_allclose(model.run({"x": x, "w": given})["y"], expected, rtol=1e-5, atol=1e-6)
    assert len(kernels_of(model, {"x": x}, tmp_path)) == 1
    with pytest.raises(muster.InvalidArgumentError, match=r"input 'w' must be float32\[4, K\]"):
        model.run({"x": x, "w": floats(3, 3)})


@pytest.mark.parametrize("node", ["Gelu(x)", "BiasGelu(x, b)", "FastGelu(x, b)", "FastGelu(x)", "QuickGelu(x)"])
def test_an_operator_is_found_by_its_domain(node):
    model = parse(f"(float[2, 4] x) => (float[2, 4] y) {{ y = com.microsoft.{node} }}", {"b": floats(4)})
    model.opset_import.add(domain="com.microsoft", version=1)
    assert_like_onnx_runtime(model, {"x": 3 * floats(2, 4)})
    model.graph.node[0].domain = "com.example"
    with pytest.raises(muster.UnsupportedError, match=r"com\.example\.\w*Gelu"):
        load(model)


@on_every_device
def test_a_cache_that_a_loop_carries_is_written_in_place(device, tmp_path):
    text = """(int64 n, float[1, L, 2] cache, float[1, 1, 2] row) => (float[1, L, 2] filled) <int64[1] axes = {0}> {
        filled = Loop(n, , cache) <body = b (int64 i, bool c, float[1, L, 2] old) => (bool c, float[1, L, 2] new) {
            at = Unsqueeze(i, axes)
            new = TensorScatter(old, row, at) }> }"""
    model = load(parse(text, opset=24), devices=device)
    inputs = {"n": 6, "cache": np.zeros((1, 8, 2), "float32"), "row": floats(1, 1, 2)}
    expected = np.concatenate([inputs["row"]] * 6 + [0 * inputs["row"]] * 2, axis=1)
    np.testing.assert_array_equal(model.run(inputs)["filled"], expected)
    assert not inputs["cache"].any()
    kernels = kernels_of(model, inputs, tmp_path)
    assert (kernels.count("update_slice"), kernels.count("copy")) == (6, 1)
    with pytest.raises(muster.InvalidArgumentError, match="index 8 is out of range for an axis of size 8"):
        model.run(inputs | {"n": 9})


def test_a_trace_names_the_nodes_of_a_body(tmp_path):
    kernels_of(load(recurrence()), steps(2), tmp_path)
    names = {event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]}
    assert any("MatMul 'm'" in name for name in names)
