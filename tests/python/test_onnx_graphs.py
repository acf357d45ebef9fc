"""Whole graphs: shapes that change, branches, functions, order and pruning."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import assert_like_onnx_runtime, floats, load, make_model, whole

import muster

X = {"x": floats(2, 3)}
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def test_shape_arithmetic_follows_the_input_from_run_to_run():
    body = """
        shape = Shape(x)
        length = Gather(shape, one)
        positions = Range(zero, length, one)
        embedded = Gather(table, positions)
        sum = Add(x, embedded)
        leading = Slice(shape, first, third)
        heads = Concat<axis=0>(leading, split)
        y = Reshape(sum, heads)
    """
    constants = {"zero": 0, "one": 1, "first": [0], "third": [2], "split": [2, -1], "table": floats(9, 4)}
    runs = [{"x": floats(batch, length, 4)} for batch, length in [(1, 5), (3, 9), (1, 5), (2, 1)]]
    assert_like_onnx_runtime(make_model(body, runs[0], constants), *runs)


def test_shapes_may_depend_on_data():
    body = """
        positive = Greater(x, zero)
        found = NonZero(positive)
        indices = Transpose(found)
        picked = GatherND(x, indices)
        z = Shape(picked)
        ones = ConstantOfShape<value=float[1] {1}>(z)
        y = Add(picked, ones)
    """
    same_count = np.array([[1, -2], [-3, 4]], np.float32)
    runs = [{"x": x} for x in [floats(4, 5), same_count, -same_count, same_count * 2, -abs(floats(2, 2))]]
    assert_like_onnx_runtime(make_model(body, runs[0], {"zero": 0.0}, outputs="y, z"), *runs)


def test_parameters_that_are_inputs_may_change_with_the_data():
    body = "top, z = TopK(x, k) y = Slice(top, start, k, axes)"
    runs = [{"x": floats(3, 9) * scale, "k": np.array([k])} for k, scale in [(2, 1), (2, -1), (5, 1), (2, 3)]]
    assert_like_onnx_runtime(make_model(body, runs[0], {"start": [1], "axes": [1]}, outputs="y, z"), *runs)


def test_nested_branches_follow_the_data_and_see_outer_values():
    body = """
        doubled = Add(x, x)
        total = ReduceSum<keepdims=0>(x)
        positive = Greater(total, zero)
        y = If(positive) <
            then_branch = outer_then () => (float[?, ?] a) {
                a = If(flag) <
                    then_branch = inner_then () => (float[?, ?] b) { b = Transpose(doubled) },
                    else_branch = inner_else () => (float[?, ?] c) { found = NonZero(x) c = Cast<to=1>(found) }>
            },
            else_branch = outer_else () => (float[?, ?] d) <float[1] w = {5}> { d = Mul(doubled, w) }>
    """
    x = abs(floats(2, 3))
    runs = [{"x": x * scale, "flag": np.array(flag)} for scale in (1, -1, 2) for flag in (True, False)]
    assert_like_onnx_runtime(make_model(body, runs[0], {"zero": 0.0}), *runs)


def test_a_branch_that_is_not_taken_may_be_wrong_for_the_shape():
    body = """
        width = Shape<start=-1>(x)
        is_column = Equal(width, one)
        y = If(is_column) <
            then_branch = squeezed () => (a) { a = Squeeze(x, one) },
            else_branch = kept () => (b) { b = Identity(x) }>
    """
    model = load(make_model(body, X, {"one": [1]}))
    assert [model.run({"x": floats(2, width)})["y"].shape for width in (3, 1, 3)] == [(2, 3), (2,), (2, 3)]


def test_functions_are_inlined_with_their_attributes_defaults_and_optional_inputs():
    functions = f"""
        {FUNCTION} Leak <slope: float = 0.5> (a, high) => (b, c) {{
            b = LeakyRelu<alpha: float = @slope>(a)
            c = Clip(b, , high)
        }}
        {FUNCTION} Twice <outer> (a) => (b) {{
            c, unused = local.Leak<slope: float = @outer>(a)
            d, b = local.Leak(c)
        }}
    """
    body = "a = local.Twice<outer=0.25>(x) y, z = local.Leak(a, high)"
    results = load(make_model(body, X, {"high": 0.125}, outputs="y, z", functions=functions)).run(X)
    expected = np.where(X["x"] < 0, X["x"] / 16, X["x"])
    np.testing.assert_array_equal(results["y"], expected)
    np.testing.assert_array_equal(results["z"], np.minimum(expected, 0.125))


def test_a_function_keeps_its_own_operator_set():
    functions = '<domain: "local", opset_import: ["" : 11]> Old (a) => (b) { b = Softmax<axis=0>(a) }'
    assert load(make_model("y = local.Old(x)", X, functions=functions)).run(X)["y"].sum() == pytest.approx(1)


def test_nodes_may_come_in_any_order_and_in_long_chains():
    model = make_model("y = Neg(v20000) v0 = Abs(x)", X)
    model.graph.node.extend(helper.make_node("Identity", [f"v{i - 1}"], [f"v{i}"]) for i in range(20000, 0, -1))
    np.testing.assert_array_equal(load(model).run(X)["y"], -abs(X["x"]))


def test_inputs_and_constants_may_be_outputs():
    results = load(make_model("y = Identity(x)", X, {"w": [1, 2]}, outputs="x, w, y, y")).run(X)
    assert {name: value.tolist() for name, value in results.items()} == {
        "x": X["x"].tolist(),
        "w": [1, 2],
        "y": X["x"].tolist(),
    }


def test_picked_outputs_prune_nodes_and_inputs():
    model = make_model("hidden = Neg(x) y = ImageDecoder(square)", {**X, "square": floats(2, 2), "unused": whole(1)})
    picked = load(model, outputs=["hidden"])
    assert [value.name for value in picked.inputs] == ["x"]
    np.testing.assert_array_equal(picked.run(X)["hidden"], -X["x"])
    np.testing.assert_array_equal(picked.run({**X, "square": floats(2, 2)})["hidden"], -X["x"])
    with pytest.raises(muster.InvalidArgumentError, match="has no value named 'hiden'"):
        load(model, outputs=["hiden"])


def test_unused_inputs_stay_declared_but_those_with_an_initializer_do_not():
    model = make_model(
        "y = Add(x, w) dead = ImageDecoder(x)", {**X, "w": floats(3), "unused": whole(1)}, {"w": floats(3)}
    )
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = -1
    assert [(value.name, value.shape) for value in load(model).inputs] == [("x", ("batch", None)), ("unused", (None,))]


def test_all_that_is_unsupported_is_listed_at_once(tmp_path):
    body = """
        a = ImageDecoder(x)
        b = com.example.Fancy(a)
        c = Pad<mode="mirror">(b, pads)
        d = Cast<to=14>(c)
        e = Relu<novel=1>(d)
        y = Loop(, , e) <body = body (int64 i, bool go, float v) => (go, w) { w = StringSplit(v) }>
    """
    model = make_model(body, X, {"pads": [0, 0, 0, 0]})
    table = helper.make_map_type_proto(onnx.TensorProto.INT64, model.graph.input[0].type)
    model.graph.input.append(helper.make_value_info("table", table))
    lacking = ["ImageDecoder", "Pad with mode=mirror", "Relu with the attribute novel", "StringSplit"]
    lacking += ["com.example.Fancy", "type complex64", "type map"]
    with pytest.raises(muster.UnsupportedError) as refusal:
        load(model)
    assert str(refusal.value).endswith(": " + ", ".join(lacking))

    onnx.save(model, tmp_path / "model.onnx")
    summary = muster.inspect(tmp_path / "model.onnx")
    assert (summary["unsupported_ops"], summary["weight_bytes"], summary["ops"]["Pad"]) == (lacking, 32, 1)


def test_a_future_operator_set_runs_unless_a_node_has_something_new():
    np.testing.assert_array_equal(load(make_model("y = Neg(x)", X, opset=99)).run(X)["y"], -X["x"])
    with pytest.raises(muster.UnsupportedError, match="Neg with 2 inputs"):
        load(make_model("y = Neg(x, x)", X, opset=99))


def doubling_functions(levels):
    calls = "".join(
        f"{FUNCTION} F{i} (a) => (c) {{ b = local.F{i + 1}(a) c = local.F{i + 1}(b) }}" for i in range(levels)
    )
    return calls + f"{FUNCTION} F{levels} (a) => (b) {{ b = Neg(a) }}"


@pytest.mark.parametrize(
    ("body", "functions", "words"),
    [
        ("y = Neg(ghost)", "", "Neg 'y' uses the value 'ghost', which nothing computes"),
        ("z = Neg(x)", "", "an output uses the value 'y'"),
        ("y = Neg(x) y = Abs(x)", "", "'y' is defined twice"),
        ("y = Add(x, z) z = Neg(y)", "", "depends on its own output"),
        ("y = Add(x)", "", "Add 'y' lacks its input number 2"),
        ("y = Constant<value=1>()", "", "'value' of Constant 'y' is of the wrong kind"),
        ("y = If(x)", "", "has no then_branch"),
        ("y = local.F(x)", f"{FUNCTION} F (a) => (b) {{ b = local.F(a) }}", "more than 64 deep"),
        ("y = local.F(x, x)", f"{FUNCTION} F (a) => (b) {{ b = Neg(a) }}", "more inputs or outputs than its function"),
        pytest.param("y = local.F0(x)", doubling_functions(50), "expand to too many nodes", id="exponential"),
    ],
)
def test_a_malformed_graph_is_refused_at_load(body, functions, words):
    with pytest.raises(muster.InvalidFileError, match=words):
        load(make_model(body, X, functions=functions))
