"""Tiny random models of many architectures, as Optimum exports them, beside transformers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import muster

from . import files

SIZES = {"vocab_size": 99, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8}
BOTH_HALVES = {"encoder_ffn_dim": 48, "decoder_ffn_dim": 48, "decoder_layers": 2, "decoder_attention_heads": 4}

ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "mistral": {**GROUPED, "sliding_window": 16},
    "gemma": GROUPED,
    "gemma2": {**GROUPED, "sliding_window": 16},
    "gemma3_text": {**GROUPED, "sliding_window": 16},
    "phi": {"intermediate_size": 48},
    "phi3": GROUPED,
    "gpt_neox": {"intermediate_size": 48},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 16, "num_layers": 2},
    "gptj": {"rotary_dim": 4},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "bloom": {},
    "falcon": {},
    "mpt": {},
    "bart": BOTH_HALVES,
    "marian": {**BOTH_HALVES, "decoder_vocab_size": 99},
    "mt5": {"d_ff": 48, "d_kv": 8, "num_decoder_layers": 2},
}


def tiny(name: str) -> Any:
    import torch
    import transformers

    tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.AutoConfig.for_model(name, **SIZES, **ARCHITECTURES[name], **tokens, forced_eos_token_id=None)
    torch.manual_seed(0)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    model = kind.from_config(config).eval()
    for weight in model.parameters():  # large enough for every position to matter
        if weight.dim() > 1 and weight.requires_grad:
            torch.nn.init.normal_(weight, std=0.3)
    return model


def exported(name: str, folder: Path) -> Path:
    def make(partial: Path) -> None:
        from optimum.exporters.onnx import onnx_export_from_model

        model = tiny(name)
        task = "text2text-generation-with-past" if model.config.is_encoder_decoder else "text-generation-with-past"
        onnx_export_from_model(model, partial, task=task, do_validation=False)

    return files.made(folder / f"tiny-{name}", make)


def architecture_outcomes(folder: Path, count: int) -> Iterator[tuple[str, list[list[int]], list[list[int]]]]:
    """The longest prompt takes two chunks, and the next passes a doubling."""
    import torch

    prompts = [np.random.default_rng(length).integers(3, 99, length).tolist() for length in (1, 9, 240, 270)]
    for name in ARCHITECTURES:
        generator = muster.Generator(exported(name, folder), "cpu")
        model = tiny(name)
        inputs = {"input_ids": np.arange(5, 17)[None]} if model.config.is_encoder_decoder else {}
        theirs = []
        for prompt in prompts:
            ids = torch.tensor([prompt])
            given = (
                {"decoder_input_ids": ids, "input_ids": torch.from_numpy(inputs["input_ids"])}
                if inputs
                else {"input_ids": ids}
            )
            for _ in range(count):  # with no cache, which Optimum patches
                given["decoder_input_ids" if inputs else "input_ids"] = ids
                with torch.no_grad():
                    ids = torch.cat([ids, model(**given, use_cache=False).logits[:, -1:].argmax(-1)], 1)
            theirs.append(ids[0, -count:].tolist())
        streams = [generator.generate(prompt, inputs=inputs, max_new_tokens=count, stop=()) for prompt in prompts]
        ours = [list(stream) for stream in streams] + generator.generate_batch(
            prompts, inputs=inputs, max_new_tokens=count, stop=()
        )
        notes = {note for stream in streams for note in stream.report["notes"]}
        yield " ".join([f"tiny {name}", *(f"({note})" for note in notes)]), ours, theirs * 2
