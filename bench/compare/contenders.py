"""Each runtime at its best f32 settings, behind one signature. A runtime is imported only when it is loaded."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .catalog import Arrays

Run = Callable[[Arrays], Arrays]


def load_muster(path: Path, threads: int, example: Arrays) -> Run:
    import muster

    return muster.Model(path, devices="cpu", threads=threads).run


def load_onnxruntime(path: Path, threads: int, example: Arrays, *, is_exact: bool = False) -> Run:
    """Exact, its sums of bytes do not saturate on AVX2, and take longer."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(path: Path, threads: int, example: Arrays) -> Run:
    # Importing OpenVINO reports usage to its makers unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    # OpenVINO is quicker with fixed shapes, and would compute in bf16 where the CPU can unless told not to.
    model.reshape({name: list(array.shape) for name, array in example.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: {port.any_name: array for port, array in request.infer(inputs, share_inputs=True).items()}


MUSTER = "muster"
REFERENCE = "onnxruntime"
LOADERS: dict[str, Callable[[Path, int, Arrays], Run]] = {
    MUSTER: load_muster,
    REFERENCE: load_onnxruntime,
    "openvino": load_openvino,
}
TITLES = {MUSTER: "Muster", REFERENCE: "ONNX Runtime", "openvino": "OpenVINO"}
