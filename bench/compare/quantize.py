"""Quantises models with ONNX Runtime's tools, with weights that use all their bits."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from .catalog import Entry


def quantize(entry: Entry, source: Path, target: Path) -> None:
    """The end of the entry's name says how."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    class Samples(quantization.CalibrationDataReader):
        feeds: Iterator[Any] = (entry.inputs(batch) for batch in (2, 3))

        def get_next(self) -> Any:
            return next(self.feeds, None)

    form = entry.name.rpartition("_")[2]
    if form == "qdq":
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(source, target, Samples(), per_channel=True, activation_type=unsigned)
    elif form == "int8":
        quantization.quantize_dynamic(source, target, per_channel=True)
    else:
        quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, accuracy_level=4 if form == "q4a8" else None)
        quantizer.process()
        onnx.save(quantizer.model.model, target)
