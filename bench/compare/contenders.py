"""Each runtime at its best f32 settings, behind one signature. A runtime is imported only when it is loaded."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

from .catalog import Arrays

Run = Callable[[Arrays], Arrays]


def load_muster(path: Path, threads: int, example: Arrays, *, cache: Path | None = None) -> Run:
    import muster

    return muster.Model(path, devices="cpu", threads=threads, cache=cache).run


def load_onnxruntime(
    path: Path, threads: int, example: Arrays, *, cache: Path | None = None, is_exact: bool = False
) -> Run:
    """Exact, its sums of bytes do not saturate on AVX2, and take longer."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    if cache and (cache / path.name).exists():
        path = cache / path.name
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif cache:
        # It maps external data, and its packed forms if they are saved there.
        options.optimized_model_filepath = str(cache / path.name)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
        options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def load_openvino(path: Path, threads: int, example: Arrays, *, cache: Path | None = None) -> Run:
    # Importing OpenVINO reports usage to its makers unless this module is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    # OpenVINO is quicker with fixed shapes, and would compute in bf16 where the CPU can unless told not to.
    model: openvino.Model | Path
    if cache and (cache / "fixed.xml").exists():
        model = cache / "fixed.xml"
    else:
        model = core.read_model(path)
        model.reshape({name: list(array.shape) for name, array in example.items()})
        if cache:
            # Only given a path does it go to its cache without reading the model.
            openvino.save_model(model, cache / "fixed.xml", compress_to_fp16=False)
            model = cache / "fixed.xml"
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_HYPER_THREADING": True,
        "CACHE_DIR": str(cache or ""),
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda inputs: {port.any_name: array for port, array in request.infer(inputs, share_inputs=True).items()}


MUSTER = "muster"
REFERENCE = "onnxruntime"
LOADERS: dict[str, Callable[..., Run]] = {
    MUSTER: load_muster,
    REFERENCE: load_onnxruntime,
    "openvino": load_openvino,
}
TITLES = {MUSTER: "Muster", REFERENCE: "ONNX Runtime", "openvino": "OpenVINO"}
