"""Greedy tokens beside those of transformers, and vectors beside those of sentence-transformers."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import muster
import muster.text
from compare.table import print_row, start_table

from . import files
from .architectures import architecture_outcomes

NEW_TOKENS = 48
PROMPTS = ["Paris is", "Once upon a time there was a", "The history of the bicycle begins in " * 45]

Outcome = tuple[str, list[list[int]], list[list[int]]]  # a name, our tokens and theirs


def greedy(model: Any, **inputs: Any) -> list[int]:
    """By the general method, since Whisper's own rewrites the prompt and the result."""
    import transformers

    tokens = transformers.GenerationMixin.generate(
        model, **inputs, max_new_tokens=NEW_TOKENS, do_sample=False, eos_token_id=None, pad_token_id=0
    )
    return list(tokens[0, -NEW_TOKENS:].tolist())


def decoder_outcomes(folder: Path) -> Iterator[Outcome]:
    import torch
    import transformers

    for repository in (files.SMOLLM, "openai-community/gpt2"):
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
        prompts = [tokenizer(prompt).input_ids for prompt in PROMPTS]
        ids = [torch.tensor([prompt]) for prompt in prompts]
        expected = [greedy(model, input_ids=each, attention_mask=torch.ones_like(each)) for each in ids]
        exports = [files.exported_by_optimum(repository, folder)]
        exports += [files.built_by_genai(repository, "fp32", folder)] if repository == files.SMOLLM else []
        for export in exports:
            generator = muster.Generator(export, "cpu")
            yield (
                export.name,
                [list(generator.generate(p, max_new_tokens=NEW_TOKENS, stop=())) for p in prompts],
                expected,
            )
            yield (
                f"{export.name}, together",
                generator.generate_batch(prompts, max_new_tokens=NEW_TOKENS, stop=()),
                expected,
            )


def encoder_outcomes(folder: Path) -> Iterator[Outcome]:
    import torch
    import transformers

    sentence = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")(
        f"translate English to German: {files.SENTENCE}"
    )
    noise = np.random.default_rng(0).standard_normal((1, 80, 3000), np.float32) / 3
    for repository, kind, prompt, inputs in [
        ("google-t5/t5-small", transformers.AutoModelForSeq2SeqLM, [0], {"input_ids": np.array([sentence.input_ids])}),
        (
            "openai/whisper-tiny",
            transformers.AutoModelForSpeechSeq2Seq,
            [50258, 50259, 50359, 50363],
            {"input_features": noise},
        ),
    ]:
        tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
        expected = greedy(kind.from_pretrained(repository), decoder_input_ids=torch.tensor([prompt]), **tensors)
        export = files.exported_by_optimum(repository, folder)
        for name in ("decoder_model_merged.onnx", "decoder_model.onnx"):
            tokens = muster.Generator(export / name, "cpu").generate(
                prompt, inputs=inputs, max_new_tokens=NEW_TOKENS, stop=()
            )
            yield f"{export.name}, {name}", [list(tokens)], [expected]


def embedding_distance(folder: Path) -> float:
    from sentence_transformers import SentenceTransformer

    original = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")

    def make(partial: Path) -> None:
        original.save(str(partial))
        shutil.copy(files.minilm("f32", folder), partial / "model.onnx")

    texts = [*PROMPTS, files.SENTENCE, "", "  Ünïcödé, 日本語 and 🌈 ", *("word " * count for count in range(1, 90, 7))]
    embedder = muster.text.Embedder(files.made(folder / "all-MiniLM-L6-v2", make), devices="cpu")
    vectors = np.concatenate([window.vectors for window in embedder.windows(texts)])
    return float(np.abs(vectors - original.encode(texts)).max())


def check_text_results(folder: Path) -> bool:
    start_table("Text", f"{NEW_TOKENS} greedy tokens after each prompt, in f32.", ["Export", "Verdict"])
    verdicts = []
    for outcomes in (decoder_outcomes(folder), encoder_outcomes(folder), architecture_outcomes(folder, NEW_TOKENS)):
        for name, ours, theirs in outcomes:
            verdicts.append(ours == theirs)
            print_row([name, "equal" if ours == theirs else "WRONG"])
    distance = embedding_distance(folder)
    print_row(["all-MiniLM-L6-v2, largest difference", f"{distance:.1e}"])
    return all(verdicts) and distance < 1e-5
