"""What ONNX's node cases leave out, against ONNX Runtime: older operator sets, other types, and corners."""

import itertools

import numpy as np
import pytest
from onnx_models import assert_like_onnx_runtime, floats, load, make_model, whole

import muster

IMAGE = floats(2, 4, 7, 6)
CUBE = floats(3, 4, 5)
HUGE = 2**63 - 1
NOTHING = np.zeros(0, np.float32)


def case(opset, body, x, outputs="y", **constants):
    return pytest.param(opset, body, x, outputs, constants, id=f"{opset} {x.dtype} {body}")


CASES = [
    case(11, "y = Softmax(x)", CUBE),
    case(12, "y = LogSoftmax<axis=-2>(x)", CUBE),
    case(11, "y = Hardmax<axis=1>(x)", CUBE),
    case(13, "y = Softmax<axis=1>(x)", CUBE),
    case(11, "y = Squeeze<axes=[-1, 0]>(x)", floats(1, 3, 1, 1)),
    case(13, "y = Squeeze(x)", floats(1, 3, 1, 2)),
    case(12, "y = Unsqueeze<axes=[4, -5]>(x)", CUBE),
    case(11, "y, z = Split<axis=-1, split=[1, 4]>(x)", CUBE, "y, z"),
    case(13, "y, z = Split<axis=1>(x)", CUBE, "y, z"),
    case(18, "y, z, w = Split<axis=2, num_outputs=3>(x)", CUBE, "w, y"),
    case(12, "y = ReduceSum<axes=[0, -1], keepdims=0>(x)", CUBE),
    case(13, "y = ReduceMean<axes=[1]>(x)", whole(3, 4, dtype=np.int32)),
    case(13, "y = ReduceL2<axes=[1]>(x)", whole(3, 4)),
    case(13, "y = ReduceProd<keepdims=0>(x)", whole(5, low=1)),
    case(13, "y = ReduceLogSumExp<axes=[2]>(x)", CUBE * 100),
    case(13, "y = ReduceMax<axes=[0]>(x)", whole(3, 4, dtype=np.int8)),
    case(18, "y = ReduceSum(x)", floats()),
    case(13, "y = ArgMin<axis=-1, select_last_index=1>(x)", whole(4, 30, dtype=np.int32)),
    case(9, "y, z = TopK<k=2, axis=1>(x)", CUBE, "y, z"),
    case(14, "y = CumSum<exclusive=1, reverse=1>(x, axis)", whole(3, 4), axis=0),
    case(9, "y = Slice<starts=[1, -3], ends=[100, -1], axes=[0, 2]>(x)", CUBE),
    case(13, "y = Slice(x, a, b, axes, steps)", CUBE, a=[-1, HUGE], b=[-HUGE - 1, 0], axes=[2, 1], steps=[-2, -1]),
    case(13, "y = Slice(x, a, b, axes, steps)", CUBE, a=[1], b=[HUGE], axes=[1], steps=[2**40]),
    case(13, "y = Slice(x, a, b)", CUBE, a=[2], b=[1]),
    case(10, 'y = Pad<pads=[0, 1, 2, 0, 0, 1], value=1.5, mode="constant">(x)', CUBE),
    case(11, "y = Pad(x, pads, fill)", whole(3, 4), pads=[1, -1, -2, 2], fill=2**60 + 1),
    case(13, 'y = Pad<mode="reflect">(x, pads)', IMAGE, pads=[0, 0, 3, 1, 0, 0, 2, 4]),
    case(10, "y = Clip<min=-0.5, max=0.25>(x)", CUBE),
    case(12, "y = Clip(x, low, high)", whole(9) + 2**60, low=2**60 - 3, high=2**60 + 3),
    case(13, "y = Clip(x, low, high)", CUBE, low=1.0, high=-1.0),
    case(13, "y = Pow(x, n)", CUBE, n=3),
    case(13, "y = Pow(x, n)", whole(9, dtype=np.int32), n=np.int32(3)),
    case(13, "y = Div(x, n)", whole(20), n=-4),
    case(13, "y = Mod(x, n)", whole(20), n=-4),
    case(14, "y = Relu(x)", whole(9, dtype=np.int32)),
    case(16, "y = PRelu(x, slope)", IMAGE, slope=floats(4, 1, 1)),
    case(16, "y = PRelu(x, slope)", IMAGE, slope=[0.25]),
    case(12, "y = Celu<alpha=0.5>(x)", CUBE),
    case(13, "y = Cast<to=9>(x)", whole(9, low=-1, high=2).astype(np.float32)),
    case(13, "y = Tile(x, repeats)", whole(2, 3, dtype=np.uint8), repeats=[3, 0]),
    case(13, "y = Flatten<axis=3>(x)", CUBE),
    case(13, "y = Reshape(x, shape)", CUBE, shape=[0, -1, 2]),
    case(13, "y = Concat<axis=1>(x, empty, x)", CUBE, empty=floats(3, 0, 5)),
    case(13, "y = Gather<axis=1>(x, index)", CUBE, index=-1),
    case(13, "y = Gather<axis=-1>(x, index)", CUBE, index=np.array([[0, -5], [4, 2]], np.int32)),
    case(13, "y = GatherND<batch_dims=1>(x, index)", IMAGE, index=whole(2, 3, 2, low=-4, high=4)),
    case(13, "y = ScatterND(x, index, updates)", CUBE, index=[[[0, -1]], [[2, 1]]], updates=floats(2, 1, 5)),
    case(11, "y = OneHot<axis=0>(x, depth, values)", whole(3, 4), depth=5, values=[-1.0, 2.0]),
    case(11, "y = Range(x, limit, delta)", np.array(7), limit=-4, delta=-3),
    case(11, "y = Range(x, limit, delta)", np.array(7), limit=4, delta=1),
    case(11, "y = Range(x, limit, delta)", np.array(0.5, np.float32), limit=2.1, delta=0.25),
    case(13, "y = Gemm<alpha=0.5, beta=2.0, transA=1>(x, b, c)", floats(4, 3), b=floats(4, 5), c=floats(3, 1)),
    case(13, "y = MatMul(x, b)", whole(2, 3, 4), b=whole(4)),
    case(13, "y = MatMul(x, b)", floats(3, 0), b=floats(0, 2)),
    case(12, 'y = Einsum<equation="bij,bkj,kl->lb">(x, b, c)', CUBE, b=floats(3, 2, 5), c=floats(2, 6)),
    case(12, 'y = Einsum<equation="...ij,...jk">(x, b)', floats(2, 1, 3, 4), b=floats(1, 5, 4, 2)),
    case(12, 'y = Einsum<equation="ijij->ji">(x)', floats(2, 3, 2, 3)),
    case(12, 'y = Einsum<equation="ba, c">(x, b)', whole(2, 3), b=whole(4)),
    case(11, 'y = Conv<auto_pad="SAME_LOWER", strides=[2, 3], group=2>(x, w)', IMAGE, w=floats(6, 2, 4, 2)),
    case(11, "y = Conv<pads=[2, 0], dilations=[2]>(x, w, b)", CUBE, w=floats(2, 4, 3), b=floats(2)),
    case(11, "y = Conv<pads=[1, 0, 1, 0, 1, 1]>(x, w)", floats(1, 2, 4, 5, 3), w=floats(3, 2, 2, 3, 2)),
    case(11, "y = ConvTranspose<strides=[2, 2], group=2>(x, w, b)", IMAGE, w=floats(4, 3, 2, 2), b=floats(6)),
    case(11, 'y = ConvTranspose<strides=[2, 3], auto_pad="SAME_LOWER">(x, w)', IMAGE, w=floats(4, 2, 3, 4)),
    case(11, 'y = ConvTranspose<strides=[3, 3], auto_pad="SAME_UPPER">(x, w)', IMAGE, w=floats(4, 2, 2, 4)),
    case(11, "y = ConvTranspose<strides=[2, 2], output_shape=[14, 11]>(x, w)", IMAGE, w=floats(4, 2, 3, 4)),
    case(11, "y = ConvTranspose<strides=[3], pads=[1, 2], output_padding=[2]>(x, w)", CUBE, w=floats(4, 2, 3)),
    case(12, "y, z = MaxPool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 0, 1, 0], ceil_mode=1>(x)", IMAGE, "y, z"),
    case(12, "y, z = MaxPool<kernel_shape=[2, 3], storage_order=1>(x)", IMAGE, "y, z"),
    case(12, "y = MaxPool<kernel_shape=[2], pads=[1, 1]>(x)", whole(1, 2, 9, dtype=np.int8)),
    case(11, 'y = AveragePool<kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_UPPER">(x)', IMAGE),
    case(18, "y = LpPool<kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, p=3>(x)", IMAGE),
    case(11, "y = GlobalLpPool<p=1>(x)", IMAGE),
    case(13, "y = LRN<size=3, alpha=0.5>(x)", IMAGE),
    case(11, "y = BatchNormalization(x, a, b, b, v)", floats(3, 2), a=floats(2), b=[0.5, -1.0], v=[0.25, 2.0]),
    case(11, "y = InstanceNormalization(x, a, a)", CUBE, a=floats(4)),
    case(17, "y = LayerNormalization<axis=1>(x, a)", CUBE, a=floats(4, 5)),
    case(9, 'y = Upsample<mode="linear">(x, scales)', IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    case(9, "y = Upsample(x, scales)", IMAGE, scales=[1.0, 1.0, 3.0, 2.0]),
    case(10, "y = Resize(x, scales)", IMAGE, scales=[1.0, 1.0, 1.5, 0.7]),
    case(
        11, 'y = Resize<mode="linear">(x, roi, scales, sizes)', IMAGE, roi=NOTHING, scales=NOTHING, sizes=[2, 4, 9, 4]
    ),
    case(13, "y = Resize(x, , scales)", whole(1, 1, 10, 3, dtype=np.uint8, low=0), scales=[1.0, 1.0, 0.7, 2.0]),
    case(23, "y = Attention<is_causal=1>(x, k, k)", floats(2, 6, 5, 8), k=floats(2, 2, 5, 8)),
    case(23, "y = Attention(x, k, k, mask)", floats(2, 6, 3, 8), k=floats(2, 1, 5, 8), mask=floats(2, 6, 3, 5)),
]


@pytest.mark.parametrize(("opset", "body", "x", "outputs", "constants"), CASES)
def test_an_operator_agrees_with_onnx_runtime(opset, body, x, outputs, constants):
    assert_like_onnx_runtime(make_model(body, {"x": x}, constants, opset=opset, outputs=outputs), {"x": x})


@pytest.mark.parametrize("grid", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize(
    "options",
    ['mode="linear"', 'mode="cubic"', 'mode="cubic", exclude_outside=1', 'nearest_mode="floor"', 'mode="nearest"'],
)
def test_resizing_agrees_with_onnx_runtime_for_many_sizes(grid, options):
    # With 8 and 4 as the lengths, ONNX Runtime's single-precision coordinates are exact.
    x = floats(2, 3, 8, 4)
    runs = [{"x": x, "sizes": np.array([2, 3, *size])} for size in itertools.product([1, 3, 8, 21], [2, 9, 12])]
    body = f'y = Resize<coordinate_transformation_mode="{grid}", {options}>(x, , , sizes)'
    model = make_model(body, runs[0])
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 4
    assert_like_onnx_runtime(model, *runs)


def test_aligned_corners_are_the_first_and_last_elements_whatever_the_scale():
    body = 'y = Resize<coordinate_transformation_mode="align_corners", mode="linear">(x, , scales)'
    x = np.float32([[[[1, 2, 3, 4], [5, 6, 7, 8]]]])
    y = load(make_model(body, {"x": x}, {"scales": [1.0, 1.0, 0.6, 0.6]})).run({"x": x})["y"]
    np.testing.assert_array_equal(y, [[[[1, 4]]]])
    assert_like_onnx_runtime(make_model(body, {"x": IMAGE}, {"scales": [1.0, 1.0, 0.5, 1.3]}), {"x": IMAGE})


@pytest.mark.parametrize("mode", ["wrap", "reflect", "edge"])
@pytest.mark.parametrize(("before", "after"), [(-1, 2), (2, -1), (-2, 1), (1, -2), (-1, -1)])
def test_padding_takes_its_border_from_what_cropping_leaves(mode, before, after):
    x = np.arange(4, dtype=np.float32)
    y = load(make_model(f'y = Pad<mode="{mode}">(x, p)', {"x": x}, {"p": [before, after]}, opset=19)).run({"x": x})["y"]
    cropped = x[max(-before, 0) : 4 + min(after, 0)]
    np.testing.assert_array_equal(y, np.pad(cropped, (max(before, 0), max(after, 0)), mode))


def test_resizing_to_the_nearest_element_has_no_rounding_error():
    body = 'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, , , size)'
    model = load(make_model(body, {"x": whole(1), "size": whole(1)}))
    for length, size in itertools.product([7, 14, 49], [1, 2, 32, 78]):
        y = model.run({"x": np.arange(length), "size": np.array([size])})["y"]
        np.testing.assert_array_equal(y, np.arange(size) * length // size)


NUMBERS = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
AS_IN_NUMPY = {
    "y = Abs(x)": np.abs,
    "y = Max(x, x, x)": lambda x: x,
    "y = Mul(x, x)": lambda x: x * x,
    "y = ArgMax<keepdims=0>(x)": lambda x: x.argmax(0),
    "y = ReduceMin(x)": lambda x: x.min(keepdims=True),
    "y = ReduceSum(x)": lambda x: x.sum(keepdims=True, dtype=x.dtype),
    "y = NonZero(x)": lambda x: np.stack(x.nonzero()),
    "y = Trilu(x)": np.triu,
    "y = EyeLike(x)": lambda x: np.eye(3, dtype=x.dtype),
    "y = MatMul(x, x)": lambda x: x @ x,
    "y = Gemm(x, x, x)": lambda x: x @ x + x,
    'y = Einsum<equation="ii">(x)': lambda x: x.trace(dtype=x.dtype),
    "a = Constant<value_int=1>() y = CumSum(x, a)": lambda x: x.cumsum(1, dtype=x.dtype),
    "k = Constant<value_ints=[2]>() y, z = TopK(x, k)": lambda x: np.sort(x)[:, :0:-1],
    "p = Constant<value_ints=[0, 1, 2, 0]>() y = Pad(x, p)": lambda x: np.pad(x, [(0, 2), (1, 0)]),
}


@pytest.mark.parametrize("dtype", NUMBERS)
def test_operators_take_every_type_of_number(dtype):
    x = whole(3, 3, dtype=dtype, low=0, high=4)
    for body, expected in AS_IN_NUMPY.items():
        y = load(make_model(body, {"x": x})).run({"x": x})["y"]
        np.testing.assert_array_equal(y, expected(x), err_msg=body, strict=True)


@pytest.mark.parametrize(
    ("body", "constants", "words"),
    [
        ("y = Reshape(x, p)", {"p": [7, -1]}, r"Reshape 'y'.*cannot reshape \[3, 4, 5\] to \[7, -1\]"),
        ("y = Expand(x, p)", {"p": [2**40, 2**40, 1, 1, 1]}, "too many elements"),
        ("y = Tile(x, p)", {"p": [1, -1, 1]}, "negative|cannot broadcast"),
        ("y = Slice(x, p, p, p, p)", {"p": [0]}, "a step is zero"),
        ("y = Unsqueeze(x, p)", {"p": [0, 0]}, "axis 0 is given twice"),
        ("y = Unsqueeze(x, p)", {"p": list(range(10))}, "rank 13"),
        ("y, z = Split(x, p)", {"p": [1, 1]}, "2 elements together, but the axis has 3"),
        ("y = Pad(x, p)", {"p": [1, 1]}, "2 pads for 3 axes"),
        ("y = Gather(x, p)", {"p": [0, 3]}, "index 3 is out of range"),
        ("y = GatherND(x, p)", {"p": [[0, 4]]}, "index 4 is out of range"),
        ("y = Range(p, p, p)", {"p": 0}, "the step is zero"),
        ("y = Resize(x, , p)", {"p": [1.0, 1.0, 1e9]}, "too long to resize"),
        ("y = Resize(x, , p)", {"p": [1.0, 1e6, 1e6]}, r"to \[3, 4000000, 5000000\], which has too many elements"),
        ("y = Resize(x, , p)", {"p": [1.0, 1.0, np.nan]}, "cannot scale an axis by nan"),
        ("y = Conv<strides=[0]>(x, p)", {"p": floats(1, 4, 1)}, "stride must be from 1"),
        ("y = Conv(x, p)", {"p": floats(1, 3, 1)}, "weight has 3 input channels, input has 4"),
        ("y = MaxPool(x)", {}, "'kernel_shape' is missing"),
        ('y = Einsum<equation="iij">(x)', {}, "a repeated label has the sizes 3 and 4"),
        ('y = Einsum<equation="ijk->l">(x)', {}, "belongs to no operand"),
    ],
)
def test_parameters_that_make_no_sense_are_refused(body, constants, words):
    model = make_model(body, {"x": CUBE}, constants)
    with pytest.raises(muster.InvalidArgumentError, match=words):
        load(model).run({"x": CUBE})
