"""Seeded random graphs made of what the passes look for, on inputs with NaN, infinities, outliers and masks.

Each runs whole, and node by node so that nothing is fused. Both must give what ONNX's reference gives in f64.
"""

import random

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx_models import load, make_model


class Graph:
    """Its values are [batch, tokens, width], and stay near unit size unless an extreme value reaches them."""

    def __init__(self, seed, dtype):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = dtype
        # The wider ones take Winograd's and Strassen's algorithms.
        self.batch, self.side, self.width = self.pick((3, 3, 8), (3, 3, 8), (2, 9, 32), (2, 6, 384))
        self.tokens = self.side**2
        self.nodes, self.constants = [], {}

        x = self.numbers.standard_normal((self.batch, self.tokens, self.width))
        seen = self.numbers.random((self.batch, self.pick(1, self.tokens), self.tokens)) < 0.7
        seen[0, :, -2:] = False
        seen[-1, -1] &= self.pick(True, True, False)
        outliers = [400, 6e4] if dtype == np.float16 else [400, 1e6, -3.4e38]
        for _ in range(self.pick(0, 1, 1, 2)):
            place = (0, self.pick(-1, -1, self.tokens // 2), self.pick(0, 5))
            x[place] = self.pick(np.nan, np.inf, -np.inf, *outliers)
        self.inputs = {"x": x.astype(dtype), "seen": seen}

    def pick(self, *choices):
        return self.random.choice(choices)

    def weight(self, *shape, fan_in=1):
        weight = self.numbers.standard_normal(shape) / fan_in**0.5
        return abs(weight) / fan_in**0.5 if self.pick(*[False] * 7, True) else weight

    def node(self, operator, *inputs, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def either_way(self, operator, a, b):
        return self.node(operator, *self.pick((a, b), (b, a)))

    def constant(self, value):
        array = np.asarray(value)
        name = f"c{len(self.constants)}"
        self.constants[name] = array.astype(self.dtype) if array.dtype.kind == "f" else array
        return name


def activation(g, x):
    kind = g.pick("Relu", "Tanh", "gelu", "tanh gelu", "silu", "hard swish", "root")
    if kind == "gelu":
        curve = g.node("Erf", g.node("Div", x, 2**0.5))
    elif kind == "tanh gelu":
        cubic = g.either_way("Add", x, g.either_way("Mul", g.node("Pow", x, 3.0), 0.044715))
        curve = g.node("Tanh", g.either_way("Mul", cubic, (2 / np.pi) ** 0.5))
    elif kind == "silu":
        return g.either_way("Mul", x, g.node("Sigmoid", x))
    elif kind == "hard swish":
        return g.node("Mul", x, g.node("Div", g.node("Clip", g.node("Add", x, 3.0), 0.0, 6.0), 6.0))
    elif kind == "root":
        return g.node("Pow", g.node("Add", g.node("Abs", x), 0.5), 0.5)
    else:
        return g.node(kind, x)
    return g.either_way("Mul", g.node("Mul", x, 0.5), g.either_way("Add", curve, 1.0))


def epilogue(g, y, residual, channel_shape):
    for step in g.random.sample(["bias", "scale", "residual", "activation"], g.pick(0, 1, 2, 4)):
        if step == "bias":
            y = g.either_way("Add", y, g.weight(*channel_shape))
        elif step == "scale":
            scale = g.weight(*channel_shape)
            scale[1] = g.pick(1, 1, 1, 1, 0, np.inf)
            y = g.either_way("Mul", y, scale)
        else:
            y = g.either_way("Add", y, residual) if step == "residual" else activation(g, y)
    return y


def linear(g, x):
    return epilogue(g, g.node("MatMul", x, g.weight(g.width, g.width, fan_in=g.width)), x, [g.width])


def convolutions(g, x):
    image = g.node("Reshape", g.node("Transpose", x, perm=[0, 2, 1]), [g.batch, g.width, g.side, g.side])
    full, pointwise, depthwise = (3, 1), (1, 1), (3, g.width)
    chains = [[pointwise], [pointwise, depthwise, pointwise]] if g.width > 32 else [[full], [depthwise, pointwise]]
    for size, groups in g.pick(*chains):
        weight = g.weight(g.width, g.width // groups, size, size, fan_in=size * size * g.width // groups)
        image = epilogue(g, g.node("Conv", image, weight, group=groups, pads=[size // 2] * 4), image, [g.width, 1, 1])
    return g.node("Transpose", g.node("Reshape", image, [g.batch, g.width, g.tokens]), perm=[0, 2, 1])


def normalisation(g, x):
    centred = g.pick(x, g.node("Sub", x, g.node("ReduceMean", x, [-1])))
    variance = g.either_way("Add", g.node("ReduceMean", g.node("Pow", centred, 2.0), [-1]), 0.01)
    root = g.node("Sqrt", variance) if g.pick(True, False) else g.node("Pow", variance, 0.5)
    y = g.node("Div", centred, root) if g.pick(True, False) else g.node("Mul", centred, g.node("Reciprocal", root))
    return epilogue(g, y, x, [g.width])


def attention(g, x):
    # Values that are finite whatever x holds let a hidden key's harm be told from its value's.
    tame = g.node("Where", g.node("Less", g.node("Abs", x), 4.0), x, 1.0)
    query, value = (linear(g, g.pick(tame, tame, x)) for _ in range(2))
    keys = g.node("Transpose", x, perm=[0, 2, 1])
    if g.pick(True, False):
        scores = g.node("MatMul", *(g.node("Mul", operand, g.width**-0.25) for operand in (query, keys)))
    else:
        scores = g.node("Div", g.node("MatMul", query, keys), g.width**0.5)
    for masking in g.random.sample(["fill", "fill if hidden", "add"], g.pick(0, 1, 1, 2)):
        fill = g.pick(-np.inf, -np.inf, float(np.finfo(g.dtype).min), -30.0)
        if masking == "add":
            scores = g.either_way("Add", scores, g.node("Where", "seen", 0.0, fill))
        elif masking == "fill":
            scores = g.node("Where", "seen", scores, fill)
        else:
            scores = g.node("Where", g.node("Not", "seen"), fill, scores)
    weights = g.node("Softmax", scores)
    if g.pick(True, False):
        weights = g.node("Where", g.node("IsNaN", weights), 0.0, weights)
    return g.node("MatMul", weights, value)


def make_graph(seed, dtype):
    g = Graph(seed, dtype)
    y = "x"
    for _ in range(g.pick(1, 2, 2, 3)):
        y = g.pick(activation, linear, convolutions, normalisation, attention, attention)(g, y)
    if g.pick(False, False, True):
        y = g.node("Slice", y, [1], [g.pick(2, 5)], [1])
    return g


def model_of(nodes, inputs, constants):
    model = make_model("", inputs, outputs=nodes[-1].output[0])
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    return model


def converted(arrays, dtype):
    return {name: array.astype(dtype) if array.dtype.kind == "f" else array for name, array in arrays.items()}


def run_whole(g, device):
    return next(iter(load(model_of(g.nodes, g.inputs, g.constants), devices=device).run(g.inputs).values()))


def run_node_by_node(g):
    values, constants = converted(g.inputs, np.float32), converted(g.constants, np.float32)
    for node in g.nodes:
        inputs, own = ({name: known[name] for name in node.input if name in known} for known in (values, constants))
        values |= load(model_of([node], inputs, own), devices="cpu", precision="strict").run(inputs)
    return values[g.nodes[-1].output[0]]


def run_reference(g, dtype, noise=0.0):
    def disturbed(arrays):
        arrays = converted(arrays, dtype)
        return {
            name: array * (1 + noise * g.numbers.uniform(-1, 1, array.shape)).astype(dtype)
            if array.dtype.kind == "f" and array.ndim > 0
            else array
            for name, array in arrays.items()
        }

    inputs = disturbed(g.inputs)
    return ReferenceEvaluator(model_of(g.nodes, inputs, disturbed(g.constants))).run(None, inputs)[0]


class Expectation:
    """The result in f64, and how far rounding to f32 along the way may move each element."""

    def __init__(self, g):
        self.exact = run_reference(g, np.float64)
        others = [run_reference(g, np.float32), *(run_reference(g, np.float64, 2**-22) for _ in range(2))]
        spread = np.max([np.where(other == self.exact, 0, abs(other - self.exact)) for other in others], axis=0)
        self.allowed = 30 * spread + 5e-5 * (1 + abs(self.exact))
        # Elsewhere, overflow or cancellation decides, and the order of the arithmetic may change that.
        is_nan = np.isnan([self.exact, *others]).all(axis=0)
        self.is_decided = is_nan | (spread <= 1e-3 * (1 + abs(self.exact))) & np.isfinite(spread)

    def check(self, actual):
        rounding = 3e-3 * (1 + abs(self.exact)) if actual.dtype == np.float16 else 0  # of constants like root 2, too
        is_close = np.isfinite(self.exact) & (abs(actual - self.exact) <= self.allowed + rounding)
        is_same = (actual == self.exact.astype(actual.dtype)) | np.isnan(actual) & np.isnan(self.exact)
        wrong = np.argwhere(self.is_decided & ~(is_close | is_same))
        first = tuple(wrong[:1].flatten())
        assert not wrong.size, f"{len(wrong)} wrong; at {first}: {actual[first]}, not {self.exact[first]}"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("device", "seed"), [*(("cpu", n) for n in range(150)), *(("opencl:0", n) for n in range(8))])
def test_fused_and_unfused_agree_with_the_reference(device, seed, dtype):
    g = make_graph(seed, dtype)
    expectation = Expectation(g)
    assert expectation.is_decided.mean() >= 0.45  # extreme inputs are in the first sentence only
    whole = run_whole(g, device)
    assert (whole.dtype, whole.shape) == (dtype, expectation.exact.shape)
    expectation.check(whole)
    expectation.check(run_node_by_node(g))
