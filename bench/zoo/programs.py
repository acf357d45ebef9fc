"""Uses a package as its own manual does, and saves what it gives: python -m zoo.programs NAME FOLDER RESULT

Nothing here knows which runtime is behind the name onnxruntime.
"""

import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from . import files
from .catalog import speech
from .files import SENTENCE


def spoken(text: str) -> Any:
    from piper import PiperVoice, SynthesisConfig

    chunks = PiperVoice.load(files.piper()).synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return np.concatenate([chunk.audio_float_array for chunk in chunks])


def use_piper(_folder: Path) -> Any:
    return spoken(f"{SENTENCE} And then it rests.")


def use_silero(_folder: Path) -> Any:
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    # Piper speaks at 22,050 samples a second.
    voice = spoken(SENTENCE)
    voice = np.interp(np.arange(0, len(voice), 22050 / 16000), np.arange(len(voice)), voice)
    audio = np.concatenate([np.zeros(16000), voice, np.zeros(16000), speech(8000), voice]).astype(np.float32)
    return get_speech_timestamps(torch.from_numpy(audio), load_silero_vad(onnx=True))


def use_magika(_folder: Path) -> Any:
    from magika import Magika

    results = Magika().identify_paths([Path(__file__), Path(sys.executable).resolve(), Path(f"{files.piper()}.json")])
    return [[str(result.output.label), result.score] for result in results]


def use_rapidocr(_folder: Path) -> Any:
    from rapidocr_onnxruntime import RapidOCR

    return RapidOCR()(files.page())[0]


def use_fastembed(_folder: Path) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    name = "Xenova/all-MiniLM-L6-v2"
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384, "onnx/model.onnx")
    return np.stack(list(TextEmbedding(name).embed([SENTENCE, "Short."])))


def use_optimum(folder: Path) -> Any:
    from optimum.onnxruntime import ORTModelForSeq2SeqLM
    from transformers import AutoTokenizer

    exported = files.exported_by_optimum("google-t5/t5-small", folder)
    tokenizer = AutoTokenizer.from_pretrained(exported)
    inputs = tokenizer(f"translate English to German: {SENTENCE}", return_tensors="pt")
    models = [ORTModelForSeq2SeqLM.from_pretrained(exported, use_io_binding=binds) for binds in (False, True)]
    return [tokenizer.decode(model.generate(**inputs, max_new_tokens=20)[0]) for model in models]


PROGRAMS: dict[str, Callable[[Path], Any]] = {
    "fastembed": use_fastembed,
    "magika": use_magika,
    "optimum": use_optimum,
    "piper-tts": use_piper,
    "rapidocr-onnxruntime": use_rapidocr,
    "silero-vad": use_silero,
}

if __name__ == "__main__":
    result = PROGRAMS[sys.argv[1]](Path(sys.argv[2]))
    Path(sys.argv[3]).write_bytes(pickle.dumps((sys.modules["onnxruntime"].__name__, result)))
