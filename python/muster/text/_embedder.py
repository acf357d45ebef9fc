import functools
import itertools
import operator
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core import Device, Model, inspect
from .._errors import InvalidArgumentError, UnsupportedError
from ._embedding_folder import EmbeddingFolder, read_embedding_folder
from ._tokenizer import Tokenizer, checked_text

# So many texts are sorted together: enough for a batch to have texts of one length, and few enough to keep memory flat.
_WINDOW = 2048

# For each device. More would only push a layer's activations out of a processor's cache.
_BATCH_TOKENS = 2048

_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}


class Window(NamedTuple):
    vectors: NDArray[np.float32]
    truncated: list[int]  # positions among all the texts


def _load(found: EmbeddingFolder, pool: str | None, normalize: bool, **options: Any) -> Model:
    summary = inspect(found.model)
    inputs = [value.name for value in summary["inputs"]]
    outputs = [value.name for value in summary["outputs"]]
    if unknown := [name for name in inputs if name not in _FIELDS and name != "position_ids"]:
        raise UnsupportedError(f"'{found.model}' is no encoder of text: it takes '{unknown[0]}'")
    if pool is None and "sentence_embedding" in outputs and (found.more_modules or found.pool not in ("cls", "mean")):
        return Model(found.model, outputs=["sentence_embedding"], normalize=normalize, **options)
    if pool is None and found.more_modules:
        raise UnsupportedError(
            f"'{found.folder}' has a {found.more_modules[0]} module that '{found.model.name}' lacks; "
            "export it with Optimum's --library-name sentence_transformers"
        )
    if pool is None and found.pool is None:
        raise InvalidArgumentError(f"'{found.folder}' does not say how to pool its tokens; give pool 'cls' or 'mean'")
    chosen = pool or found.pool
    if chosen not in ("cls", "mean"):
        raise InvalidArgumentError(f"pool must be cls or mean, not '{chosen}'")
    states = next((name for name in ("last_hidden_state", "token_embeddings") if name in outputs), outputs[0])
    # Padding comes last, so the first token is always the text's own.
    counted = "attention_mask=1" if chosen == "mean" and "attention_mask" in inputs else "all"
    return Model(found.model, outputs=[states], pool=f"{chosen}:{counted}", normalize=normalize, **options)


class Embedder:
    """Turns texts into vectors as sentence-transformers would with this folder. What is None comes from there."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        pool: Literal["cls", "mean"] | None = None,
        normalize: bool | None = None,
        max_length: int | None = None,
        devices: Device | str | Iterable[Device | str] = "auto",
        threads: int | None = None,
        precision: Literal["strict", "standard", "fast"] = "standard",
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self._found = found = read_embedding_folder(Path(folder))
        self.max_length = found.max_length if max_length is None else operator.index(max_length)
        self._tokenizer = Tokenizer(found.folder)
        special = len(self._tokenizer.encode(""))
        if self.max_length is not None and self.max_length <= special:
            raise InvalidArgumentError(f"max_length must be more than {special}, not {self.max_length}")
        normalize = found.normalize if normalize is None else normalize
        self.model = _load(found, pool, normalize, devices=devices, threads=threads, precision=precision, cache=cache)
        self.truncated: list[int] = []
        """The positions of the texts that the last `embed` cut to `max_length` tokens."""

    def embed(self, texts: Iterable[str] | str) -> NDArray[np.float32]:
        """A row for each text, in their order. A single text gives a vector."""
        if isinstance(texts, str):
            return np.asarray(self.embed([texts])[0])
        windows = list(self.windows(texts))
        self.truncated = truncated = [position for window in windows for position in window.truncated]
        if truncated:
            warnings.warn(f"{len(truncated)} of the texts were truncated to {self.max_length} tokens", stacklevel=2)
        return np.concatenate([window.vectors for window in windows]) if windows else self.embed(["."])[:0]

    def windows(self, texts: Iterable[str]) -> Iterator[Window]:
        """The same some thousand texts at a time, for more than fit in memory."""
        numbered = enumerate(texts)
        while some := list(itertools.islice(numbered, _WINDOW)):
            strings = [self._found.prompt + checked_text(text, f"text {position}") for position, text in some]
            encodings, cut = self._encode([text.lower() for text in strings] if self._found.lower_case else strings)
            batches = list(self._batches(encodings))
            vectors = np.concatenate([self._run([encodings[i] for i in batch]) for batch in batches])
            yield Window(
                vectors[np.argsort(np.concatenate(batches)), : self._found.dimensions].astype(np.float32, copy=False),
                [some[i][0] for i in cut],
            )

    @functools.cached_property
    def _truncating_tokenizer(self) -> Tokenizer:
        return Tokenizer(self._found.folder, self.max_length)

    def _encode(self, texts: list[str]) -> tuple[list[Any], list[int]]:
        """Also gives which were truncated, as the library does not."""
        encodings = self._tokenizer.encode_batch(texts)
        cut = [i for i, each in enumerate(encodings) if self.max_length is not None and len(each) > self.max_length]
        for i in cut:
            (encodings[i],) = self._truncating_tokenizer.encode_batch([texts[i]])
        return encodings, cut

    def _batches(self, encodings: list[Any]) -> Iterator[list[int]]:
        """From the longest down, with little padding, or none for a model that has no mask."""
        lengths = [len(encoding) for encoding in encodings]
        if 0 in lengths:
            raise InvalidArgumentError("a text has no tokens, and so no vector")
        slack = 0.9 if any(value.name == "attention_mask" for value in self.model.inputs) else 1
        most_tokens = _BATCH_TOKENS * len(self.model.devices)
        batch: list[int] = []
        for i in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
            if batch and (lengths[i] < slack * lengths[batch[0]] or len(batch) * lengths[batch[0]] >= most_tokens):
                yield batch
                batch = []
            batch.append(i)
        yield batch

    def _run(self, encodings: list[Any]) -> NDArray[Any]:
        feeds = {}
        for declared in self.model.inputs:
            fixed = declared.shape[1] if declared.shape and len(declared.shape) == 2 else None
            width = max(len(encodings[0]), fixed if isinstance(fixed, int) else 0)
            feeds[declared.name] = rows = np.zeros((len(encodings), width), str(declared.dtype))
            for row, encoding in zip(rows, encodings, strict=True):
                field = _FIELDS.get(declared.name)
                row[: len(encoding)] = getattr(encoding, field) if field else range(len(encoding))
        (vectors,) = self.model.run(feeds).values()
        return np.asarray(vectors)
