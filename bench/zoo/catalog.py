"""The zoo's files, each with the inputs of successive runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from compare.catalog import TOLERANCE, Arrays, noise, tokens

from . import files

HALVES = 0.01
BYTES = 0.02  # for a node whose activations ONNX Runtime rounds to 8 bits, and Muster does not

# Takes ONNX Runtime's session, for the inputs that earlier runs give.
Feeds = Callable[[Any], list[Arrays]]


@dataclass(frozen=True)
class Case:
    name: str
    path: Callable[[], Path]
    feeds: Feeds
    tolerance: float = TOLERANCE

    # Rounding to bytes, ranking near ties or taking a phase turns a last bit into a large step, which later layers
    # spread. Such a file's result depends on the order of every sum, so its nodes are judged one by one.
    is_chaotic: bool = False


def speech(samples: int, seed: int = 0) -> Any:
    """A buzz that swells and glides, as a vowel does."""
    time = np.arange(samples) / 16000 + seed
    phase = 2 * np.pi * (130 * time + 4 * np.sin(5 * time))
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    hiss = np.random.default_rng(seed).normal(0, 0.01, samples)
    return (0.2 * buzz * np.sin(7 * time) ** 2 + hiss).astype(np.float32)


def outputs_of(session: Any, feed: Arrays) -> Arrays:
    return dict(zip([value.name for value in session.get_outputs()], session.run(None, feed), strict=True))


def only_taken(session: Any, feed: Arrays) -> Arrays:
    return {value.name: feed[value.name] for value in session.get_inputs()}


def first_input(*arrays: Any) -> Feeds:
    return lambda session: [{session.get_inputs()[0].name: array} for array in arrays]


def images(*shapes: tuple[int, ...]) -> Feeds:
    return first_input(*(noise(*shape[1:])(shape[0])["input"] for shape in shapes))


def vad_chunks(session: Any) -> list[Arrays]:
    feeds = []
    state = np.zeros((2, 1, 128), np.float32)
    for seed in range(4):
        feed = {"input": speech(576, seed)[None], "sr": np.array(16000), "state": state, "h": state[:1], "c": state[1:]}
        feeds.append(only_taken(session, feed))
        state = np.concatenate(session.run(None, feeds[-1])[1:])
    return feeds


def phonemes(length: int, vocabulary: int) -> Any:
    return np.random.default_rng(length).integers(14, vocabulary, (1, length))


def piper_sentences(_session: Any) -> list[Arrays]:
    scales = np.array([0.667, 1, 0.8], np.float32)
    return [{"input": phonemes(n, 60), "input_lengths": np.array([n]), "scales": scales} for n in (61, 47)]


def kokoro_sentences(_session: Any) -> list[Arrays]:
    style = np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32)
    return [{"input_ids": phonemes(n, 70), "style": style, "speed": np.ones(1, np.float32)} for n in (14, 11)]


def sentences(session: Any) -> list[Arrays]:
    return [only_taken(session, tokens(length, 30522)(batch)) for length, batch in [(128, 1), (40, 3)]]


def decoding(encoded: dict[str, Any], prompt: int, heads: int) -> Feeds:
    """A prompt, and then two steps with the cache that it gave."""

    def feeds(session: Any) -> list[Arrays]:
        names = [value.name for value in session.get_inputs() if value.name.startswith("past_key_values")]
        cache: Arrays = dict.fromkeys(names, np.zeros((1, heads, 0, 64), np.float32))
        steps, done = [], 0
        for count in (prompt, 1, 1):
            feed = {
                "input_ids": phonemes(count + done, 5000)[:, :count],
                "attention_mask": np.ones((1, done + count), np.int64),
                "position_ids": np.arange(done, done + count)[None],
                "cache_position": np.arange(done, done + count),
                "use_cache_branch": np.array([done > 0]),
            }
            steps.append(only_taken(session, {**feed, **encoded, **cache}))
            results = outputs_of(session, steps[-1])
            presents = {name: results[name.replace("past_key_values", "present")] for name in names}
            cache = {name: present if present.size else cache[name] for name, present in presents.items()}
            done += count
        return steps

    return feeds


def speech_cases(folder: Path) -> Iterator[Case]:
    for path in files.packaged("silero_vad", "*.onnx"):
        yield Case(path.stem, partial(Path, path), vad_chunks)
    yield Case("piper", lambda: files.seeded(files.piper(), folder / "piper.onnx"), piper_sentences)
    for name, tolerance in [("model", TOLERANCE), ("model_quantized", BYTES)]:
        path_of = partial(files.published, "onnx-community/Kokoro-82M-v1.0-ONNX", f"onnx/{name}.onnx")
        yield Case(name.replace("model", "kokoro"), path_of, kokoro_sentences, tolerance, is_chaotic=True)
    whisper = partial(files.exported_by_optimum, "openai/whisper-tiny", folder)
    yield Case("whisper_encoder", lambda: whisper() / "encoder_model.onnx", images((1, 80, 3000)))
    heard = {"encoder_hidden_states": noise(1500, 384)(1)["input"]}
    yield Case("whisper_decoder", lambda: whisper() / "decoder_model_merged.onnx", decoding(heard, 4, 6))


def text_cases(folder: Path) -> Iterator[Case]:
    file_bytes = np.random.default_rng(0).integers(0, 257, (3, 2048), np.int32)
    yield Case("magika", lambda: files.packaged("magika", "model.onnx")[-1], first_input(file_bytes[:1], file_bytes))
    for form in ("f32", "f16", "int8", "q4", "optimised"):
        tolerance = HALVES if form == "f16" else TOLERANCE
        yield Case(
            f"minilm_{form}", partial(files.minilm, form, folder), sentences, tolerance, is_chaotic=form == "int8"
        )
    t5 = partial(files.exported_by_optimum, "google-t5/t5-small", folder)
    yield Case("t5_encoder", lambda: t5() / "encoder_model.onnx", sentences)
    read = {"encoder_hidden_states": noise(40, 512)(1)["input"] / 4, "encoder_attention_mask": np.ones((1, 40), int)}
    yield Case("t5_decoder", lambda: t5() / "decoder_model_merged.onnx", decoding(read, 1, 8))
    yield Case("smollm_q4", partial(files.smollm, folder), decoding({}, 16, 3), is_chaotic=True)
    yield Case("smollm_q4_level_0", partial(files.smollm_in_floats, folder), decoding({}, 16, 3))


def vision_cases(folder: Path) -> Iterator[Case]:
    page = (files.page().transpose(2, 0, 1)[None] / 127.5 - 1).astype(np.float32)
    for kind, feeds in [
        ("det", first_input(page[..., :288, :896], page[..., :192, :480])),
        ("cls", images((6, 3, 48, 192))),
        ("rec", first_input(page[..., 36:84, :800], page[..., 36:84, :413])),
    ]:
        (path,) = files.packaged("rapidocr_onnxruntime", f"*_{kind}_*.onnx")
        yield Case(f"rapidocr_{kind}", partial(Path, path), feeds)
    for name in ("resnet18", "mobilenet_v2"):
        for form in ("QDQ", "QOperator"):
            path_of = partial(files.quantised, name, form, folder)
            yield Case(f"{name}_{form.lower()}", path_of, images((1, 3, 224, 224)), is_chaotic=True)
    for short, name in [("ssdlite", "ssdlite320_mobilenet_v3_large"), ("faster_rcnn", "fasterrcnn_resnet50_fpn")]:
        scenes = first_input(files.scene(1), files.scene(2))
        yield Case(short, partial(files.detector, name, folder), scenes, is_chaotic="rcnn" in name)


def cases(folder: Path) -> list[Case]:
    return [*speech_cases(folder), *text_cases(folder), *vision_cases(folder)]
