"""Hugging Face's tokenizers. Its version 1 has another interface than the 0.x that transformers installs."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import tokenizers
from tokenizers import decoders

from .._errors import FileAccessError, InvalidArgumentError, InvalidFileError
from ._folder import read_text

_COMPILES = hasattr(tokenizers.Tokenizer, "compile")


def checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a str, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidArgumentError(f"{what} is not valid Unicode at character {error.start + 1}") from None
    return text


def _configured(source: str, max_length: int | None) -> Any:
    """The file's padding and truncation are only what its last user asked for."""
    tokenizer: Any = tokenizers.Tokenizer.from_str(source)
    if _COMPILES:
        tokenizer.padding = None
        tokenizer.truncation = None if max_length is None else tokenizers.Truncation(max_length)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation() if max_length is None else tokenizer.enable_truncation(max_length)
    return tokenizer


class Tokenizer:
    def __init__(self, folder: Path, max_length: int | None = None) -> None:
        path = folder / "tokenizer.json"
        if not path.exists():
            raise FileAccessError(f"'{folder}' has no tokenizer.json; copy the model's own there")
        source = read_text(path)
        try:
            self._library = _configured(source, max_length)
        except Exception as error:  # the library raises nothing narrower
            raise InvalidFileError(f"'{path}' is no tokenizer: {error}") from None

    def encode(self, text: str, add_special_tokens: bool = True) -> list[int]:
        return list(self._library.encode(text, add_special_tokens=add_special_tokens).ids)

    def encode_batch(self, texts: list[str]) -> list[Any]:
        """Each has a length, `ids`, `type_ids` and `attention_mask`."""
        return list(self._library.encode_batch(texts))

    def decode(self, tokens: Iterable[int], context: list[int]) -> Iterator[str]:
        """Whole characters, as they come. What came before tells whether a word begins with a space."""
        step: Callable[[int], str | None]
        if _COMPILES:
            step = self._library.decode_stream(context, skip_special_tokens=True).step
        else:
            stream: Any = decoders.DecodeStream
            step = partial(stream(context, skip_special_tokens=True).step, self._library)
        waiting: list[int] = []
        for token in tokens:
            waiting.append(token)
            if piece := step(token):
                waiting.clear()
                yield piece
        yield self._library.decode(waiting)  # it may have ended inside a character
