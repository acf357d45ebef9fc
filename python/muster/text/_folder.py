"""The settings and the tokenizer in a model's folder."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from .._errors import FileAccessError, InvalidArgumentError, InvalidFileError


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise FileAccessError(f"cannot read '{path}': {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidFileError(f"'{path}' is not UTF-8 text; save it as that") from None


def read_json(path: Path, kind: type[Any] = dict) -> Any:
    """An empty one of its kind if there is no such file."""
    if not path.exists():
        return kind()
    text = read_text(path)
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidFileError(f"'{path}' is not valid JSON: {error}") from None
    if not isinstance(settings, kind):
        raise InvalidFileError(f"'{path}' holds no JSON {'object' if kind is dict else 'array'}")
    return settings


def load_tokenizer(folder: Path) -> Tokenizer:
    path = folder / "tokenizer.json"
    if not path.exists():
        raise FileAccessError(f"'{folder}' has no tokenizer.json; copy the model's own there")
    text = read_text(path)
    try:
        tokenizer: Tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # the library raises nothing narrower
        raise InvalidFileError(f"'{path}' is no tokenizer: {error}") from None
    # These are only what its last user asked for.
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidArgumentError(f"{what} is not valid Unicode at character {error.start + 1}") from None
    return text
