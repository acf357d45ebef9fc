"""The settings in a model's folder."""

import json
from pathlib import Path
from typing import Any

from .._errors import FileAccessError, InvalidFileError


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
