"""Small valid files for each fuzz target to start from, made by the libraries that users make theirs with."""

import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import safetensors.numpy
from onnx import external_data_helper
from onnx.backend.test.loader import load_model_tests
from PIL import Image

from operator_cases import CASES

Seeds = Iterator[bytes]


def saved(save: Callable[..., None], *arguments: Any, **options: Any) -> bytes:
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def arrays() -> Seeds:
    block = np.arange(24).reshape(2, 3, 4)
    samples = [block.astype(dtype, order) for dtype in ("<f4", ">i8", "?", ">f2") for order in "CF"]
    for array in [*samples, np.array(1.5), np.zeros((2, 0), "u2")]:
        for version in [(1, 0), (3, 0)]:
            yield saved(np.lib.format.write_array, array, version)
        yield saved(np.savez, a=array, b=block[0, 0])
        yield saved(np.savez_compressed, a=array)
        yield safetensors.numpy.save({"a": np.ascontiguousarray(array), "b": block[0, 0]}, {"format": "np"})


def images() -> Seeds:
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 17, 3), np.uint8))
    jpegs = [("JPEG", mode, {"progressive": is_so}) for mode in ("L", "RGB", "CMYK") for is_so in (False, True)]
    pngs = [("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    others = [(kind, mode, {}) for kind in ("WEBP", "TIFF", "GIF", "BMP") for mode in ("P", "RGB", "RGBA")]
    others += [("TIFF", "CMYK", {"compression": "tiff_lzw"}), ("WEBP", "RGB", {"lossless": True})]
    for number, (kind, mode, options) in enumerate(
        [*jpegs, *pngs, *others, ("PNG", "P", {"transparency": 1, "bits": 2})]
    ):
        exif = Image.Exif()
        exif[0x0112] = number % 8 + 1
        converted = image.convert("L" if mode == "I;16" else "RGB").convert(mode)
        # The last eight bytes choose the recipe.
        yield saved(converted.save, kind, exif=exif, **options) + bytes(range(19 * number % 240, 256))[:8]


def trace() -> dict[str, Any]:
    place = {"pid": 1, "tid": "queue"}
    events = [
        {"ph": "M", "name": "process_name", "args": {"name": "cpu"}} | place,
        {"ph": "M", "name": "thread_name", "args": {"name": "main"}} | place,
        {"ph": "B", "name": "run", "ts": 0} | place,
        {"ph": "E", "ts": 90.5} | place,
    ]
    for number, begin in enumerate([1, 20, 21, 60]):
        details = {"op": f"op{number % 2}", "correlation": 7}
        events.append(
            {"ph": "X", "name": f"é{number}", "cat": "kernel", "ts": begin, "dur": 9, "args": details} | place
        )
    for number, (start, finish) in enumerate([(10, 20), (10, 21), (29, 60), (30, 60)]):
        arrow = {"cat": "dependency", "id": number} | place
        events += [{"ph": "s", "ts": start} | arrow, {"ph": "f", "ts": finish} | arrow]
    header = {"producer": "muster", "format_version": 1, "dropped_events": 2, "notes": ["a note"]}
    return {"otherData": header, "traceEvents": events}


def texts() -> Seeds:
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]:
        yield '# café\r\n"set\\a.png"\r\n\r\n[PAD] \n'.encode(encoding)
    normalising = {"do_normalize": True, "image_mean": [0.4, 0.5, 0.6], "image_std": 0.5, "rescale_factor": 0.004}
    for value in [
        ["cat", "dog"],
        {"id2label": {"0": "cat", "2": ["n02", "dog"], "3": 7.5}},
        {"cat": 0, "dog": 1},
        {"size": {"height": 8, "width": 6}, "do_resize": True, "resample": 1, "do_flip_channel_order": True},
        {"size": {"shortest_edge": 8, "longest_edge": 9}, "do_center_crop": True, "crop_size": [7, 9]} | normalising,
        {"image_processor": {"size": 8, "crop_pct": 0.875, "image_processor_type": "ConvNext", "do_pad": False}},
        {"size": 8, "max_size": 12, "feature_extractor_type": "Levit", "do_rescale": False},
        trace(),
        trace()["traceEvents"][2:6],
    ]:
        yield json.dumps(value, separators=(",", ":")).encode()


def node_cases() -> Iterator[onnx.ModelProto]:
    """The inputs after the first become constants, so that mutation reaches the sizes and axes that they hold."""
    for case in load_model_tests(kind="node"):
        model = case.model
        assert model is not None and case.data_sets is not None
        for index, given in reversed(list(enumerate(case.data_sets[0][0]))[1:]):
            if isinstance(given, np.ndarray | np.generic) and given.nbytes < 300:
                name = model.graph.input[index].name
                model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(given), name))
                del model.graph.input[index]
        yield model


def networks() -> Iterator[onnx.ModelProto]:
    """What the node cases lack: functions, external data, and the chains of operators that the passes join."""
    bodies = [
        "a = Conv<pads=[1,1,1,1], group=2>(x, d) b = BatchNormalization(a, v, v, v, v) c = Relu(b) y = Conv(c, p)",
        "a = Conv(x, p, v) b = Add(a, x) c = Sigmoid(b) e = Mul(b, c) y = MaxPool<kernel_shape=[2,2]>(e)",
        "k = Transpose<perm=[0,1,3,2]>(x) a = MatMul(x, k) b = Div(a, two) c = Add(b, x) e = Softmax(c)"
        " y = MatMul(e, x)",
        "a = ReduceMean(x, last) b = Sub(x, a) c = Pow(b, two) e = ReduceMean(c, last) f = Add(e, two) g = Sqrt(f)"
        " h = Div(b, g) y = Mul(h, two)",
        "a = Shape(x) b = Slice(a, last, last) c = Concat<axis=0>(b, last) e = Reshape(x, c) y = local.F<n=0>(e)",
    ]
    function = '<domain: "local", opset_import: ["" : 18]> F <n> (a) => (b) { b = Softmax<axis: int = @n>(a) }'
    weights = {"d": np.ones((2, 1, 3, 3), "f"), "p": np.ones((2, 2, 1, 1), "f"), "v": np.ones(2, "f")}
    weights |= {"two": np.array(2, "f"), "last": np.array([-1])}
    for body in bodies:
        header = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]> seed (float[2, 2, 4, 4] x) => (y)'
        model = onnx.parser.parse_model(f"{header} {{ {body} }} {function if 'local' in body else ''}")
        used = {name for node in model.graph.node for name in node.input}
        model.graph.initializer.extend(onnx.numpy_helper.from_array(weights[n], n) for n in weights if n in used)
        yield model
        external_data_helper.set_external_data(model.graph.initializer[0], "weights", offset=8)
        yield model


def models() -> Seeds:
    for source in (node_cases(), networks(), (case.model for case in CASES)):
        yield from (model.SerializeToString() for model in source)
