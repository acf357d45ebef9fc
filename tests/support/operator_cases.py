"""Single nodes with options and sizes that ONNX's node tests lack. They are compared with ONNX Runtime, and fuzzed."""

from dataclasses import dataclass
from itertools import product

import ml_dtypes
import numpy as np
from onnx import ModelProto, helper, numpy_helper

random = np.random.default_rng(0)
f32 = np.float32


def real(*shape, scale=1.0):
    return (scale * random.standard_normal(shape)).astype(f32)


def positive(*shape, scale=0.02):
    return (scale * random.uniform(0.5, 1.5, shape)).astype(f32)


def codes(dtype, *shape, most=None):
    limits = ml_dtypes.iinfo(dtype)
    return np.asarray(random.integers(-most if most else limits.min, most or limits.max + 1, shape)).astype(dtype)


def weights(*shape):
    """Of seven bits, because ONNX Runtime's sums of full bytes saturate on some processors."""
    return codes(np.int8, *shape, most=60)


def i32(value):
    return np.array(value, np.int32)


@dataclass
class Case:
    model: ModelProto
    inputs: dict
    tolerance: float

    def __str__(self):
        return self.model.graph.node[0].op_type


def node(kind, *inputs, outputs=1, fed=1, version=21, tolerance=2e-5, **attributes):
    """The first `fed` inputs are given to the run, and the others are initializers. None leaves one out."""
    domain, _, kind = kind.replace("ms.", "com.microsoft.").rpartition(".")
    arrays = {f"x{number}": np.asarray(value) for number, value in enumerate(inputs) if value is not None}
    given = {name: array for name, array in arrays.items() if int(name[1:]) < fed}
    results = [f"y{number}" for number in range(outputs)] if isinstance(outputs, int) else outputs
    names = ["" if value is None else f"x{number}" for number, value in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, domain=domain, **attributes)],
        kind,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in given.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name not in given],
    )
    opsets = [helper.make_opsetid("", version), helper.make_opsetid("com.microsoft", 1)]
    return Case(helper.make_model(graph, opset_imports=opsets, ir_version=10), given, tolerance)


def recurrent_layer(kind, direction="forward", lengths=None, units=5, **attributes):
    width = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * units
    count = 2 if direction == "bidirectional" else 1
    inputs = [real(6, 3, 4), real(count, width, 4, scale=0.4), real(count, width, units, scale=1 / units)]
    inputs += [real(count, 2 * width, scale=0.3), lengths, real(count, 3, units)]
    inputs += [real(count, 3, units), real(count, 3 * units, scale=0.3)] if kind == "LSTM" else []
    return node(kind, *inputs, outputs=2 + (kind == "LSTM"), direction=direction, hidden_size=units, **attributes)


def recurrent():
    for kind, direction in product(["RNN", "GRU", "LSTM"], ["forward", "reverse", "bidirectional"]):
        yield recurrent_layer(kind, direction)
        yield recurrent_layer(kind, direction, i32([6, 2, 0]))
    yield recurrent_layer("GRU", "bidirectional", i32([1, 5, 3]), units=37, linear_before_reset=1)
    yield recurrent_layer("LSTM", units=70, input_forget=1, clip=0.8)
    yield recurrent_layer("GRU", clip=0.5)
    yield recurrent_layer("RNN", "bidirectional", activations=["Relu", "Tanh"])
    hard = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    yield recurrent_layer("LSTM", activations=["HardSigmoid", "LeakyRelu", "Tanh"], **hard)
    yield node("ReverseSequence", real(3, 5, 2), [5, 0, 3], fed=2, batch_axis=0, time_axis=1)
    quantised = [real(4, 2, 6), weights(2, 6, 20), weights(2, 5, 20), real(2, 40), *[None] * 4]
    quantised += [
        positive(2, 20, scale=0.005),
        np.zeros((2, 20), np.int8),
        positive(2, scale=0.005),
        codes(np.int8, 2, most=9),
    ]
    # ONNX Runtime also rounds the activations to 8 bits.
    yield node(
        "ms.DynamicQuantizeLSTM", *quantised, outputs=3, direction="bidirectional", hidden_size=5, tolerance=0.02
    )


def signals():
    for length, parts in [(7, 2), (16, 1)]:  # ONNX Runtime's own errors are large in long ones
        yield node("DFT", real(2, length, parts))
        yield node("DFT", real(length, 2, 2), None, 0, inverse=1)
    for length in (5, 12):
        yield node("DFT", real(2, 9, 1), length, onesided=1)
        yield node("DFT", real(2, length // 2 + 1, 2), length, onesided=1, inverse=1)
    yield node("STFT", real(2, 90, 1), 7, real(20), 20, tolerance=1e-4)
    yield node("STFT", real(1, 40, 2), 4, None, 16, onesided=0, tolerance=1e-4)
    yield node("MelWeightMatrix", 40, 512, 16000, f32(20), f32(7600), fed=0)
    for kind in ("Hann", "Hamming", "Blackman"):
        yield node(f"{kind}Window", 33, periodic=0)


def regions():
    boxes = np.sort(random.uniform(-3, 25, (7, 2, 2)), 1).reshape(7, 4).astype(f32)
    for mode, ratio, version in product(["avg", "max"], [0, 2], [11, 16]):
        options = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5, "sampling_ratio": ratio}
        yield node(
            "RoiAlign", real(2, 5, 9, 11), boxes, random.integers(0, 2, 7), fed=3, version=version, mode=mode, **options
        )
    yield node("RoiAlign", real(1, 2, 4, 4), boxes[:0], np.zeros(0, int), fed=3)
    for centred in (0, 1):
        scattered = np.concatenate([real(2, 60, 2), 1 + positive(2, 60, 2, scale=1)], 2)
        yield node(
            "NonMaxSuppression", scattered, real(2, 3, 60), 9, f32(0.3), f32(-1), fed=2, center_point_box=centred
        )
    geometry = {"group": 2, "offset_group": 2, "pads": [1, 0, 1, 2], "strides": [2, 1], "dilations": [1, 2]}
    deformed = [real(2, 4, 7, 6), real(6, 2, 3, 2), real(2, 24, 4, 6, scale=2), real(6), real(2, 12, 4, 6)]
    yield node("DeformConv", *deformed, fed=5, **geometry)
    yield node("AffineGrid", real(2, 3, 4), [2, 1, 3, 4, 5])
    for is_sorted in (0, 1):
        yield node("Unique", random.integers(0, 2, (2, 12, 1)), outputs=4, axis=1, sorted=is_sorted)
    yield node("Det", real(3, 5, 5))


def old_files():
    statistics = [real(3, 4), real(3, 4), real(3, 4), positive(3, 4, scale=1)]
    yield node("BatchNormalization", real(2, 3, 4), *statistics, version=7, spatial=0)
    yield node("ImageScaler", real(1, 3, 2, 2), version=7, scale=0.5, bias=[1.0, 2.0, 3.0])
    for kind in ("Affine", "ParametricSoftplus", "ScaledTanh"):
        yield node(kind, real(5), version=7, alpha=0.5, beta=3.0)
    yield node("Scale", real(5), version=7, scale=0.5)
    for size in (None, [2, 3]):
        yield node("Crop", real(1, 2, 6, 7), version=7, border=[1, 2, 0, 1], scale=size)
    yield node("DynamicSlice", real(4, 5), [1], [-1], [1], fed=3, version=9)
    for across, scales in [(0, 1), (1, 1), (1, 0)]:
        yield node(
            "MeanVarianceNormalization", real(2, 3, 2, 4), version=8, across_channels=across, normalize_variance=scales
        )
    yield node("MaxPool", real(1, 2, 2, 7), kernel_shape=[3, 2], strides=[3, 2])
    for counts, version in product([0, 1], [17, 21]):
        options = {"kernel_shape": [4], "strides": [2], "pads": [1, 0], "count_include_pad": counts}
        yield node("AveragePool", real(1, 2, 2), version=version, **options)
    joined = node("Concat", real(0, 3), real(2, 2), fed=2, axis=0)
    joined.model.graph.input[0].type.tensor_type.ClearField("shape")
    yield joined


def activations(*shape):
    """A quantised tensor, its scale and its zero point."""
    return [codes(np.uint8, *shape), positive(), codes(np.uint8)]


def quantised():
    result = [f32(0.173), np.uint8(120)]
    for dtype in (np.uint8, np.int16, ml_dtypes.int4, ml_dtypes.uint4):
        blocks = [positive(3, 3), codes(dtype, 3, 3)]
        yield node("DequantizeLinear", codes(dtype, 3, 9), *blocks, fed=0, block_size=4)
    yield node("QuantizeLinear", real(2, 3, 4, scale=3), positive(3), codes(np.int8, 3))
    yield node("ms.QuantizeLinear", real(5), positive(), codes(np.uint16))
    yield node("ms.DequantizeLinear", *activations(5))
    yield node("DynamicQuantizeLinear", real(3, 50), outputs=3)
    yield node("MatMulInteger", codes(np.uint8, 2, 3, 777), codes(np.uint8, 777, 5), np.uint8(3), codes(np.uint8, 5))
    yield node("QLinearMatMul", *activations(2, 4, 300), weights(300, 5), positive(5), np.zeros(5, np.int8), *result)
    for groups, channels in [(1, 40), (2, 6), (4, 4)]:
        options = {"group": groups, "pads": [1, 1, 1, 1]}
        kernel = weights(8, channels // groups, 3, 3)
        yield node(
            "ConvInteger",
            codes(np.uint8, 2, channels, 9, 9),
            kernel.view(np.uint8),
            np.uint8(9),
            np.uint8(200),
            **options,
        )
        rest = [kernel, positive(8, scale=0.004), np.zeros(8, np.int8), *result, codes(np.int16, 8).astype(np.int32)]
        yield node("QLinearConv", *activations(1, channels, 6, 5), *rest, **options)
    yield node("ms.QLinearConv", *activations(1, 6, 5, 4), *rest, channels_last=1, **options)

    columns = [weights(5, 40), positive(5), np.zeros(5, np.int8), codes(np.int16, 5).astype(np.int32)]
    yield node("ms.QGemm", *activations(3, 40), *columns, *result, transB=1)
    yield node("ms.QGemm", *activations(40, 3), *columns, transA=1, transB=1, alpha=0.5)
    yield node("ms.QGemm", *activations(3, 40), *columns, result[0], transB=1)
    yield node("ms.DynamicQuantizeMatMul", real(2, 3, 40), weights(40, 5), positive(5), None, real(5))
    to_float = [codes(np.uint8, 3, 40), weights(40, 5), positive(), positive(5), np.uint8(7), None, real(5)]
    yield node("ms.MatMulIntegerToFloat", *to_float)

    result = [f32(0.0213), np.uint8(120)]
    for kind in ("Add", "Mul"):
        yield node(f"ms.QLinear{kind}", *activations(3, 4), *activations(4), *result)
    yield node("ms.QLinearSigmoid", *activations(30), f32(1 / 256), np.uint8(0))
    yield node("ms.QLinearSoftmax", *activations(3, 4), f32(1 / 256), np.uint8(0), axis=-1, opset=13)
    yield node("ms.QLinearLeakyRelu", *activations(30), *result, alpha=0.2)
    yield node("ms.QLinearGlobalAveragePool", *activations(2, 3, 3, 4), *result, channels_last=1)
    yield node("ms.QLinearAveragePool", *activations(1, 2, 5, 5), *result, kernel_shape=[3, 3], pads=[1, 1, 0, 0])
    overhanging = {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}
    yield node("ms.QLinearAveragePool", *activations(1, 2, 5, 3), *result, count_include_pad=1, **overhanging)
    yield node("ms.NhwcMaxPool", codes(np.int8, 2, 5, 3, 4), **overhanging)
    yield node("ms.QLinearConcat", *result, *activations(2, 3), *activations(2, 1), fed=0, axis=1)
    yield node("ms.QLinearWhere", real(6) > 0, *activations(6), *activations(6), *result)

    for bits, depth in [(4, 64), (4, 40), (8, 48), (2, 80)]:
        blocks = -(-depth // 16)
        packed = [real(2, 3, depth), codes(np.uint8, 7, blocks, 2 * bits), positive(7, blocks, scale=0.1 / bits**2)]
        options = {"K": depth, "N": 7, "bits": bits, "block_size": 16, "tolerance": 1e-4}
        yield node("ms.MatMulNBits", *packed, **options)
        yield node("ms.MatMulNBits", *packed, codes(np.uint8, 7, -(-blocks * bits // 8)), None, real(7), **options)
        if depth == 64:
            yield node("ms.MatMulNBits", *packed, real(7, blocks), i32(random.integers(0, blocks, depth)), **options)
    for kind in (0, 1):
        yield node(
            "ms.MatMulBnb4",
            real(2, 32),
            codes(np.uint8, 80),
            positive(10, scale=1),
            K=32,
            N=5,
            block_size=16,
            quant_type=kind,
        )
    rows = np.array([[0, 4, -1], [2, 2, 1]])
    table = [codes(np.uint8, 5, 24), rows, positive(5, 3)]
    yield node("ms.GatherBlockQuantized", *table, fed=0, block_size=16)
    yield node("ms.GatherBlockQuantized", *table, codes(np.uint8, 5, 2), fed=0, block_size=16)
    nibbles = [codes(ml_dtypes.int4, 20, 3), rows + 14, positive(2, 3), codes(ml_dtypes.int4, 2, 3)]
    yield node("ms.GatherBlockQuantized", *nibbles, fed=0, block_size=16, quantize_axis=0)
    yield node("ms.GatherBlockQuantized", codes(ml_dtypes.uint4, 5, 40), rows + 1, positive(5, 3), fed=0, block_size=16)


def fused():
    for activation, constants in [("Relu", None), ("Clip", [-1.0, 0.5]), ("HardSigmoid", [0.3, 0.4])]:
        options = {"activation": activation, "activation_params": constants}
        yield node("ms.FusedConv", real(1, 2, 5, 5), real(3, 2, 2, 2), real(3), real(1, 3, 4, 4), **options)
    yield node("ms.FusedGemm", real(3, 4), real(5, 4), real(5), transB=1, activation="LeakyRelu", activation_alpha=0.3)
    yield node(
        "ms.FusedMatMul", real(4, 2, 3), real(2, 5, 4), alpha=0.5, transA=1, transB=1, transBatchA=1, transBatchB=0
    )
    sums = ["y", "", "", "sum"]
    yield node("ms.SkipLayerNormalization", real(2, 3, 8), real(1, 3, 8), real(8), real(8), real(8), outputs=sums)
    yield node("ms.SkipSimplifiedLayerNormalization", real(2, 3, 8), real(2, 3, 8), real(8), outputs=sums, epsilon=0.1)
    yield node("SimplifiedLayerNormalization", real(2, 3, 8), real(8), outputs=2, epsilon=0.1)
    for kind in ("", "Simplified"):
        yield node(f"ms.Skip{kind}LayerNormalization", real(2, 3, 8), real(2, 3, 8), real(8), outputs=4)
    ids = [i32([[3, 1, 4], [1, 5, 0]]), i32([[0, 0, 1], [0, 1, 1]])]
    mask = i32([[1, 1, 1], [1, 1, 0]])
    shapes = [(6, 8), (5, 8), (2, 8), (8,), (8,)]
    yield node("ms.EmbedLayerNormalization", *ids, *(real(*shape) for shape in shapes), mask, outputs=3, fed=2)
    tables, scales, zeros = zip(*(activations(*shape) for shape in shapes), strict=True)
    yield node("ms.QEmbedLayerNormalization", *ids, *tables, mask, *scales, *zeros, outputs=2, fed=2)


def grouped_attention(length, held, lasts, packs=False, positions=None, **attributes):
    parts = [real(2, length, 4 * 16), real(2, length, 2 * 16), real(2, length, 2 * 16)]
    inputs = [np.concatenate(parts, 2), None, None] if packs else parts
    caches = [real(2, 2, held, 16), real(2, 2, held, 16)]
    for cache, (row, last) in product(caches, enumerate(lasts)):
        cache[row, :, last + 1 - length :] = 0  # what the result has in unused rows is not defined
    angles = [real(12, 8), real(12, 8)] if attributes.get("do_rotary") else []
    inputs += [*caches, i32(lasts), i32(max(lasts) + 1), *angles, *([positions] if positions else [])]
    return node("ms.GroupQueryAttention", *inputs, outputs=3, fed=6, num_heads=4, kv_num_heads=2, **attributes)


def attention():
    layer = [real(2, 3, 8), real(8, 24, scale=0.4), real(24)]
    for mask in (
        None,
        i32([3, 1]),
        i32([3, 2, 1, 0]),
        i32([[1, 0, 1], [0, 0, 1]]),
        i32(real(2, 3, 3) > -0.5) | np.eye(3, dtype=np.int32),
    ):
        yield node("ms.Attention", *layer, mask, None, real(1, 2, 3, 3), num_heads=2)
    yield node("ms.Attention", *layer, num_heads=2, qkv_hidden_sizes=[6, 6, 12], scale=0.7, unidirectional=1)
    yield node("ms.Attention", *layer, None, real(2, 2, 2, 4, 4), outputs=2, num_heads=2, unidirectional=1)
    quantised_layer = [codes(np.uint8, 2, 3, 8), weights(8, 24), real(24), positive(), positive(24, scale=0.005)]
    yield node("ms.QAttention", *quantised_layer, i32([3, 2]), np.uint8(128), np.zeros(24, np.int8), num_heads=2)

    parts = [real(2, 3, 8), real(2, 5, 8), real(2, 5, 6)]
    yield node("ms.MultiHeadAttention", *parts, real(22), i32([5, 2]), real(2, 1, 3, 5), fed=3, num_heads=2)
    yield node("ms.MultiHeadAttention", parts[0], real(2, 2, 5, 4), real(2, 2, 5, 4), real(24), fed=3, num_heads=2)
    yield node("ms.MultiHeadAttention", *parts, None, i32([5, 2, 0, 3, 6, 0, 5, 10]), fed=3, num_heads=2)
    cached = [real(2, 3, 8), real(2, 3, 8), real(2, 3, 8), None, None, None, real(2, 2, 4, 4), real(2, 2, 4, 4)]
    yield node("ms.MultiHeadAttention", *cached, outputs=3, fed=8, num_heads=2, unidirectional=1)

    yield grouped_attention(5, 0, [4, 4], do_rotary=1)
    yield grouped_attention(5, 0, [4, 2])
    yield grouped_attention(3, 0, [2, 2], positions=[[1, 1, 2], [0, 1, 2]], do_rotary=1)
    yield grouped_attention(1, 4, [4, 4], positions=[[7], [2]], do_rotary=1)
    yield grouped_attention(5, 9, [4, 4], packs=True, local_window_size=2)
    yield grouped_attention(1, 6, [6, 3], do_rotary=1, rotary_interleaved=1, softcap=1.5)
    yield grouped_attention(1, 10, [4, 7], packs=True, do_rotary=1, local_window_size=3, scale=0.2)
    yield node("ms.RotaryEmbedding", real(2, 3, 16), [2], real(9, 4), real(9, 4), fed=2)
    positions = random.integers(0, 9, (2, 3))
    options = {"interleaved": 1, "num_heads": 2, "rotary_embedding_dim": 4}
    yield node("ms.RotaryEmbedding", real(2, 2, 3, 8), positions, real(9, 2), real(9, 2), fed=2, **options)


CASES = [case for cases in (recurrent, signals, regions, old_files, quantised, fused, attention) for case in cases()]
