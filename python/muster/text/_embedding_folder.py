"""What sentence-transformers' files in a folder say about making vectors."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import FileAccessError, InvalidArgumentError, InvalidFileError, UnsupportedError
from ._folder import read_json

# Folders from before its version 6 have a flag for each.
_MODES = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


@dataclass
class EmbeddingFolder:
    folder: Path
    model: Path
    pool: str | None = None
    normalize: bool = False
    more_modules: tuple[str, ...] = ()  # that change the vectors after pooling
    max_length: int | None = None
    lower_case: bool = False
    prompt: str = ""  # goes before each text
    dimensions: int | None = None


def _model_in(folder: Path) -> Path:
    if not folder.is_dir():
        raise FileAccessError(f"there is no folder '{folder}'")
    files = sorted([*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")])
    files = [file for file in files if file.name == "model.onnx"] or files
    if not files:
        raise InvalidArgumentError(f"'{folder}' has no model.onnx; export the model to ONNX, or name its file")
    if len(files) > 1:
        listed = ", ".join(str(file.relative_to(folder)) for file in files)
        raise InvalidArgumentError(f"'{folder}' has several models, so name one of these files: {listed}")
    return files[0]


def _pooling(settings: dict[str, Any]) -> str:
    flagged = [_MODES.get(key, key) for key, is_on in settings.items() if key.startswith("pooling_mode_") and is_on]
    modes = settings.get("pooling_mode") or flagged or "mean"
    return modes if isinstance(modes, str) else " and ".join(map(str, modes))


def _length(path: Path, key: str) -> int | None:
    """transformers writes a huge number where there is no limit."""
    value = read_json(path).get(key)
    if value is None:
        return None
    if not isinstance(value, int | float) or (isinstance(value, float) and math.isnan(value)):
        raise InvalidFileError(f"'{path}' needs a number for {key}, not {json.dumps(value)}")
    return int(value) if 0 < value < 2**31 else None


def read_embedding_folder(path: Path) -> EmbeddingFolder:
    folder = path.absolute().parent if path.is_file() else path
    if path.is_file() and folder.name == "onnx" and (folder.parent / "tokenizer.json").exists():
        folder = folder.parent
    found = EmbeddingFolder(folder, path if path.is_file() else _model_in(path))

    general = read_json(folder / "config_sentence_transformers.json")
    found.prompt = (general.get("prompts") or {}).get(general.get("default_prompt_name")) or ""
    found.dimensions = _length(folder / "config_sentence_transformers.json", "truncate_dim")
    for module in read_json(folder / "modules.json", list):
        if not isinstance(module, dict) or "type" not in module:
            raise InvalidFileError(f"'{folder / 'modules.json'}' has a module without a type")
        kind = str(module["type"]).rpartition(".")[2]
        if kind == "Pooling":
            # A download of the files at the top alone leaves this out, and the pooling unknown.
            settings = read_json(folder / str(module.get("path", "")) / "config.json")
            found.pool = _pooling(settings) if settings else None
            if found.prompt and not settings.get("include_prompt", True):
                raise UnsupportedError(f"'{folder}' leaves its prompt out of the pooling, which Muster cannot")
        elif kind == "Normalize":
            found.normalize = True
        elif kind not in ("Transformer", "Dropout"):
            found.more_modules += (kind,)

    transformer = folder / "sentence_bert_config.json"
    found.lower_case = bool(read_json(transformer).get("do_lower_case"))
    limits = [
        _length(folder / "tokenizer_config.json", "model_max_length"),
        _length(folder / "config.json", "max_position_embeddings"),
    ]
    found.max_length = _length(transformer, "max_seq_length") or min(filter(None, limits), default=None)
    return found
