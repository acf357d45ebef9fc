import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from .._core import Device, Generation, Generator
from .._errors import InvalidArgumentError
from ._chat_template import ChatTemplate
from ._tokenizer import Tokenizer, checked_text

if TYPE_CHECKING:
    from .._core.generator import _GenerationReport

_Stop = str | Iterable[str | int] | None


class TextStream(Iterator[str]):
    """Pieces of text, each of whole characters."""

    def __init__(self, generation: Generation, tokenizer: Tokenizer, context: list[int], stops: list[str]) -> None:
        self._generation = generation
        self._met_a_stop = False
        self._pieces = self._until(stops, tokenizer.decode(generation, context))

    def __next__(self) -> str:
        return next(self._pieces)

    @property
    def finish_reason(self) -> Literal["stop", "length"] | None:
        return "stop" if self._met_a_stop else self._generation.finish_reason

    @property
    def report(self) -> "_GenerationReport":
        return self._generation.report

    def _until(self, stops: list[str], pieces: Iterator[str]) -> Iterator[str]:
        """Holds back what may be the start of a stop string."""
        held = ""
        for piece in pieces:
            held += piece
            if ends := [held.index(stop) for stop in stops if stop in held]:
                held, self._met_a_stop = held[: min(ends)], True
                break
            free = next(i for i in range(len(held) + 1) if i == len(held) or any(s.startswith(held[i:]) for s in stops))
            if free > 0:
                yield held[:free]
                held = held[free:]
        if held:
            yield held


class TextGenerator:
    """A Generator with its folder's tokenizer and chat template. Threads may share it.

    Both methods take the options of `Generator.generate`, whose `stop` may also hold strings. Strings alone add to the
    folder's stop tokens.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        devices: Device | str | Iterable[Device | str] = "auto",
        threads: int | None = None,
        precision: Literal["strict", "standard", "fast"] = "standard",
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        self.generator = Generator(folder, devices, threads, precision, cache)
        self._tokenizer = Tokenizer(self.generator.folder)
        self._template = ChatTemplate(self.generator.folder)

    @property
    def has_chat_template(self) -> bool:
        return self._template.exists

    def complete(self, prompt: str, *, stop: _Stop = None, **options: Any) -> TextStream:
        """What follows the prompt. A model that encodes text, as T5 does, gives its answer to it."""
        if not checked_text(prompt, "the prompt"):
            if not options.get("inputs"):
                raise InvalidArgumentError("the prompt is empty")
            return self._stream([], False, stop, options)
        ids = self._tokenizer.encode(prompt, add_special_tokens=not options.get("inputs"))
        return self._stream(ids, True, stop, options)

    def chat(self, messages: Iterable[Mapping[str, Any]], *, stop: _Stop = None, **options: Any) -> TextStream:
        """The assistant's answer to messages such as {"role": "user", "content": "Hello"}."""
        conversation = list(messages)
        if not all(isinstance(message, Mapping) and "role" in message for message in conversation):
            raise TypeError('messages must be a list of dicts, such as {"role": "user", "content": "Hello"}')
        if all(message.get("content") == "" for message in conversation):
            raise InvalidArgumentError("the prompt is empty")
        text = checked_text(self._template.render(conversation), "the conversation")
        return self._stream(self._tokenizer.encode(text, add_special_tokens=False), False, stop, options)

    def _stream(self, ids: list[int], continues: bool, stop: _Stop, options: dict[str, Any]) -> TextStream:
        given: Sequence[str | int] = [stop] if isinstance(stop, str) else [] if stop is None else list(stop)
        strings = [each for each in given if isinstance(each, str)]
        tokens = [each for each in given if not isinstance(each, str)]
        if "" in strings:
            raise InvalidArgumentError("a stop string is empty")
        encodes_text = any(declared.name == "input_ids" for declared in self.generator.encoder_inputs)
        if encodes_text and not options.get("inputs"):
            options, ids = {**options, "inputs": {"input_ids": [ids]}}, []
        keeps_the_folders = stop is None or (strings and not tokens)
        generation = self.generator.generate(ids, stop=None if keeps_the_folders else tokens, **options)
        return TextStream(generation, self._tokenizer, ids if continues else [], strings)
